"""What a phase asks of the network: each task turns a batch into a loss."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from standout.nets.attention import window
from standout.nets.blocks import crop, resize
from standout.nets.judge import Clues, Judge
from standout.nets.network import Values
from standout.training.batches import Batch, JudgeBatches, PatchBatches, PhotoBatches, as_floats
from standout.training.composites import EdgeBatches, FineEdgeBatches
from standout.training.losses import PIXELS, hard_iou, rims, stage_loss
from standout.training.recipe import Phase

BOX_GRID = 48
JUDGE_SHARE = 0.03  # of the loss, where the judge trains with the pass


class Outcome(NamedTuple):
    loss: Tensor
    last: Tensor  # the last map
    is_alpha: bool = False  # where it is not logits

    def shown(self, like: Tensor) -> Tensor:
        last = resize(self.last.float(), like)
        return last.clamp(0, 1) if self.is_alpha else last.sigmoid()


def _scored(stages: list[Tensor], batch: Batch, phase: Phase) -> Outcome:
    truth, weight = as_floats(batch["mask"]), as_floats(batch["counted"])
    if phase.rim:
        weight = weight * (1 + phase.rim * rims(truth))
    return Outcome(stage_loss(stages, truth, weight, phase.losses, phase.shares), stages[-1])


def masks(network: Any, batch: Batch, phase: Phase) -> Outcome:
    """Every map that the network gives, against the true mask."""
    return _scored(network(as_floats(batch["photo"])), batch, phase)


def judged_masks(network: Any, batch: Batch, phase: Phase) -> Outcome:
    """The product's masks, with its judge: the trunk also learns the features that tell a subject from none."""
    values = network.look({"photo": as_floats(batch["photo"])})
    stages = {name: logits for name, logits in values.items() if name.startswith("stage_")}
    outcome = _scored(list(stages.values()), batch, phase)
    values |= {name: logits.detach() for name, logits in stages.items()}  # masks must not bend to please the judge
    with torch.autocast(outcome.loss.device.type, enabled=False):
        judged = judge_loss(network.attention.judge, *_cases(network, values, as_floats(batch["mask"])))
    return Outcome(outcome.loss + JUDGE_SHARE * judged, outcome.last)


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


class Judging(nn.Module):
    """The product's judge, over a frozen pass: the IoU of its mask, and photos with a subject against some without.

    A run of the pass costs thousands of the judge's, so its clues are kept and each step learns from many of them.
    """

    KEPT, DRAWN = 10_000, 128

    def __init__(self) -> None:
        super().__init__()
        self.cases: list[list[Tensor]] = []

    def forward(self, network: Any, batch: Batch, phase: Phase) -> Outcome:
        truth = as_floats(batch["mask"])
        values = network.look({"photo": as_floats(torch.cat([batch["photo"], batch["empty"]]))})
        with torch.autocast(truth.device.type, enabled=False):
            fresh = _cases(network, values, torch.cat([truth, torch.zeros_like(truth)]))
            cases = [list(case) for case in zip(*(part.detach().cpu() for part in fresh), strict=True)]
            if self.training:
                self.cases = (self.cases + cases)[-self.KEPT :]
                cases = [self.cases[index] for index in torch.randperm(len(self.cases))[: self.DRAWN]]
            parts = (torch.stack(part).to(truth.device) for part in zip(*cases, strict=True))
            return Outcome(judge_loss(network.attention.judge, *parts), network.last_stage(values)[: len(truth)])

    def get_extra_state(self) -> list[list[Tensor]]:
        return self.cases

    def set_extra_state(self, state: list[list[Tensor]]) -> None:
        self.cases = state


def _cases(network: Any, values: Values, truth: Tensor) -> tuple[Tensor, ...]:
    """For each picture of a pass: the true IoU of its mask, whether there is a subject, and the judge's clues."""
    found = (resize(network.last_stage(values), truth) > 0).float()
    clues = network.clues({name: value.float() for name, value in values.items()})
    return hard_iou(found, truth), truth.amax(PIXELS).round(), *clues


def judge_loss(judge: Judge, true_iou: Tensor, present: Tensor, *clues: Tensor) -> Tensor:
    quality, presence = judge(Clues(*clues))
    error = F.smooth_l1_loss(quality, true_iou.logit(0.005), beta=0.5, reduction="none")
    return 2 * (error * present).mean() + 4 * F.binary_cross_entropy_with_logits(
        presence, present[:, None].expand_as(presence)
    )


def missed_error(boxes: Tensor, found: Tensor, truth: Tensor) -> Tensor:
    """The share of the first pass's error that the patches are expected to leave, averaged over their steps.

    A patch mends more of the error in its box the further it zooms in, and the more of the subject it still sees.
    It mends less the more it repeats the patch before last, which is mirrored alike and so sees the same.
    This trains the boxes without a backward pass through the trunk.
    """
    error, subject = (F.adaptive_avg_pool2d(maps, BOX_GRID) for maps in ((found - truth).abs(), truth))
    error = error / (error.sum(PIXELS, keepdim=True) + 1e-3)
    covers = [window(box, BOX_GRID, BOX_GRID, feather=0.12) for box in boxes.unbind(1)]
    left = []
    for index, (box, cover) in enumerate(zip(boxes.unbind(1), covers, strict=True)):
        side = ((box[:, 2] - box[:, 0]) * (box[:, 3] - box[:, 1])).abs().sqrt()[:, None, None, None]
        context = ((cover * subject).sum(PIXELS, keepdim=True) + 1) / (subject.sum(PIXELS, keepdim=True) + 1)
        new = 1 - hard_iou(cover, covers[index - 2].detach())[:, None, None, None] ** 3 if index > 1 else 1
        error = error * (1 - new * cover * (1 - 0.7 * side) * context.pow(0.3))
        left.append(error.sum(PIXELS).mean())
    return torch.stack(left).mean()


def edges(network: Any, batch: Batch, phase: Phase, part: str = "edge") -> Outcome:
    """The edge stage: the error of alpha, and of its gradients at two scales, which keeps it from mottling."""
    truth, counted = as_floats(batch["mask"]), as_floats(batch["counted"])
    alpha = network.get_submodule(part)(as_floats(batch["photo"]), as_floats(batch["coarse"]), batch["looseness"])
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
    "judged_masks": Task(judged_masks, part="attention"),
    "spm": Task(spm, part="spm"),
    "first_step": Task(first_step, part="spm"),
    "patches": Task(patches, PatchBatches, "attention"),
    "judge": Task(Judging(), JudgeBatches, "attention"),
    "edges": Task(edges, EdgeBatches, "edge"),
    "fine_edges": Task(partial(edges, part="fine_edge"), FineEdgeBatches, "fine_edge"),
}
