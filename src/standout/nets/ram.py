"""RAM: Pahuja, Majumder, Chakraborty and Babu, "Enhancing Salient Object Segmentation Through Attention"."""

from dataclasses import dataclass
from typing import Any, Literal

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from standout.nets.blocks import ConvGRU, PatchGenerator, Standardise, crop
from standout.nets.network import Network, Values

FEATURES = 512


@dataclass(frozen=True)
class RAMConfig:
    trunk: str = "vgg16.tv_in1k"
    dilations: tuple[int, int, int] = (2, 4, 4)  # of Conv4, Conv5 and the added Conv6
    gru_widths: tuple[int, int] = (128, 64)
    patches: int = 4
    min_side: float = 0.6  # the paper's epsilon
    crops: Literal["learned", "corners", "whole"] = "learned"  # the last two are controls
    spm_alone: bool = False  # predict through phase 1's temporary head: the first row of Table 2

    def __post_init__(self) -> None:
        if self.patches < 1 or not 0 < self.min_side <= 1:
            raise ValueError("patches must be at least 1, and min_side above 0 and at most 1")


def fixed_boxes(config: RAMConfig) -> list[list[float]]:
    """A control's boxes: the corners at the smallest size that the PGM could choose, or the whole image."""
    side = config.min_side if config.crops == "corners" else 1.0
    origins = [((1 - side) * (index % 2), (1 - side) * (index // 2 % 2)) for index in range(config.patches)]
    return [[x, y, x + side, y + side] for x, y in origins]


def conv_relu(inputs: int, outputs: int, kernel: int, dilation: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=dilation * (kernel // 2), dilation=dilation), nn.ReLU()
    )


class Inception(nn.Module):
    """128 channels at three scales."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            [
                conv_relu(inputs, 32, 1),
                nn.Sequential(conv_relu(inputs, 64, 1), conv_relu(64, 64, 3)),
                nn.Sequential(conv_relu(inputs, 32, 1), conv_relu(32, 32, 3, dilation=2)),
            ]
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([branch(features) for branch in self.branches], 1)


class SaliencyPrediction(nn.Module):
    """The SPM (Figure 3): a dilated VGG whose blocks 2, 4, 5 and 6 are fused to 512 channels at 1/8 size."""

    def __init__(self, config: RAMConfig, pretrained: bool) -> None:
        super().__init__()
        vgg: Any = timm.create_model(config.trunk, pretrained=pretrained, num_classes=0)
        blocks: list[list[nn.Module]] = [[]]
        for layer in vgg.features[:-1]:
            if isinstance(layer, nn.MaxPool2d):
                blocks.append([layer] if len(blocks) <= 3 else [])  # three poolings reach 1/8
            else:
                blocks[-1].append(layer)
        for block, dilation in zip(blocks[3:], config.dilations, strict=False):
            for conv in (layer for layer in block if isinstance(layer, nn.Conv2d)):
                conv.dilation = conv.padding = (dilation, dilation)
        self.vgg = nn.ModuleList(nn.Sequential(*block) for block in blocks)
        self.conv6 = conv_relu(512, 512, 3, config.dilations[2])
        self.fuse = nn.ModuleList(Inception(channels) for channels in (128, 512, 512, 512))

    def forward(self, images: Tensor) -> Tensor:
        blocks = [images]  # so that block n is at index n
        for block in *self.vgg, self.conv6:
            blocks.append(block(blocks[-1]))
        fused = F.max_pool2d(blocks[2], 4), *blocks[4:]
        return torch.cat([inception(block) for inception, block in zip(self.fuse, fused, strict=True)], 1)


class RecurrentAttention(nn.Module):
    """The RAM (Figure 4): an encoding and a decoding ConvGRU, then a 1x1 convolution."""

    def __init__(self, widths: tuple[int, int]) -> None:
        super().__init__()
        self.widths = list(widths)
        self.encoder = ConvGRU(FEATURES, widths[0], 5)
        self.decoder = ConvGRU(widths[0], widths[1], 5)
        self.predict = nn.Conv2d(widths[1], 1, 1)

    def start(self, features: Tensor) -> Tensor:
        return features[:, :1].repeat(1, sum(self.widths), 1, 1).detach() * 0

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Logits, and both GRUs' states joined."""
        encoded, decoded = state.split(self.widths, 1)
        encoded = self.encoder(features, encoded)
        decoded = self.decoder(encoded, decoded)
        return self.predict(decoded), torch.cat([encoded, decoded], 1)


class RAM(Network):
    patches_from_input = True

    def __init__(self, config: RAMConfig, pretrained: bool) -> None:
        super().__init__()
        self.config = config
        self.standardise = Standardise()
        self.pgm = PatchGenerator(3, config.patches, config.min_side)
        self.spm = SaliencyPrediction(config, pretrained)
        self.ram = RecurrentAttention(config.gru_widths)
        self.temporary = nn.Sequential(conv_relu(FEATURES, 128, 3), conv_relu(128, 64, 3), nn.Conv2d(64, 1, 1))
        for name, layer in self.named_modules():
            if isinstance(layer, nn.Conv2d | nn.Linear) and not (pretrained and name.startswith("spm.vgg")):
                nn.init.xavier_uniform_(layer.weight)

    def forward(self, images: Tensor) -> list[Tensor]:
        """A map after the whole image, and one more after each patch."""
        if self.config.spm_alone:
            return self.spm_alone(images)
        patches = [crop(images, box, *images.shape[-2:]) for box in self.boxes(images).unbind(1)]
        features = self.spm(self.standardise(torch.cat([images, *patches]))).split(len(images))
        state, steps = self.ram.start(features[0]), []
        for seen in features:
            logits, state = self.ram(seen, state)
            steps.append(logits)
        return steps

    def spm_alone(self, images: Tensor) -> list[Tensor]:
        return [self.temporary(self.spm(self.standardise(images)))]

    def both_heads(self, images: Tensor) -> list[Tensor]:
        """The temporary head's map and the recurrent module's first, from one run of the SPM."""
        features = self.spm(self.standardise(images))
        return [self.temporary(features), self.ram(features, self.ram.start(features))[0]]

    def boxes(self, images: Tensor) -> Tensor:
        if self.config.crops == "learned":
            return self.pgm(self.standardise(images))
        return images.new_tensor(fixed_boxes(self.config)).expand(images.shape[0], -1, -1)

    def graphs(self) -> tuple[str, ...]:
        return ("look",) if self.config.spm_alone else ("look", "attend", "step")

    def look(self, values: Values) -> Values:
        if self.config.spm_alone:
            return super().look(values)
        features = self.spm(self.standardise(values["photo"]))
        return {"features": features, "spm_alone": self.temporary(features)}

    def attend(self, values: Values) -> Values:
        return {"boxes": self.boxes(values["photo"]), "state": self.ram.start(values["features"])}

    def step(self, values: Values) -> Values:
        logits, state = self.ram(values["features"], values["state"])
        return {"next_logits": logits, "next_state": state}
