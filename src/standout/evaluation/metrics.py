"""Saliency metrics for one photo, as PySODMetrics defines them.

A map has 256 levels, so nearly every metric follows from counts of each level on and off the subject.
"""

import math
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from standout.evaluation.pairs import Truth

BETA_SQUARED = 0.3
EPS = float(np.spacing(1))
BOUNDARY = 0.02  # of the diagonal (Cheng et al., CVPR 2021)
_EXACT_PIXELS = 1 << 24  # OpenCV counts in float32
# Nearest first. Of equally near pixels, SciPy, and so PySODMetrics, takes the leftmost and then the topmost.
_NEIGHBOURS = sorted(product(range(-4, 5), repeat=2), key=lambda step: step[0] ** 2 + step[1] ** 2)[1:61]


@dataclass(frozen=True)
class Scores:
    values: dict[str, float]
    curves: dict[str, np.ndarray]  # precision, recall, f and e, at thresholds 0 to 255


def measure(found: np.ndarray, truth: Truth) -> Scores:
    """Score an 8-bit map. It is stretched to 0..1 first, and the subject is where the mask is above 128."""
    subject = truth.mask > 128
    classes = subject.view(np.uint8) if truth.counted is None else np.where(truth.counted, subject, 2).astype(np.uint8)
    low, high = (value / 255 for value in cv2.minMaxLoc(found)[:2])
    levels = np.arange(256) / 255
    levels = ((levels - low) / (high - low)).clip(0, 1) if high > low else levels
    quadrants = np.array([_counts(found[part], classes[part]) for part in _quadrants(subject)])
    counts = quadrants.sum(0)  # (off or on the subject, level)
    total = max(counts.sum(), 1)

    thresholds = (levels * 255).astype(np.uint8)
    above = np.stack([np.bincount(thresholds, row, 256)[::-1].cumsum()[::-1] for row in counts])
    adaptive = counts[:, levels >= min(2 * counts.sum(0) @ levels / total, 1)].sum(1, keepdims=True)
    precision, recall, f, e = _at_thresholds(np.hstack([above, adaptive]), counts.sum(1))
    chosen = (found >= np.searchsorted(levels, 0.5, "right")) & (classes < 2)
    values = {
        "mae": (counts[0] @ levels + counts[1] @ (1 - levels)) / total,
        "s_measure": _structure(quadrants, levels),
        "adaptive_f": f[-1],
        "adaptive_e": e[-1],
        "weighted_f": _weighted_f(found, levels, classes),
        "iou": _iou(chosen, subject),
        "boundary_iou": _iou(_rim(chosen), _rim(subject)),
    }
    if (error := edge_error(found, truth.mask)) is not None:
        values["edge_error"] = error
    curves = {"precision": precision[:-1], "recall": recall[:-1], "f": f[:-1], "e": e[:-1]}
    return Scores({name: float(value) for name, value in values.items()}, curves)


def f_measure(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    return (1 + BETA_SQUARED) * precision * recall / np.maximum(BETA_SQUARED * precision + recall, EPS)


def edge_error(found: np.ndarray, alpha: np.ndarray) -> float | None:
    """The mean error of the map, unstretched, within 5 pixels of where the true alpha is between .02 and .98."""
    partial = (alpha > 5) & (alpha < 250)
    if not partial.any():
        return None
    band = cv2.dilate(partial.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)), iterations=5)
    return cv2.mean(cv2.absdiff(found, alpha), band)[0] / 255


