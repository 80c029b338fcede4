import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate2d
from scipy.special import expit
from torch.nn import functional as F

from standout.inference.patches import cut_patch
from standout.nets.attention import Merger, Proposer, warp_back, window
from standout.nets.blocks import ConvGRU, PatchGenerator, crop, pool_to_bins


def test_the_gru_follows_equations_1_to_3():
    torch.manual_seed(0)
    gru = ConvGRU(1, 1, 5).double().requires_grad_(False)
    x, h = np.random.default_rng(0).standard_normal((2, 7, 6))
    w_z, w_r, w_h = gru.from_input.weight[:, 0].numpy()
    b_z, b_r, b_h = gru.from_input.bias.numpy()
    u_z, u_r = gru.to_gates.weight[:, 0].numpy()
    u_h = gru.to_candidate.weight[0, 0].numpy()
    z = expit(correlate2d(x, w_z, "same") + correlate2d(h, u_z, "same") + b_z)
    r = expit(correlate2d(x, w_r, "same") + correlate2d(h, u_r, "same") + b_r)
    expected = (1 - z) * h + z * np.tanh(correlate2d(x, w_h, "same") + correlate2d(r * h, u_h, "same") + b_h)
    assert np.allclose(gru(torch.tensor(x)[None, None], torch.tensor(h)[None, None])[0, 0], expected)


@given(seed=st.integers(0, 99), scale=st.sampled_from([1, 1000]))
def test_boxes_stay_inside_the_image_with_sides_of_at_least_epsilon(seed, scale):
    torch.manual_seed(seed)
    boxes = PatchGenerator(3, 4, 0.6, width=4)(scale * torch.randn(2, 3, 40, 56))
    assert boxes.shape == (2, 4, 4)
    assert 0 <= boxes.min() <= boxes.max() <= 1 + 1e-6
    assert (boxes[..., 2:] - boxes[..., :2]).min() >= 0.6 - 1e-6


@pytest.mark.parametrize("size", [12, 23, 45, 89])
@pytest.mark.parametrize("bins", [1, 2, 3, 6])
def test_pooling_windows_are_the_authors(size, bins):
    features = torch.randn(1, 2, size, size)
    assert torch.allclose(
        pool_to_bins(features, bins), F.avg_pool2d(features, -(-size // bins), ceil_mode=True), atol=1e-5
    )


@pytest.mark.parametrize("box", [(0.2, 0.1, 0.7, 0.9), (0.7, 0.1, 0.2, 0.9)], ids=["plain", "mirrored"])
def test_a_patch_is_cut_alike_in_numpy_and_warps_back_to_its_place(box):
    rows, columns = np.indices((60, 80))
    rgb = np.dstack([3 * columns, 4 * rows, rows + columns]).astype(np.uint8)
    image, boxes = torch.tensor(rgb).permute(2, 0, 1)[None].float(), torch.tensor([box])
    patch = crop(image, boxes, 64, 64)
    assert np.abs(cut_patch(rgb, np.array(box), 64) - patch[0].permute(1, 2, 0).numpy()).max() < 1
    assert ((warp_back(patch, boxes, 60, 80) - image) * window(boxes, 60, 80)).abs().max() < 0.5


def test_a_crop_and_its_boxs_gradient_are_those_of_grid_sample():
    torch.manual_seed(0)
    images = torch.rand(3, 2, 9, 14)
    boxes = torch.tensor([[0.21, 0.13, 0.7, 0.9], [0.83, 0.3, 0.11, 0.62], [-0.4, -0.2, 1.3, 1.5]], requires_grad=True)
    sides, centres = boxes[:, 2:] - boxes[:, :2], boxes[:, 2:] + boxes[:, :2] - 1
    grid = F.affine_grid(torch.cat([sides.diag_embed(), centres[..., None]], 2), (3, 2, 7, 11), align_corners=False)
    ours, expected = crop(images, boxes, 7, 11), F.grid_sample(images, grid, padding_mode="border", align_corners=False)
    assert torch.allclose(ours, expected, atol=1e-5)
    assert torch.allclose(*(torch.autograd.grad(patch.sum(), boxes)[0] for patch in (ours, expected)), atol=1e-3)


def test_the_products_boxes_close_in_on_a_small_subject():
    logits = torch.full((1, 1, 100, 100), -9.0)
    logits[..., 60:75, 10:25] = 9
    boxes = Proposer(4)(torch.zeros(1, 4, 25, 25), logits)[0]
    assert 0.04 < boxes[:, ::2].min() < boxes[:, ::2].max() < 0.3
    assert 0.55 < boxes[:, 1::2].min() < boxes[:, 1::2].max() < 0.8


def test_an_untrained_merger_gives_the_mean_of_all_looks():
    merger, features, whole = Merger(4), torch.zeros(1, 4, 10, 10), torch.tensor([[0.0, 0, 1, 1]])
    logits, state = torch.full((1, 1, 20, 30), 4.0), merger.start(features)
    for look in 1.0, -6.0, 9.0:
        logits, state = merger(logits, state, torch.full((1, 1, 16, 16), look), features, whole)
    assert torch.allclose(logits, torch.tensor(2.0), atol=1e-5)
