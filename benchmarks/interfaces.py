"""Each feature through each interface, for standout and for rembg."""

import json
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import httpx
from timing import STANDOUT, Cost, call, command, each, server

from standout import Segmenter
from standout.photos.write import FORMATS
from standout.subject.options import Kind, Style

CLIENTS = 4
PEER_CALLS = """
import json, sys, time, rembg
session, options = rembg.new_session("u2netp"), json.loads(sys.argv[1])
photos = [open(path, "rb").read() for path in sys.argv[2:]]
options = {key: tuple(value) if isinstance(value, list) else value for key, value in options.items()}
rembg.remove(photos[0], session=session, **options)
start = time.perf_counter()
for photo in photos:
    rembg.remove(photo, session=session, **options)
print((time.perf_counter() - start) / len(photos))
"""


class Peer(NamedTuple):
    """A feature as rembg spells it."""

    flags: list[str]
    arguments: dict[str, Any]
    fields: dict[str, str]


@dataclass(frozen=True)
class Feature:
    kind: Kind
    options: dict[str, Any] = field(default_factory=dict)
    format: str = "png"
    peer: Peer | None = None

    @property
    def words(self) -> list[Any]:
        options = self.options | ({} if self.format == "png" else {"format": self.format})
        return [self.kind, *(word for key, value in options.items() for word in (f"--{key}", value))]

    def __str__(self) -> str:
        return "`" + " ".join("PHOTO" if isinstance(word, Path) else word for word in self.words) + "`"


def features(background: Path) -> list[Feature]:
    """The plain cutout is the first."""
    white = Peer(["-bgc", *["255"] * 4], {"bgcolor": [255] * 4}, {"bgc": "255,255,255,255"})
    return [
        Feature("cut", peer=Peer([], {}, {})),
        Feature("mask", peer=Peer(["-om"], {"only_mask": True}, {"om": "true"})),
        Feature("crop", {"aspect": "1:1"}),
        Feature("cut", {"background": "white"}, peer=white),
        Feature("cut", {"background": "blur"}),
        Feature("cut", {"background": background}),
        Feature("cut", {"canvas": "2000x2000"}),
        *(Feature("cut", format=format) for format in FORMATS if format != "png"),
    ]


class Python:
    """Seconds for each photo, from a file to encoded bytes, one photo at a time."""

    def __init__(self, rembg: Path) -> None:
        self.rembg, self.segmenter = rembg, cache(Segmenter)

    def ours(self, feature: Feature, model: str, photos: list[Path]) -> Cost:
        style = Style.of(feature.kind, **feature.options)

        def encoded(photo: Path) -> object:
            subject = self.segmenter(model).segment(photo)
            return subject.found and subject.encode(style, FORMATS[feature.format])

        return each(encoded, photos)

    def peer(self, peer: Peer, photos: list[Path]) -> Cost:
        words = [self.rembg.with_name("python"), "-c", PEER_CALLS, json.dumps(peer.arguments), *photos]
        return Cost(float(subprocess.check_output(words)))


@dataclass
class Commands:
    """The whole command on the first photo, or on the photos' folder."""

    rembg: Path
    work: Path
    folder: bool = False
    flags: tuple[str, ...] = ()

    def ours(self, feature: Feature, model: str, photos: list[Path]) -> Cost:
        source, out = self._places(photos)
        words = [STANDOUT, *feature.words, source, "-m", model, "-o", out, "--overwrite", *self.flags]
        return command(words, self._repeats(source), out)

    def peer(self, peer: Peer, photos: list[Path]) -> Cost:
        source, out = self._places(photos)
        words = ["p", source, out] if self.folder else ["i", source, out / "peer.png"]
        return command([self.rembg, words[0], "-m", "u2netp", *peer.flags, *words[1:]], self._repeats(source), out)

    def _places(self, photos: list[Path]) -> tuple[Path, Path]:
        return photos[0].parent if self.folder else photos[0], Path(mkdtemp(dir=self.work))

    def _repeats(self, source: Path) -> int:
        return 3 if source.is_file() and source.stat().st_size < 500_000 else 1


class Http:
    """Seconds for each photo, with several clients at once."""

    def __init__(self, address: str, peer_address: str) -> None:
        self.address, self.peer_address = address, peer_address

    def ours(self, feature: Feature, model: str, photos: list[Path]) -> Cost:
        options = feature.options | {"model": model, "format": feature.format}
        files = {key: value.read_bytes() for key, value in options.items() if isinstance(value, Path)}
        fields = {key: value for key, value in options.items() if key not in files}
        return _burst(f"{self.address}/v1/{feature.kind}", photos, files, data=fields)

    def peer(self, peer: Peer, photos: list[Path]) -> Cost:
        fields = peer.fields | {"model": "u2netp"}
        return _burst(f"{self.peer_address}/api/remove", photos, {}, data=fields, params=fields)


@contextmanager
def http(rembg: Path) -> Iterator[Http]:
    with server([STANDOUT, "serve"], "/healthz") as ours, server([rembg, "s", "--no-ui"], "/none") as peer:
        yield Http(ours[0], peer[0])


def _burst(url: str, photos: list[Path], files: dict[str, bytes], **request: Any) -> Cost:
    with httpx.Client(timeout=300) as client, ThreadPoolExecutor(CLIENTS) as pool:

        def post(photo: Path) -> None:
            answer = client.post(url, files=files | {"file": photo.read_bytes()}, **request)
            assert answer.status_code == 200 or "no subject" in answer.text, answer.text

        post(photos[0])
        return Cost(call(lambda: list(pool.map(post, photos)), 1, warm_up=False).seconds / len(photos))
