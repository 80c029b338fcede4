"""A model, ready to find subjects."""

import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import lru_cache

import numpy as np

from standout.cores import in_order, usable_cores
from standout.errors import OptionError
from standout.inference.edges import refine_edges
from standout.inference.model_file import BUILT_IN, Patches, open_model
from standout.inference.predict import Prediction, checked_patches, most_patches, predict, to_mask
from standout.inference.runtime import Runtime
from standout.limits import MAX_MEGAPIXELS
from standout.photos.photo import Photo
from standout.photos.read import Source, read_photo
from standout.subject.subject import Subject


class Segmenter:
    """Finds subjects with one model. Any number of threads may share it, and it can be pickled.

    `model` is "fast", "balanced", "best" or a model file. `patches` is how many closer looks to take: "auto", 0 to 4,
    or None for the model's own choice. `edges=False` leaves out the stage at the photo's own resolution.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = "balanced",
        patches: Patches | None = None,
        device: str = "cpu",
        edges: bool = True,
        threads: int | None = None,
        max_megapixels: float = MAX_MEGAPIXELS,
    ) -> None:
        if not max_megapixels > 0 or (threads is not None and threads < 1):
            raise OptionError("threads and max_megapixels must be above 0")
        self._arguments = patches, device, edges, threads, max_megapixels
        self._name = model if model in BUILT_IN else os.path.abspath(model)  # a worker has its own working folder
        self.model = open_model(model)
        self.patches = checked_patches(self.model, patches)
        self.edges = edges and "refine" in self.model.manifest["graphs"]
        self.cores = threads or usable_cores()
        self.device, self.max_megapixels = device, max_megapixels
        self._shared = Runtime(self.model, device, 1)
        self._alone = self._shared if self.cores == 1 or device != "cpu" else Runtime(self.model, device, self.cores)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self._name, *self._arguments)

    @property
    def fingerprint(self) -> str:
        return f"{self.model.fingerprint} {self.patches} {self.edges}"

    @property
    def most_patches(self) -> int:
        """The most that one photo can get."""
        return most_patches(self.model, self.patches)

    def segment(self, source: Source, name: str | None = None, alone: bool = True) -> Subject:
        """The subject of a path, bytes, a PIL image or an RGB array. Errors call the photo `name`.

        A call takes every core. Pass `alone=False` where several threads call at once, to give each call one.
        """
        with self.runtime(alone).loading() if alone and self.cores > 1 else nullcontext():
            photo = read_photo(source, name, self.max_megapixels)
        rgb = photo.visible()
        return self.finish(photo, rgb, predict(self.runtime(alone), rgb, self.patches), alone)

    __call__ = segment

    def map(self, sources: Iterable[Source]) -> Iterator[Subject]:
        """Subjects in the order of `sources`, lazily, with a photo on each core."""
        return in_order(lambda source: self.segment(source, alone=False), sources, self.cores)

    def varied(self, patches: Patches | None, edges: bool) -> "Segmenter":
        """A segmenter with other settings that shares this one's loaded model."""
        other = Segmenter(self._name, patches, self.device, edges, self.cores, self.max_megapixels)
        other._shared, other._alone = self._shared, self._alone
        return other

    def load(self) -> None:
        """Load the model now, not at the first photo."""
        for runtime in self._shared, self._alone:
            for graph in self.model.manifest["graphs"]:
                runtime.session(graph)

    def runtime(self, alone: bool) -> Runtime:
        return self._alone if alone else self._shared

    def finish(self, photo: Photo, rgb: np.ndarray, prediction: Prediction, alone: bool) -> Subject:
        """From logits to a mask of the photo's size. `rgb` is the photo as the network saw it."""
        if not prediction.found:
            matte = np.zeros(rgb.shape[:2], np.uint8)
        elif self.edges:
            matte = refine_edges(self.runtime(alone), rgb, prediction.logits)
        else:
            matte = to_mask(prediction.logits, photo.size)
        return Subject(photo, prediction, matte)


def segment(source: Source, model: str | os.PathLike[str] = "balanced", patches: Patches | None = None) -> Subject:
    """The subject of a path, bytes, a PIL image or an RGB array. The model stays loaded for the next call."""
    return _loaded(os.fspath(model), patches, open_model(model).fingerprint).segment(source)


@lru_cache(maxsize=4)
def _loaded(model: str, patches: Patches | None, fingerprint: str) -> Segmenter:
    return Segmenter(model, patches)
