"""From what was typed to a list of tasks: which file is read, and where its result goes."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path, PurePath
from typing import NamedTuple

from standout.errors import OptionError
from standout.jobs.containers import FRAMES, is_video, video_format
from standout.jobs.storage import STDIO, check_reachable, entries, head, identity, is_url, location
from standout.photos.read import SUFFIXES, looks_like_photo
from standout.photos.write import format_named
from standout.subject.options import Style


class Task(NamedTuple):
    source: str
    target: str
    format: str
    video: bool = False
    refusal: str = ""  # why it cannot be done, where planning already knows


@dataclass
class Plan:
    tasks: list[Task] = field(default_factory=list)
    passed_over: int = 0  # hidden files and non-photos


def plan(
    inputs: Sequence[str], out: str | None, style: Style, format: str | None = None, protect: Sequence[str] = ()
) -> Plan:
    """`protect` names further inputs, such as a background photo, that no result may replace."""
    for place in inputs[0], out or STDIO:
        check_reachable(place)
    if (STDIO in inputs or out == STDIO) and (len(inputs) > 1 or location(inputs[0]).is_dir()):
        raise OptionError("standard input and output take one photo at a time")
    planner = _Planner(style, format)
    sources = list({str(location(place)): location(place) for place in inputs}.values())
    if len(sources) == 1 and not sources[0].is_dir():
        planner.add_one(sources[0], out)
    else:
        planner.add_many(sources, None if out is None else location(out))
    _refuse_clashes(planner.plan.tasks, protect)
    return planner.plan


class _Planner:
    def __init__(self, style: Style, format: str | None) -> None:
        self.style, self.format = style, format
        self.plan = Plan()

    def add_one(self, source: Path, out: str | None) -> None:
        video = _is_video(source)
        if STDIO in (str(source), out) and out in (None, STDIO):
            if video:
                raise OptionError("a video cannot go to standard output; name a file with -o")
            self.plan.tasks.append(Task(str(source), STDIO, self._format(video)))
        elif out is None:
            self.add_many([source], None)
        elif location(out).suffix and not out.endswith(("/", os.sep)) and not location(out).is_dir():
            format = self._format(video, location(out).suffix)
            if (self.format and self._format(video) != format) or (video and format == FRAMES):
                raise OptionError(f"{out} does not fit the format; name a file with its extension, or a folder")
            self.plan.tasks.append(Task(str(source), str(location(out)), format, video))
        elif video and self._format(video, self.format or FRAMES) == FRAMES:
            self.plan.tasks.append(Task(str(source), str(location(out)), FRAMES, video))
        elif str(source) == STDIO:
            raise OptionError("a photo from standard input has no name; give -o a file name such as out.png")
        else:
            self.add_many([source], location(out))

    def add_many(self, sources: list[Path], out: Path | None) -> None:
        if out and not out.is_dir() and (out.exists() or out.suffix.lower() in SUFFIXES):
            raise OptionError(f"{out} names a file; several results need a folder")
        homes: dict[Path, list[Path]] = {}
        for source, home in zip(sources, _homes(sources, out), strict=True):
            if not source.is_dir():
                homes.setdefault(home, []).append(source)
                continue
            name = (source if is_url(str(source)) else Path(os.path.abspath(source))).name
            if out is None:
                target = (source.parent if source.name == name else source / "..") / f"{name}.{self.style.kind}"
            else:
                target = home / name if len(sources) > 1 else out
            if identity(str(source)) in (identity(str(target)), identity(str(out or target))):
                raise OptionError(f"{source}: results would be mixed with the inputs; name another folder with -o")
            self._walk(source, target, {identity(str(target)), identity(str(out or target)), identity(str(source))})
        for home, files in homes.items():
            self._add_files(files, home, f".{self.style.kind}" if out is None else "")

    def _walk(self, folder: Path, target: Path, avoid: set[object]) -> None:
        """`avoid` holds the output folder, and the folders above this one, which a link could lead back to."""
        try:
            listed = entries(folder)
        except OSError as error:
            self.plan.tasks.append(Task(str(folder), str(target), "", refusal=error.strerror or str(error)))
            return
        shown = [(name, is_folder) for name, is_folder in listed if not name.startswith((".", "__MACOSX"))]
        photos = [folder / name for name, is_folder in shown if not is_folder and _is_photo(folder / name)]
        folders = [name for name, is_folder in shown if is_folder]
        self.plan.passed_over += len(listed) - len(photos) - len(folders)
        self._add_files(photos, target, "", sniffed=True)
        for name in folders:
            if (inner := identity(str(folder / name))) not in avoid:
                self._walk(folder / name, target / name, avoid | {inner})

    def _add_files(self, files: list[Path], home: Path, tag: str, sniffed: bool = False) -> None:
        for file, stem in zip(files, _stems([file.name for file in files]), strict=True):
            video = not sniffed and _is_video(file)
            format = self._format(video)
            suffix = format_named(format).suffixes[0] if not video else "" if format == FRAMES else f".{format}"
            self.plan.tasks.append(Task(str(file), str(home / f"{stem}{tag}{suffix}"), format, video))

    def _format(self, video: bool, name: str | None = None) -> str:
        name = name or self.format
        return video_format(name, self.style) if video else format_named(name or "png").name


def _homes(sources: list[Path], out: Path | None) -> list[Path]:
    """The folder for each input's result. Inputs with one name keep enough of their paths to stay apart."""
    if out is None:
        return [source.parent for source in sources]
    if len({_folded(source.name) for source in sources}) == len(sources):
        return [out] * len(sources)
    parents = [str(source.parent).partition("://")[2] or os.path.abspath(source.parent) for source in sources]
    levels = zip(*(PurePath(parent).parts for parent in parents), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return [out.joinpath(*(part.strip("/\\:") for part in PurePath(parent).parts[shared:])) for parent in parents]


def _folded(name: str) -> str:
    """Names that some disks take for one and the same."""
    return unicodedata.normalize("NFC", name).casefold()


def _stems(names: list[str]) -> list[str]:
    """Each name without its extension, unless it then clashes with another."""
    stems = [PurePath(name).stem for name in names]
    while True:
        uses = Counter(map(_folded, stems))
        longer = [name if uses[_folded(stem)] > 1 else stem for name, stem in zip(names, stems, strict=True)]
        if longer == stems:
            return stems
        stems = longer


def _is_photo(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES or _starts_like_photo(file)


def _is_video(file: Path) -> bool:
    return is_video(file.name) and not _starts_like_photo(file)


def _starts_like_photo(file: Path) -> bool:
    try:
        return file.is_file() and looks_like_photo(head(file, 32))
    except OSError:
        return False


def _refuse_clashes(tasks: list[Task], protect: Sequence[str]) -> None:
    inputs = {identity(place) for place in (*protect, *(task.source for task in tasks))} - {None}
    taken = set()
    for index, task in enumerate(tasks):
        if task.target != STDIO and identity(task.target) in inputs:
            tasks[index] = task._replace(refusal=f"its result would replace the input {task.target}; choose another -o")
        elif task.target in taken:
            tasks[index] = task._replace(refusal=f"another input's result also goes to {task.target}; run them apart")
        taken.add(task.target)
