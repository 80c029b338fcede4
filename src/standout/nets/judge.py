"""From the first pass: the IoU to expect, and whether there is a subject at all."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from standout.nets.blocks import pixel_centres

LEVELS = (1.0, 2.0, 4.0, 6.0)
DOUBT_CLUES = 3 * len(LEVELS)
FRAMING_CLUES = 16


class Clues(NamedTuple):
    """What the judge reads, each (batch, channels). No weight of the judge's goes into them."""

    doubt: Tensor
    framing: Tensor
    content: Tensor
    summary: Tensor


def clues_in(summary: Tensor, context: Tensor, coarse: Tensor, logits: Tensor) -> Clues:
    weight = coarse.sigmoid()
    subject = (context * weight).sum((2, 3)) / (weight.sum((2, 3)) + 1)
    return Clues(_doubt(coarse, logits), _framing(logits), torch.cat([subject, context.mean((2, 3))], 1), summary)


def _doubt(coarse: Tensor, logits: Tensor) -> Tensor:
    """How much each mask grows between a strict and a lenient threshold, and how large the coarse one is."""
    levels = logits.new_tensor(LEVELS)[:, None, None]
    clues = []
    for maps in logits, coarse:
        strict, lenient = ((2 * (maps - sign * levels)).sigmoid().mean((2, 3)) + 1e-4 for sign in (1, -1))
        clues.append(((lenient - strict) / lenient + 1e-3).log() + 2)
    return torch.cat([*clues, strict.log() / 2 + 1], 1)


def _framing(logits: Tensor) -> Tensor:
    """The size, place and shape of the mask and of its sure core, and how much of each the frame cuts through."""
    masks = (2 * (logits - logits.new_tensor([0.0, 3.0])[:, None, None])).sigmoid()
    area = masks.mean((2, 3)) + 1e-4
    offsets, spreads, ends = [], [], []
    for axis in 2, 3:
        profile = masks.mean(axis) / area[..., None]
        places = 2 * pixel_centres(profile.shape[-1], logits.device) - 1
        centre = (profile * places).mean(-1)
        offsets.append(2 * centre.abs())
        spreads.append(((profile * places**2).mean(-1) - centre**2).clamp(min=1e-4).log() / 2)
        ends += [profile[..., 0], profile[..., -1]]
    cut = torch.stack(ends, -1) * area.sqrt()[..., None]
    size = [area.log() / 2 + 1, logits.amax((2, 3)) / 6, logits.mean((2, 3)) / 6 + 1]
    shape = [spreads[0] + spreads[1] - area.log() + 1, (spreads[0] - spreads[1]).abs()]
    contact = [(length + 0.05).log() + 1 for length in (cut.amax(-1), cut.sum(-1))]
    return torch.cat([*size, torch.maximum(*offsets), torch.minimum(*offsets), *shape, *contact], 1)


def _head(inputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 32), nn.SiLU(), nn.Linear(32, 1))


class Judge(nn.Module):
    """Presence is judged twice, from what the photo shows and from the mask alone, and either may vouch for a subject.

    The first is sharper, but takes an unfamiliar scene for background even where the pass has found something in it.
    """

    def __init__(self, summary: int, context: int) -> None:
        super().__init__()
        self.quality = _head(DOUBT_CLUES + 4)
        self.content = nn.Sequential(nn.LayerNorm(2 * context), nn.Linear(2 * context, 4))
        self.scene = nn.Sequential(nn.LayerNorm(summary), nn.Dropout(0.2), nn.Linear(summary, 16))
        self.presence = _head(DOUBT_CLUES + 20)
        self.outline = _head(DOUBT_CLUES + FRAMING_CLUES)

    def forward(self, clues: Clues) -> tuple[Tensor, Tensor]:
        """Logits: of the IoU, (batch,), and of presence by each opinion, (batch, 2)."""
        known = torch.cat([clues.doubt, self.content(clues.content)], 1)
        by_scene = self.presence(torch.cat([known, self.scene(clues.summary)], 1))
        by_mask = self.outline(torch.cat([clues.doubt, clues.framing], 1))
        return self.quality(known)[:, 0], torch.cat([by_scene, by_mask], 1)
