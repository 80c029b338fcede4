"""Accuracy against CPU time, for the built-in models and the peers' networks: a table, and the README's plot."""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from networks import PEER_SIDES, peer_session
from PIL import Image
from timing import add_dataset, row, table

from standout import Segmenter
from standout.evaluation.methods import evaluate
from standout.evaluation.pairs import Pair, open_dataset
from standout.inference.model_file import BUILT_IN
from standout.photos.photo import Photo

Masker = Callable[[np.ndarray], np.ndarray]


class Timed:
    """A method for `evaluate` that keeps the CPU time of each mask."""

    def __init__(self, name: str, masker: Masker) -> None:
        self.name, self.masker, self.seconds = name, masker, []

    def maps(self, pair: Pair, photo: Photo) -> dict[str, np.ndarray]:
        start = time.thread_time()
        mask = self.masker(photo.rgb)
        self.seconds.append(time.thread_time() - start)
        return {self.name: mask}


def ours(model: str) -> Masker:
    segmenter = Segmenter(model, threads=1)
    return lambda rgb: segmenter.segment(rgb).mask


def peer(name: str, isnet: Path) -> Masker:
    """The peer's network, with the scaling that its own package applies."""
    session, side = peer_session(name, isnet, threads=1), PEER_SIDES[name]

    def mask(rgb: np.ndarray) -> np.ndarray:
        square = np.asarray(Image.fromarray(rgb).resize((side, side), Image.Resampling.LANCZOS), np.float32)
        if name == "IS-Net":
            square = (square - 128) / 256
        else:
            square = (square / square.max() - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        found = session.run(None, {session.get_inputs()[0].name: np.float32(square.transpose(2, 0, 1)[None])})[0][0, 0]
        stretched = cv2.normalize(found, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        return np.asarray(Image.fromarray(stretched).resize(rgb.shape[1::-1], Image.Resampling.LANCZOS))

    return mask


def plot(points: dict[str, tuple[float, float]], title: str, path: Path) -> None:
    figure = Figure((6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*(points[name] for name in BUILT_IN), strict=True), "o-", color="#0a66c2", label="standout")
    axes.plot(*zip(*(points[name] for name in PEER_SIDES), strict=True), "s", color="#777777", label="peers")
    for name, point in points.items():
        axes.annotate(name, point, (7, -12), textcoords="offset points")
    axes.set(xscale="log", xlabel="CPU seconds for a mask", ylabel="S-measure", title=title)
    axes.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    axes.margins(0.14)
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left")
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_dataset(parser, every=10)
    parser.add_argument("--isnet", type=Path, required=True, help="IS-Net as an ONNX file")
    parser.add_argument("--plot", type=Path, default=Path("docs/tradeoff.png"))
    given = parser.parse_args()
    cv2.setNumThreads(1)
    data = open_dataset(given.dataset)
    data = replace(data, pairs=data.pairs[:: given.every])
    results = {}
    table("model", "CPU seconds", "S", "MAE")
    for name in *BUILT_IN, *PEER_SIDES:
        method = Timed(name, ours(name) if name in BUILT_IN else peer(name, given.isnet))
        scores = evaluate(data, [method], 1)[0][0].summary()
        seconds = np.mean(method.seconds[1:])  # the first photo loads the model
        results[name] = seconds, scores["s_measure"]
        row(name, *(f"{value:.3f}" for value in (*results[name], scores["mae"])))
    plot(results, f"{len(data.pairs)} photos of {data.name}, on one core", given.plot)
