"""One pass of the product's network: a coarse map from pooled context, refined stage by stage as in SRM."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from standout.nets.blocks import PyramidPooling, RefinementStage, Standardise, conv_norm_relu, resize
from standout.nets.trunks import ConvolutionalTrunk, TransformerTrunk


class Look(NamedTuple):
    """What one pass saw."""

    logits: list[Tensor]  # coarse to fine
    summary: Tensor  # the trunk's features, averaged over the image
    context: Tensor  # the coarse stage's features
    features: Tensor  # the first refinement stage's


class Correction(nn.Module):
    """A refinement stage that reads the last stage's features and map, and adds to its logits."""

    def __init__(self, previous: int, detail: int, width: int) -> None:
        super().__init__()
        self.carry = conv_norm_relu(previous + 1, width, 1)
        self.stage = RefinementStage(
            conv_norm_relu(detail, width, 1),
            nn.Sequential(conv_norm_relu(2 * width, width), conv_norm_relu(width, width)),
        )
        self.head = nn.Conv2d(width, 1, 1)

    def forward(self, features: Tensor, logits: Tensor, detail: Tensor) -> tuple[Tensor, Tensor]:
        carried = self.carry(torch.cat([features, logits.sigmoid().to(features.dtype)], 1))
        features = self.stage(carried, detail)
        return features, resize(logits, features) + self.head(features).float()


class Stagewise(nn.Module):
    def __init__(self, trunk: TransformerTrunk | ConvolutionalTrunk, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.trunk = trunk
        pooling = PyramidPooling(widths[0], widths[0] // 4)
        self.context = nn.Sequential(
            conv_norm_relu(trunk.context_channels, widths[0], 1), pooling, conv_norm_relu(pooling.channels, widths[0])
        )
        self.coarse = nn.Conv2d(widths[0], 1, 1)
        self.stages = nn.ModuleList(
            Correction(*channels) for channels in zip(widths, trunk.detail_channels, widths[1:], strict=False)
        )

    def forward(self, images: Tensor) -> Look:
        """`images` are RGB in 0..1."""
        context, details = self.trunk(self.standardise(images))
        features = [self.context(context)]
        logits = [self.coarse(features[0]).float()]
        for stage, detail in zip(self.stages, details, strict=False):
            refined, corrected = stage(features[-1], logits[-1], detail)
            features.append(refined)
            logits.append(corrected)
        return Look(logits, context.mean((2, 3)), features[0], features[1])
