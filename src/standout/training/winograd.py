"""Wide convolutions by Winograd's minimal filtering (Lavin and Gray, CVPR 2016), for training on a CPU.

A tile of 8x8 pixels takes 64 products for each pair of channels, where a 3x3 kernel takes 324 and a 5x5 one 400.
PyTorch's CPU kernels do not use this, and RAM is nearly all such convolutions.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor, nn

POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # where the polynomials are evaluated, and at infinity
TILE = len(POINTS) + 1
FROM_WEIGHTS = 250_000  # in smaller layers the transforms cost what the products save


@contextmanager
def faster_convolutions(network: nn.Module) -> Iterator[None]:
    """Inside, the network's wide convolutions give the same results by `convolve`."""
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d) and _suits(layer)]
    for layer in layers:
        layer.forward = partial(convolve, weight=layer.weight, bias=layer.bias, dilation=layer.dilation[0])  # type: ignore[method-assign]
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def _suits(layer: nn.Conv2d) -> bool:
    keeps_size = layer.stride == (1, 1) and layer.padding == (layer.dilation[0] * (layer.kernel_size[0] // 2),) * 2
    shaped = layer.kernel_size in ((3, 3), (5, 5)) and layer.groups == 1
    return keeps_size and shaped and layer.weight.numel() >= FROM_WEIGHTS


def _evaluation(terms: int) -> np.ndarray:
    return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])


@cache
@torch.inference_mode(False)
def _kernel_transform(side: int) -> Tensor:
    return torch.from_numpy(np.kron(_evaluation(side), _evaluation(side))).float()


@cache
@torch.inference_mode(False)  # validation may be the first to ask
def _axis_transforms(size: int, side: int, dilation: int) -> tuple[Tensor, Tensor]:
    """Pixels along one axis to their tiles' spectra, and back. Padding and dilation are part of the two matrices."""
    step = TILE - side + 1
    starts = [phase + start for phase in range(dilation) for start in range(0, size - phase, step * dilation)]
    places = np.array(starts)[:, None] + dilation * np.arange(TILE)
    read = (places - dilation * (side // 2))[..., None] == np.arange(size)
    written = places[:, :step, None] == np.arange(size)
    into = np.einsum("kf,tkp->ftp", np.linalg.inv(_evaluation(TILE)), read)
    back = np.einsum("fk,tkp->pft", _evaluation(step), written)
    return torch.from_numpy(into).float().flatten(0, 1), torch.from_numpy(back).float().flatten(1)


def convolve(features: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    """`F.conv2d` with a square, odd kernel, a stride of 1 and the padding that keeps the size."""
    (batch, inputs, height, width), (outputs, _, side, _) = features.shape, weight.shape
    (rows_into, rows_back), (columns_into, columns_back) = (
        _axis_transforms(size, side, dilation) for size in (height, width)
    )
    down, across = len(rows_into) // TILE, len(columns_into) // TILE
    spectra = rows_into @ features.permute(2, 3, 0, 1).reshape(height, -1)
    spectra = _each(columns_into, spectra.view(TILE * down, width, -1))
    spectra = spectra.view(TILE, down, TILE, -1).transpose(1, 2).reshape(TILE**2, -1, inputs)
    kernels = _kernel_transform(side) @ weight.permute(2, 3, 1, 0).reshape(side**2, -1)
    products = spectra @ kernels.view(TILE**2, inputs, outputs)
    products = products.view(TILE, TILE, down, -1).transpose(1, 2).reshape(TILE * down, TILE * across, -1)
    pixels = (rows_back @ _each(columns_back, products).flatten(1)).view(height, width, batch, outputs)
    return (pixels if bias is None else pixels + bias).permute(2, 3, 0, 1)


def _each(matrix: Tensor, stack: Tensor) -> Tensor:
    return torch.bmm(matrix.expand(len(stack), -1, -1), stack)
