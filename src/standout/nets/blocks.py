"""The blocks that the papers' networks and the product's share.

Tensors are (batch, channels, height, width). A box is (left, top, right, bottom) in fractions of its image.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def resize(maps: Tensor, like: Tensor, align_corners: bool = False) -> Tensor:
    """Resize `maps` bilinearly to the height and width of `like`."""
    return F.interpolate(maps, size=like.shape[-2:], mode="bilinear", align_corners=align_corners)


def conv_norm_relu(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Standardise(nn.Module):
    """RGB in 0..1 to the ImageNet scale that every trunk here was trained on."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation


def pool_to_bins(features: Tensor, bins: int) -> Tensor:
    """Average over windows of ceil(size / bins) that do not overlap.

    Written as two matrix products, since ONNX's pooling needs a window that is fixed at export.
    """

    def windows(size: int) -> Tensor:
        window = (size + bins - 1) // bins
        owner = torch.arange(size, device=features.device) // window
        count = (size + window - 1) // window
        member = (owner == torch.arange(count, device=features.device)[:, None]).to(features.dtype)
        return member / member.sum(1, keepdim=True)  # (count, size)

    return windows(features.shape[2]) @ features @ windows(features.shape[3]).T


class PyramidPooling(nn.Module):
    """SRM's pyramid pooling module (Figure 3): the input, joined with its averages over 1, 2, 3 and 6 bins."""

    BINS = (1, 2, 3, 6)

    def __init__(self, channels: int, width: int, align_corners: bool = False) -> None:
        super().__init__()
        self.levels = nn.ModuleList(nn.Conv2d(channels, width, 1, bias=False) for _ in self.BINS)
        self.channels = channels + width * len(self.BINS)
        self.align_corners = align_corners

    def forward(self, features: Tensor) -> Tensor:
        levels = [level(pool_to_bins(features, bins)) for bins, level in zip(self.BINS, self.levels, strict=True)]
        return torch.cat([features, *(resize(level, features, self.align_corners) for level in levels)], 1)


class RefinementStage(nn.Module):
    """SRM's incorporation module (Eq. 3): the last stage's output, enlarged and joined with finer features."""

    def __init__(self, reduce: nn.Module, predict: nn.Module, align_corners: bool = False) -> None:
        super().__init__()
        self.reduce = reduce
        self.predict = predict
        self.align_corners = align_corners

    def forward(self, previous: Tensor, features: Tensor) -> Tensor:
        reduced = self.reduce(features)
        return self.predict(torch.cat([reduced, resize(previous, reduced, self.align_corners)], 1))


class ConvGRU(nn.Module):
    """RAM's convolutional GRU (Eq. 1-3). The reset gate acts before the convolution, unlike `nn.GRU`'s."""

    def __init__(self, inputs: int, width: int, kernel: int) -> None:
        super().__init__()
        self.from_input = nn.Conv2d(inputs, 3 * width, kernel, padding=kernel // 2)  # W_z, W_r, W_h and the biases
        self.to_gates = nn.Conv2d(width, 2 * width, kernel, padding=kernel // 2, bias=False)  # U_z, U_r
        self.to_candidate = nn.Conv2d(width, width, kernel, padding=kernel // 2, bias=False)  # U_h

    def forward(self, features: Tensor, state: Tensor) -> Tensor:
        """The next state."""
        update, reset, candidate = self.from_input(features).chunk(3, 1)
        state_update, state_reset = self.to_gates(state).chunk(2, 1)
        update = (update + state_update).sigmoid()  # Eq. 1
        reset = (reset + state_reset).sigmoid()  # Eq. 2
        return (1 - update) * state + update * (candidate + self.to_candidate(reset * state)).tanh()  # Eq. 3


class PatchGenerator(nn.Module):
    """RAM's patch generation module (Figure 2): boxes inside the image, with sides of at least `min_side`."""

    GRID = 8

    def __init__(self, inputs: int, patches: int, min_side: float, width: int = 64, hidden: int = 256) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(inputs, width, 7, padding=3),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(width, width, 5, padding=2),
            nn.ReLU(),
            nn.MaxPool2d(2),
        )
        self.hidden = nn.Linear(width * self.GRID**2, hidden)
        self.heads = nn.ModuleList(nn.Linear(hidden, 4) for _ in range(patches))
        self.min_side = min_side

    def forward(self, images: Tensor) -> Tensor:
        """Boxes, (batch, patches, 4)."""
        grid = images.new_empty(self.GRID, self.GRID)
        pooled = resize(pool_to_bins(self.features(images), self.GRID), grid)  # some sizes leave a bin fewer
        hidden = self.hidden(pooled.flatten(1)).relu()
        raw = torch.stack([head(hidden) for head in self.heads], 1).float().sigmoid()
        side = self.min_side + (1 - self.min_side) * raw[..., :2]
        origin = (1 - side) * raw[..., 2:]
        return torch.cat([origin, origin + side], -1)


def pixel_centres(count: int, device: torch.device) -> Tensor:
    """Where the pixels of a row lie, in fractions of its length."""
    return (torch.arange(count, device=device) + 0.5) / count


def crop(images: Tensor, boxes: Tensor, height: int, width: int) -> Tensor:
    """One box of each image, resampled so that gradient reaches `boxes` (batch, 4). The border repeats outside.

    Boxes are upright, so bilinear sampling is two matrix products: ONNX Runtime takes far longer over a grid.
    """

    def weights(start: Tensor, end: Tensor, count: int, size: int) -> Tensor:
        places = (start + (end - start) * pixel_centres(count, boxes.device)[:, None]) * size - 0.5
        return (1 - (places.clamp(0, size - 1) - torch.arange(size, device=boxes.device)).abs()).relu()

    left, top, right, bottom = boxes[:, None, None, None, :].unbind(-1)
    down, across = weights(top, bottom, height, images.shape[2]), weights(left, right, width, images.shape[3])
    # In full precision, since a box's gradient is a difference of neighbours.
    with torch.autocast("cuda" if images.is_cuda else "cpu", enabled=False):
        return down @ images.float() @ across.mT
