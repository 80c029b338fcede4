"""standout as a step in a pipeline of your own."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from standout.errors import InputError
from standout.inference.model_file import Patches
from standout.subject.segmenter import Segmenter


class SegmentBatch:
    """A callable for Ray Data's `map_batches`: it adds `mask`, `box`, `area`, `confidence`, `found` and `error`.

    `column` holds arrays, as `read_images` gives them, or a file's bytes. A photo that cannot be read keeps its row,
    with the cause in `error`.
    """

    def __init__(
        self,
        column: str = "image",
        model: str | os.PathLike[str] = "balanced",
        patches: Patches | None = None,
        device: str = "cpu",
        threads: int = 1,
    ) -> None:
        self.column = column
        self.segmenter = Segmenter(model, patches, device, threads=threads)

    def __call__(self, batch: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
        rows = [self._row(source) for source in batch[self.column]]
        masks = np.empty(len(rows), object)  # photos differ in size
        for index, row in enumerate(rows):
            masks[index] = row["mask"]
        columns = {key: np.array([row[key] for row in rows]) for key in ("box", "area", "confidence", "found", "error")}
        return {**batch, "mask": masks, **columns}

    def _row(self, source: Any) -> dict[str, Any]:
        try:
            subject = self.segmenter.segment(source)
        except InputError as error:
            empty = np.zeros((1, 1), np.uint8)
            return {
                "mask": empty,
                "box": (0, 0, 0, 0),
                "area": 0.0,
                "confidence": 0.0,
                "found": False,
                "error": str(error),
            }
        return subject.facts() | {"mask": subject.mask, "box": subject.box or (0, 0, 0, 0), "error": ""}
