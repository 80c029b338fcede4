"""What goes behind the subject."""

import io

import cv2
import numpy as np
from PIL import Image, ImageCms

from standout.photos.fill import spread
from standout.photos.photo import Photo, resized, within
from standout.subject.options import Background

BLUR_PIXELS = 60_000
BLUR = 0.016  # of the photo's mean side


def backdrop(background: Background, photo: Photo, mask: np.ndarray) -> np.ndarray:
    """Small RGB pixels of the background, in the photo's colour space: one pixel for a colour."""
    if isinstance(background, Photo):
        return _converted(background.visible(), background.profile, photo.profile)
    if background != "blur":
        return _converted(np.array([[background]], np.uint8), None, photo.profile)
    size = within(photo.size, BLUR_PIXELS)
    # The subject is painted out first, or its blur would glow around it.
    behind = 1 - cv2.dilate(resized(mask, size), np.ones((3, 3), np.uint8)) * np.float32(0.9999 / 255)
    filled = spread(resized(photo.visible(), size), behind**2)
    return cv2.convertScaleAbs(cv2.GaussianBlur(filled, (0, 0), BLUR * (size[0] * size[1]) ** 0.5))


def covering(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A new array of `size`, filled with the middle of `pixels`, unstretched."""
    height, width = pixels.shape[:2]
    scale = min(width / size[0], height / size[1])
    across, down = max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
    left, top = (width - across) // 2, (height - down) // 2
    part = pixels[top : top + down, left : left + across]
    return part.copy() if (across, down) == size else resized(part, size)


def _converted(rgb: np.ndarray, source: bytes | None, target: bytes | None) -> np.ndarray:
    """`rgb` from one ICC profile to another. None stands for sRGB."""
    if source == target:
        return rgb
    first, second = (io.BytesIO(profile) if profile else ImageCms.createProfile("sRGB") for profile in (source, target))
    try:
        return np.asarray(
            ImageCms.profileToProfile(Image.fromarray(rgb), first, second, ImageCms.Intent.RELATIVE_COLORIMETRIC)
        )  # type: ignore[arg-type]
    except ImageCms.PyCMSError:  # viewers ignore a profile that cannot be read, and show the numbers as sRGB
        return rgb
