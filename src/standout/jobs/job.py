"""One task from file to file. This machine's threads and Ray's workers run the same code."""

import hashlib
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from io import BufferedReader
from pathlib import Path
from typing import Any, Literal

import cv2

from standout import __version__
from standout.cores import in_order
from standout.errors import InputError, NoSubjectError, OptionError
from standout.jobs.plan import Task
from standout.jobs.stamp import Stamp, read_stamp
from standout.jobs.storage import STDIO, is_url, location, write
from standout.photos.read import check_header
from standout.photos.write import FORMATS
from standout.subject.options import Style
from standout.subject.segmenter import Segmenter

Status = Literal["written", "already done", "failed"]
Watcher = Callable[[int, int | None], None]  # told a video's frames so far, and in all


@dataclass(frozen=True)
class Result:
    input: str
    output: str | None
    status: Status
    facts: dict[str, Any] = field(default_factory=dict)
    error: str | None = None

    def record(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {"input": self.input, "output": self.output, "status": self.status, **self.facts, "error": self.error}


@dataclass(frozen=True)
class Job:
    segmenter: Segmenter
    style: Style
    quality: int | None = None
    overwrite: bool = False

    def run_all(self, tasks: Sequence[Task], watch: Watcher | None = None) -> Iterator[Result]:
        """Photos, one on each core; then videos, each on all of them."""
        photos = [task for task in tasks if not task.video]
        if len(photos) == 1:
            yield self.run(photos[0], alone=True)
        elif photos:
            cv2.setNumThreads(1)
            waits = 2 if is_url(photos[0].source) or is_url(photos[0].target) else 1  # a store keeps its caller waiting
            yield from in_order(self.run, photos, self.segmenter.cores * waits)
        yield from (self.run(task, alone=True, watch=watch) for task in tasks if task.video)

    def run(self, task: Task, alone: bool = False, watch: Watcher | None = None) -> Result:
        """A bad input is a failed result, not an exception."""
        try:
            if task.refusal:
                raise InputError(task.refusal)
            status, facts = self._video(task, alone, watch) if task.video else self._photo(task, alone)
            return Result(task.source, task.target, status, facts)
        except OptionError:
            raise
        except Exception as error:  # a store's driver or a decoder may raise anything, and the other photos must go on
            facts = (
                {"found": False, "box": None, "area": 0.0, "confidence": 0.0}
                if isinstance(error, NoSubjectError)
                else {}
            )
            return Result(task.source, None, "failed", facts, _one_line(task, error))

    def _photo(self, task: Task, alone: bool) -> tuple[Status, dict[str, Any]]:
        name = "standard input" if task.source == STDIO else task.source
        if task.source == STDIO:
            content = sys.stdin.buffer.read()
        else:
            with location(task.source).open("rb") as file:
                check_header(file, name, self.segmenter.max_megapixels)
                content = file.read()
        key = self._key(hashlib.sha256(content).hexdigest(), task)
        if task.target != STDIO and (stamp := self.done(location(task.target), key)):
            return "already done", stamp.facts
        subject = self.segmenter.segment(content, name, alone)
        stamp = Stamp(key, subject.facts())
        encoded = subject.encode(self.style, FORMATS[task.format], self.quality, stamp.xmp())
        if task.target == STDIO:
            sys.stdout.buffer.write(encoded)
            sys.stdout.buffer.flush()
        else:
            write(location(task.target), encoded)
        return "written", stamp.facts

    def _video(self, task: Task, alone: bool, watch: Watcher | None) -> tuple[Status, dict[str, Any]]:
        from standout.jobs.video.clip import open_sink, write_clip  # PyAV is an extra

        with location(task.source).open("rb") as file:
            stamp = Stamp(self._key(_digest(file), task), {})
            sink = open_sink(location(task.target), task.format, stamp)
            if self.done(sink.stamped, stamp.key) and sink.finished.exists():
                return "already done", {}
            return "written", write_clip(file, task.source, sink, self.segmenter, self.style, alone, watch)

    def done(self, target: Path, key: str) -> Stamp | None:
        """The target's stamp, where it is this very result. Raises where it is a file that is not ours to replace."""
        if self.overwrite or not target.exists():
            return None
        stamp = read_stamp(target)
        if stamp is None:
            raise InputError(f"{target} exists, and standout did not write it; pass --overwrite to replace it")
        return stamp if stamp.key == key else None

    @cached_property
    def _options(self) -> str:
        return f"{__version__} {self.segmenter.fingerprint} {self.style.fingerprint} {self.quality}"

    def _key(self, digest: str, task: Task) -> str:
        return hashlib.sha256(f"{digest} {task.format} {self._options}".encode()).hexdigest()[:32]


def _digest(file: BufferedReader) -> str:
    digest = hashlib.file_digest(file, "sha256").hexdigest()
    file.seek(0)
    return digest


def _one_line(task: Task, error: BaseException) -> str:
    cause = " ".join(str(error).split())
    if isinstance(error, MemoryError):
        cause = "not enough memory; lower --threads or --max-megapixels"
    elif isinstance(error, OSError):
        cause = error.strerror or ("No such file" if isinstance(error, FileNotFoundError) else cause)
        if error.filename != task.source and location(task.source).exists():
            cause = f"cannot write {task.target}: {cause}"
    elif str(error).startswith((f"{task.source}: ", "standard input: ")):
        return str(error)
    return f"{task.source}: {cause}"
