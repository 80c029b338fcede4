"""The subject's own colour where it is partly transparent."""

import cv2
import numpy as np

from standout.photos.fill import spread
from standout.photos.photo import resized, soft_pixels, within

FIELD_PIXELS = 200_000
CHUNK = 1 << 18
SUBJECT_VARIANCE = 2.0  # against the background's: how much more freely the subject may differ from its surroundings


def unmix(rgb: np.ndarray, alpha: np.ndarray, out: np.ndarray) -> None:
    """Write the subject's colour into the first three channels of `out`, wherever `alpha` is partial.

    A pixel is alpha * subject + (1 - alpha) * background. Both start as the colours nearby, and the pixel's
    difference from their mix is shared out between them by least squares.
    """
    soft = soft_pixels(alpha)
    if not len(soft):
        return
    height, width = alpha.shape
    size = within((width, height), min(FIELD_PIXELS, max(alpha.size / 6, 4096)))
    small, cover = resized(rgb, size), resized(alpha, size) * np.float32(1 / 255)
    background = spread(small, _power(1 - cover, 5))
    unmixed = background + cv2.divide(small - background, cv2.merge([np.maximum(cover, 0.25)] * 3))
    subject = spread(unmixed.clip(0, 255), _power(cover, 3))
    for start in range(0, len(soft), CHUNK):
        rows, columns = np.divmod(soft[start : start + CHUNK], width)
        places = np.stack([(columns + 0.5) * size[0] / width - 0.5, (rows + 0.5) * size[1] / height - 0.5], -1)
        front, back = _sampled(subject, places), _sampled(background, places)
        share = alpha[rows, columns, None] * np.float32(1 / 255)
        gain = SUBJECT_VARIANCE * share / (SUBJECT_VARIANCE * share**2 + (1 - share) ** 2)
        colour = front + gain * (rgb[rows, columns] - share * front - (1 - share) * back)
        out[rows, columns, :3] = (colour + 0.5).clip(0, 255)


def _power(share: np.ndarray, squarings: int) -> np.ndarray:
    """A weight that favours the purest pixels, and is never so small that floats slow down on it."""
    return cv2.pow(np.maximum(share, 1e-12 ** (0.5**squarings)), 2**squarings)


def _sampled(field: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Bilinear samples at a list of places. `remap` takes them as a picture with sides under 32,768."""
    grid = np.resize(places.astype(np.float32), (-(-len(places) // 512), 512, 2))
    return cv2.remap(field, grid, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).reshape(-1, 3)[: len(places)]  # type: ignore[call-overload]
