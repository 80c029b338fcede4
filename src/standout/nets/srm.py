"""SRM: Wang, Borji, Zhang, Zhang and Lu, "A Stagewise Refinement Model for Detecting Salient Objects in Images"."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from standout.nets.blocks import PyramidPooling, RefinementStage, Standardise, resize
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
    """A stage with the convolutions up to its first pair of scores multiplied out.

    The heads are linear, so weights and gradients stay what they were, for a fraction of the arithmetic.
    Only the border differs: the features are padded once, where the chain pads before each convolution.
    """

    kernel: Tensor | None

    def __init__(self, stage: Any) -> None:
        super().__init__()
        self.reduce, self.predict = stage.reduce, stage.predict
        self.register_buffer("kernel", None)

    def forward(self, previous: Tensor, features: Tensor) -> Tensor:
        kernel = self._kernel() if self.kernel is None else self.kernel
        scores = F.conv2d(self.reduce[0](features), kernel, padding=kernel.shape[-1] // 2)
        carried = F.conv2d(resize(previous, scores, align_corners=True), self.predict[0].weight[:, -2:], padding=1)
        return self.predict[1](scores + carried)

    def _kernel(self) -> Tensor:
        return composed([self.reduce[1].weight, self.reduce[2].weight, self.predict[0].weight[:, :-2]])

    def bake(self) -> None:
        self.kernel = self._kernel().detach()


class SRM(Network):
    def __init__(self, config: SRMConfig, pretrained: bool) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.master = feature_trunk(config.trunk, (C5,), pretrained)
        self.coarse = nn.Sequential(
            linear(self.master.feature_info.channels()[0], 256), nn.Conv2d(256, 2, 1)
        )  # Conv6, 7
        self.stages = nn.ModuleList()
        self.fold = config.fold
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
        scores = [self.coarse(self.master(images)[0])]
        for stage, features in zip(self.stages, self.refinement(images)[::-1] if self.stages else [], strict=True):
            scores.append(stage(scores[-1], features))  # Eq. 3
        return [saliency(stage, images) for stage in scores]

    def bake(self) -> None:
        if not self.fold:
            return
        conv6, conv7 = self.coarse
        assert isinstance(conv6, nn.Conv2d) and isinstance(conv7, nn.Conv2d)
        both = nn.Conv2d(conv6.in_channels, 2, 3, padding=1)
        both.load_state_dict({"weight": composed([conv6.weight, conv7.weight]), "bias": conv7.bias})
        self.coarse = nn.Sequential(both)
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
