"""A photo and its mask to the finished pixels."""

import cv2
import numpy as np
from PIL import Image

from standout.photos.photo import Photo, blend
from standout.photos.read import check_size
from standout.subject.backgrounds import backdrop, covering
from standout.subject.colours import unmix
from standout.subject.framing import Box
from standout.subject.options import Margin, Style


def cut_out(photo: Photo, mask: np.ndarray, matte: np.ndarray, box: Box | None, style: Style) -> np.ndarray:
    """RGBA, or RGB on a background. `matte` is `mask` before the photo's own transparency was multiplied in.

    `box` is needed only to trim, or to place the subject on a canvas.
    """
    part = box.slices if box and (style.trim or style.canvas) else np.s_[:, :]
    rgb = photo.rgb[part]
    if photo.alpha is not None:  # colours that the photo hides must not tint the edge
        rgb = np.where(photo.alpha[part][..., None], rgb, np.uint8(255))
    rgba = _layer(rgb, mask[part], matte[part], style.true_colours)
    margin = style.margin or Margin()
    if style.canvas:
        rgba = _centred(_fitted(rgba, style.canvas, margin), style.canvas)
    elif style.trim:
        size = margin.around(rgba.shape[1]), margin.around(rgba.shape[0])
        check_size(size, f"{photo.name} with its margin", style.max_megapixels)
        rgba = _centred(rgba, size)
    if style.background is None:
        return rgba
    behind = backdrop(style.background, photo, mask)
    size = rgba.shape[1], rgba.shape[0]
    if style.background == "blur" and style.trim and box and not style.canvas:
        behind = _behind(behind, photo, box, size)
    return blend(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), cv2.extractChannel(rgba, 3), covering(behind, size))


def cropped(photo: Photo, window: Box) -> np.ndarray:
    rgb = photo.rgb[window.slices]
    if photo.alpha is None:
        return rgb
    alpha = photo.alpha[window.slices]
    return _layer(rgb, alpha, alpha, true_colours=False)


def _layer(rgb: np.ndarray, alpha: np.ndarray, matte: np.ndarray, true_colours: bool) -> np.ndarray:
    """Straight RGBA whose wholly transparent pixels are black, so that nothing of the background stays in them."""
    rgba = np.zeros((*alpha.shape, 4), np.uint8)
    x, y, width, height = cv2.boundingRect(alpha)
    if width:
        near = 16  # some background all round, to learn its colour from
        part = np.s_[max(0, y - near) : y + height + near, max(0, x - near) : x + width + near]
        held = cv2.cvtColor(rgb[part], cv2.COLOR_RGB2RGBA)
        if true_colours:
            unmix(rgb[part], matte[part], held)
        held[..., 3] = alpha[part]
        cv2.copyTo(held, alpha[part], rgba[part])
    return rgba


def _fitted(rgba: np.ndarray, canvas: tuple[int, int], margin: Margin) -> np.ndarray:
    height, width = rgba.shape[:2]
    scale = min(margin.room(canvas[0]) / width, margin.room(canvas[1]) / height)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    # Pillow weights colours by alpha as it resamples, so the black of transparent pixels does not bleed in.
    fitted = np.array(
        Image.fromarray(rgba).convert("RGBa").resize(size, Image.Resampling.BICUBIC, reducing_gap=2).convert("RGBA")
    )
    return cv2.copyTo(fitted, cv2.extractChannel(fitted, 3))


def _centred(rgba: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    across, down = size[0] - rgba.shape[1], size[1] - rgba.shape[0]
    return cv2.copyMakeBorder(rgba, down // 2, down - down // 2, across // 2, across - across // 2, cv2.BORDER_CONSTANT)


def _behind(blurred: np.ndarray, photo: Photo, box: Box, size: tuple[int, int]) -> np.ndarray:
    """The part of the blurred photo that lies behind a window of `size` around the subject."""
    across, down = blurred.shape[1] / photo.size[0], blurred.shape[0] / photo.size[1]
    centre = (box.left + box.right) / 2 * across - 0.5, (box.top + box.bottom) / 2 * down - 0.5
    return cv2.getRectSubPix(blurred, (max(1, round(size[0] * across)), max(1, round(size[1] * down))), centre)