def _counts(found: np.ndarray, classes: np.ndarray) -> np.ndarray:
    counts = np.zeros((2, 256))
    rows = max(1, _EXACT_PIXELS // max(1, found.shape[1]))
    for top in range(0, len(found) if found.size else 0, rows):
        counts += cv2.calcHist(
            [classes[top : top + rows], found[top : top + rows]], [0, 1], None, [2, 256], [0, 2, 0, 256]
        )
    return counts


def _quadrants(subject: np.ndarray) -> list[tuple[slice, slice]]:
    """The picture, cut in four at the subject's centre of mass."""
    moments = cv2.moments(subject.view(np.uint8))
    x, y = (round(moments[key] / max(moments["m00"], 1)) + 1 for key in ("m10", "m01"))
    return [(rows, columns) for rows in (slice(y), slice(y, None)) for columns in (slice(x), slice(x, None))]


def _at_thresholds(chosen: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Precision, recall, F and E (Fan et al., IJCAI 2018), from the pixels chosen off and on the subject."""
    total, picked = sizes.sum(), chosen.sum(0)
    precision, recall = chosen[1] / np.maximum(picked, 1), chosen[1] / max(sizes[1], 1)
    if not sizes.all():
        aligned = picked if sizes[1] else total - picked
    else:
        true = (np.arange(2) - sizes[1] / total)[:, None]
        aligned = sum(
            (count * (2 * said * true / (said**2 + true**2 + EPS) + 1) ** 2 / 4).sum(0)
            for count, said in ((chosen, 1 - picked / total), (sizes[:, None] - chosen, -picked / total))
        )
    return precision, recall, f_measure(precision, recall), aligned / max(total - 1, 1)


def _structure(quadrants: np.ndarray, levels: np.ndarray) -> float:
    """The S-measure (Fan et al., ICCV 2017)."""
    counts = quadrants.sum(0)
    total = max(counts.sum(), 1)
    objects = 0.0
    for row, agreement in zip(counts, (1 - levels, levels), strict=True):
        size = row.sum()
        mean = row @ agreement / max(size, 1)
        if size == counts.sum():
            return mean
        deviation = math.sqrt(row @ (agreement - mean) ** 2 / max(size - 1, 1))
        objects += size / total * 2 * mean / (mean**2 + 1 + deviation + EPS)
    regions = sum(part.sum() / total * _similarity(part, levels) for part in quadrants if part.any())
    return max(0.0, (objects + regions) / 2)


def _similarity(counts: np.ndarray, levels: np.ndarray) -> float:
    size, both = counts.sum(), counts.sum(0)
    x, y = (both / size) @ levels, counts[1].sum() / size
    spread = (both @ (levels - x) ** 2 + size * y * (1 - y)) / (size - 1 + EPS)
    together = (counts[1] * (1 - y) - counts[0] * y) @ (levels - x) / (size - 1 + EPS)
    numerator, denominator = 4 * x * y * together, (x**2 + y**2) * spread
    return numerator / (denominator + EPS) if numerator else float(denominator == 0)


def _weighted_f(found: np.ndarray, levels: np.ndarray, classes: np.ndarray) -> float:
    """The weighted F-measure (Margolin et al., CVPR 2014), with beta = 1."""
    subject = classes == 1
    x, y, width, height = cv2.boundingRect(subject.view(np.uint8))
    if not width:
        return 0.0
    near = np.s_[max(0, y - 3) : y + height + 3, max(0, x - 3) : x + width + 3]  # as far as the 7x7 blur reads
    inside = subject[near]
    error = cv2.LUT(_extended(found[near], inside), 1 - levels)
    blurred = cv2.GaussianBlur(error, (7, 7), 5, borderType=cv2.BORDER_CONSTANT)
    recall = 1 - cv2.mean(np.minimum(error, blurred), inside.view(np.uint8))[0]
    wrong = np.flatnonzero((classes == 0) & (found >= np.searchsorted(levels, 0, "right")))
    distance = cv2.distanceTransform((~subject).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE).take(wrong)
    false = (levels.take(found.take(wrong)) * (2 - np.exp2(distance / -5))).sum()
    true = recall * np.count_nonzero(inside)
    precision = true / (true + false + EPS)
    return 2 * recall * precision / (recall + precision + EPS)


def _extended(found: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """The map, where each pixel that the 7x7 blur reads off the subject has the value of its nearest one on it."""
    ring = cv2.dilate(subject.view(np.uint8), np.ones((7, 7), np.uint8)) - subject
    values, on_subject, ring = (np.pad(layer, 4) for layer in (found, subject, ring))
    waiting, flat = np.flatnonzero(ring), values.ravel()
    for across, down in _NEIGHBOURS:
        neighbours = waiting + down * values.shape[1] + across
        hit = on_subject.take(neighbours)
        flat[waiting[hit]] = flat[neighbours[hit]]
        waiting = waiting[~hit]
    return values[4:-4, 4:-4]


def _rim(mask: np.ndarray) -> np.ndarray:
    side = 2 * max(1, round(BOUNDARY * math.hypot(*mask.shape))) + 1
    core = cv2.erode(mask.view(np.uint8), np.ones((side, side), np.uint8), borderValue=(0,))
    return mask & ~core.view(bool)


def _iou(first: np.ndarray, second: np.ndarray) -> float:
    either = np.count_nonzero(first | second)
    return np.count_nonzero(first & second) / either if either else 1.0
