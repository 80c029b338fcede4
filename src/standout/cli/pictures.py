"""cut, mask, crop and explain."""

import inspect
import json
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from standout.cli import flags
from standout.cli.terminal import progress, say
from standout.errors import InputError, OptionError
from standout.limits import MAX_MEGAPIXELS

if TYPE_CHECKING:
    from standout.subject.options import Style


@dataclass(frozen=True)
class Shared:
    """The flags that cut, mask and crop all take."""

    inputs: flags.Inputs
    output: flags.Out = None
    format: flags.Format = None
    quality: flags.Quality = None
    overwrite: flags.Overwrite = False
    json: flags.Json = False
    model: flags.Model = "balanced"
    patches: flags.PatchCount = None
    edges: flags.Edges = True
    device: flags.Device = "cpu"
    threads: flags.Threads = None
    max_megapixels: flags.MaxMegapixels = MAX_MEGAPIXELS
    ray: flags.Ray = None


def with_shared(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `Shared` in place of the command's first parameter."""
    common = inspect.signature(Shared).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @wraps(command)
    def run(**given: Any) -> None:
        command(Shared(**{name: given.pop(name) for name in common}), **given)

    inputs, *rest = common.values()
    run.__signature__ = inspect.Signature([inputs, *own, *rest])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (inputs, *own, *rest)}
    return run


@with_shared
def cut(
    shared: Shared,
    background: Annotated[str | None, Option("--background", "-b", help="A colour, a photo, or blur.")] = None,
    trim: Annotated[bool, Option("--trim", help="Cut away the empty space around the subject.")] = False,
    canvas: Annotated[str | None, Option(metavar="WxH", help="Scale the subject into the middle of this size.")] = None,
    margin: Annotated[str | None, Option(help="Space on each side: 5% (the default on a canvas) or 20px.")] = None,
    true_colours: Annotated[bool, Option(help="Take the old background's colour out of soft edges.")] = True,
) -> None:
    """Cut the subject out, onto transparency or a new background."""
    from standout.subject.options import Style

    style = Style.of("cut", background, trim, canvas, margin, None, true_colours, shared.max_megapixels)
    _run(shared, style, [background] if background else [])


@with_shared
def mask(shared: Shared) -> None:
    """Write the subject's mask: white on black."""
    from standout.subject.options import Style

    _run(shared, Style.of("mask"), [])


@with_shared
def crop(
    shared: Shared,
    aspect: Annotated[str, Option(help="Width to height, such as 1:1 or 4:5.", show_default=False)],
    margin: Annotated[str | None, Option(help="Crop tightly, with this space: 5% or 20px.")] = None,
) -> None:
    """Crop to a shape, keeping the subject whole where it fits."""
    from standout.subject.options import Style

    _run(shared, Style.of("crop", margin=margin, aspect=aspect), [])


def _run(shared: Shared, style: "Style", protect: list[str]) -> None:
    from standout.jobs.job import Job
    from standout.jobs.plan import plan
    from standout.jobs.storage import STDIO
    from standout.subject.segmenter import Segmenter

    patches = flags.patches_from(shared.patches)
    segmenter = Segmenter(shared.model, patches, shared.device, shared.edges, shared.threads, shared.max_megapixels)
    planned = plan(shared.inputs, shared.output, style, shared.format, [*protect, str(segmenter.model.path)])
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
    raise typer.Exit(1 if counts["failed"] else 0)


def explain(
    photo: Annotated[str, Argument(show_default=False)],
    output: flags.Out = None,
    overwrite: flags.Overwrite = False,
    model: flags.Model = "balanced",
    patches: flags.PatchCount = None,
    device: flags.Device = "cpu",
) -> None:
    """Show each stage's map, the patches and the map after each, in one picture."""
    from standout.subject.options import Style

    shared = Shared([photo], output, overwrite=overwrite, model=model, patches=patches, device=device)
    _run(shared, Style("explain"), [])
