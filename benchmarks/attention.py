"""What the patches and the judge are worth: learned boxes against the fixed zoom rule, confidence, and `found`."""

import argparse

import cv2
import numpy as np
from scipy.stats import spearmanr
from timing import add_dataset

from standout import Segmenter
from standout.cores import in_order
from standout.evaluation.metrics import measure
from standout.evaluation.pairs import Pair, open_dataset
from standout.inference.patches import expected_gain
from standout.inference.predict import predict, to_mask
from standout.training.augment import empty_window
from standout.training.recipe import load_recipe
from standout.training.split import split


def zoom_rule(segmenter: Segmenter, rgb: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Look again at the mask's box plus 20% where that is under 70% of the photo, and blend 0.65 of it in."""
    x, y, width, height = cv2.boundingRect((first > 127).view(np.uint8))
    part = np.s_[max(0, y - height // 5) : y + height + height // 5, max(0, x - width // 5) : x + width + width // 5]
    merged = first.copy()
    if 0 < first[part].size < 0.7 * first.size:
        second = to_mask(
            predict(segmenter.runtime(False), np.ascontiguousarray(rgb[part]), 0).logits, first[part].shape[::-1]
        )
        merged[part] = cv2.addWeighted(first[part], 0.35, second, 0.65, 0)
    return merged


def patches(segmenter: Segmenter, pairs: list[Pair]) -> None:
    def scored(pair: Pair) -> dict[str, tuple[float, float]]:
        photo, truth = pair.read()
        prediction = predict(segmenter.runtime(False), photo.rgb, 4)
        steps = [
            to_mask(logits, photo.size)
            for logits in [prediction.stages[-1], *(prediction.steps or prediction.stages[-1:] * 4)]
        ]
        maps = {f"{number} patches": mask for number, mask in enumerate(steps)}
        maps["zoom rule"] = zoom_rule(segmenter, photo.rgb, steps[0])
        gain = expected_gain(prediction.confidence, prediction.boxes[0]) if prediction.boxes else 0
        scores = {name: measure(mask, truth).values for name, mask in maps.items()}
        rows = {name: (values["s_measure"], values["mae"]) for name, values in scores.items()}
        for least in 0.005, 0.01, 0.02, 0.04:
            rows[f"auto, min_gain {least}"] = (*rows[f"{int(gain >= least)} patches"], gain >= least)
        return rows

    rows = list(in_order(scored, pairs, segmenter.cores))
    for name in rows[0]:
        s, mae, *looked = np.mean([each[name] for each in rows], 0)
        print(f"{name}: S {s:.4f}, MAE {mae:.4f}", *(f"(looks again at {share:.0%})" for share in looked))


def judge(segmenter: Segmenter, pairs: list[Pair]) -> None:
    def judged(numbered: tuple[int, Pair]) -> tuple[float, ...]:
        photo, truth = numbered[1].read()
        subject = segmenter.segment(photo, alone=False)
        refused = np.nan
        if window := empty_window(truth.mask, np.random.default_rng(numbered[0])):
            left, top, width, height = map(int, window)
            refused = not predict(segmenter.runtime(False), photo.rgb[top : top + height, left : left + width], 0).found
        return subject.confidence, measure(subject.mask, truth).values["iou"], not subject.found, refused

    confidence, iou, missed, refused = np.array(list(in_order(judged, enumerate(pairs), segmenter.cores))).T
    print(f"rank correlation of confidence and IoU: {spearmanr(confidence, iou).statistic:.3f}")
    print(f"not found: {missed.mean():.2%} of {len(pairs)} photos")
    print(f"not found: {np.nanmean(refused):.1%} of {np.isfinite(refused).sum()} subject-free crops")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", choices=["patches", "judge"])
    add_dataset(parser)
    parser.add_argument("--model", default="balanced")
    parser.add_argument("--validation", action="store_true", help="only the photos that training holds out")
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    cv2.setNumThreads(1)
    chosen = open_dataset(given.dataset).pairs
    if given.validation:
        recipe = load_recipe("balanced")
        chosen = split(chosen, recipe.validation, recipe.exclude)[1]
    {"patches": patches, "judge": judge}[given.question](
        Segmenter(given.model, threads=given.threads), chosen[:: given.every]
    )
