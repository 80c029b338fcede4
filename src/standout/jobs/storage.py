"""Files on this machine or in an object store, behind one interface."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from standout.errors import OptionError

STDIO = "-"


def is_url(place: str) -> bool:
    return re.match(r"(?!file:)[a-z][a-z0-9+]+://", place) is not None


def location(place: str) -> Path:
    """A path, or for a URL an fsspec path with the same methods."""
    if not is_url(place):
        return Path(place.removeprefix("file://"))
    try:
        from upath import UPath

        path = UPath(place)
        path.fs  # noqa: B018 - imports the store's driver now, so that a missing one is a wrong call
    except (ImportError, ValueError) as error:
        raise OptionError(f"{place}: {error}; URLs need the ray extra, and the store's fsspec driver") from None
    return cast(Path, path)


def check_reachable(place: str) -> None:
    """For a URL, turn a wrong address or wrong credentials into one line, before any work."""
    remote: Any = location(place)
    if is_url(place):
        try:
            remote.fs.info(remote.path)
        except FileNotFoundError:
            return
        except Exception as error:  # each driver has its own
            raise OptionError(f"{place}: {' '.join(str(error).split())}") from None


def entries(folder: Path) -> list[tuple[str, bool]]:
    """The names in a folder, sorted, each with whether it is a folder."""
    if is_url(str(folder)):
        remote: Any = folder
        listed = [
            entry
            for entry in remote.fs.ls(remote.path, detail=True)
            if entry["name"].rstrip("/") != remote.path.rstrip("/")
        ]
        return sorted((entry["name"].rstrip("/").rpartition("/")[2], entry["type"] == "directory") for entry in listed)
    with os.scandir(folder) as found:
        return sorted((entry.name, entry.is_dir()) for entry in found)


def identity(place: str) -> object:
    """Equal for two names of one file, through links and case-blind disks too. None where there is no such file."""
    if is_url(place):
        return place.rstrip("/")
    try:
        status = os.stat(place)
    except OSError:
        return None
    return status.st_dev << 128 | status.st_ino


def head(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """A seekable file that takes the name `path` only once it is whole."""
    if is_url(str(path)):
        import tempfile

        remote: Any = path
        with tempfile.TemporaryDirectory() as folder:
            with open(Path(folder, "whole"), "wb") as file:
                yield file
            remote.fs.put_file(file.name, remote.path)  # an object appears at once, or not at all
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    # Named after its target, so that a rerun clears what a killed run left behind.
    partial = path.with_name(f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}.partial")
    partial.unlink(missing_ok=True)
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, content: bytes) -> None:
    with writing(path) as file:
        file.write(content)
