"""Flags that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from standout.errors import OptionError
from standout.inference.model_file import Patches

MODEL, RUN = "Model", "Running"

Inputs = Annotated[
    list[str], Argument(help="Photos, videos, folders or URLs; - reads standard input.", show_default=False)
]
Out = Annotated[str | None, Option("--output", "-o", help="A file, a folder or -. By default, beside the input.")]
Format = Annotated[str | None, Option(help="png, webp, avif, tiff or jpeg; for a video webm, mov, mp4 or png.")]
Quality = Annotated[int | None, Option(min=1, max=100, help="For JPEG, WebP and AVIF; 100 makes WebP lossless.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Redo what is done, and replace other files. Never an input.")]
Json = Annotated[bool, Option("--json", help="Print a line of JSON for each input: box, area and confidence.")]
Model = Annotated[str, Option("--model", "-m", help="fast, balanced, best, or a model file.", rich_help_panel=MODEL)]
PatchCount = Annotated[str | None, Option("--patches", help="Closer looks: auto, or 0 to 4.", rich_help_panel=MODEL)]
Edges = Annotated[bool, Option(help="Refine the edge at the photo's own resolution.", rich_help_panel=MODEL)]
Device = Annotated[str, Option(help="An ONNX Runtime provider: cpu, cuda, cuda:1, coreml, ...", rich_help_panel=RUN)]
Threads = Annotated[
    int | None, Option(min=1, help="Cores to use. By default, all that are allowed.", rich_help_panel=RUN)
]
MaxMegapixels = Annotated[float, Option(help="Refuse larger photos.", rich_help_panel=RUN)]
Ray = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on a Ray cluster; local starts one.", rich_help_panel=RUN)
]
Images = Annotated[Path | None, Option(help="The folder of photos, where the layout leaves it open.")]
Masks = Annotated[Path | None, Option(help="The folder of masks, where the layout leaves it open.")]


def patches_from(text: str | None) -> Patches | None:
    if text is None:
        return None
    if text != "auto" and not text.isdecimal():
        raise OptionError(f"--patches takes auto or a number, not {text}")
    return "auto" if text == "auto" else int(text)
