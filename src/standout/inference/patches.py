"""Boxes and what they hold. A box is (left, top, right, bottom) in fractions; left > right mirrors the patch."""

import cv2
import numpy as np

from standout.photos.photo import resized

WHOLE = np.array([0, 0, 1, 1], np.float32)


def box_area(box: np.ndarray) -> float:
    return float(abs((box[2] - box[0]) * (box[3] - box[1])))


def cut_patch(rgb: np.ndarray, box: np.ndarray, size: int) -> np.ndarray:
    """The box as a square of `size`, sampled at the places where the networks' own `crop` samples it."""
    sides = np.abs(box[2:] - box[:2])
    enough = np.ceil(1.5 * size / sides)  # a warp does not average, so more pixels than this would alias
    width, height = (int(side) for side in np.minimum(rgb.shape[1::-1], enough))
    step = (box[2:] - box[:2]) * (width, height) / size
    first = box[:2] * (width, height) + step / 2 - 0.5
    matrix = np.array([[step[0], 0, first[0]], [0, step[1], first[1]]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        resized(rgb, (width, height)), matrix, (size, size), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )


def expected_gain(confidence: float, box: np.ndarray) -> float:
    """A second look helps where the first is doubtful, and the more, the further it zooms in."""
    return (1 - confidence) * (1 - box_area(box) ** 0.5)
