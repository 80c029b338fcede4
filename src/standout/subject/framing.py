"""Where the subject is, and which part of the photo to show. Boxes are in pixels, right and bottom excluded."""

from typing import NamedTuple

import cv2
import numpy as np

from standout.photos.photo import resized, within
from standout.subject.options import Margin

FAINT = 25  # alpha up to this does not count towards the box
SPECK = 0.01  # nor does a piece with under this share of the largest piece's alpha
SKETCH_PIXELS = 250_000


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def size(self) -> tuple[int, int]:
        return self.right - self.left, self.bottom - self.top

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)


def subject_box(mask: np.ndarray) -> Box | None:
    """The box around the subject with its hair, without stray specks."""
    height, width = mask.shape
    sketch = resized(mask, within((width, height), SKETCH_PIXELS))
    count, pieces, stats, _ = cv2.connectedComponentsWithStats((sketch > FAINT).view(np.uint8))
    area = Box(0, 0, width, height)
    if count > 2:
        weights = np.bincount(pieces.ravel(), sketch.ravel())[1:]
        stats = stats[1:][weights >= SPECK * weights.max()]
        scale = np.array([width / sketch.shape[1], height / sketch.shape[0]])
        slack = int(sketch.size < mask.size)  # the sketch only says where to look
        near = np.floor((stats[:, :2].min(0) - slack) * scale).clip(0)
        far = np.ceil(((stats[:, :2] + stats[:, 2:4]).max(0) + slack) * scale)
        area = Box(*(int(value) for value in (*near, *far)))
    x, y, across, down = cv2.boundingRect(cv2.threshold(mask[area.slices], FAINT, 255, cv2.THRESH_BINARY)[1])
    return Box(area.left + x, area.top + y, area.left + x + across, area.top + y + down) if across else None


def crop_size(
    photo: tuple[int, int], subject: tuple[int, int], aspect: float | None, margin: Margin | None
) -> tuple[int, int]:
    """The largest window of that shape; or with a margin, or with no shape, the smallest that holds the subject."""
    wanted = [(margin or Margin()).around(side) for side in subject]
    if aspect is None:
        return min(photo[0], wanted[0]), min(photo[1], wanted[1])
    width = min(photo[0], photo[1] * aspect)
    if margin:
        width = min(width, max(wanted[0], wanted[1] * aspect))
    return max(1, round(width)), max(1, round(width / aspect))


def place_window(mask: np.ndarray, box: Box, size: tuple[int, int]) -> Box:
    """A window of `size` inside the photo: centred on the subject where it fits, and else on the most of it."""
    origin = []
    for axis, (side, start, extent) in enumerate(zip(size, box[:2], box.size, strict=True)):
        offset = (extent - side) // 2
        if extent > side:
            mass = mask[box.slices].sum(axis, dtype=np.float64)
            if axis == 1:
                mass *= np.linspace(1, 0.1, extent) ** 2  # heads are at the top, and matter most
            running = np.concatenate([[0], mass.cumsum()])
            held = running[side:] - running[:-side]
            offset = int(np.median(np.flatnonzero(held >= held.max() * (1 - 1e-9))))
            offset = 0 if axis == 1 and offset < side / 3 else offset  # never slice a little off the top
        origin.append(min(max(0, start + offset), mask.shape[1 - axis] - side))
    return Box(origin[0], origin[1], origin[0] + size[0], origin[1] + size[1])
