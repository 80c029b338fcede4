"""Where finished frames go: a video file with its sound, or a folder of PNGs."""

import re
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from standout.jobs.containers import Container
from standout.jobs.stamp import Stamp
from standout.jobs.storage import entries, write, writing
from standout.jobs.video.source import ACCURATE, Frame, Source
from standout.photos.write import FORMATS, Picture

Pictures = Iterable[tuple[Frame, np.ndarray]]

_LAYOUTS = {2: "gray", 3: "rgb24", 4: "rgba"}
_BT709 = 1  # FFmpeg's number for it


class FrameFolder:
    """`000000.png` and on. `frames.csv` gives each frame's time, and is written last."""

    def __init__(self, folder: Path, stamp: Stamp) -> None:
        self.folder, self.stamp = folder, stamp
        names = [name for name, _ in entries(folder)] if folder.is_dir() else []
        self.earlier = [folder / name for name in names if re.fullmatch(r"\d{6,}\.png|frames\.csv", name)]
        self.finished = folder / "frames.csv"
        self.stamped = self.earlier[0] if self.earlier else self.finished

    def write(self, source: Source, pictures: Pictures) -> None:
        for file in self.earlier[::-1]:  # a longer video must not leave its last frames behind
            file.unlink()
        lines = ["file,seconds"]
        for index, (frame, pixels) in enumerate(pictures):
            write(self.folder / f"{index:06}.png", Picture(pixels).encode(FORMATS["png"], xmp=self.stamp.xmp()))
            lines.append(f"{index:06}.png,{frame.seconds:.6f}")
            source.sound.clear()
        write(self.finished, "\n".join([*lines, ""]).encode())


class VideoFile:
    def __init__(self, path: Path, name: str, container: Container, stamp: Stamp) -> None:
        self.stamped = self.finished = path
        self.name, self.container, self.stamp = name, container, stamp

    def write(self, source: Source, pictures: Pictures) -> None:
        with (
            writing(self.finished) as file,
            av.open(file, "w", format=self.name, container_options={"fflags": "bitexact"}) as out,
        ):
            out.metadata["comment"] = self.stamp.xmp().decode()
            video: Any = None
            reformatter = VideoReformatter()
            durations: dict[int, int] = {}

            def encode(frame: av.VideoFrame | None) -> None:
                for packet in video.encode(frame):  # encoders forget how long a frame lasts, and the last one matters
                    packet.duration = durations.pop(packet.pts, packet.duration)
                    out.mux(packet)

            for frame, pixels in pictures:
                if video is None:
                    video = self._add_video(out, source, pixels)
                    sound = Sound(out, source, self.container)
                raw = av.VideoFrame.from_ndarray(
                    np.ascontiguousarray(pixels), _LAYOUTS[pixels.shape[2] if pixels.ndim == 3 else 2]
                )
                converted = reformatter.reformat(
                    raw,
                    format=video.codec_context.pix_fmt,
                    dst_colorspace=Colorspace.ITU709,
                    src_color_range=ColorRange.JPEG,
                    dst_color_range=video.codec_context.color_range,
                    interpolation=ACCURATE,
                )
                converted.pts, converted.time_base = frame.pts, source.time_base
                durations[frame.pts] = frame.duration
                encode(converted)
                sound.catch_up()
            encode(None)
            sound.finish()

    def _add_video(self, out: Any, source: Source, pixels: np.ndarray) -> Any:
        video = out.add_stream(self.container.codec, source.rate, self.container.settings)
        codec = video.codec_context
        codec.height, codec.width = pixels.shape[:2]
        codec.pix_fmt = self.container.transparent if pixels.shape[2:] == (4,) else self.container.opaque
        if self.name == "mp4" and (codec.width % 2 or codec.height % 2):
            codec.pix_fmt = "yuv444p"  # H.264 halves its colour planes only at even sizes
        video.time_base = codec.time_base = source.time_base
        codec.sample_aspect_ratio = source.pixel_shape
        full = source.colour["color_range"] == ColorRange.JPEG and self.name != "mov"  # ProRes has no full range
        codec.color_range, codec.colorspace = ColorRange.JPEG if full else ColorRange.MPEG, _BT709
        if pixels.ndim == 3:
            codec.color_primaries, codec.color_trc = source.colour["color_primaries"], source.colour["color_trc"]
        codec.thread_type = "AUTO"
        return video


class Sound:
    """Every audio track: copied where the container takes its codec, and else encoded again."""

    def __init__(self, out: Any, source: Source, container: Container) -> None:
        self.out, self.source = out, source
        self.tracks: dict[int, Any] = {}
        self.encoded: dict[int, Any] = {}
        for track in source.audio:
            if track.codec_context.codec.canonical_name in container.copied_audio:
                self.tracks[track.index] = out.add_stream_from_template(track)
                continue
            layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}.get(track.codec_context.channels, "stereo")
            stream = out.add_stream(
                container.audio, 48000, layout=layout, bit_rate=80_000 * track.codec_context.channels
            )
            stream.time_base = Fraction(1, 48000)
            self.tracks[track.index], self.encoded[track.index] = stream, track

    def catch_up(self) -> None:
        while self.source.sound:
            packet: Any = self.source.sound.popleft()
            stream = self.tracks[packet.stream.index]
            if packet.stream.index in self.encoded:
                self._encode(stream, packet.decode())
            else:
                packet.stream = stream
                self.out.mux(packet)

    def finish(self) -> None:
        self.catch_up()
        for index, track in self.encoded.items():
            self._encode(self.tracks[index], [*track.decode(None), None])

    def _encode(self, stream: Any, frames: Iterable[Any]) -> None:
        for frame in frames:
            self.out.mux(stream.encode(frame))
