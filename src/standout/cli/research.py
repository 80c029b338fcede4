"""eval and train."""

from dataclasses import replace
from pathlib import Path

from click import Choice, FloatRange, IntRange, argument, command, option

from standout.cli import flags
from standout.cli.terminal import progress, say
from standout.errors import OptionError
from standout.inference.model_file import Patches


@command("eval", epilog="DATASET is a folder with photos and masks.")
@argument("dataset", type=flags.PATH)
@option("--model", "-m", multiple=True, help="A model to score; repeat to compare.")
@option("--maps", type=flags.PATH, multiple=True, help="A folder of saved maps to score; repeat to compare.")
@option("--stages", is_flag=True, help="Also score each stage and each patch.")
@option("--every", type=IntRange(1), default=1, metavar="N", help="Score only every Nth photo, in the order of names.")
@option("--format", type=Choice(["text", "json", "csv", "markdown", "latex"]), default="text", help="The table's form.")
@option("--json", is_flag=True, help="The same as --format json.")
@option("--report", type=flags.PATH, help="Write an HTML report with curves and the worst photos.")
@flags.together(flags.layout, flags.patches, flags.edges, flags.device, flags.threads)
def evaluate(
    dataset: Path,
    model: tuple[str, ...],
    maps: tuple[Path, ...],
    stages: bool,
    every: int,
    format: str,
    json: bool,
    report: Path | None,
    images: Path | None,
    masks: Path | None,
    patches: Patches | None,
    edges: bool,
    device: str,
    threads: int | None,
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
    models = [Model(name, Segmenter(name, patches, device, edges), stages) for name in names]
    data = open_dataset(dataset, images, masks, need_photos=bool(models))
    data = replace(data, pairs=data.pairs[::every])
    methods: list[Model | SavedMaps] = [*models, *(SavedMaps(folder, data) for folder in dict.fromkeys(maps))]
    with progress(len(data.pairs), "photos") as advance:
        tallies, notes = evaluate(data, methods, threads or usable_cores(), advance)
    for note in notes:
        say(note)
    print(table([tally.summary() for tally in tallies], "json" if json else format))
    if report:
        write(report, html(data.name, tallies, notes).encode(errors="replace"))


@command(epilog="RECIPE is a built-in recipe's name, or a TOML file.")
@argument("recipe")
@option("--data", type=flags.PATH, required=True, help="A folder with photos and masks.")
@option("--init", metavar="MODEL", help="Start from this model's weights.")
@option("--output", "-o", type=flags.PATH, help="The model file. By default NAME.standout.")
@option("--steps", type=IntRange(1), metavar="N", help="A budget for the whole run, in place of the recipe's.")
@option("--minutes", type=FloatRange(0.001), metavar="N", help="The same, in minutes.")
@option("--set", multiple=True, help="Override the recipe with a line of TOML: options.stages=2.")
@flags.layout
@option("--device", type=Choice(["auto", "cpu", "cuda"]), default="auto", help="Where to train.")
@option("--processes", type=IntRange(1), default=1, metavar="N", help="GPUs, or CPU processes, to train on together.")
@flags.threads
def train(
    recipe: str,
    data: Path,
    init: str | None,
    output: Path | None,
    steps: int | None,
    minutes: float | None,
    set: tuple[str, ...],
    images: Path | None,
    masks: Path | None,
    device: str,
    processes: int,
    threads: int | None,
) -> None:
    """Train a model.

    Run the same command again to go on after an interruption.
    """
    from standout.evaluation.pairs import open_dataset
    from standout.inference.model_file import SUFFIX
    from standout.training.recipe import load_recipe

    chosen = load_recipe(recipe, set).within(steps, minutes)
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
