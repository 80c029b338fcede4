"""Batches of photos. Batch number n is the same in every run, so a resumed run goes on where it stopped."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from standout.evaluation.pairs import Pair
from standout.photos.photo import resized
from standout.subject.segmenter import Segmenter
from standout.training import augment
from standout.training.augment import Sample
from standout.training.recipe import Phase
from standout.training.strands import drawn_subject

Batch = dict[str, Tensor]  # uint8 pictures as (batch, height, width[, channels]); see `as_floats`

IGNORED = 255  # in a mask's second channel
BLANK = 0.06  # the share of empty pictures that are plain
# The share of drawn subjects that get a background's texture, so that foliage or stone can be a subject too.
RETEXTURED = 0.35


def as_floats(pictures: Tensor) -> Tensor:
    """uint8 pictures as (batch, channels, height, width) in 0..1."""
    return (pictures[..., None] if pictures.ndim == 3 else pictures).permute(0, 3, 1, 2) / 255


class PhotoBatches(Dataset[Batch]):
    """Augmented batches without end, or with no `seed` each photo once, as it is.

    `lanes` is the number of processes that take turns at making the batches.
    """

    def __init__(
        self, pairs: list[Pair], phase: Phase, seed: int | None, teacher: Segmenter | None, lanes: int = 1
    ) -> None:
        self.pairs = pairs
        self.phase = phase
        self.seed = seed
        self.teacher = teacher
        self.lanes = lanes

    def __getitem__(self, number: int) -> Batch:
        cv2.setNumThreads(0)
        random = np.random.default_rng([self.seed or 0, number])
        places = range(number * self.phase.batch, (number + 1) * self.phase.batch)
        if self.seed is None:
            places, size = places[: len(self.pairs) - places.start], self.phase.sizes[0]
        else:
            size = int(random.choice(self.phase.sizes))
        samples = [self.sample(place, size, random) for place in places]
        return {key: torch.from_numpy(np.stack([sample[key] for sample in samples])) for key in samples[0]}

    def sample(self, place: int, size: int, random: np.random.Generator) -> dict[str, np.ndarray]:
        """Where `unlabelled` is true, the mask is for the teacher to give."""
        unlabelled = False
        if self.seed is None:
            sample = read_sample(self.pairs[place])
            photo, mask = augment.view(sample, augment.whole_window(sample[1]), size)
        elif random.random() < self.phase.augment.empty:
            photo, mask = self.empty(size, random), np.full((size, size, 2), (0, IGNORED), np.uint8)
        elif unlabelled := random.random() < self.phase.distil:  # in a part of a photo, something else may stand out
            sample = self._shuffled(place)
            photo, mask = augment.view(sample, augment.any_window(sample[1], random), size, flip=random.random() < 0.5)
            photo, mask = augment.recolour(photo, random), np.zeros_like(mask)
        else:
            photo, mask = self._augmented(self._shuffled(place), size, random)
        counted = IGNORED - mask[..., 1]
        return {"photo": photo, "mask": mask[..., 0], "counted": counted, "unlabelled": np.array(unlabelled)}

    def _shuffled(self, place: int) -> Sample:
        epoch, index = divmod(place, len(self.pairs))
        order = np.random.default_rng([self.seed or 0, epoch, 1]).permutation(len(self.pairs))
        return read_sample(self.pairs[order[index]])

    def _augmented(self, sample: Sample, size: int, random: np.random.Generator) -> Sample:
        chances = self.phase.augment
        mask = sample[1]
        zoom = random.random() < chances.zoom
        if zoom:
            window = augment.zoomed_window(mask, random)
        else:
            window = augment.mild_window(mask, random) if random.random() < chances.crop else augment.whole_window(mask)
        angle = random.uniform(-12, 12) if random.random() < chances.turn else 0
        photo, mask = augment.view(sample, window, size, angle, random.random() < chances.flip)
        if random.random() < chances.draw:
            if random.random() < RETEXTURED and (texture := self.scene(size, random)) is not None:
                photo = texture
            photo, mask[..., 0], _ = self.drawn(photo, mask[..., 0], random)
        elif not zoom and random.random() < chances.paste and (scene := self.scene(size, random)) is not None:
            photo, mask = augment.paste_small((photo, mask), scene, random)
        return augment.recolour(photo, random) if random.random() < chances.colour else photo, mask

    def scene(self, size: int, random: np.random.Generator) -> np.ndarray | None:
        """A part of some photo that holds no subject."""
        for index in random.integers(len(self.pairs), size=4):
            sample = read_sample(self.pairs[index])
            if window := augment.empty_window(sample[1], random):
                return augment.view(sample, window, size)[0]
        return None

    def empty(self, size: int, random: np.random.Generator) -> np.ndarray:
        """A picture with no subject."""
        scene = None if random.random() < BLANK else self.scene(size, random)
        return augment.blank(size, random) if scene is None else augment.retextured(scene, random)

    def drawn(
        self, photo: np.ndarray, mask: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The subject with drawn strands and holes, in another scene: the photo, its alpha and the subject's layer."""
        layer, behind = drawn_subject(photo, mask, random), self.scene(len(photo), random)
        photo = augment.shot(layer, np.full_like(photo, random.integers(256)) if behind is None else behind, random)
        return photo, cv2.convertScaleAbs(layer[..., 3], alpha=255), layer


class PatchBatches(PhotoBatches):
    """Photos at twice the size, so that a patch has more to see."""

    def sample(self, place: int, size: int, random: np.random.Generator) -> dict[str, np.ndarray]:
        return super().sample(place, 2 * size, random)


class JudgeBatches(PhotoBatches):
    """Photos, each with a picture that has no subject.

    Some photos are blurred, or the judge would learn that a soft picture means "no subject". Some pictures are turned:
    the pass is sure of all its training photos, so the judge would never meet a real subject with a doubtful mask.
    """

    BLURRED, SIDEWAYS = 0.06, 0.35  # the chance of each

    def sample(self, place: int, size: int, random: np.random.Generator) -> dict[str, np.ndarray]:
        sample = super().sample(place, size, random) | {"empty": self.empty(size, random)}
        if self.seed is None:
            return sample
        if random.random() < self.BLURRED:
            side = int(random.integers(48, 160))
            sample["photo"] = resized(resized(sample["photo"], (side, side)), (size, size))
        turns = int(random.integers(1, 4)) if random.random() < self.SIDEWAYS else 0
        return sample | {key: np.rot90(sample[key], turns) for key in ("photo", "mask", "counted", "empty")}


def read_sample(pair: Pair) -> Sample:
    photo, truth = pair.read()
    ignored = np.zeros_like(truth.mask) if truth.counted is None else ~truth.counted * np.uint8(IGNORED)
    return photo.visible(), cv2.merge([truth.mask, ignored])
