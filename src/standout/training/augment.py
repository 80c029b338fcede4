"""Random views of a photo and its mask.

Photos are (height, width, 3) and masks (height, width, 2), both uint8. A mask's second channel marks ignored pixels.
"""

import cv2
import numpy as np

Sample = tuple[np.ndarray, np.ndarray]
Window = tuple[float, float, float, float]  # left, top, width, height, in pixels


def view(sample: Sample, window: Window, size: int, angle: float = 0.0, flip: bool = False) -> Sample:
    """A window of the photo, turned by `angle` degrees, as a square of `size`."""
    photo, mask = sample
    left, top, width, height = window
    shrink = min(1.0, 1.5 * size / max(width, height))
    if shrink < 1:  # a warp does not average, so a large photo would alias
        shape = max(1, round(mask.shape[1] * shrink)), max(1, round(mask.shape[0] * shrink))
        photo, mask = (cv2.resize(layer, shape, interpolation=cv2.INTER_AREA) for layer in sample)
        left, top, width, height = (value * shrink for value in window)
    turn = cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2]
    linear = turn @ np.diag([-width / size if flip else width / size, height / size])
    centre = np.array([left + width / 2, top + height / 2]) - 0.5
    matrix = np.column_stack([linear, centre - linear @ np.full(2, (size - 1) / 2)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    photo, mask = (
        cv2.warpAffine(layer, matrix, (size, size), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        for layer in (photo, mask)
    )
    return photo, mask


def whole_window(mask: np.ndarray) -> Window:
    return 0, 0, mask.shape[1], mask.shape[0]


def mild_window(mask: np.ndarray, random: np.random.Generator) -> Window:
    height, width = mask.shape[:2]
    left, top, right, bottom = random.uniform(-0.05, 0.14, 4).clip(0) * [width, height, width, height]
    return left, top, width - left - right, height - top - bottom


def zoomed_window(mask: np.ndarray, random: np.random.Generator) -> Window:
    """A patch or a close-up: the subject with a margin, or a large part of it."""
    x, y, width, height = cv2.boundingRect((mask[..., 0] > 127).view(np.uint8))
    if min(width, height) < 8:
        return mild_window(mask, random)
    margins = random.uniform(-0.35 if random.random() < 0.55 else 0.03, 0.3, 4) * [width, height, width, height]
    left, top = max(0, x - margins[0]), max(0, y - margins[1])
    right, bottom = min(mask.shape[1], x + width + margins[2]), min(mask.shape[0], y + height + margins[3])
    return left, top, right - left, bottom - top


def any_window(mask: np.ndarray, random: np.random.Generator) -> Window:
    sides = np.array(mask.shape[1::-1])
    width, height = sides * random.uniform(0.4, 1, 2)
    left, top = (sides - (width, height)) * random.random(2)
    return left, top, width, height


def empty_window(mask: np.ndarray, random: np.random.Generator) -> Window | None:
    """A window that holds none of the subject and at least a quarter of each side, if one is found."""
    height, width = mask.shape[:2]
    for share in np.linspace(0.7, 0.25, 40):
        columns, rows = (max(1, int(side * share * random.uniform(1, 1.3))) for side in (width, height))
        left, top = int(random.integers(width - columns + 1)), int(random.integers(height - rows + 1))
        if not mask[top : top + rows, left : left + columns].any():
            return left, top, columns, rows
    return None


def paste_small(sample: Sample, scene: np.ndarray, random: np.random.Generator) -> Sample:
    """The subject, shrunk, on a `scene` with no subject: training sets have few small subjects."""
    size = len(scene)
    side = max(2, int(size * random.uniform(0.25, 0.6)))
    photo, mask = (cv2.resize(layer, (side, side), interpolation=cv2.INTER_AREA) for layer in sample)
    left, top = random.integers(size - side + 1, size=2)
    place = np.s_[top : top + side, left : left + side]
    # Some of the subject's own surroundings come along, so that the seam does not give its outline away.
    near = cv2.GaussianBlur(cv2.dilate(mask[..., 0], np.ones((side // 6 + 1,) * 2, np.uint8)), (0, 0), side / 24)
    fade = np.minimum(np.arange(side), np.arange(side)[::-1]).clip(0, side / 10) / (side / 10)
    weight = (np.maximum(near * np.outer(fade, fade), mask[..., 0]) / 255).astype(np.float32)
    pasted, pasted_mask = scene.copy(), np.zeros((size, size, 2), np.uint8)
    pasted[place] = cv2.blendLinear(photo, scene[place], weight, 1 - weight)
    pasted_mask[place] = mask
    return pasted, pasted_mask


def recolour(photo: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Other saturation, white balance, contrast and brightness; now and then grey or blurred."""
    saturation = 0.0 if random.random() < 0.04 else random.uniform(0.65, 1.35)
    contrast = random.uniform(0.75, 1.25)
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114])
    gains = contrast * random.uniform(0.94, 1.06, (3, 1))
    offset = np.full(3, 110 * (1 - contrast) + random.uniform(-22, 22))
    photo = cv2.transform(photo, np.column_stack([mix * gains, offset]))
    return cv2.GaussianBlur(photo, (0, 0), random.uniform(0.4, 1.3)) if random.random() < 0.08 else photo


def shot(layer: np.ndarray, behind: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The subject before a background, as a camera would give it."""
    colour, alpha = layer[..., :3], layer[..., 3:]
    back: np.ndarray = behind.astype(np.float32)
    if random.random() < 0.3:
        back = cv2.GaussianBlur(back, (0, 0), random.uniform(0.6, 4))
    if random.random() < 0.2:  # close to the subject's own colour
        back += random.uniform(0.3, 0.8) * (colour.sum((0, 1)) / (alpha.sum() + 1) - back.mean((0, 1)))
    back = back.clip(0, 255)
    if random.random() < 0.5:  # light mixes before the camera's gamma, which is near a square root
        mixed = np.sqrt((colour**2 / np.maximum(alpha, 1e-3) + back**2 * (1 - alpha)).clip(0))
    else:
        mixed = colour + back * (1 - alpha)
    mixed += random.uniform(0, 3.5) * random.standard_normal(alpha.shape, np.float32)
    photo = mixed.clip(0, 255).astype(np.uint8)
    if random.random() < 0.55:
        photo = np.asarray(
            cv2.imdecode(
                cv2.imencode(".jpg", photo, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(70, 98))])[1],
                cv2.IMREAD_COLOR,
            )
        )
    return photo


def retextured(scene: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A subject-free crop in other colours. Some are mirrored into a finer texture, since an enlarged crop is soft."""
    if random.random() < 0.25:
        size = len(scene)
        rest = size - size // int(random.integers(2, 4))
        small = cv2.resize(scene, (size - rest,) * 2, interpolation=cv2.INTER_AREA)
        scene = cv2.copyMakeBorder(small, 0, rest, 0, rest, cv2.BORDER_REFLECT)
    return recolour(scene, random)


def blank(size: int, random: np.random.Generator) -> np.ndarray:
    """A wall, a sky or plain noise: one colour, with or without a gradient and grain."""
    colour = random.uniform(-40, 295, random.choice([1, 3]))
    corners = colour + random.normal(0, random.choice([0, 10, 40]), (2, 2, 3))
    cells = max(2, size // int(random.choice([1, 1, 2, 6])))
    grain = random.normal(0, random.choice([0, 3, 15, 60]), (cells, cells, 1)) * np.ones(3)
    return (cv2.resize(corners, (size, size)) + cv2.resize(grain, (size, size))).clip(0, 255).astype(np.uint8)
