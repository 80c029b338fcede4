"""Flags that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click import IntRange, option

from standout.errors import OptionError
from standout.inference.model_file import Patches

Decorator = Callable[[Any], Any]

PATH = click.Path(path_type=Path, readable=False)  # what reads a file also says what is wrong with it


def together(*options: Decorator) -> Decorator:
    def add(command: Any) -> Any:
        for each in reversed(options):
            command = each(command)
        return command

    return add


def max_megapixels(default: float) -> Decorator:
    return option("--max-megapixels", type=float, default=default, help="Refuse larger photos.")


def _patches(context: click.Context, flag: click.Parameter, text: str | None) -> Patches | None:
    if text is None:
        return None
    if text != "auto" and not text.isdecimal():
        raise OptionError(f"--patches takes auto or a number, not {text}")
    return "auto" if text == "auto" else int(text)


output = together(
    option("--output", "-o", metavar="PLACE", help="A file, a folder or -. By default, beside the input."),
    option("--overwrite", is_flag=True, help="Redo what is done, and replace other files. Never an input."),
)
model = option("--model", "-m", default="balanced", help="fast, balanced, best, or a model file.")
patches = option("--patches", metavar="N", callback=_patches, help="Closer looks: auto, or 0 to 4.")
edges = option("--edges/--no-edges", default=True, help="Refine the edge at the photo's own resolution.")
device = option("--device", default="cpu", help="An ONNX Runtime provider: cpu, cuda, cuda:1, coreml, ...")
threads = option("--threads", type=IntRange(1), metavar="N", help="Cores to use. By default, all that are allowed.")
layout = together(
    option("--images", type=PATH, help="The folder of photos, where the layout leaves it open."),
    option("--masks", type=PATH, help="The folder of masks, where the layout leaves it open."),
)
