"""eval and train."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from standout.cli import flags
from standout.cli.terminal import progress, say
from standout.errors import OptionError


def evaluate(
    dataset: Annotated[Path, Argument(help="A folder with photos and masks.", show_default=False)],
    model: Annotated[list[str] | None, Option("--model", "-m", help="A model to score; repeat to compare.")] = None,
    maps: Annotated[list[Path] | None, Option(help="A folder of saved maps to score; repeat to compare.")] = None,
    stages: Annotated[bool, Option("--stages", help="Also score each stage and each patch.")] = False,
    every: Annotated[int, Option(min=1, metavar="N", help="Score only every Nth photo, in the order of names.")] = 1,
    format: Annotated[Literal["text", "json", "csv", "markdown", "latex"], Option(help="The table's form.")] = "text",
    json: Annotated[bool, Option("--json", help="The same as --format json.")] = False,
    report: Annotated[Path | None, Option(help="Write an HTML report with curves and the worst photos.")] = None,
    images: flags.Images = None,
    masks: flags.Masks = None,
    patches: flags.PatchCount = None,
    edges: flags.Edges = True,
    device: flags.Device = "cpu",
    threads: flags.Threads = None,
) -> None:
    """Score models or saved maps against true masks."""
    import cv2

    from standout.cores import usable_cores
    from standout.evaluation.methods import Model, SavedMaps, evaluate
    from standout.evaluation.pairs import open_dataset
    from standout.evaluation.tables import table
    from standout.jobs.storage import write
    from standout.subject.segmenter import Segmenter

    if report:
        from standout.evaluation.report import report as html

        if report.suffix.lower() not in (".html", ".htm"):
            raise OptionError(f"{report}: a report's name ends in .html")
    cv2.setNumThreads(1)
    names = dict.fromkeys(model or ([] if maps else ["balanced"]))
    models = [Model(name, Segmenter(name, flags.patches_from(patches), device, edges), stages) for name in names]
    data = open_dataset(dataset, images, masks, need_photos=bool(models))
    data = replace(data, pairs=data.pairs[::every])
    methods: list[Model | SavedMaps] = [*models, *(SavedMaps(folder, data) for folder in dict.fromkeys(maps or []))]
    with progress(len(data.pairs), "photos") as advance:
        tallies, notes = evaluate(data, methods, threads or usable_cores(), advance)
    for note in notes:
        say(note)
    print(table([tally.summary() for tally in tallies], "json" if json else format))
    if report:
        write(report, html(data.name, tallies, notes).encode(errors="replace"))


def train(
    recipe: Annotated[str, Argument(help="A built-in recipe's name, or a TOML file.", show_default=False)],
    data: Annotated[Path, Option(help="A folder with photos and masks.", show_default=False)],
    init: Annotated[str | None, Option(help="Start from this model's weights.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The model file. By default NAME.standout.")] = None,
    steps: Annotated[int | None, Option(min=1, help="A budget for the whole run, in place of the recipe's.")] = None,
    minutes: Annotated[float | None, Option(min=0.001, help="The same, in minutes.")] = None,
    set: Annotated[list[str] | None, Option(help="Override the recipe with a line of TOML: options.stages=2.")] = None,
    images: flags.Images = None,
    masks: flags.Masks = None,
    device: Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where to train.")] = "auto",
    processes: Annotated[int, Option(min=1, help="GPUs, or CPU processes, to train on together.")] = 1,
    threads: flags.Threads = None,
) -> None:
    """Train a model. Run the same command again to go on after an interruption."""
    from standout.evaluation.pairs import open_dataset
    from standout.inference.model_file import SUFFIX
    from standout.training.recipe import load_recipe

    chosen = load_recipe(recipe, set or []).within(steps, minutes)
    out = output or Path(chosen.name + SUFFIX)
    if out.suffix != SUFFIX:
        raise OptionError(f"{out}: a model file's name ends in {SUFFIX}")
    dataset = open_dataset(data, images, masks)
    for note in dataset.notes:
        say(note)

    from standout.training.fit import Hardware
    from standout.training.run import train

    if train(chosen, dataset, out, out.with_suffix(".run"), init, Hardware(device, processes, threads)):
        say(f"{out}: written")
