"""Batches for the judge: photos with a subject, however hard to see, and pictures with none."""

import cv2
import numpy as np

from standout.evaluation.pairs import Pair
from standout.photos.photo import resized
from standout.training import augment
from standout.training.batches import PhotoBatches
from standout.training.composites import shot
from standout.training.strands import drawn_subject

RETEXTURED, BLURRED, SIDEWAYS, BLANK = 0.15, 0.06, 0.35, 0.06  # the chance of each


class JudgeBatches(PhotoBatches):
    """Photos, each with a picture that has no subject.

    Some subjects are cut from a background, or blurred. The judge would otherwise learn that foliage, stone or a soft
    picture means "no subject", and refuse a potted plant. Some pictures are turned: the pass knows its training photos
    and is sure of them all, so the judge would never meet a real subject with a doubtful mask.
    """

    def sample(self, pair: Pair, place: int, size: int, random: np.random.Generator) -> dict[str, np.ndarray]:
        sample = super().sample(pair, place, size, random)
        texture = self.scene(size, random)
        kind = 1 if self.seed is None else random.random()
        if kind < RETEXTURED and texture is not None and (scene := self.scene(size, random)) is not None:
            layer = drawn_subject(texture, sample["mask"], random)
            sample |= {"photo": shot(layer, scene, random), "mask": cv2.convertScaleAbs(layer[..., 3], alpha=255)}
        elif kind < RETEXTURED + BLURRED:
            side = int(random.integers(48, 160))
            sample["photo"] = resized(resized(sample["photo"], (side, side)), (size, size))
        if texture is None or random.random() < BLANK:
            sample["empty"] = augment.blank(size, random)
        else:
            sample["empty"] = augment.retextured(texture, random)
        turns = int(random.integers(1, 4)) if self.seed is not None and random.random() < SIDEWAYS else 0
        return {key: np.rot90(picture, turns) for key, picture in sample.items()}
