"""Scores as a table."""

import csv
import io
import json
import re
from collections.abc import Sequence
from typing import Any

from tabulate import tabulate

COLUMNS = {
    "mae": "MAE",
    "s_measure": "S",
    "max_f": "max F",
    "max_f_pr": "max F (PR)",
    "mean_f": "mean F",
    "adaptive_f": "adaptive F",
    "weighted_f": "weighted F",
    "max_e": "max E",
    "mean_e": "mean E",
    "adaptive_e": "adaptive E",
    "iou": "IoU",
    "boundary_iou": "boundary IoU",
    "edge_error": "edge error",
}
_STYLES = {"text": "simple", "markdown": "pipe", "latex": "latex_booktabs", "html": "html"}


def table(summaries: Sequence[dict[str, Any]], form: str) -> str:
    """`form` is text, markdown, latex, html, csv or json. JSON is one object for one method, and else a list."""
    keys = ["method", "photos", *COLUMNS]
    if form == "json":
        objects = [{key: summary[key] for key in keys} for summary in summaries]
        return json.dumps(objects[0] if len(objects) == 1 else objects, indent=1)
    if form == "csv":
        file = io.StringIO()
        rows = [[_not_formula(summary["method"]), *(summary[key] for key in keys[1:])] for summary in summaries]
        csv.writer(file, lineterminator="\n").writerows([keys, *rows])
        return file.getvalue().rstrip("\n")
    names = [
        re.sub(r"([\\|*_`<>\[\]])", r"\\\1", row["method"]) if form == "markdown" else row["method"]
        for row in summaries
    ]
    rows = [[name, *(summary[key] for key in COLUMNS)] for name, summary in zip(names, summaries, strict=True)]
    headings = [heading.replace(" ", "\n", 1) if form == "text" else heading for heading in COLUMNS.values()]
    return tabulate(rows, ["method", *headings], _STYLES[form], floatfmt=".4f", missingval="-", disable_numparse=[0])


def _not_formula(text: str) -> str:
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
