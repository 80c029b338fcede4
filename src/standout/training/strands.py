"""Drawn subjects with exact alpha: a real subject, given fur, hair, twigs and holes."""

import cv2
import numpy as np

from standout.photos.fill import spread
from standout.photos.photo import resized

SUPERSAMPLE = 2
POINTS = 7  # along each strand
NATURAL_HAIR = ((25, 20, 18), (70, 45, 30), (150, 105, 60), (215, 180, 125), (230, 228, 222), (150, 70, 35))


def noise(shape: tuple[int, ...], cell: float, random: np.random.Generator) -> np.ndarray:
    """Smooth noise of about unit size, with features of about `cell` pixels."""
    coarse = random.standard_normal((int(shape[0] / cell) + 2, int(shape[1] / cell) + 2), np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def drawn_subject(photo: np.ndarray, mask: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Premultiplied float32 RGBA, with colours in 0..255 and alpha in 0..1."""
    side = len(mask)
    # A little inside the labelled outline, where none of the old background is left.
    soft = cv2.GaussianBlur(mask * np.float32(1 / 255), (0, 0), side / 300)
    if random.random() < 0.3:
        soft += 0.12 * noise(mask.shape, random.uniform(2, 9), random) * (soft > 0.05) * (soft < 0.98)
    body = ((soft - 0.72) * side / 110 + 0.5).clip(0, 1)
    quarter = side // 4, side // 4
    nearest = cv2.resize(spread(resized(photo, quarter), resized(body, quarter) ** 4 + np.float32(1e-9)), (side, side))
    outline = _outline(body)
    if random.random() < 0.22:
        body *= 1 - _holes(side, outline, random)
    grain = 1 + random.uniform(0, 0.07) * noise(
        mask.shape, random.uniform(1, 3), random
    )  # enlarged photos are too smooth
    layer = _premultiplied(photo, grain, body)
    if len(outline) > 20:
        style = random.random()
        if style < 0.72:
            layer = _with_hair(layer, nearest, outline, style < 0.38, random)
        if random.random() < 0.2:
            layer = _over(
                _premultiplied(nearest, grain * random.uniform(0.6, 1.1), _twigs(side, outline, random)), layer
            )
    defocus = random.choice([0.35, 0.6, 0.9, 1.5, 2.5], p=[0.3, 0.35, 0.2, 0.1, 0.05])
    return cv2.GaussianBlur(layer, (0, 0), defocus)


def _premultiplied(colour: np.ndarray, gain: np.ndarray | float, alpha: np.ndarray) -> np.ndarray:
    weight = (gain * alpha).astype(np.float32)
    return cv2.merge([*(np.minimum(channel * weight, 255 * alpha) for channel in cv2.split(colour)), alpha])


def _over(front: np.ndarray, back: np.ndarray) -> np.ndarray:
    return cv2.add(front, cv2.multiply(back, cv2.merge([1 - front[..., 3]] * 4)))


def _outline(body: np.ndarray) -> np.ndarray:
    """Rows of x, y and the outward angle, in order along the outline, leaving out the picture's border."""
    contours, _ = cv2.findContours((body > 0.5).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    points = np.concatenate([np.zeros((0, 2), int), *(contour[:, 0] for contour in contours)])
    x, y = points[((points > 1) & (points < len(body) - 2)).all(1)].T
    smooth = cv2.blur(body, (15, 15))
    return np.column_stack([x, y, np.arctan2(smooth[y - 1, x] - smooth[y + 1, x], smooth[y, x - 1] - smooth[y, x + 1])])


def _curves(
    roots: np.ndarray, angles: np.ndarray, lengths: np.ndarray, curl: float, random: np.random.Generator
) -> np.ndarray:
    """(strands, POINTS, 2): random walks that keep some of their turn."""
    turns = curl * (random.standard_normal((len(roots), 1)) + random.standard_normal((len(roots), POINTS)))
    headings = angles[:, None] + turns.cumsum(1)
    steps = np.stack([np.cos(headings), np.sin(headings)], -1) * (lengths / POINTS)[:, None, None]
    return roots[:, None] + steps.cumsum(1) - steps[:, :1]


def _coverage(side: int, curves: np.ndarray, thickness: int) -> np.ndarray:
    canvas = np.zeros((side * SUPERSAMPLE,) * 2, np.uint8)
    cv2.polylines(canvas, list((curves * SUPERSAMPLE).round().astype(np.int32)), False, (255,), thickness)
    return resized(canvas, (side, side)) * np.float32(1 / 255)


def _with_hair(
    layer: np.ndarray, nearest: np.ndarray, outline: np.ndarray, long: bool, random: np.random.Generator
) -> np.ndarray:
    """Strands in clumps, in layers of different brightness, rooted inside the subject."""
    side = len(layer)
    length = side * (random.uniform(0.06, 0.28) if long else random.uniform(0.012, 0.06))
    outline = np.roll(outline, random.integers(len(outline)), 0)
    outline = outline[: int(len(outline) * (random.uniform(0.25, 0.7) if long else random.uniform(0.6, 1)))]
    colour = nearest
    if long and random.random() < 0.6:
        dye = NATURAL_HAIR[random.integers(len(NATURAL_HAIR))] if random.random() < 0.55 else random.uniform(0, 255, 3)
        colour = 0.1 * nearest + 0.9 * np.array(dye, np.float32)
    clump = int(random.integers(4, 40) if long else random.integers(1, 8))
    count = max(2, int(len(outline) * random.uniform(0.5, 3.5) * (random.uniform(1, 3.5) if long else 1) / clump))
    x, y, outward = outline[random.integers(len(outline), size=count)].T
    wind, sweep = random.uniform(0, 2 * np.pi), random.uniform(0, 1.5)
    angles = np.arctan2(np.sin(outward) + sweep * np.sin(wind), np.cos(outward) + sweep * np.cos(wind))
    angles += 0.4 * noise((side, side), side / 8, random)[y.astype(int), x.astype(int)] + random.normal(0, 0.15, count)
    roots = np.column_stack([x - 0.2 * length * np.cos(outward), y - 0.2 * length * np.sin(outward)])
    guides = _curves(roots, angles, length * random.lognormal(0, 0.25, count), random.uniform(0.02, 0.16), random)
    guides = guides.repeat(clump, 0)
    along = np.linspace(0, 1, POINTS)[:, None]
    at_root, at_tip = random.normal(0, length, (2, len(guides), 1, 2)) * [[[[0.07]]], [[[random.uniform(0.02, 0.14)]]]]
    stray = random.random((len(guides), 1, 1)) < 0.03
    curves = guides[:, :1] + (guides - guides[:, :1]) * (random.uniform(0.45, 1.1, stray.shape) + 0.4 * stray)
    curves += at_root * (1 - along) + at_tip * along**2 * (1 + 3 * stray)
    shade = 1 + 0.12 * noise((side, side), side / 14, random)
    contrast, fine = random.uniform(0.03, 0.3), random.uniform(0.35, 1)
    # Hair finer than a pixel shows as a veil, which is opaque where it is dense.
    veil = cv2.GaussianBlur(_coverage(side, curves, 1), (0, 0), random.uniform(0.8, 2.5))
    layer = _over(_premultiplied(colour, shade, (veil * random.uniform(0.5, 1.8) - 0.1).clip(0, 1)), layer)
    for index, part in enumerate(np.array_split(random.permutation(curves), [len(curves) // 2, len(curves) * 4 // 5])):
        alpha = _coverage(side, part, 1 + (random.random() < 0.15)) * np.float32(fine)
        layer = _over(_premultiplied(colour, shade * np.exp(contrast * (index - 0.7)), alpha), layer)
    return layer


def _twigs(side: int, outline: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Legs, stalks, whiskers and wires, some with leaves."""
    cover = np.zeros((side, side), np.float32)
    for _ in range(2):
        chosen = outline[random.integers(len(outline), size=random.integers(2, 16))]
        angles, lengths = (
            chosen[:, 2] + random.normal(0, 0.5, len(chosen)),
            side * random.uniform(0.04, 0.22, len(chosen)),
        )
        curves = _curves(chosen[:, :2], angles, lengths, random.uniform(0, 0.12), random)
        cover = np.maximum(cover, _coverage(side, curves, int(random.integers(2, 12))))
    if random.random() < 0.5:
        joints = curves.reshape(-1, 2)
        leaves = _curves(joints, random.uniform(0, 7, len(joints)), np.full(len(joints), side / 30), 0.1, random)
        cover = np.maximum(cover, _coverage(side, leaves, int(random.integers(3, 14))))
    return cover


def _holes(side: int, outline: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Gaps and slits, most of them near the outline."""
    near = np.zeros((side, side), np.uint8)
    for x, y, _ in random.permutation(outline)[:5]:
        cv2.circle(near, (int(x), int(y)), int(side * random.uniform(0.05, 0.16)), (1,), -1)
    cell = random.uniform(8, 36)
    field = cv2.resize(noise((side, int(side * random.uniform(0.35, 1))), cell, random), (side, side))
    return ((field - 2 + 1.2 * cv2.blur(near.astype(np.float32), (21, 21))) * cell / 2).clip(0, 1)
