import warnings

import cv2
import numpy as np
import py_sod_metrics as oracle
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from samples import EXAMPLE

from standout.evaluation.metrics import edge_error, measure
from standout.evaluation.pairs import Truth


def oracle_scores(found, mask):
    results = {}
    with warnings.catch_warnings(action="ignore"):
        for metric in oracle.MAE(), oracle.Smeasure(), oracle.Fmeasure(), oracle.Emeasure(), oracle.WeightedFmeasure():
            metric.step(found, mask)
            results |= metric.get_results()
    values = {"mae": results["mae"], "s_measure": results["sm"], "weighted_f": results["wfm"]}
    values |= {"adaptive_f": results["fm"]["adp"], "adaptive_e": results["em"]["adp"]}
    curves = {
        "f": results["fm"]["curve"],
        "e": results["em"]["curve"],
        "precision": results["pr"]["p"],
        "recall": results["pr"]["r"],
    }
    return values | {name: curve[::-1] for name, curve in curves.items()}


def check(found, mask):
    expected, scores = oracle_scores(found, mask), measure(found, Truth(mask))
    for name, value in expected.items():
        assert (scores.values | scores.curves)[name] == pytest.approx(value, abs=1e-6), name


def blobs(random, shape, sharpness):
    field = cv2.resize(random.standard_normal((4, 4)), shape[::-1], interpolation=cv2.INTER_CUBIC)
    return (127 + sharpness * field).clip(0, 255).astype(np.uint8)


@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(3, 70), st.integers(3, 70)),
    sharpness=st.sampled_from([5, 100, 10_000]),
)
def test_generated_maps_score_as_in_pysodmetrics(seed, shape, sharpness):
    random = np.random.default_rng(seed)
    found, mask = blobs(random, shape, sharpness), blobs(random, shape, 300)
    assume(not np.isnan(oracle_scores(found, mask)["s_measure"]))
    check(found, mask)


@pytest.mark.parametrize("found", [0, 77, 255, None])
@pytest.mark.parametrize("mask", [0, 255, None])
def test_flat_maps_and_masks_score_as_in_pysodmetrics(found, mask):
    random = np.random.default_rng(1)
    check(
        *(
            blobs(random, (30, 40), 200) if level is None else np.full((30, 40), level, np.uint8)
            for level in (found, mask)
        )
    )


def test_real_maps_score_as_in_pysodmetrics(fast, balanced):
    check(fast.segment(EXAMPLE).mask, balanced.segment(EXAMPLE).mask)


def test_a_mask_in_the_last_row_has_an_s_measure():
    mask = np.zeros((10, 10), np.uint8)
    mask[-1, 2:6] = 255
    assert measure(mask, Truth(mask)).values["s_measure"] == pytest.approx(1)


def test_iou_and_boundary_iou_of_a_shifted_square():
    mask = np.zeros((100, 100), np.uint8)
    mask[20:60, 20:60] = 255
    values = measure(np.roll(mask, 10, 1), Truth(mask)).values
    assert values["iou"] == pytest.approx(30 / 50)
    rim, shared = 40**2 - 34**2, 2 * 3 * 30  # rims are 3 pixels deep, and meet along the top and the bottom
    assert values["boundary_iou"] == pytest.approx(shared / (2 * rim - shared))


def test_ignored_pixels_do_not_count():
    mask, counted = np.zeros((20, 20), np.uint8), np.ones((20, 20), bool)
    mask[5:10], counted[10:12] = 255, False
    found = mask.copy()
    found[10:12] = 255
    values = measure(found, Truth(mask, counted)).values
    assert [values[name] for name in ("mae", "s_measure", "weighted_f", "iou")] == pytest.approx([0, 1, 1, 1])


def test_edge_error_is_measured_in_the_band_alone():
    alpha = np.zeros((1, 40), np.uint8)
    alpha[0, 20] = 110
    found = np.zeros_like(alpha)
    found[0, 0] = 255
    assert edge_error(found, alpha) == pytest.approx(110 / 255 / 11)
