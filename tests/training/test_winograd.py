import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from standout.training.winograd import convolve, faster_convolutions


@given(st.integers(1, 30), st.integers(1, 30), st.sampled_from([3, 5]), st.integers(1, 4))
def test_results_and_gradients_are_those_of_a_plain_convolution(height, width, side, dilation):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((2, 3, height, width), (4, 3, side, side), (4,))]
    plain, ours = F.conv2d(*inputs, 1, dilation * (side // 2), dilation), convolve(*inputs, dilation)
    direction = torch.randn_like(plain)
    expected, found = ((maps, *torch.autograd.grad(maps, inputs, direction)) for maps in (plain, ours))
    assert all((one - other).abs().max() < 1e-3 * one.abs().max() for one, other in zip(expected, found, strict=True))


def test_only_wide_layers_that_keep_the_size_change_and_only_for_a_while():
    layers = nn.Sequential(nn.Conv2d(256, 256, 3, 1, 1), nn.Conv2d(256, 256, 3, 2, 1), nn.Conv2d(256, 8, 3, 1, 1))
    with faster_convolutions(layers):
        assert ["forward" in vars(layer) for layer in layers] == [True, False, False]
    assert not any("forward" in vars(layer) for layer in layers)
