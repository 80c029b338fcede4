"""The last refinement stage: alpha at the photo's own resolution, from its pixels and a coarser mask."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from standout.nets.blocks import conv_norm_relu, resize


def local_colours(photo: Tensor, mask: Tensor) -> Tensor:
    """The mean colours of the subject and of the background nearby, (batch, 6, height, width).

    Where one of them is not near, a wider mean takes over, and at last the whole tile's.
    """
    subject, background = mask * mask * mask, (1 - mask) * (1 - mask) * (1 - mask)
    sums = F.avg_pool2d(torch.cat([photo * subject, subject, photo * background, background], 1), 4)
    near = F.avg_pool2d(sums, 3, 1, 1)
    far = F.avg_pool2d(F.avg_pool2d(sums, 2), 5, 1, 2) + 0.02 * sums.mean((2, 3), keepdim=True)
    sums = near + 0.1 * resize(far, near)
    colours = [sums[:, first : first + 3] / (sums[:, first + 3 : first + 4] + 1e-5) for first in (0, 4)]
    return resize(torch.cat(colours, 1), photo)


class EdgeStage(nn.Module):
    """A small U-Net at half size. Sides must be multiples of 16.

    For each pixel it gives a correction of the mask, and the slope of alpha in that pixel's own colour.
    """

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.from_pixels = nn.Conv2d(4, widths[0], 4, 2, 1, bias=False)
        self.from_colours = nn.Conv2d(10, widths[0], 1, bias=False)
        self.stem = nn.Sequential(nn.BatchNorm2d(widths[0]), nn.ReLU(inplace=True))
        self.down = nn.ModuleList(
            nn.Sequential(conv_norm_relu(finer, coarser, stride=2), conv_norm_relu(coarser, coarser))
            for finer, coarser in pairwise(widths)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarser, finer, 1, bias=False) for finer, coarser in pairwise(widths))
        self.up = nn.ModuleList(conv_norm_relu(width, width) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], 16, 1)
        nn.init.normal_(self.head.weight, std=0.003)
        nn.init.zeros_(self.head.get_parameter("bias"))

    def forward(self, photo: Tensor, mask: Tensor, looseness: Tensor) -> Tensor:
        """Alpha, not yet clipped to 0..1. `looseness` (batch, 1, 1, 1) says how far off `mask` may be."""
        pixels = torch.cat([photo, mask], 1)
        half = F.avg_pool2d(pixels, 2)
        colour = half[:, :3]
        subject, background = local_colours(colour, half[:, 3:]).chunk(2, 1)
        from_subject, from_background, apart = colour - subject, colour - background, subject - background
        contrast = (apart * apart).sum(1, keepdim=True)
        along = ((from_background * apart).sum(1, keepdim=True) / (contrast + 0.01)).clamp(-0.5, 1.5)
        clues = [
            3 * from_subject,
            3 * from_background,
            along,
            along - half[:, 3:],
            contrast.sqrt(),
            looseness.expand_as(along),
        ]
        levels = [self.stem(self.from_pixels(2 * pixels - 1) + self.from_colours(torch.cat(clues, 1)))]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = levels.pop()
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):  # type: ignore[call-overload]
            features = up(levels.pop() + F.interpolate(narrow(features), scale_factor=2.0))
        correction, slope = F.pixel_shuffle(self.head(features), 2).float().split([1, 3], 1)
        detail = photo - F.interpolate(colour, scale_factor=2.0)
        return mask + correction + 4 * (slope * detail).sum(1, keepdim=True)
