"""One video through the model. Steps that carry state run in order; the others overlap on all cores."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import av
import numpy as np

from standout.cores import in_order
from standout.errors import InputError
from standout.inference.predict import Prediction, first_pass, look_closer
from standout.inference.runtime import Values
from standout.jobs.containers import CONTAINERS, FRAMES
from standout.jobs.stamp import Stamp
from standout.jobs.video.sinks import FrameFolder, VideoFile
from standout.jobs.video.source import Frame, Source
from standout.jobs.video.steady import Cuts, Follower, Steadier, next_patch
from standout.subject.compose import cut_out
from standout.subject.framing import crop_size
from standout.subject.options import Style
from standout.subject.segmenter import Segmenter
from standout.subject.subject import Subject

MOST_WORKERS = 4  # the steps in order set the pace beyond this, and each worker holds frames


class Tracked(NamedTuple):
    frame: Frame
    subject: Subject
    starts_scene: bool


def open_sink(target: Path, format: str, stamp: Stamp) -> FrameFolder | VideoFile:
    return FrameFolder(target, stamp) if format == FRAMES else VideoFile(target, format, CONTAINERS[format], stamp)


def write_clip(
    file: IO[bytes],
    name: str,
    sink: FrameFolder | VideoFile,
    segmenter: Segmenter,
    style: Style,
    alone: bool = True,
    watch: Callable[[int, int | None], None] | None = None,
) -> dict[str, Any]:
    """Returns how many frames there were, and how many of them had a subject."""
    source = Source(file, name, segmenter.max_megapixels)
    facts = {"frames": 0, "frames_with_subject": 0}

    def counted(frames: Iterable[Tracked]) -> Iterator[Tracked]:
        for tracked in frames:
            facts["frames"] += 1
            facts["frames_with_subject"] += tracked.subject.prediction.found
            if watch:
                watch(facts["frames"], source.video.frames or None)
            yield tracked

    def composed(tracked: Tracked) -> tuple[Frame, np.ndarray]:
        subject = tracked.subject
        return tracked.frame, subject.mask if style.kind == "mask" else cut_out(
            subject.photo, subject.mask, subject.matte, None, style
        )

    with source.container:
        frames = counted(track(source.frames(), segmenter, alone))
        try:
            sink.write(
                source,
                _crops(frames, style)
                if style.kind == "crop"
                else in_order(composed, frames, _workers(segmenter, alone)),
            )
        except av.FFmpegError as error:
            raise InputError(f"{name}: cannot write {sink.finished}: {error.strerror}") from None
    return facts


def track(frames: Iterable[Frame], segmenter: Segmenter, alone: bool = True) -> Iterator[Tracked]:
    """Each frame's subject, steadied against the frames before it in its scene."""

    workers = _workers(segmenter, alone)
    runtime = segmenter.runtime(alone and segmenter.cores > workers)  # cores that have no worker share each run

    def passed(frame: Frame) -> tuple[Frame, np.ndarray, Values]:
        rgb = frame.photo.visible()
        return frame, rgb, first_pass(runtime, rgb)

    def predictions() -> Iterator[tuple[Frame, np.ndarray, Prediction, bool]]:
        cuts, hint = Cuts(), None
        for frame, rgb, values in in_order(passed, frames, workers):
            starts_scene = cuts.starts_scene(rgb)
            prediction = look_closer(runtime, rgb, values, segmenter.patches, None if starts_scene else hint)
            hint = next_patch(prediction)
            yield frame, rgb, prediction, starts_scene

    def finished(predicted: tuple[Frame, np.ndarray, Prediction, bool]) -> Tracked:
        frame, rgb, prediction, starts_scene = predicted
        return Tracked(frame, segmenter.finish(frame.photo, rgb, prediction, alone=False), starts_scene)

    for frame, subject, starts_scene in in_order(finished, predictions(), workers):
        if starts_scene:
            steadier = Steadier()
        yield Tracked(frame, replace(subject, matte=steadier.steady(frame.photo.rgb, subject.matte)), starts_scene)


def _workers(segmenter: Segmenter, alone: bool) -> int:
    return min(MOST_WORKERS, segmenter.cores) if alone else 1


def _crops(frames: Iterable[Tracked], style: Style) -> Iterator[tuple[Frame, np.ndarray]]:
    for frame, subject, starts_scene in frames:
        if starts_scene:
            follower = Follower()
        width, height = (
            max(1, side // 2 * 2) for side in crop_size(frame.photo.size, frame.photo.size, style.aspect, None)
        )
        window = follower.window(subject.mask, subject.box, (width, height), frame.seconds)
        yield frame, frame.photo.visible()[window.slices]
