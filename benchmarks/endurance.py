"""Long runs: whether rate and memory hold over many photos, and over many mixed requests."""

import argparse
import io
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
from PIL import Image
from timing import STANDOUT, command, linked, server

REQUESTS, CLIENTS = 2000, 16


def folders(photos: list[Path]) -> None:
    with tempfile.TemporaryDirectory() as work:
        for count in 1000, 10_000:
            cost = command([STANDOUT, "mask", linked(photos, count, Path(work, str(count))), "-m", "fast"])
            print(f"{count} photos: {count / cost.seconds:.1f} a second, {cost.megabytes:.0f} MB", flush=True)


def requests(photos: list[Path]) -> None:
    with server([STANDOUT, "serve", "-m", "fast"], "/healthz") as (address, pid), httpx.Client(timeout=120) as client:

        def ask(number: int) -> int:
            """Each good request has its own canvas, so an answer to another would show."""
            photo, size = photos[number % len(photos)].read_bytes(), (100 + number % 50, 100 + number // 50)
            fields, expected = {"canvas": "{}x{}".format(*size)}, (200, 422)
            if number % 4 == 3:
                bad = (b"no photo", fields, (400,)), (photo[:900], fields, (400,)), (photo, {"canvas": "wide"}, (422,))
                photo, fields, expected = bad[number % 3]
            answer = client.post(f"{address}/v1/cut", files={"file": photo}, data=fields)
            assert answer.status_code in expected, answer.text
            assert answer.status_code != 200 or Image.open(io.BytesIO(answer.content)).size == size
            return answer.status_code

        with ThreadPoolExecutor(CLIENTS) as pool:
            for first in range(0, REQUESTS, 500):
                statuses = Counter(pool.map(ask, range(first, first + 500)))
                megabytes = psutil.Process(pid).memory_info().rss / 1e6
                print(f"{first + 500} requests: {dict(statuses)}, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=["folders", "requests"])
    parser.add_argument("photos", type=Path, help="a folder of small JPEGs")
    given = parser.parse_args()
    {"folders": folders, "requests": requests}[given.run](sorted(given.photos.glob("*.jpg"))[:100])
