"""What a phase asks of the network: each task turns a batch into a loss."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from standout.nets.attention import window
from standout.nets.blocks import crop, resize
from standout.training.batches import Batch, PatchBatches, PhotoBatches, as_floats
from standout.training.composites import EdgeBatches
from standout.training.losses import PIXELS, stage_loss
from standout.training.recipe import Phase
from standout.training.verdicts import JudgeBatches

BOX_GRID = 48


class Outcome(NamedTuple):
    loss: Tensor
    last: Tensor  # the last map
    is_alpha: bool = False  # where it is not logits

    def shown(self, like: Tensor) -> Tensor:
        last = resize(self.last.float(), like)
        return last.clamp(0, 1) if self.is_alpha else last.sigmoid()


def _scored(stages: list[Tensor], batch: Batch, phase: Phase) -> Outcome:
    loss = stage_loss(stages, as_floats(batch["mask"]), as_floats(batch["counted"]), phase.losses, phase.shares)
    return Outcome(loss, stages[-1])


def masks(network: Any, batch: Batch, phase: Phase) -> Outcome:
    """Every map that the network gives, against the true mask."""
    return _scored(network(as_floats(batch["photo"])), batch, phase)


def spm(network: Any, batch: Batch, phase: Phase) -> Outcome:
    """RAM's first phase: the SPM through its temporary head."""
    return _scored(network.spm_alone(as_floats(batch["photo"])), batch, phase)


def first_step(network: Any, batch: Batch, phase: Phase) -> Outcome:
    """The same, and RAM's step on the whole image, which needs no further run of the SPM."""
    return _scored(network.both_heads(as_floats(batch["photo"])), batch, phase)


def patches(network: Any, batch: Batch, phase: Phase) -> Outcome:
    """The product's attention, over a frozen pass: the boxes and the merging."""
    source = as_floats(batch["photo"])
    photo, truth, counted = (F.avg_pool2d(as_floats(batch[key]), 2) for key in ("photo", "mask", "counted"))
    values = network.look({"photo": photo})
    with torch.autocast(photo.device.type, enabled=False):  # boxes need more than bfloat16's three digits
        values = {name: value.float() for name, value in values.items()}
        attended = network.attend(values)
    first = resize(network.last_stage(values), truth)
    steps, state = [first], attended["state"]
    for box in attended["boxes"].detach().unbind(1):
        seen = network.look({"photo": crop(source, box, *photo.shape[-2:])})
        merged = network.step(seen | {"logits": steps[-1], "state": state, "box": box})
        steps.append(merged["next_logits"])
        state = merged["next_state"]
    loss = stage_loss(steps[1:], truth, counted, phase.losses, phase.shares)
    return Outcome(loss + missed_error(attended["boxes"], first.sigmoid(), truth), steps[-1])


def judge(network: Any, batch: Batch, phase: Phase) -> Outcome:
    """The product's judge, over a frozen pass: the IoU of its mask, and photos with a subject against some without."""
    truth = as_floats(batch["mask"])
    empty = batch["empty"][: (len(truth) + 1) // 2]
    values = network.look({"photo": as_floats(torch.cat([batch["photo"], empty]))})
    with torch.autocast(truth.device.type, enabled=False):
        attended = network.attend({name: value.float() for name, value in values.items()})
    logits = resize(network.last_stage(values)[: len(truth)], truth)
    subject = (logits > 0).float()
    true_iou = (torch.minimum(subject, truth).sum(PIXELS) + 1) / (torch.maximum(subject, truth).sum(PIXELS) + 1)
    loss = F.smooth_l1_loss(attended["quality"][: len(truth)], true_iou.logit(0.005), beta=0.5)
    present = F.pad(truth.amax(PIXELS), (0, len(empty)))
    return Outcome(loss + 2 * F.binary_cross_entropy_with_logits(attended["presence"], present), logits)


def missed_error(boxes: Tensor, found: Tensor, truth: Tensor) -> Tensor:
    """The share of the first pass's error that the patches are expected to leave, averaged over their steps.

    A patch mends more of the error in its box the further it zooms in, and the more of the subject it still sees.
    This trains the boxes without a backward pass through the trunk.
    """
    error, subject = (F.adaptive_avg_pool2d(maps, BOX_GRID) for maps in ((found - truth).abs(), truth))
    error = error / (error.sum(PIXELS, keepdim=True) + 1e-3)
    left = []
    for box in boxes.unbind(1):
        cover = window(box, BOX_GRID, BOX_GRID, feather=0.12)
        side = ((box[:, 2] - box[:, 0]) * (box[:, 3] - box[:, 1])).abs().sqrt()[:, None, None, None]
        context = ((cover * subject).sum(PIXELS, keepdim=True) + 1) / (subject.sum(PIXELS, keepdim=True) + 1)
        error = error * (1 - cover * (1 - 0.7 * side) * context.pow(0.3))
        left.append(error.sum(PIXELS).mean())
    return torch.stack(left).mean()


def edges(network: Any, batch: Batch, phase: Phase) -> Outcome:
    """The edge stage: the error of alpha, and of its gradients at two scales, which keeps it from mottling."""
    truth, counted = as_floats(batch["mask"]), as_floats(batch["counted"])
    alpha = network.edge(as_floats(batch["photo"]), as_floats(batch["coarse"]), batch["looseness"])
    # Overshooting a true 0 or 1 is free, so the stage learns to be exactly clear and exactly solid.
    error = torch.where(truth <= 0, alpha.clamp(min=0), torch.where(truth >= 1, alpha.clamp(max=1), alpha)) - truth
    error = error * counted
    loss = error.abs().mean() + error.square().mean()
    for scaled in error, F.avg_pool2d(error, 2):
        loss += 0.5 * (scaled.diff(dim=2).abs().mean() + scaled.diff(dim=3).abs().mean())
    return Outcome(loss, alpha, is_alpha=True)


class Task(NamedTuple):
    step: Callable[[Any, Batch, Phase], Outcome]
    batches: type[PhotoBatches] = PhotoBatches
    part: str = "forward"  # what the network must have


TASKS = {
    "masks": Task(masks),
    "spm": Task(spm, part="spm"),
    "first_step": Task(first_step, part="spm"),
    "patches": Task(patches, PatchBatches, "attention"),
    "judge": Task(judge, JudgeBatches, "attention"),
    "edges": Task(edges, EdgeBatches, "edge"),
}
