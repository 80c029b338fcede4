"""Colours carried from where they are known to where they are not."""

import cv2
import numpy as np


def spread(rgb: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """float32 colours that equal `rgb` where `weight` (0..1) is high, and elsewhere the nearest such colours.

    Weighted sums go down a pyramid; on the way up, each level fills its gaps from the coarser one.
    """
    sums = cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2RGBA)  # the fourth channel, 1, sums the weights
    levels = [cv2.multiply(sums, cv2.merge([weight] * 4))]
    while max(levels[-1].shape[:2]) > 2:
        levels.append(cv2.pyrDown(levels[-1]))
    filled = levels.pop()
    for level in levels[::-1]:
        filled = cv2.scaleAdd(cv2.resize(filled, level.shape[1::-1]), 0.1, level)
    total = cv2.cvtColor(filled[..., 3] + np.float32(1e-30), cv2.COLOR_GRAY2RGB)
    return cv2.divide(cv2.cvtColor(filled, cv2.COLOR_RGBA2RGB), total)
