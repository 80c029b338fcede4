"""Batches of photos. Batch number n is the same in every run, so a resumed run goes on where it stopped."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from standout.evaluation.pairs import Pair
from standout.inference.predict import to_mask
from standout.subject.segmenter import Segmenter
from standout.training import augment
from standout.training.augment import Sample
from standout.training.recipe import Phase

Batch = dict[str, Tensor]  # uint8 pictures as (batch, height, width[, channels]); see `as_floats`

IGNORED = 255  # in a mask's second channel


def as_floats(pictures: Tensor) -> Tensor:
    """uint8 pictures as (batch, channels, height, width) in 0..1."""
    return (pictures[..., None] if pictures.ndim == 3 else pictures).permute(0, 3, 1, 2) / 255


class PhotoBatches(Dataset[Batch]):
    """Augmented batches without end, or with no `seed` each photo once, as it is."""

    def __init__(self, pairs: list[Pair], phase: Phase, seed: int | None, teacher: Segmenter | None) -> None:
        self.pairs = pairs
        self.phase = phase
        self.seed = seed
        self.teacher = teacher

    def __getitem__(self, number: int) -> Batch:
        cv2.setNumThreads(0)
        random = np.random.default_rng([self.seed or 0, number])
        first = number * self.phase.batch
        if self.seed is None:
            pairs, size = self.pairs[first : first + self.phase.batch], self.phase.sizes[0]
        else:
            pairs = [self._shuffled(place) for place in range(first, first + self.phase.batch)]
            size = int(random.choice(self.phase.sizes))
        samples = [self.sample(pair, place, size, random) for place, pair in enumerate(pairs, first)]
        return {key: torch.from_numpy(np.stack([sample[key] for sample in samples])) for key in samples[0]}

    def sample(self, pair: Pair, place: int, size: int, random: np.random.Generator) -> dict[str, np.ndarray]:
        sample = read_sample(pair)
        if self.seed is None:
            photo, mask = augment.view(sample, augment.whole_window(sample[1]), size)
        elif random.random() < self.phase.distil:
            photo, mask = self._taught(sample, size, random)
        else:
            photo, mask = self._augmented(sample, size, random)
        return {"photo": photo, "mask": mask[..., 0], "counted": IGNORED - mask[..., 1]}

    def _shuffled(self, place: int) -> Pair:
        epoch, index = divmod(place, len(self.pairs))
        return self.pairs[np.random.default_rng([self.seed or 0, epoch, 1]).permutation(len(self.pairs))[index]]

    def _augmented(self, sample: Sample, size: int, random: np.random.Generator) -> Sample:
        chances = self.phase.augment
        mask = sample[1]
        zoom = random.random() < chances.zoom
        if zoom:
            window = augment.zoomed_window(mask, random)
        else:
            window = augment.mild_window(mask, random) if random.random() < chances.crop else augment.whole_window(mask)
        angle = random.uniform(-12, 12) if random.random() < chances.turn else 0
        sample = augment.view(sample, window, size, angle, random.random() < chances.flip)
        if not zoom and random.random() < chances.paste and (scene := self.scene(size, random)) is not None:
            sample = augment.paste_small(sample, scene, random)
        return (augment.recolour(sample[0], random), sample[1]) if random.random() < chances.colour else sample

    def _taught(self, sample: Sample, size: int, random: np.random.Generator) -> Sample:
        """Any part of the photo, labelled by the teacher: in a part, something else may stand out."""
        photo, mask = augment.view(sample, augment.any_window(sample[1], random), size, flip=random.random() < 0.5)
        mask[..., 0], mask[..., 1] = self.teach(photo), 0
        return augment.recolour(photo, random), mask

    def teach(self, photo: np.ndarray) -> np.ndarray:
        """The teacher's mask, before its edge stage."""
        assert self.teacher is not None
        return to_mask(self.teacher.segment(photo).prediction.logits, (photo.shape[1], photo.shape[0]))

    def scene(self, size: int, random: np.random.Generator) -> np.ndarray | None:
        """A part of some photo that holds no subject."""
        for index in random.integers(len(self.pairs), size=4):
            sample = read_sample(self.pairs[index])
            if window := augment.empty_window(sample[1], random):
                return augment.view(sample, window, size)[0]
        return None


class PatchBatches(PhotoBatches):
    """Photos at twice the size, so that a patch has more to see."""

    def sample(self, pair: Pair, place: int, size: int, random: np.random.Generator) -> dict[str, np.ndarray]:
        return super().sample(pair, place, 2 * size, random)


def read_sample(pair: Pair) -> Sample:
    photo, truth = pair.read()
    ignored = np.zeros_like(truth.mask) if truth.counted is None else ~truth.counted * np.uint8(IGNORED)
    return photo.visible(), cv2.merge([truth.mask, ignored])
