"""Video against frame by frame: IoU on a labelled sequence, and flicker on its first frame under sensor noise."""

import argparse
from pathlib import Path

import numpy as np

from standout import Segmenter
from standout.evaluation.metrics import measure
from standout.evaluation.pairs import open_dataset
from standout.jobs.video.clip import track
from standout.jobs.video.source import Frame
from standout.photos.photo import Photo


def both_ways(segmenter: Segmenter, photos: list[Photo]) -> dict[str, list[np.ndarray]]:
    frames = [Frame(photo, index, 1, index / 24) for index, photo in enumerate(photos)]
    return {
        "frame by frame": [subject.mask for subject in segmenter.map(photos)],
        "as a video": [tracked.subject.mask for tracked in track(frames, segmenter)],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    parser.add_argument("masks", type=Path)
    parser.add_argument("--model", default="balanced")
    given = parser.parse_args()
    model = Segmenter(given.model)
    photos, truths = zip(*(pair.read() for pair in open_dataset(Path(), given.frames, given.masks).pairs), strict=True)
    for way, masks in both_ways(model, list(photos)).items():
        print(f"{way}: IoU {np.mean([measure(*pair).values['iou'] for pair in zip(masks, truths, strict=True)]):.4f}")
    noise = np.random.default_rng(0).normal(0, 5, (24, *photos[0].rgb.shape))
    for way, masks in both_ways(
        model, [Photo((photos[0].rgb + each).clip(0, 255).astype(np.uint8)) for each in noise]
    ).items():
        print(
            f"{way}: a still scene's mask changes by {np.abs(np.diff(np.array(masks, int), axis=0)).mean():.4f} of 255"
        )
