"""A video file as upright frames and packets of sound."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import IO, Any

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from standout.errors import InputError
from standout.photos.photo import Photo
from standout.photos.read import check_size

# No playlists: they could name other files, or hosts.
DEMUXERS = "mov,matroska,avi,mpeg,mpegts,asf,ogg,flv"
ACCURATE = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


@dataclass(frozen=True, eq=False)
class Frame:
    photo: Photo
    pts: int  # in the source's time base
    duration: int
    seconds: float


class Source:
    """Reading `frames` also fills `sound`, which the writer empties as it goes."""

    def __init__(self, file: IO[bytes], name: str, max_megapixels: float) -> None:
        self.name, self.max_megapixels = name, max_megapixels
        try:
            self.container = av.open(file, "r", container_options={"format_whitelist": DEMUXERS})
        except (av.FFmpegError, OSError):
            raise InputError(f"{name}: not a video, or an empty or truncated one") from None
        if not self.container.streams.video:
            raise InputError(f"{name}: holds no picture")
        self.video: Any = self.container.streams.video[0]
        self.audio = [stream for stream in self.container.streams.audio if stream.codec_context]
        check_size((self.video.codec_context.width, self.video.codec_context.height), name, max_megapixels)
        self.time_base: Any = self.video.time_base
        self.rate: Any = self.video.guessed_rate or Fraction(25)
        self.pixel_shape: Any = self.video.sample_aspect_ratio or Fraction(1)
        self.colour: dict[str, int] = {}  # the first frame's range, primaries and transfer curve
        self.sound: deque[av.Packet[Any]] = deque()
        self._reformatter = VideoReformatter()

    def frames(self) -> Iterator[Frame]:
        last = None
        try:
            for decoded in self._decoded():
                duration = decoded.duration or max(1, round(1 / (self.rate * self.time_base)))
                pts = decoded.pts or 0
                if last is None:
                    self.colour = {
                        key: getattr(decoded, key) for key in ("color_range", "color_primaries", "color_trc")
                    }
                    size = decoded.width, decoded.height
                    if decoded.rotation % 180:
                        self.pixel_shape = 1 / self.pixel_shape
                elif pts <= last:  # some containers keep no times
                    pts = last + duration
                last = pts
                yield Frame(self._photo(decoded, size), pts, duration, float(pts * self.time_base))
        except av.FFmpegError as error:
            raise InputError(f"{self.name}: the video is truncated or damaged ({error.strerror})") from None
        if last is None:
            raise InputError(f"{self.name}: holds no frame")

    def _decoded(self) -> Iterator[av.VideoFrame]:
        decoder = self.video.codec_context
        if any(key.lower() == "alpha_mode" for key in self.video.metadata):  # only libvpx reads WebM's alpha
            decoder = av.CodecContext.create("libvpx-vp9" if decoder.name == "vp9" else "libvpx", "r")
        end = 0.0
        for packet in self.container.demux(self.video, *self.audio):
            if packet.pts is not None:
                end = max(end, float((packet.pts + (packet.duration or 0)) * (packet.time_base or 0)))
            if packet.stream.type == "video":
                yield from decoder.decode(packet)
            elif packet.size:
                self.sound.append(packet)
        stated = (self.container.duration or 0) / av.time_base
        if 0 < end < 0.9 * stated - 0.2:  # a cut-off file just ends early, with no error
            raise InputError(f"{self.name}: the video is truncated: it ends at {end:.1f} of {stated:.1f} seconds")

    def _photo(self, frame: av.VideoFrame, size: tuple[int, int]) -> Photo:
        layout = "rgba" if any(component.is_alpha for component in frame.format.components) else "rgb24"
        converted = self._reformatter.reformat(
            frame, *size, layout, src_color_range=frame.color_range, interpolation=ACCURATE
        )
        pixels = np.rot90(converted.to_ndarray(), round(frame.rotation / 90))
        alpha = np.ascontiguousarray(pixels[..., 3]) if layout == "rgba" else None
        return Photo(np.ascontiguousarray(pixels[..., :3]), alpha, name=self.name)
