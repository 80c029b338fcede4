"""SRM: Wang, Borji, Zhang, Zhang and Lu, "A Stagewise Refinement Model for Detecting Salient Objects in Images"."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from standout.nets.blocks import PyramidPooling, RefinementStage, Standardise, pool_to_bins, resize
from standout.nets.network import Network
from standout.nets.trunks import feature_trunk

C2, C3, C4, C5 = 1, 2, 3, 4  # timm's numbers for ResNet's blocks


@dataclass(frozen=True)
class FCNConfig:
    trunk: str = "resnet50.a1_in1k"


@dataclass(frozen=True)
class SRMConfig(FCNConfig):
    stages: int = 3
    pyramid_pooling: bool = True
    fold: bool = False  # compute each linear head as one convolution; see `Folded`

    def __post_init__(self) -> None:
        if not 1 <= self.stages <= 4:
            raise ValueError("stages runs from 1 to 4")


def linear(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)


def saliency(scores: Tensor, images: Tensor) -> Tensor:
    """Eq. 2. A softmax over the background's and the subject's scores is the sigmoid of their difference."""
    return resize((scores[:, 1:] - scores[:, :1]).float(), images, align_corners=True)


def composed(kernels: list[Tensor]) -> Tensor:
    """The one kernel that does what convolutions with `kernels` do, in order, away from the border."""
    return reduce(F.conv_transpose2d, kernels[::-1])


class Folded(nn.Module):
    """A stage with everything up to its first pair of scores multiplied out, pyramid pooling included.

    The heads are linear, so weights and gradients stay what they were, for a fraction of the arithmetic.
    Only the border differs: the features are padded once, where the chain pads before each convolution.
    """

    SIDE = 7  # of three 3x3 kernels in a row

    taps: Tensor | None
    gather: Tensor

    def __init__(self, stage: Any) -> None:
        super().__init__()
        self.reduce, self.predict = stage.reduce, stage.predict
        self.bins = getattr(self.reduce[0], "BINS", ())
        self.register_buffer("taps", None)
        self.register_buffer("gather", torch.eye(2 * self.SIDE**2).view(2, self.SIDE, self.SIDE, -1), persistent=False)
        for layer in self.predict:  # a stage starts as the one before, which a short schedule has no time to learn
            nn.init.dirac_(layer.weight[:, -2:])

    def forward(self, previous: Tensor, features: Tensor) -> Tensor:
        own, *pooled = (self._taps() if self.taps is None else self.taps).chunk(1 + len(self.bins))
        tapped = F.conv2d(features, own)
        for bins, taps in zip(self.bins, pooled, strict=True):
            tapped = tapped + resize(F.conv2d(pool_to_bins(features, bins), taps), features, align_corners=True)
        scores = F.conv2d(tapped, self.gather.permute(0, 3, 1, 2), padding=self.SIDE // 2)
        carried = F.conv2d(resize(previous, scores, align_corners=True), self.predict[0].weight[:, -2:], padding=1)
        return self.predict[1](scores + carried)

    def _taps(self) -> Tensor:
        """Each place of the two scores' kernels as a 1x1 convolution: on the features, then on each pooled level."""
        kernel = composed([self.reduce[1].weight, self.reduce[2].weight, self.predict[0].weight[:, :-2]])
        levels = [level.weight.flatten(1) for level in getattr(self.reduce[0], "levels", ())]
        widths = [len(level) for level in levels]
        own, *pooled = kernel.permute(0, 2, 3, 1).flatten(0, 2).split([kernel.shape[1] - sum(widths), *widths], 1)
        return torch.cat([own, *map(torch.matmul, pooled, levels)])[..., None, None]

    def bake(self) -> None:
        self.taps = self._taps().detach()


class SRM(Network):
    kernel: Tensor | None  # Conv6 and Conv7 in one, once baked

    def __init__(self, config: SRMConfig, pretrained: bool) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.master = feature_trunk(config.trunk, (C5,), pretrained)
        self.coarse = nn.Sequential(
            linear(self.master.feature_info.channels()[0], 256), nn.Conv2d(256, 2, 1)
        )  # Conv6, 7
        self.stages = nn.ModuleList()
        self.fold = config.fold
        self.register_buffer("kernel", None)
        if config.stages == 1:
            return
        self.refinement = feature_trunk(config.trunk, (C2, C3, C4)[4 - config.stages :], pretrained)
        for channels in self.refinement.feature_info.channels()[::-1]:
            pooling = PyramidPooling(channels, 512, align_corners=True) if config.pyramid_pooling else None
            stage = RefinementStage(
                nn.Sequential(
                    pooling or nn.Identity(), linear(pooling.channels if pooling else channels, 256), linear(256, 64)
                ),
                nn.Sequential(linear(64 + 2, 2), linear(2, 2)),
                align_corners=True,
            )
            self.stages.append(Folded(stage) if config.fold else stage)

    def forward(self, images: Tensor) -> list[Tensor]:
        images = self.standardise(images)
        scores = [self._first_scores(self.master(images)[0])]
        for stage, features in zip(self.stages, self.refinement(images)[::-1] if self.stages else [], strict=True):
            scores.append(stage(scores[-1], features))  # Eq. 3
        return [saliency(stage, images) for stage in scores]

    def _first_scores(self, features: Tensor) -> Tensor:
        if not self.fold:
            return self.coarse(features)
        kernel = self._kernel() if self.kernel is None else self.kernel
        return F.conv2d(features, kernel, self.coarse.get_parameter("1.bias"), padding=1)

    def _kernel(self) -> Tensor:
        return composed([layer.get_parameter("weight") for layer in self.coarse])

    def bake(self) -> None:
        if not self.fold:
            return
        self.kernel = self._kernel().detach()
        for stage in self.stages:
            assert isinstance(stage, Folded)
            stage.bake()


class FCN(Network):
    """The last row of Table 2: scores from C5, with skip connections from C4 and C3."""

    def __init__(self, config: FCNConfig, pretrained: bool) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.master = feature_trunk(config.trunk, (C3, C4, C5), pretrained)
        self.scores = nn.ModuleList(nn.Conv2d(channels, 2, 1) for channels in self.master.feature_info.channels())

    def forward(self, images: Tensor) -> list[Tensor]:
        levels = [score(level) for score, level in zip(self.scores, self.master(self.standardise(images)), strict=True)]
        summed = reduce(lambda coarser, finer: finer + resize(coarser, finer, align_corners=True), levels[::-1])
        return [saliency(summed, images)]
