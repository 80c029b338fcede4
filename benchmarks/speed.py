"""Time standout beside its peers, in one run, and print a Markdown table. See docs/benchmarks.md."""

import argparse
import itertools
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import onnxruntime
from timing import STANDOUT, Command, Cost, call, command, each, enlarged, linked, row, server

from standout import Segmenter
from standout.inference.predict import predict
from standout.photos.read import read_photo
from standout.photos.write import FORMATS
from standout.subject.options import Style

MODELS = ("fast", "balanced", "best")
PEER_CALLS = """
import sys, time, rembg
session, photos = rembg.new_session("u2netp"), [open(path, "rb").read() for path in sys.argv[1:]]
rembg.remove(photos[0], session=session)
start = time.perf_counter()
for photo in photos:
    rembg.remove(photo, session=session)
print((time.perf_counter() - start) / len(photos))
"""
ORACLE = """
import sys, pathlib, cv2, py_sod_metrics as m
metrics = m.MAE(), m.Smeasure(), m.Fmeasure(), m.Emeasure(), m.WeightedFmeasure()
for mask in pathlib.Path(sys.argv[1]).glob("*.png"):
    pair = cv2.imread(f"{sys.argv[2]}/{mask.name}", 0), cv2.imread(str(mask), 0)
    for metric in metrics:
        metric.step(*pair)
print([metric.get_results() for metric in metrics])
"""


def to_png(segmenter: Segmenter, photo: Path) -> bytes | None:
    subject = segmenter.segment(photo)
    return subject.encode(Style(), FORMATS["png"]) if subject.found else None


