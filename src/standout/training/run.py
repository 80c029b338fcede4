"""From a recipe and a data set to a model file."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from standout import __version__
from standout.errors import InputError, OptionError
from standout.evaluation.pairs import Dataset
from standout.inference.model_file import ModelFile, open_model
from standout.nets.build import build_network, full_options
from standout.subject.segmenter import Segmenter
from standout.training.export import export
from standout.training.fit import Hardware, fit
from standout.training.learner import Material
from standout.training.recipe import Recipe
from standout.training.restore import load_weights
from standout.training.split import split
from standout.training.tasks import TASKS


def train(
    recipe: Recipe, dataset: Dataset, out: Path, folder: Path, init: str | None = None, hardware: Hardware | None = None
) -> bool:
    """Train into `folder`, going on from what it holds, and write the model to `out`.

    Returns whether this process wrote it: of several, only the first does.
    """
    start = open_model(init) if init else None
    manifest = _manifest(recipe, dataset, start)
    teacher = Segmenter(recipe.teacher, patches=0, edges=False, threads=1) if recipe.teacher else None
    material = Material(*split(dataset.pairs, recipe.validation, recipe.exclude), teacher)
    if not material.training:
        raise InputError(f"{dataset.name}: no photo is left to train on")
    _claim(folder, out, manifest | {"init": start and start.fingerprint, "pairs": dataset.fingerprint})
    torch.manual_seed(recipe.seed)
    network = build_network(recipe.network, manifest["options"], recipe.pretrained and start is None)
    if start:
        load_weights(network, start)
    for part, model in recipe.borrow.items():
        load_weights(network, open_model(model), f"{part}.")
    for phase in recipe.phases:
        if not hasattr(network, TASKS[phase.task].part):
            raise OptionError(
                f"phase {phase.name}: this network has no {TASKS[phase.task].part} for the {phase.task} task"
            )
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    for phase in recipe.phases:
        fit(network, recipe, phase, material, folder, hardware or Hardware())
    if torch.distributed.is_initialized() and torch.distributed.get_rank():
        return False
    export(network, out, manifest | {"standout": __version__}, recipe.int8)
    return True


def _manifest(recipe: Recipe, dataset: Dataset, start: ModelFile | None) -> dict[str, Any]:
    before = (
        start.manifest
        if start
        else {"network": recipe.network, "options": {}, "presets": {}, "data": [], "recipes": []}
    )
    if before["network"] != recipe.network:
        raise OptionError(f"--init is a {before['network']} network, and the recipe trains a {recipe.network} one")
    presets = {name: asdict(preset) for name, preset in recipe.presets.items()} or before["presets"]
    if not presets:
        raise OptionError(f"the recipe {recipe.name} has no [presets], so it needs --init MODEL to take them from")
    data = {"name": dataset.name, "photos": len(dataset.pairs)}
    return {
        "name": recipe.name,
        "network": recipe.network,
        "options": full_options(recipe.network, before["options"] | recipe.options),
        "presets": presets,
        "data": [*(earlier for earlier in before["data"] if earlier != data), data],
        "licence": recipe.licence or before.get("licence", "not stated"),
        "recipes": [*before["recipes"], recipe.model_dump(mode="json", exclude_defaults=True)],
    }


def _claim(folder: Path, out: Path, identity: dict[str, Any]) -> None:
    """Checkpoints are resumed only by the run that wrote them, and only that run replaces a model file."""
    record, text = folder / "run.json", json.dumps(identity, indent=1)
    if record.exists() and record.read_text() == text:
        return
    if any(folder.glob("*.ckpt")):
        raise OptionError(
            f"{folder} holds a run with another recipe, budget or data set; remove it or choose another -o"
        )
    if out.exists():
        raise OptionError(f"{out} exists; remove it or choose another -o")
    folder.mkdir(parents=True, exist_ok=True)
    out.parent.mkdir(parents=True, exist_ok=True)
    record.write_text(text)
