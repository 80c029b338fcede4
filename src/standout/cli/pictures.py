"""cut, mask, crop and explain."""

import json
import sys
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from click import IntRange, argument, command, option

from standout.cli import flags
from standout.cli.terminal import progress, say
from standout.errors import InputError, OptionError
from standout.inference.model_file import Patches
from standout.limits import MAX_MEGAPIXELS

if TYPE_CHECKING:
    from standout.subject.options import Style

INPUTS = "INPUTS are photos, videos, folders or URLs; - reads standard input."

shared_flags = flags.together(
    argument("inputs", nargs=-1, required=True),
    flags.output,
    option("--format", help="png, webp, avif, tiff or jpeg; for a video webm, mov, mp4 or png."),
    option("--quality", type=IntRange(1, 100), metavar="N", help="For JPEG, WebP and AVIF; 100 makes WebP lossless."),
    option("--json", is_flag=True, help="Print a line of JSON for each input: box, area and confidence."),
    flags.model,
    flags.patches,
    flags.edges,
    flags.device,
    flags.threads,
    flags.max_megapixels(MAX_MEGAPIXELS),
    option("--ray", metavar="ADDRESS", help="Run on a Ray cluster; local starts one."),
)


@dataclass(frozen=True)
class Shared:
    """The values of `shared_flags`. Those with a default are the ones that `explain` lacks."""

    inputs: tuple[str, ...]
    output: str | None
    overwrite: bool
    model: str
    patches: Patches | None
    device: str
    format: str | None = None
    quality: int | None = None
    json: bool = False
    edges: bool = True
    threads: int | None = None
    max_megapixels: float = MAX_MEGAPIXELS
    ray: str | None = None


@command(epilog=INPUTS)
@option("--background", "-b", help="A colour, a photo, or blur.")
@option("--trim", is_flag=True, help="Cut away the empty space around the subject.")
@option("--canvas", metavar="WxH", help="Scale the subject into the middle of this size.")
@option("--margin", help="Space on each side: 5% (the default on a canvas) or 20px.")
@option("--true-colours/--no-true-colours", default=True, help="Take the old background's colour out of soft edges.")
@shared_flags
def cut(
    background: str | None, trim: bool, canvas: str | None, margin: str | None, true_colours: bool, **given: Any
) -> None:
    """Cut the subject out, onto transparency or a new background."""
    from standout.subject.options import Style

    shared = Shared(**given)
    style = Style.of("cut", background, trim, canvas, margin, None, true_colours, shared.max_megapixels)
    _run(shared, style, [background] if background else [])


@command(epilog=INPUTS)
@shared_flags
def mask(**given: Any) -> None:
    """Write the subject's mask: white on black."""
    from standout.subject.options import Style

    _run(Shared(**given), Style.of("mask"), [])


@command(epilog=INPUTS)
@option("--aspect", required=True, metavar="W:H", help="Width to height, such as 1:1 or 4:5.")
@option("--margin", help="Crop tightly, with this space: 5% or 20px.")
@shared_flags
def crop(aspect: str, margin: str | None, **given: Any) -> None:
    """Crop to a shape, keeping the subject whole where it fits."""
    from standout.subject.options import Style

    _run(Shared(**given), Style.of("crop", margin=margin, aspect=aspect), [])


@command()
@argument("photo")
@flags.together(flags.output, flags.model, flags.patches, flags.device)
def explain(photo: str, **given: Any) -> None:
    """Show each stage's map and each patch, in one picture."""
    from standout.subject.options import Style

    _run(Shared((photo,), **given), Style("explain"), [])


def _run(shared: Shared, style: "Style", protect: list[str]) -> None:
    from standout.jobs.job import Job
    from standout.jobs.plan import plan
    from standout.jobs.storage import STDIO
    from standout.subject.segmenter import Segmenter

    segmenter = Segmenter(
        shared.model, shared.patches, shared.device, shared.edges, shared.threads, shared.max_megapixels
    )
    planned = plan(list(shared.inputs), shared.output, style, shared.format, [*protect, str(segmenter.model.path)])
    tasks = planned.tasks
    if not tasks:
        raise InputError(f"{', '.join(shared.inputs)}: no photos found ({planned.passed_over} other files)")
    piped = tasks[0].target == STDIO
    if piped and sys.stdout.isatty():
        raise OptionError("standard output is a terminal; redirect it, or name a file with -o")
    job = Job(segmenter, style, shared.quality, shared.overwrite)
    one_video = len(tasks) == 1 and tasks[0].video
    counts: Counter[str] = Counter()
    with progress(len(tasks), "frames" if one_video else "photos", one_video or len(tasks) > 1) as advance:
        if shared.ray:
            from standout.jobs.cluster import run_on_ray

            results = run_on_ray(job, tasks, shared.ray)
        else:
            results = job.run_all(tasks, advance if one_video else None)
        for result in results:
            counts[result.status] += 1
            if result.error:
                say(f"standout: {result.error}")
            if shared.json:
                print(json.dumps(result.record()), file=sys.stderr if piped else sys.stdout, flush=True)
            advance()
    if len(tasks) > 1 or planned.passed_over:
        counts["hidden or not photos"] = planned.passed_over
        say(", ".join(f"{count} {status}" for status, count in counts.items() if count))
    elif not (piped or result.error):
        say(f"{result.output}: {result.status}")
    sys.exit(1 if counts["failed"] else 0)