class Bench:
    def __init__(self, given: argparse.Namespace, work: Path) -> None:
        self.given, self.work = given, work
        self.photos = sorted(given.small.glob("*.jpg"))[-100:]
        self.small = linked(self.photos, 100, work / "small")
        self.large = work / "large"
        for photo in sorted(given.large.glob("*.jpg"))[-6:]:
            enlarged(photo, 12, self.large / photo.name)
        self.rembg = given.rembg / "bin" / "rembg"
        self.outs = (work / f"out{number}" for number in itertools.count())

    def ours(self, *words: str | Path, repeats: int = 1) -> Cost:
        return command([STANDOUT, *words, "--overwrite", "-o", next(self.outs)], repeats)

    def networks(self) -> None:
        """The networks alone, one photo at a time on all cores."""
        peers = {}
        for name, path, side in (
            ("u2netp", Path(os.environ["U2NET_HOME"], "u2netp.onnx"), 320),
            ("IS-Net", self.given.isnet, 1024),
        ):
            session = onnxruntime.InferenceSession(path)
            feed = {session.get_inputs()[0].name: np.zeros((1, 3, side, side), np.float32)}
            peers[name] = call(partial(session.run, None, feed), 5)
            del session
        for model, peer in zip(MODELS, ("u2netp", "u2netp", "IS-Net"), strict=True):
            segmenter, photos = (
                Segmenter(model),
                [read_photo(path).rgb for path in self.photos[: 5 if model == "best" else 20]],
            )
            cost = each(partial(predict, segmenter.runtime(True), patches=segmenter.patches), photos)
            row(f"network with its patches, {model}; peer {peer}", cost, peers[peer])

    def commands(self) -> None:
        for name, photo, repeats in ("small", self.photos[0], 3), ("12 MP", min(self.large.iterdir()), 1):
            peer = command([self.rembg, "i", "-m", "u2netp", photo, self.work / "peer.png"], repeats)
            for model in MODELS:
                row(f"`cut`, one {name} photo, {model}", self.ours("cut", photo, "-m", model, repeats=repeats), peer)
        for name, folder, models in ("100 small", self.small, MODELS[:2]), ("six 12 MP", self.large, MODELS):
            theirs = next(self.outs)
            peer = command([self.rembg, "p", "-m", "u2netp", folder, theirs])
            for model in models:
                out = next(self.outs)
                cost = command([STANDOUT, "cut", folder, "-m", model, "-o", out])
                size, peer_size = (sum(file.stat().st_size for file in tree.iterdir()) for tree in (out, theirs))
                row(f"`cut`, {name} photos, {model} (files {size / peer_size:.2f}x the peer's)", cost, peer)

    def python(self) -> None:
        photos = self.photos[:20]
        peer = Cost(float(subprocess.check_output([self.given.rembg / "bin" / "python", "-c", PEER_CALLS, *photos])))
        for model in MODELS[:2]:
            cost = each(partial(to_png, Segmenter(model)), photos)
            row(f"Python, a small photo to PNG bytes, {model}", cost, peer)

    def http(self) -> None:
        def burst(words: Command, route: str, **fields: str) -> Cost:
            with (
                server(words, "/none") as (address, _),
                httpx.Client(timeout=120) as client,
                ThreadPoolExecutor(4) as pool,
            ):

                def post(photo: Path) -> None:
                    answer = client.post(address + route, files={"file": photo.read_bytes()}, data=fields)
                    assert answer.status_code == 200 or "no subject" in answer.text

                post(self.photos[0])
                return Cost(call(lambda: list(pool.map(post, self.photos[:24])), 1).seconds / 24)

        peer = burst([self.rembg, "s", "--no-ui"], "/api/remove", model="u2netp")
        for model in MODELS[:2]:
            row(
                f"HTTP, per small photo from 4 clients, {model}",
                burst([STANDOUT, "serve", "-m", model], "/v1/cut"),
                peer,
            )

    def features(self) -> None:
        photo, other = sorted(self.large.iterdir())[:2]
        cases: list[list[str | Path]] = [["mask"], ["crop", "--aspect", "1:1"], ["cut", "--canvas", "2000x2000"]]
        cases += [["cut", "--background", background] for background in ("white", "blur", other)]
        cases += [["cut", "--format", format] for format in ("jpeg", "webp", "avif", "tiff")]
        for words in cases:
            shown = " ".join("PHOTO" if isinstance(word, Path) else word for word in words)
            row(f"`{shown}`, one 12 MP photo", self.ours(*words, photo))
        for megapixels in 30, 120:
            row(
                f"`cut`, one {megapixels} MP photo",
                self.ours("cut", enlarged(photo, megapixels, self.work / "huge.jpg")),
            )

    def video(self) -> None:
        for words in ["mask", "--format", "mp4"], ["cut", "--format", "webm"], ["crop", "--aspect", "1:1"]:
            row(f"`{' '.join(words)}`, the clip, fast", self.ours(*words, self.given.clip, "-m", "fast"))

    def metrics(self) -> None:
        masks, maps = self.work / "masks", self.given.maps
        masks.mkdir()
        for mask in sorted(self.given.masks.glob("*.png"))[::5]:
            shutil.copy(mask, masks)
        peer = command([STANDOUT.with_name("python"), "-c", ORACLE, masks, maps])
        row(
            "`eval --maps`, every fifth mask; peer PySODMetrics",
            command([STANDOUT, "eval", masks, "--maps", maps]),
            peer,
        )


def main() -> None:
    groups = ["networks", "commands", "python", "http", "features", "video", "metrics"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=Path, required=True, help="a folder of small JPEGs")
    parser.add_argument("--large", type=Path, required=True, help="a folder of JPEGs, which are enlarged to 12 MP")
    parser.add_argument("--rembg", type=Path, required=True, help="a virtual environment with rembg[cpu,cli]")
    parser.add_argument("--isnet", type=Path, help="IS-Net as an ONNX file")
    parser.add_argument("--clip", type=Path, help="a video")
    parser.add_argument("--masks", type=Path, help="a folder of true masks")
    parser.add_argument("--maps", type=Path, help="a folder of saved maps for them")
    parser.add_argument("--only", nargs="+", choices=groups, default=groups)
    given = parser.parse_args()
    print("| case | time | memory | peer's time | peer's memory | ratio |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(given, Path(work))
        for group in given.only:
            getattr(bench, group)()


if __name__ == "__main__":
    main()
