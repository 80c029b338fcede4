"""A recipe: a small TOML file that says which network to train, and how, phase by phase."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError
from pydantic import model_validator as validator

from standout.errors import OptionError
from standout.inference.model_file import Preset

BUILT_IN = Path(__file__).parent / "recipes"

Loss = Literal["cross_entropy", "iou", "absolute"]
Chance = Annotated[float, Field(ge=0, le=1)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Augmentation(Table):
    """The chance of each change to a photo."""

    flip: Chance = 0.5
    crop: Chance = 0
    turn: Chance = 0
    colour: Chance = 0
    zoom: Chance = 0
    paste: Chance = 0
    draw: Chance = 0
    empty: Chance = 0


class Phase(Table):
    """One stretch of training. It ends when the first of its budgets is spent."""

    name: Annotated[str, Field(pattern=r"^[\w-]+$")]
    task: Literal["masks", "judged_masks", "spm", "first_step", "patches", "judge", "edges", "fine_edges"] = "masks"
    steps: PositiveInt | None = None
    epochs: PositiveFloat | None = None
    minutes: PositiveFloat | None = None
    batch: PositiveInt = 8
    sizes: Annotated[tuple[Annotated[int, Field(ge=32)], ...], Field(min_length=1)]
    optimizer: Literal["adamw", "sgd"] = "adamw"
    momentum: Chance = 0.9
    weight_decay: NonNegativeFloat = 0.01
    rates: dict[str, NonNegativeFloat]  # by the longest prefix of a weight's name; 0 or no match freezes it
    warmup: Annotated[int, Field(ge=0)] = 0
    decay: tuple[NonNegativeFloat, NonNegativeFloat] = (1, 0)  # the rates' factor at the start and at the end
    plateau: Chance = 1  # a further factor each time that validation has not improved
    clip: PositiveFloat | None = None
    freeze_statistics: bool = False
    losses: dict[Loss, PositiveFloat] = {"cross_entropy": 1}
    shares: Annotated[tuple[NonNegativeFloat, ...], Field(min_length=1)] = (1,)
    rim: NonNegativeFloat = 0  # extra weight on pixels that differ from their surroundings in the true mask
    distil: Chance = 0
    augment: Augmentation = Augmentation()

    @validator(mode="after")
    def _has_work(self) -> Self:
        if not (self.steps or self.epochs or self.minutes):
            raise ValueError("give steps, epochs or minutes")
        if not any(self.shares) or not any(self.rates.values()) or not self.losses:
            raise ValueError("shares, rates and losses each need an entry above 0")
        return self


class Recipe(Table):
    name: Annotated[str, Field(pattern=r"^[^/\\]+$")]  # it names the model file
    network: Literal["product", "srm", "fcn", "ram"]
    options: dict[str, Any] = {}
    pretrained: bool = True
    teacher: str | None = None  # a model, for `distil` and for the edge stage's coarse masks
    borrow: dict[str, str] = {}  # parts of the network that start from another model's weights
    seed: Annotated[int, Field(ge=0)] = 0
    validation: Annotated[int, Field(ge=0)] = 300  # photos held out, and never more than a tenth
    exclude: tuple[str, ...] = ()
    checks: PositiveInt = 2  # validations in each phase
    int8: bool = True
    licence: str | None = None
    presets: dict[str, Preset] = {}
    phases: Annotated[tuple[Phase, ...], Field(min_length=1)]

    @validator(mode="after")
    def _phases_fit(self) -> Self:
        if len({phase.name for phase in self.phases}) < len(self.phases):
            raise ValueError("two phases share a name")
        if self.teacher is None and any(phase.distil or phase.task == "edges" for phase in self.phases):
            raise ValueError("distil and the edges task need a teacher")
        return self

    def within(self, steps: int | None, minutes: float | None) -> "Recipe":
        """The recipe with a total budget in place of its own, shared between the phases as its own is."""
        if steps is None and minutes is None:
            return self
        units = [[getattr(phase, unit) for phase in self.phases] for unit in ("minutes", "steps", "epochs")]
        lengths = next((unit for unit in units if all(unit)), [1] * len(self.phases))
        phases = []
        for phase, length in zip(self.phases, lengths, strict=True):
            share = length / sum(lengths)
            budget = {
                "steps": steps and max(1, round(steps * share)),
                "minutes": minutes and minutes * share,
                "epochs": None,
            }
            warmup = min(phase.warmup, int(budget["steps"] or 10 * phase.warmup) // 10)
            phases.append(phase.model_copy(update=budget | {"warmup": warmup}))
        return self.model_copy(update={"phases": tuple(phases)})


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """A built-in recipe or a file. Each override is a line of TOML, such as `options.stages = 2`."""
    table = _read(name, Path(), ())
    for override in overrides:
        table = _merged(table, _parsed(override, f"--set {override}"))
    shared, phases = table.pop("every_phase", {}), table.pop("phases", {})
    if not isinstance(shared, dict) or not isinstance(phases, dict):
        raise OptionError(f"{name}: write each phase as a table, [phases.NAME]")
    # `phases.NAME = false` drops a phase, and [every_phase] holds what the phases have in common.
    table["phases"] = [
        {"name": key, **_merged(shared, phase)} if isinstance(phase, dict) else phase
        for key, phase in phases.items()
        if phase is not False
    ]
    try:
        return Recipe.model_validate(table)
    except ValidationError as error:
        fault = error.errors()[0]
        place = list(fault["loc"])
        if place[:1] == ["phases"] and len(place) > 1:
            place[1] = [key for key in phases if phases[key] is not False][int(place[1])]
        cause = (
            "no such setting" if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument") else fault["msg"]
        )
        raise OptionError(f"{name}: {'.'.join(map(str, place)) or 'recipe'}: {cause}") from None


def _read(name: str, folder: Path, seen: tuple[Path, ...]) -> dict[str, Any]:
    path = BUILT_IN / f"{name}.toml" if name in built_in_recipes() else folder / name
    if not path.is_file():
        raise OptionError(f"{name}: no such recipe; give a TOML file or one of {', '.join(built_in_recipes())}")
    if path.resolve() in seen:
        raise OptionError(f"{name}: the recipe extends itself")
    try:
        table = _parsed(path.read_text(encoding="utf-8-sig"), name)
    except UnicodeDecodeError:
        raise OptionError(f"{name}: not UTF-8, which TOML requires; save it as UTF-8") from None
    parent = _read(str(table.pop("extends")), path.parent, (*seen, path.resolve())) if "extends" in table else {}
    return _merged(parent, {"name": path.stem, **table})


def _parsed(text: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise OptionError(f"{name}: not valid TOML: {error}") from None


def _merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return old | {
        key: _merged(old[key], value) if isinstance(value, dict) and isinstance(old.get(key), dict) else value
        for key, value in new.items()
    }
