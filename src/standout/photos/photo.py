"""A decoded photo, and the one way that pixels are resized."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True, eq=False)
class Photo:
    """Upright 8-bit pixels with the little metadata that passes to a result."""

    rgb: np.ndarray  # (height, width, 3)
    alpha: np.ndarray | None = None  # (height, width), where the source had transparency
    profile: bytes | None = None  # an ICC profile for RGB
    dpi: tuple[float, float] | None = None
    name: str = "photo"

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.rgb.shape[1], self.rgb.shape[0]

    def visible(self) -> np.ndarray:
        """The photo as a viewer shows it: colours that its own transparency hides give way to white."""
        return self.rgb if self.alpha is None else blend(self.rgb, self.alpha, np.full_like(self.rgb, 255))


def soft_pixels(alpha: np.ndarray) -> np.ndarray:
    """The flat indices where `alpha` is neither 0 nor 255."""
    return np.flatnonzero(alpha - np.uint8(1) < 254)  # 0 wraps round to 255


def blend(front: np.ndarray, alpha: np.ndarray, back: np.ndarray) -> np.ndarray:
    """`front` over `back` by straight 8-bit `alpha`. The result is written into `back`."""
    soft = np.divmod(soft_pixels(alpha), alpha.shape[1])
    weight = alpha[soft][:, None].astype(np.uint16)
    mixed = (front[soft] * weight + back[soft] * (255 - weight) + 127) // 255
    cv2.copyTo(front, alpha, back)
    back[soft] = mixed
    return back


def within(size: tuple[int, int], pixels: float) -> tuple[int, int]:
    """`size`, shrunk to at most that many pixels."""
    scale = min(1, (pixels / (size[0] * size[1])) ** 0.5)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """`pixels` at `size` (width, height), averaged where they shrink.

    OpenCV averages whole factors many times faster than others, so halving does most of the work.
    """
    while True:
        height, width = pixels.shape[:2]
        half = (width // 2 if width >= 2 * size[0] else width, height // 2 if height >= 2 * size[1] else height)
        if (width, height) == size:
            return pixels
        if half == (width, height):
            return cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)
        pixels = cv2.resize(pixels, half, interpolation=cv2.INTER_LINEAR)  # at a factor of two, the mean of 2x2
