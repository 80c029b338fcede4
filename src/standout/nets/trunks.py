"""Pretrained trunks from timm. Each gives its context features and finer features at strides 8, 4 and 2."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F


def feature_trunk(name: str, levels: tuple[int, ...], pretrained: bool) -> Any:
    """A convolutional trunk that returns the features at `levels` (0 is stride 2) and has no layer past them."""
    trunk: Any = timm.create_model(name, pretrained=pretrained, features_only=True, out_indices=levels)
    last = trunk.feature_info.module_name()[-1]
    if last.startswith("blocks."):  # timm keeps a MobileNet's later blocks, and runs them
        trunk.blocks = trunk.blocks[: int(last.split(".")[1]) + 1]
    return trunk


class TransformerTrunk(nn.Module):
    """DINOv2 for context, with one token for 20x20 pixels, beside the first layers of a small CNN for detail."""

    PIXELS_PER_TOKEN = 20
    PATCH = 14
    STORED_GRID = 24
    TAPS = (5, 8, 11)
    SUBTOKEN_CHANNELS = 48

    def __init__(self, name: str, detail: str, pretrained: bool) -> None:
        super().__init__()
        size = self.PATCH * self.STORED_GRID
        self.vit: Any = timm.create_model(name, pretrained=pretrained, img_size=size, drop_path_rate=0.1)
        self.detail = feature_trunk(detail, (0, 1, 2), pretrained)
        half, quarter, eighth = self.detail.feature_info.channels()
        self.context_channels = self.vit.embed_dim * len(self.TAPS)
        self.detail_channels = [eighth + self.SUBTOKEN_CHANNELS, quarter, half]
        self.subtokens = nn.Linear(self.context_channels, 4 * self.SUBTOKEN_CHANNELS)

    def forward(self, images: Tensor) -> tuple[Tensor, list[Tensor]]:
        rows, columns = (side // self.PIXELS_PER_TOKEN for side in images.shape[-2:])
        tokens = self._embed(images, rows, columns)
        taps = []
        for index, block in enumerate(self.vit.blocks):
            block.attn.fused_attn = images.is_cuda  # on a CPU the plain products train a quarter faster
            tokens = block(tokens)
            if index in self.TAPS:
                taps.append(self.vit.norm(tokens[:, 1:]))
        context = torch.cat(taps, -1).unflatten(1, (rows, columns))  # (batch, rows, columns, channels)
        half, quarter, eighth = self.detail(images)
        # A token knows what lies in each of its quarters; enlarging it would blur that away.
        subtokens = F.pixel_shuffle(self.subtokens(context).permute(0, 3, 1, 2), 2)
        subtokens = F.interpolate(subtokens, size=eighth.shape[-2:], mode="bilinear")
        return context.permute(0, 3, 1, 2), [torch.cat([eighth, subtokens], 1), quarter, half]

    def _embed(self, images: Tensor, rows: int, columns: int) -> Tensor:
        small = F.interpolate(images, size=(rows * self.PATCH, columns * self.PATCH), mode="bilinear")
        stored = self.vit.pos_embed[:, 1:].unflatten(1, (self.STORED_GRID, self.STORED_GRID)).permute(0, 3, 1, 2)
        patches = self.vit.patch_embed.proj(small) + F.interpolate(stored, size=(rows, columns), mode="bilinear")
        summary = (self.vit.cls_token + self.vit.pos_embed[:, :1]).expand(images.shape[0], -1, -1)
        return torch.cat([summary, patches.flatten(2).transpose(1, 2)], 1)


class ConvolutionalTrunk(nn.Module):
    """One small CNN: stride 32 for context, and strides 16, 8 and 4 for detail."""

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        self.cnn = feature_trunk(name, (-4, -3, -2, -1), pretrained)
        self.context_channels, *self.detail_channels = self.cnn.feature_info.channels()[::-1]

    def forward(self, images: Tensor) -> tuple[Tensor, list[Tensor]]:
        context, *details = self.cnn(images)[::-1]
        return context, details
