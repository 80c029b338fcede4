"""Batches for the edge stage: crops of drawn subjects, whose alpha is exact, and of real ones."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from standout.inference.edges import looseness_at
from standout.inference.predict import to_mask
from standout.photos.photo import resized
from standout.training import augment
from standout.training.batches import PhotoBatches, read_sample
from standout.training.strands import noise

CROPS_PER_SCENE = 28  # a scene costs as much as cutting fifty crops
POOL = 96


class Scene(NamedTuple):
    photo: np.ndarray
    alpha: np.ndarray
    coarse: np.ndarray
    edge: np.ndarray  # places along the edge, as rows and columns
    layer: np.ndarray | None  # a drawn subject, premultiplied
    counted: np.ndarray


class EdgeBatches(PhotoBatches):
    REAL = 0.25  # the share of scenes that are real photos with their labels; the rest are drawn
    FINER_LEVEL = 0.1  # the share of drawn crops whose mask is a good alpha, enlarged
    TAUGHT = 0.7  # the share of drawn scenes whose mask is the teacher's

    def sample(self, place: int, size: int, random: np.random.Generator) -> dict[str, np.ndarray]:
        if self.seed is None:
            scene = self._scene(place // 4)
        else:
            # Each lane has its own scenes, so that no two processes draw the same one.
            number, index = divmod(place, self.phase.batch)
            turn, lane = divmod(number, self.lanes)
            oldest = (turn * self.phase.batch + index) // CROPS_PER_SCENE
            scene = self._scene((oldest + int(random.integers(POOL))) * self.lanes + lane)
        side = len(scene.alpha)
        finer = scene.layer is not None and random.random() < self.FINER_LEVEL
        span = min(side, int(size / random.uniform(1, 2.2)) if finer else size)  # large photos are soft up close
        top, left = (random.choice(scene.edge) - span // 2 + random.integers(-span // 4, span // 4, 2)).clip(
            0, side - span
        )
        photo, alpha, coarse, counted = (
            resized(layer[top : top + span, left : left + span], (size, size))
            for layer in (scene.photo, scene.alpha, scene.coarse, scene.counted)
        )
        if scene.layer is not None and random.random() < 0.65:
            layer = resized(scene.layer[top : top + span, left : left + span].astype(np.float32), (size, size))
            photo = augment.shot(layer, self._busy_background(size, random), random)
        if finer:
            coarse = _enlarged(alpha, random)
        photo = augment.recolour(photo, random)
        turns = int(random.integers(4))
        pictures = {"photo": photo, "mask": alpha, "coarse": coarse, "counted": counted}
        looseness = np.full((1, 1, 1), 0 if finer else looseness_at((side, side)), np.float32)
        return {key: np.rot90(picture, turns) for key, picture in pictures.items()} | {"looseness": looseness}

    @lru_cache(maxsize=2 * POOL)  # noqa: B019 - the batches live as long as their phase
    def _scene(self, number: int) -> Scene:
        random = np.random.default_rng([self.seed or 0, number, 2])
        sample = read_sample(self.pairs[random.integers(len(self.pairs))])
        real = random.random() < self.REAL
        side = int(random.uniform(300, 400) if random.random() < (0.55 if real else 0.1) else random.uniform(440, 720))
        window = augment.mild_window(sample[1], random)
        photo, mask = augment.view(sample, window, side, flip=random.random() < 0.5)
        alpha, layer, counted = mask[..., 0], None, 255 - mask[..., 1]
        if real:  # labels are polygons, and say little of the pixels that they pass through
            reach = np.ones((2 * round(side / 300) + 1,) * 2, np.uint8)
            outline = cv2.morphologyEx((alpha > 127).view(np.uint8), cv2.MORPH_GRADIENT, reach)
            counted = np.where(outline, counted // (2 if side <= 400 else 8), counted)
        else:
            photo, alpha, layer = self.drawn(photo, alpha, random)
        coarse = self._teachers_mask(photo) if real or random.random() < self.TAUGHT else None
        if coarse is None or np.minimum(coarse, alpha).sum() < (0.6 if real else 0.8) * np.maximum(coarse, alpha).sum():
            coarse = _blurred(alpha, random)
        steep = cv2.morphologyEx(coarse, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) >= 8
        edge = np.argwhere(steep | ((alpha >= 8) & (alpha < 248)))
        edge = edge if len(edge) else np.array([[side // 2, side // 2]])
        return Scene(photo, alpha, coarse, edge, None if layer is None else layer.astype(np.float16), counted)

    def _teachers_mask(self, photo: np.ndarray) -> np.ndarray:
        assert self.teacher is not None
        return to_mask(self.teacher.segment(photo).prediction.logits, (photo.shape[1], photo.shape[0]))

    def _busy_background(self, size: int, random: np.random.Generator) -> np.ndarray:
        photo = self.pairs[random.integers(len(self.pairs))].read()[0].rgb
        span = min(*photo.shape[:2], int(size * random.uniform(0.4, 1.8)))
        top, left = (random.integers(side - span + 1) for side in photo.shape[:2])
        return resized(photo[top : top + span, left : left + span], (size, size))


class FineEdgeBatches(EdgeBatches):
    """For the levels after the first, whose mask is the alpha of the level before."""

    REAL, FINER_LEVEL, TAUGHT = 0, 1, 0


def _blurred(alpha: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A blob, as a network at a low resolution would give it."""
    radius = len(alpha) / random.uniform(70, 220)
    soft = cv2.GaussianBlur(alpha * np.float32(1 / 255), (0, 0), radius)
    level = soft - random.uniform(0.3, 0.55) + 0.5 * soft * (1 - soft) * noise(alpha.shape, 6 * radius, random)
    return cv2.convertScaleAbs((level * random.uniform(2, 5) + 0.5).clip(0, 1), alpha=255)


def _enlarged(alpha: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """What the level before would hand on: nearly right, at half or a third of the size."""
    side = int(len(alpha) / random.uniform(1.5, 3.5))
    small = cv2.GaussianBlur(resized(alpha, (side, side)) * np.float32(1 / 255), (0, 0), random.uniform(0.3, 1))
    small += small * (1 - small) * random.uniform(0, 0.6) * noise(small.shape, random.uniform(2, 12), random)
    return resized(cv2.convertScaleAbs(small.clip(0, 1), alpha=255), (len(alpha), len(alpha)))
