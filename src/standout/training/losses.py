"""Losses on logits. Each takes the logits, the true mask and a weight for each pixel, all (batch, 1, height, width)."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from standout.nets.blocks import resize
from standout.training.recipe import Loss

PIXELS = (1, 2, 3)


def cross_entropy(logits: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
    """SRM's Eq. 4 as a mean: a softmax over two logits is the sigmoid of their difference."""
    return F.binary_cross_entropy_with_logits(logits, truth, weight)


def iou(logits: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
    """One minus the soft intersection over union, the second term of RAM's Eq. 4."""
    found = logits.sigmoid() * weight
    shared = (found * truth).sum(PIXELS)
    return (1 - (shared + 1) / ((found + truth * weight).sum(PIXELS) - shared + 1)).mean()


def absolute(logits: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
    return ((logits.sigmoid() - truth).abs() * weight).mean()


LOSSES: dict[Loss, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "cross_entropy": cross_entropy,
    "iou": iou,
    "absolute": absolute,
}


def hard_iou(found: Tensor, truth: Tensor) -> Tensor:
    """Of each pair of masks, (batch,). Two empty masks agree."""
    return (torch.minimum(found, truth).sum(PIXELS) + 1) / (torch.maximum(found, truth).sum(PIXELS) + 1)


def rims(truth: Tensor) -> Tensor:
    """How far each pixel differs from its surroundings, 0 to 1: high on outlines, highest on thin parts and holes."""
    around = F.avg_pool2d(F.avg_pool2d(truth, 4), 7, 1, 3, count_include_pad=False)
    return (resize(around, truth) - truth).abs()


def stage_loss(
    stages: Sequence[Tensor], truth: Tensor, weight: Tensor, terms: Mapping[Loss, float], shares: Sequence[float]
) -> Tensor:
    """Eq. 5 of both papers: each stage, resized to the mask, with its share.

    Shares count from the last stage back, and the first of them stands for every earlier stage.
    """
    shares = ([shares[0]] * len(stages) + list(shares))[-len(stages) :]
    resized = [(share, resize(logits.float(), truth)) for share, logits in zip(shares, stages, strict=True) if share]
    return torch.stack(
        [
            share * factor * LOSSES[name](logits, truth, weight)
            for share, logits in resized
            for name, factor in terms.items()
        ]
    ).sum()
