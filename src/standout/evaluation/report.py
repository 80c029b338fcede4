"""One HTML file with the table, the curves and the worst photos."""

import base64
import io
from collections.abc import Sequence
from html import escape

import numpy as np
from matplotlib.figure import Figure

from standout.evaluation.tables import table
from standout.evaluation.tally import Case, Tally
from standout.photos.photo import resized
from standout.photos.read import read_photo
from standout.photos.write import FORMATS, Picture

STYLE = """
body { font: 15px system-ui, sans-serif; max-width: 1200px; margin: 2em auto; padding: 0 1em; color: #1c1c1e }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; display: block; overflow-x: auto }
th, td { padding: .35em .7em; border-bottom: 1px solid #ddd; text-align: left }
img { max-width: 100% }
section { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(440px, 100%), 1fr)); gap: 1em }
figure { margin: 0; overflow-wrap: anywhere }
"""


def report(title: str, tallies: Sequence[Tally], notes: Sequence[str]) -> str:
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title><style>{STYLE}</style>',
        f"<h1>{escape(title)}</h1><p>{tallies[0].photos} photos. Lower is better for MAE and edge error.</p>",
        *(f"<p>{escape(note)}</p>" for note in notes),
        table([tally.summary() for tally in tallies], "html"),
        "<h2>Curves</h2>",
        _image(_curves(tallies), "png", "Precision against recall, and the F-measure against the threshold"),
    ]
    for tally in tallies:
        parts += [f"<h2>Worst photos: {escape(tally.name)}</h2><section>", *map(_figure, tally.worst), "</section>"]
    return "\n".join([*parts, "</html>"])


def _image(content: bytes, format: str, alt: str) -> str:
    return f'<img alt="{alt}" src="data:image/{format};base64,{base64.b64encode(content).decode()}">'


def _curves(tallies: Sequence[Tally]) -> bytes:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    lines = [left.plot(tally.mean("recall"), tally.mean("precision"))[0] for tally in tallies]
    for tally in tallies:
        right.plot(tally.mean("f"))
    left.set(xlabel="recall", ylabel="precision")
    right.set(xlabel="threshold", ylabel="mean F-measure of the photos")
    left.legend(lines, [tally.name.replace("$", r"\$") for tally in tallies])
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=110, metadata={"Software": None})
    return file.getvalue()


def _figure(case: Case) -> str:
    size = case.sketch.shape[1], case.sketch.shape[0]
    panels = {"photo": resized(read_photo(case.pair.photo).visible(), size)} if case.pair.photo else {}
    panels |= {
        "truth": np.dstack([resized(case.pair.read_truth().mask, size)] * 3),
        "map": np.dstack([case.sketch] * 3),
    }
    picture = _image(Picture(np.hstack(list(panels.values()))).encode(FORMATS["jpeg"], 80), "jpeg", ", ".join(panels))
    scores = case.scores.values
    caption = f"{escape(case.pair.name)}: S {scores['s_measure']:.3f}, MAE {scores['mae']:.3f} ({', '.join(panels)})"
    return f"<figure>{picture}<figcaption>{caption}</figcaption></figure>"
