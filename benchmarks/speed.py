"""Time standout beside its peers, in one run, and print Markdown tables. See docs/benchmarks.md."""

import argparse
import io
import shlex
import tempfile
from functools import partial
from pathlib import Path

import av
import cv2
from interfaces import Commands, Http, Python, features, http
from networks import networks, training
from timing import STANDOUT, Cost, call, command, enlarged, linked, row, table

from standout import segment
from standout.evaluation.pairs import open_dataset
from standout.inference.model_file import BUILT_IN
from standout.photos.write import FORMATS
from standout.subject.options import Style

VIDEO_COMMANDS = ("cut --format webm", "cut --format mov", "mask --format mp4", "crop --aspect 1:1 --format mp4")
ORACLE = """
import sys, pathlib, cv2, py_sod_metrics as m
metrics = m.MAE(), m.Smeasure(), m.Fmeasure(), m.Emeasure(), m.WeightedFmeasure()
for mask in pathlib.Path(sys.argv[1]).glob("*.png"):
    pair = cv2.imread(f"{sys.argv[2]}/{mask.name}", 0), cv2.imread(str(mask), 0)
    for metric in metrics:
        metric.step(*pair)
print([metric.get_results() for metric in metrics])
"""


class Bench:
    def __init__(self, given: argparse.Namespace, work: Path) -> None:
        self.given, self.work = given, work
        self.pairs = open_dataset(given.data).pairs
        self.small = sorted(linked([pair.photo for pair in self.pairs[-100:]], 100, work / "small").iterdir())
        self.large = [
            enlarged(photo, 12, work / "large" / photo.name) for photo in sorted(given.large.glob("*.jpg"))[-6:]
        ]
        self.rembg = given.rembg / "bin" / "rembg"
        self.features = features(self.small[1])
        self.peers: dict[tuple[object, ...], Cost] = {}

    def matrix(self, title: str, way: Python | Commands | Http, small: int, large: int, every: bool = True) -> None:
        """The cutout with each model, and `every` other feature with the default one; or with --full, all with all."""
        table(title, "model", "small", "rembg", "12 MP", "rembg")
        for number, feature in enumerate(self.features if every or self.given.full else self.features[:1]):
            for model in BUILT_IN if self.given.full or not number else ["balanced"]:
                cells = []
                for photos in self.small[:small], self.large[:large]:
                    key = type(way), tuple(photos), number
                    if feature.peer and key not in self.peers:
                        self.peers[key] = way.peer(feature.peer, photos)
                    peer = self.peers.get(key)
                    cells += [way.ours(feature, model, photos).beside(peer), peer or ""]
                row(feature, f"`{model}`", *cells)

    def networks(self) -> None:
        networks(self.small[:20], self.given.isnet)

    def python(self) -> None:
        self.matrix("Python, a photo", Python(self.rembg), 10, 1)

    def commands(self) -> None:
        self.matrix("command, one photo", Commands(self.rembg, self.work), 1, 1)

    def folders(self) -> None:
        self.matrix("command, a folder", Commands(self.rembg, self.work, True), 100, 6, every=False)

    def ray(self) -> None:
        self.matrix("Ray, a folder", Commands(self.rembg, self.work, True, ("--ray", "local")), 100, 6, every=False)

    def http(self) -> None:
        with http(self.rembg) as way:
            self.matrix("HTTP, a photo", way, 12, 2)

    def sizes(self) -> None:
        table("`cut`, one photo", "`balanced`")
        for megapixels in 12, 30, 120:
            photo = enlarged(self.large[0], megapixels, self.work / "huge.jpg")
            row(f"{megapixels} MP", command([STANDOUT, "cut", photo, "--overwrite"]))

    def encoders(self) -> None:
        picture = segment(self.large[0]).picture(Style())

        def pillow() -> bytes:
            picture.image().save(file := io.BytesIO(), "png")
            return file.getvalue()

        table("PNG encoder, 12 MP", "time", "file")
        for name, encode in (
            ("ours", partial(picture.encode, FORMATS["png"])),
            ("Pillow", pillow),
            ("OpenCV", lambda: cv2.imencode(".png", picture.pixels)[1]),
        ):
            size = len(encode())
            row(name, call(encode, 1, warm_up=False), f"{size / 1e6:.1f} MB")

    def video(self) -> None:
        """rembg reads raw frames and writes a PNG for each, so its time holds no decoding and no video encoding."""
        raw = self.work / "frames.rgb"
        with av.open(self.given.clip) as clip, raw.open("wb") as file:
            for frame in clip.decode(video=0):
                file.write(frame.to_ndarray(format="rgb24").tobytes())
        words = [self.rembg, "b", "-m", "u2netp", frame.width, frame.height, "-o", self.work / "frame-%03d.png"]
        peer = command(["sh", "-c", f"cat {shlex.quote(str(raw))} | {shlex.join(map(str, words))}"])
        table("command, the clip", "model", "time", "rembg")
        for number, typed in enumerate(VIDEO_COMMANDS):
            for model in BUILT_IN if self.given.full else ["fast"] if number else ["fast", "balanced"]:
                out = tempfile.mkdtemp(dir=self.work)
                cost = command([STANDOUT, *typed.split(), self.given.clip, "-m", model, "-o", out])
                row(f"`{typed}`", f"`{model}`", *((cost.beside(peer), peer) if "cut" in typed else (cost, "")))

    def evaluation(self) -> None:
        masks, maps = self.pairs[0].mask.parent, self.work / "maps"
        command([STANDOUT, "mask", self.pairs[0].photo.parent, "-m", "fast", "--no-edges", "-o", maps])
        peer = command([STANDOUT.with_name("python"), "-c", ORACLE, masks, maps])
        table("command, the data set", "time", "PySODMetrics")
        row("`eval --maps`", command([STANDOUT, "eval", masks, "--maps", maps]).beside(peer), peer)
        row("`eval --maps --every 10`", command([STANDOUT, "eval", masks, "--maps", maps, "--every", 10]), "")
        for model in BUILT_IN if self.given.full else ["fast"]:
            row(
                f"`eval -m {model} --every 10`",
                command([STANDOUT, "eval", self.given.data, "-m", model, "--every", 10]),
                "",
            )

    def training(self) -> None:
        training(self.given.data, self.work)


def main() -> None:
    groups = "networks python commands folders ray http sizes encoders video evaluation training".split()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a data set of small JPEGs with their masks")
    parser.add_argument("--large", type=Path, required=True, help="a folder of JPEGs, which are enlarged to 12 MP")
    parser.add_argument("--rembg", type=Path, required=True, help="a virtual environment with rembg[cpu,cli]")
    parser.add_argument("--isnet", type=Path, required=True, help="IS-Net as an ONNX file")
    parser.add_argument("--clip", type=Path, required=True, help="a video")
    parser.add_argument("--full", action="store_true", help="every feature with every model, through every interface")
    parser.add_argument("--only", nargs="+", choices=groups, default=groups)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(given, Path(work))
        for group in given.only:
            getattr(bench, group)()


if __name__ == "__main__":
    main()
