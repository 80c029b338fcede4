"""An accelerator beside the same machine's CPU: the time from pixels to a mask, and how far the masks differ."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from timing import Cost, call, each, row, table

from standout import Segmenter
from standout.inference.model_file import BUILT_IN
from standout.photos.read import read_photo

PHOTOS, ALONE = 100, 20


def measured(segmenter: Segmenter, small: list[np.ndarray]) -> tuple[list[Cost], list[np.ndarray]]:
    masks = [subject.mask for subject in segmenter.map(small)]
    together = call(lambda: list(segmenter.map(small)), 1, warm_up=False)
    large = [cv2.resize(photo, (4000, 3000), interpolation=cv2.INTER_CUBIC) for photo in small[:2]]
    return [each(segmenter, small[:ALONE]), Cost(together.seconds / len(small)), each(segmenter, large)], masks


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of small JPEGs")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--model", nargs="+", default=BUILT_IN)
    given = parser.parse_args()
    photos = [read_photo(path).rgb for path in sorted(given.photos.glob("*.jpg"))[-PHOTOS:]]
    table("model", "device", "a small photo", "each of many", "12 MP", "masks' mean difference")
    for model in given.model:
        costs, expected = measured(Segmenter(model), photos)
        row(f"`{model}`", "cpu", *costs, "")
        costs, found = measured(Segmenter(model, device=given.device), photos)
        difference = np.mean([cv2.absdiff(*pair).mean() / 255 for pair in zip(expected, found, strict=True)])
        row(f"`{model}`", given.device, *costs, f"{difference:.4f}")
