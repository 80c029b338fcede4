"""What the benchmarks share: arguments, timing a call or a command, and making inputs."""

import argparse
import itertools
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httpx
from PIL import Image

STANDOUT = Path(sys.executable).with_name("standout")
Command = Sequence[str | Path | int]


class Cost(NamedTuple):
    seconds: float
    megabytes: float | None = None
    written: int = 0  # bytes

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s" + (f", {self.megabytes:.0f} MB" if self.megabytes else "")

    def beside(self, peer: "Cost | None") -> str:
        if peer is None:
            return str(self)
        files = f", files {self.written / peer.written:.2f}x" if peer.written else ""
        return f"**{peer.seconds / self.seconds:.1f}x**: {self}{files}"


def add_dataset(parser: argparse.ArgumentParser, every: int = 1) -> None:
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--every", type=int, default=every, help="only every n-th photo")


def call(function: Callable[[], object], repeats: int, warm_up: bool = True) -> Cost:
    """The median time."""
    seconds = []
    for _ in range(repeats + warm_up):
        start = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - start)
    return Cost(sorted(seconds[warm_up:])[repeats // 2])


def each(function: Callable[[Any], object], items: Sequence[Any]) -> Cost:
    """The mean over `items`, after one call to warm up."""
    function(items[0])
    start = time.perf_counter()
    for item in items:
        function(item)
    return Cost((time.perf_counter() - start) / len(items))


# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000, status)
"""


def command(words: Command, repeats: int = 1, out: Path | None = None) -> Cost:
    """The whole command's median time, its peak memory and what it left in `out`. A photo with no subject may fail."""
    costs = []
    for _ in range(repeats):
        done = subprocess.run([sys.executable, "-c", _MEASURE, *map(str, words)], capture_output=True, text=True)
        seconds, megabytes, status = map(float, done.stdout.split())
        if status and "no subject" not in done.stderr:
            raise RuntimeError(done.stderr)
        costs.append(Cost(seconds, megabytes, sum(file.stat().st_size for file in out.iterdir()) if out else 0))
    return sorted(costs)[repeats // 2]


@contextmanager
def server(words: Command, ready: str) -> Iterator[tuple[str, int]]:
    """Start a server on a free loopback port. Yields its address and its process id."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [*words, "--host", "127.0.0.1", "--port", port]
    quiet = os.environ | {"BROWSER": "true", "GRADIO_ANALYTICS_ENABLED": "False"}
    with subprocess.Popen(
        list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=quiet
    ) as process:
        try:
            for _ in range(600):
                try:
                    httpx.get(f"http://127.0.0.1:{port}{ready}")
                    break
                except httpx.ConnectError:
                    time.sleep(0.1)
            yield f"http://127.0.0.1:{port}", process.pid
        finally:
            process.kill()


def linked(photos: Sequence[Path], count: int, folder: Path) -> Path:
    """A folder of `count` photos, going round `photos` as often as that takes."""
    folder.mkdir()
    for index, photo in zip(range(count), itertools.cycle(photos)):
        (folder / f"{index:05}.jpg").symlink_to(photo.resolve())
    return folder


def enlarged(photo: Path, megapixels: float, path: Path) -> Path:
    image = Image.open(photo).convert("RGB")
    scale = (megapixels * 1e6 / image.width / image.height) ** 0.5
    path.parent.mkdir(exist_ok=True)
    image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.LANCZOS).save(
        path, quality=92
    )
    return path


def table(*headings: str) -> None:
    """Start a Markdown table."""
    print()
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
