"""Pixels to logits: the first pass, then the patches."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from standout.errors import OptionError
from standout.inference.model_file import ModelFile, Patches
from standout.inference.patches import WHOLE, cut_patch, expected_gain
from standout.inference.runtime import Runtime, Values
from standout.photos.photo import resized, within

CANVAS_PIXELS = 500_000  # patches are merged, and the edge stage starts, at no more than this


@dataclass(frozen=True, eq=False)
class Prediction:
    """Logits are (height, width), each at its own size, and all cover the whole photo."""

    stages: list[np.ndarray]  # of the first pass, coarse to fine
    steps: list[np.ndarray] = field(default_factory=list)  # after each patch
    boxes: list[np.ndarray] = field(default_factory=list)  # each patch's, in fractions of the photo
    confidence: float = 0.0
    found: bool = True

    @property
    def logits(self) -> np.ndarray:
        return (self.steps or self.stages)[-1]

    def named(self) -> dict[str, np.ndarray]:
        stages = {f"stage {number}": logits for number, logits in enumerate(self.stages, 1)}
        return stages | {f"patch {number}": logits for number, logits in enumerate(self.steps, 1)}


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.tanh(logits / 2) / 2 + 0.5


def to_mask(logits: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """An 8-bit mask of `size`. Logits are enlarged before the sigmoid, which keeps the outline smooth."""
    probability = sigmoid(resized(logits, within(size, 4 * CANVAS_PIXELS)))
    return resized(cv2.convertScaleAbs(probability, alpha=255), size)


def checked_patches(model: ModelFile, patches: Patches | None) -> Patches:
    most = model.manifest["patches"]
    patches = model.preset.patches if patches is None else patches
    if patches != "auto" and not (isinstance(patches, int) and 0 <= patches <= most):
        raise OptionError(f"patches must be auto or 0 to {most} for this model, not {patches}")
    return patches


def most_patches(model: ModelFile, patches: Patches) -> int:
    """`auto` takes one patch where enough gain is expected, or all of them for a preset that names no gain."""
    if patches != "auto":
        return patches
    return min(1, model.manifest["patches"]) if model.preset.min_gain else model.manifest["patches"]


def predict(runtime: Runtime, rgb: np.ndarray, patches: Patches) -> Prediction:
    return look_closer(runtime, rgb, first_pass(runtime, rgb), patches)


def first_pass(runtime: Runtime, rgb: np.ndarray) -> Values:
    size = runtime.model.preset.size
    values = _look(runtime, resized(rgb, (size, size)))
    return values | runtime.run("attend", values) if runtime.has("attend") else values


def look_closer(
    runtime: Runtime, rgb: np.ndarray, values: Values, patches: Patches, hint: np.ndarray | None = None
) -> Prediction:
    """Go on from the first pass's `values`. `hint` is a box to look at in place of the first that it proposes."""
    preset = runtime.model.preset
    stages = [logits[0, 0] for name, logits in values.items() if name.startswith("stage_")]
    if not stages:  # the paper's RAM gets its first map from the recurrent module too
        stages = [_step(runtime, values, values, WHOLE)]
    confidence = float(sigmoid(values["quality"][0])) if "quality" in values else _agreement(stages[-1])
    if "presence" in values and values["presence"] < preset.min_presence:
        return Prediction(stages, found=False)
    boxes = list(values["boxes"][0]) if "boxes" in values else []
    if hint is not None and boxes:
        boxes[0] = hint
    boxes = boxes[: most_patches(runtime.model, patches)]
    if patches == "auto" and boxes and expected_gain(confidence, boxes[0]) < preset.min_gain:
        boxes = []
    if boxes:
        values["logits"] = resized(stages[-1], canvas_size(rgb, preset.size))[None, None]
    source = values["photo"][0] if runtime.model.manifest["preprocessing"]["patches_from"] == "input" else rgb
    size = preset.patch_size or preset.size
    steps = [_step(runtime, values, _look(runtime, cut_patch(source, box, size)), box) for box in boxes]
    return Prediction(stages, steps, boxes, confidence, found=bool((steps or stages)[-1].max() > 0))


def canvas_size(rgb: np.ndarray, size: int) -> tuple[int, int]:
    """The photo's shape, as fine as a patch can fill and no finer. The step graph needs sides of at least 2."""
    width, height = within((rgb.shape[1], rgb.shape[0]), min(CANVAS_PIXELS, 3 * size * size))
    return max(2, width), max(2, height)


def _look(runtime: Runtime, square: np.ndarray) -> Values:
    photo = {"photo": square[None]}
    return photo | runtime.run("look", photo)


def _step(runtime: Runtime, values: Values, seen: Values, box: np.ndarray) -> np.ndarray:
    """Merge what was `seen` in `box` into the map and the state in `values`."""
    outputs = runtime.run("step", values | seen | {"box": box[None]})
    values["logits"], values["state"] = outputs["next_logits"], outputs["next_state"]
    return values["logits"][0, 0]


def _agreement(logits: np.ndarray) -> float:
    """For a model with no judge: the IoU that its own probabilities expect of its mask."""
    probability, subject = sigmoid(logits), logits > 0
    return float(probability[subject].sum() / max(np.maximum(probability, subject).sum(), 1))
