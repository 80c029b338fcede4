"""The product's recurrent attention: where to look again, and how to merge what is seen there."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from standout.nets.blocks import ConvGRU, PatchGenerator, crop, pixel_centres, resize
from standout.nets.judge import Judge

PATCHES = 4
SURE = 12.0  # logits are merged up to this size


def subject_frame(probability: Tensor, margin: float = 0.2, min_side: float = 0.2) -> Tensor:
    """A box (batch, 4) around all that may be subject, with a margin. An empty map gives the whole image."""
    likely = (probability[:, 0] > 0.3).float()
    spans = []
    for held in likely.amax(1), likely.amax(2):  # the columns, then the rows, that hold some of it
        places = pixel_centres(held.shape[1], held.device)
        first, last = (places + 1 - held).amin(1), (places * held).amax(1)
        half = ((last - first).abs() * (0.5 + margin)).clamp(min=min_side / 2)
        spans.append(((first + last) / 2 - half, (first + last) / 2 + half))
    (left, right), (top, bottom) = spans
    return torch.stack([left, top, right, bottom], 1).clamp(0, 1)


def places_in(boxes: Tensor, height: int, width: int) -> tuple[Tensor, Tensor]:
    """Where an image's columns (batch, 1, 1, width) and rows (batch, 1, height, 1) lie in a box, from 0 to 1."""
    left, top, right, bottom = boxes[:, None, None, None, :].unbind(-1)
    across = (pixel_centres(width, boxes.device) - left) / (right - left)
    return across, (pixel_centres(height, boxes.device)[:, None] - top) / (bottom - top)


def warp_back(maps: Tensor, boxes: Tensor, height: int, width: int) -> Tensor:
    """The inverse of `crop`: a patch's maps at their place in the image."""
    left, top, right, bottom = boxes.unbind(-1)
    across, down = right - left, bottom - top
    return crop(
        maps, torch.stack([-left / across, -top / down, (1 - left) / across, (1 - top) / down], 1), height, width
    )


def window(boxes: Tensor, height: int, width: int, feather: float = 0.06) -> Tensor:
    """1 inside a box, fading to 0 at each side that is not the image's own."""
    beyond = (boxes < 0.01) | (boxes > 0.99)
    left, top, right, bottom = beyond.float()[:, None, None, None, :].unbind(-1)
    across, down = places_in(boxes, height, width)
    fade_across = torch.minimum(across + left, 1 - across + right) / feather
    fade_down = torch.minimum(down + top, 1 - down + bottom) / feather
    return fade_across.clamp(0, 1) * fade_down.clamp(0, 1)


class Proposer(nn.Module):
    """RAM's patch generator, on the first pass's features and doubt inside the subject's frame."""

    GRID = 32
    # Sides and origins before the sigmoid: the first patch starts as the frame, the others as parts of it.
    START = ((3.0, 3.0, 0.0, 0.0), (1.5, 1.5, 0.0, 0.0), (1.0, 0.0, 0.0, -2.0), (1.0, 0.0, 0.0, 2.0))

    def __init__(self, features: int) -> None:
        super().__init__()
        self.reduce = nn.Conv2d(features, 4, 1)
        self.generator = PatchGenerator(8, PATCHES, min_side=0.35, width=16, hidden=48)
        for head, start in zip(self.generator.heads, self.START, strict=True):
            head.get_parameter("bias").data.copy_(torch.tensor(start))

    def forward(self, features: Tensor, logits: Tensor) -> Tensor:
        """Boxes, (batch, patches, 4). Every other one runs from right to left, so that its patch is mirrored."""
        probability = logits.sigmoid()
        frame = subject_frame(probability)
        origin, sides = frame[:, :2], frame[:, 2:] - frame[:, :2]
        doubt = F.avg_pool2d(torch.cat([probability, 4 * probability * (1 - probability)], 1), 2)
        seen = [crop(maps, frame, self.GRID, self.GRID) for maps in (self.reduce(features), doubt)]
        inside = self.generator(torch.cat([*seen, sides[..., None, None].expand(-1, -1, self.GRID, self.GRID)], 1))
        boxes = origin.repeat(1, 2)[:, None] + inside * sides.repeat(1, 2)[:, None]
        return torch.stack([box if index % 2 else box[:, [2, 1, 0, 3]] for index, box in enumerate(boxes.unbind(1))], 1)


class Merger(nn.Module):
    """RAM's ConvGRU over patch features that are warped back to their place.

    It runs on a coarse grid and decides, region by region, how far a patch's map replaces the map so far.
    The maps themselves are mixed at full size, so a patch's detail survives. Untrained, it gives the mean of all
    looks at a place: the state's last channel counts them, or the latest patch would outvote the others.
    """

    GRID = 40
    WIDTH = 16

    def __init__(self, features: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(features, self.WIDTH, 1)
        self.reduce = nn.Conv2d(features, 8, 1)
        self.gru = ConvGRU(16, self.WIDTH, 3)
        self.decide = nn.Conv2d(2 * self.WIDTH, 3, 1)
        nn.init.zeros_(self.decide.weight)
        nn.init.zeros_(self.decide.get_parameter("bias"))

    def start(self, features: Tensor) -> Tensor:
        state = F.interpolate(self.first(features), size=self.GRID, mode="bilinear").tanh()
        return F.pad(state.float(), (0, 0, 0, 0, 0, 1), value=1)

    def forward(
        self, logits: Tensor, state: Tensor, patch: Tensor, features: Tensor, box: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The map so far and the state, after one more `patch` (its logits) with its `features`."""
        height, width = logits.shape[-2:]
        state, looks = state.split([self.WIDTH, 1], 1)
        old, new = logits.clamp(-SURE, SURE), warp_back(patch.clamp(-SURE, SURE), box, height, width)
        inside = window(box, self.GRID, self.GRID, feather=0.25)
        before, after = resize(old, state), resize(new, state)
        area = ((box[:, 2] - box[:, 0]) * (box[:, 3] - box[:, 1])).abs()[:, None, None, None]
        differ = (after.sigmoid() - before.sigmoid()).abs() * inside
        overall = differ.sum((2, 3), keepdim=True) / ((before.sigmoid() * inside).sum((2, 3), keepdim=True) + 1)
        evidence = [
            before / 4,
            after / 4,
            before.sigmoid(),
            after.sigmoid(),
            differ,
            overall.tanh(),
            area.sqrt(),
            inside,
        ]
        seen = warp_back(self.reduce(features), box, self.GRID, self.GRID)
        state = self.gru(torch.cat([seen * inside, *(part * inside for part in evidence)], 1), state)
        summary = (state * inside).sum((2, 3), keepdim=True) / (inside.sum((2, 3), keepdim=True) + 1)
        mix, gain, shift = self.decide(torch.cat([state, summary.expand_as(state)], 1)).float().chunk(3, 1)
        mix, gain = (mix - looks.log()).sigmoid(), 1 + 0.5 * gain.tanh()
        keep, take, shift = resize(torch.cat([gain * (1 - mix) - 1, gain * mix, shift], 1), logits).chunk(3, 1)
        state = torch.cat([state, looks + window(box, self.GRID, self.GRID)], 1)
        return old + window(box, height, width) * (keep * old + take * new + shift), state


class Attention(nn.Module):
    def __init__(self, summary: int, context: int, features: int) -> None:
        super().__init__()
        self.proposer = Proposer(features)
        self.merger = Merger(features)
        self.judge = Judge(summary, context)
