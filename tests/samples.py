"""Photos and data sets that the tests make."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "astronaut.jpg"
COMMAND = [sys.executable, "-m", "standout"]


def portrait(size=(192, 160)):
    return Image.open(EXAMPLE).resize(size)


def encoded(image, format="png", **settings):
    file = io.BytesIO()
    image.save(file, format, **settings)
    return file.getvalue()


def decoded(content):
    return Image.open(io.BytesIO(content))


def iou(first, second):
    first, second = np.asarray(first) > 127, np.asarray(second) > 127
    return (first & second).sum() / (first | second).sum()


def disc(seed, size=64):
    """A red disc on noise, and its mask."""
    random = np.random.default_rng(seed)
    x, y = random.integers(size // 3, 2 * size // 3, 2)
    mask = Image.new("L", (size, size))
    ImageDraw.Draw(mask).circle((x, y), size // 4, fill=255)
    photo = Image.fromarray(random.integers(0, 120, (size, size, 3), np.uint8))
    photo.paste((230, 40, 30), mask=mask)
    return photo, mask


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
    return path


def disc_dataset(root, count=4, images="images", masks="masks"):
    for index in range(count):
        photo, mask = disc(index)
        save(photo, root / images / f"{index}.jpg")
        save(mask, root / masks / f"{index}.png")
    return root


def photo_folder(root, count):
    for index in range(count):
        save(portrait((96 + index, 96)), root / f"{index:03}.jpg")
    return root


def files(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in sorted(root.rglob("*")) if path.is_file()}


def standout(*arguments, status=0, **settings):
    """Run the command, and check its exit status."""
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, timeout=400, **settings)
    done.message = done.stderr.decode()
    assert done.returncode == status, done.message
    assert "Traceback" not in done.message
    return done


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]
