import pytest
import torch

from standout.nets.build import build_network
from standout.nets.srm import Folded


def count(module):
    return sum(weight.numel() for weight in module.parameters())


def shapes(maps):
    return [tuple(features.shape[1:]) for features in maps]


def test_srm_has_the_authors_shapes_and_parameter_counts():
    with torch.device("meta"):
        srm, four = build_network("srm", {}), build_network("srm", {"stages": 4})
        images = torch.empty(1, 3, 353, 353)
        assert shapes(four.refinement(images) + four.master(images)) == [
            (256, 89, 89),
            (512, 45, 45),
            (1024, 23, 23),
            (2048, 12, 12),
        ]
    assert [count(head) for head in (srm.coarse, *srm.stages)] == [4_719_106, 9_323_720, 7_095_496]
    assert [stage.reduce[0].channels for stage in srm.stages] == [3072, 2560]
    assert count(srm) == 53_189_650


@pytest.mark.parametrize("stages", [1, 2, 3, 4])
@pytest.mark.parametrize("pooling", [False, True])
def test_srm_gives_a_map_for_each_stage(stages, pooling):
    with torch.device("meta"):
        srm = build_network("srm", {"stages": stages, "pyramid_pooling": pooling})
        assert shapes(srm(torch.empty(1, 3, 353, 353))) == [(1, 353, 353)] * stages


def test_folded_heads_are_exact_but_for_the_border():
    torch.manual_seed(0)
    plain, folded = (
        build_network("srm", {"trunk": "resnet10t", "stages": 2, "fold": fold}).eval() for fold in (False, True)
    )
    folded.load_state_dict(plain.state_dict())
    images = torch.rand(1, 3, 193, 193)
    with torch.no_grad():
        folded.bake()
        (first, second), (folded_first, folded_second) = plain(images), folded(images)
    assert torch.allclose(first, folded_first, atol=1e-5)
    assert torch.allclose(second[..., 48:-48, 48:-48], folded_second[..., 48:-48, 48:-48], atol=1e-5)


def test_ram_gives_512_features_at_an_eighth_and_a_map_after_every_step():
    with torch.device("meta"):
        ram, images = build_network("ram", {}), torch.empty(1, 3, 352, 352)
        assert shapes([ram.spm(images)]) == [(512, 44, 44)]
        assert shapes(ram(images)) == [(1, 44, 44)] * 5


def test_gradient_reaches_the_pgm_through_the_frozen_spm():
    torch.manual_seed(0)
    ram = build_network("ram", {"trunk": "vgg11", "gru_widths": (8, 4)})
    ram.spm.requires_grad_(False)
    ram(torch.rand(1, 3, 32, 32))[-1].sum().backward()
    assert all(weight.grad.abs().sum() > 0 for weight in ram.pgm.parameters())


def test_rams_controls_are_the_corners_and_the_whole_image():
    corners, whole = (
        build_network("ram", {"trunk": "vgg11", "crops": crops}).boxes(torch.rand(1, 3, 8, 8))[0]
        for crops in ("corners", "whole")
    )
    assert torch.allclose(
        corners, torch.tensor([[0, 0, 0.6, 0.6], [0.4, 0, 1, 0.6], [0, 0.4, 0.6, 1], [0.4, 0.4, 1, 1]])
    )
    assert whole.tolist() == [[0, 0, 1, 1]] * 4


def test_folding_the_pyramid_changes_no_gradient_away_from_the_border():
    torch.manual_seed(0)
    stage = build_network("srm", {"trunk": "resnet10t", "stages": 2}).stages[0]
    previous, features = torch.randn(1, 2, 7, 7), torch.randn(1, 256, 13, 13)
    gradients = [
        torch.autograd.grad(module(previous, features)[..., 4:-4, 4:-4].square().sum(), list(stage.parameters()))
        for module in (Folded(stage), stage)
    ]
    assert all(torch.allclose(*pair, atol=1e-3) for pair in zip(*gradients, strict=True))
