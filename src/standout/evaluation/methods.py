"""What is scored: models, and folders of saved maps."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from standout.cores import in_order
from standout.errors import InputError
from standout.evaluation.metrics import measure
from standout.evaluation.pairs import Dataset, Pair, by_stem, pictures, read_grey, some
from standout.evaluation.tally import Case, Tally
from standout.inference.predict import to_mask
from standout.photos.photo import Photo, resized, within
from standout.subject.segmenter import Segmenter

SKETCH_PIXELS = 40_000


class Model:
    def __init__(self, name: str, segmenter: Segmenter, stages: bool = False) -> None:
        self.name, self.segmenter, self.stages = name, segmenter, stages

    def maps(self, pair: Pair, photo: Photo | None) -> dict[str, np.ndarray]:
        assert photo is not None
        subject = self.segmenter.segment(photo, alone=False)
        if not self.stages:
            return {self.name: subject.mask}
        # Every photo counts in every row: where `auto` took fewer patches, the last map stands for the rest.
        prediction = subject.prediction
        named = prediction.named()
        for number in range(len(prediction.steps), self.segmenter.most_patches):
            named[f"patch {number + 1}"] = prediction.logits
        rows = {f"{self.name}, {name}": to_mask(logits, photo.size) for name, logits in named.items()}
        return rows | {self.name: subject.mask}


class SavedMaps:
    def __init__(self, folder: Path, dataset: Dataset) -> None:
        self.name = str(folder)
        self.files = by_stem(pictures(folder), folder)
        if missing := [pair.name for pair in dataset.pairs if pair.name not in self.files]:
            raise InputError(f"{folder}: no map for {some(missing)}; every mask needs one")

    def maps(self, pair: Pair, photo: Photo | None) -> dict[str, np.ndarray]:
        return {self.name: read_grey(self.files[pair.name])}


def evaluate(
    dataset: Dataset, methods: Sequence[Model | SavedMaps], workers: int, advance: Callable[[], object] = lambda: None
) -> tuple[list[Tally], list[str]]:
    """A tally for each method or stage, and notes on anything that was adjusted."""
    need_photos = any(not isinstance(method, SavedMaps) for method in methods)

    def score(pair: Pair) -> list[tuple[str, Case, bool]]:
        photo, truth = pair.read() if need_photos else (None, pair.read_truth())
        size = truth.mask.shape[1], truth.mask.shape[0]
        rows = []
        for method in methods:
            for name, found in method.maps(pair, photo).items():
                scores = measure(cv2.resize(found, size), truth)
                rows.append(
                    (
                        name,
                        Case(pair, scores, resized(found, within(size, SKETCH_PIXELS))),
                        found.shape != truth.mask.shape,
                    )
                )
        return rows

    tallies: dict[str, Tally] = {}
    rescaled: dict[str, int] = {}
    for rows in in_order(score, dataset.pairs, workers):
        for name, case, was_resized in rows:
            tallies.setdefault(name, Tally(name)).add(case)
            rescaled[name] = rescaled.get(name, 0) + was_resized
        advance()
    notes = [f"{name}: {count} maps were resized to their masks" for name, count in rescaled.items() if count]
    return list(tallies.values()), [*dataset.notes, *notes]
