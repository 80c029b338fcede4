import cv2
import numpy as np
import pytest

from standout.inference import edges
from standout.inference.runtime import Runtime


def scene(side):
    """A hard-edged disc, its true alpha, and logits of a blob that is a little too large."""
    alpha = cv2.circle(np.zeros((side, side), np.uint8), (side // 2, side // 2), side // 3, 255, -1, cv2.LINE_AA)
    share = alpha[..., None] / 255
    photo = (
        share * (200, 60, 40) + (1 - share) * (70, 130, 190) + np.random.default_rng(0).normal(0, 2, (side, side, 1))
    )
    distance = np.hypot(*(np.indices((128, 128)) - 63.5))
    return photo.astype(np.uint8), alpha, (1.5 * (128 / 3 + 0.5 - distance)).astype(np.float32)


@pytest.mark.parametrize("side", [500, 1500])
def test_a_hard_edge_comes_out_crisp_with_a_solid_inside(balanced, side):
    photo, truth, logits = scene(side)
    alpha = edges.refine_edges(balanced.runtime(True), photo, logits)
    before = np.abs(edges.to_mask(logits, (side, side)).astype(int) - truth).sum()
    assert np.abs(alpha.astype(int) - truth).sum() < before / 3
    reach = np.ones((side // 25,) * 2, np.uint8)
    assert (alpha[cv2.erode(truth, reach) == 255] == 255).all()
    assert (alpha[cv2.dilate(truth, reach) == 0] == 0).all()


def test_strips_leave_no_seams(balanced, monkeypatch):
    photo, _, logits = scene(1500)
    in_strips = edges.refine_edges(balanced.runtime(True), photo, logits)
    monkeypatch.setattr(edges, "STRIP", 1600)
    difference = cv2.absdiff(in_strips, edges.refine_edges(balanced.runtime(True), photo, logits))
    assert difference.max() <= 24
    assert difference[difference > 0].mean() < 3


def test_tiles_on_several_threads_give_the_alpha_of_one(fast):
    photo, _, logits = scene(1500)
    one, several = (edges.refine_edges(Runtime(fast.model, "cpu", threads), photo, logits) for threads in (1, 3))
    assert np.array_equal(one, several)
