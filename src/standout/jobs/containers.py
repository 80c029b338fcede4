"""The kinds of video that are read and written."""

from dataclasses import dataclass, field
from pathlib import PurePath

from standout.errors import OptionError
from standout.subject.options import Style

VIDEO_SUFFIXES = frozenset(".mp4 .m4v .mov .webm .mkv .avi .mpg .mpeg .mts .m2ts .3gp .wmv .ogv .flv".split())
FRAMES = "png"  # a folder of them


@dataclass(frozen=True)
class Container:
    codec: str
    opaque: str  # the pixel format
    transparent: str | None
    audio: str  # the codec for sound that cannot be copied
    copied_audio: tuple[str, ...]
    settings: dict[str, str] = field(default_factory=dict)


CONTAINERS = {
    "webm": Container(
        "libvpx-vp9",
        "yuv420p",
        "yuva420p",
        "libopus",
        ("opus", "vorbis"),
        {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "7", "row-mt": "1"},
    ),
    "mov": Container(
        "prores_ks",
        "yuv444p10le",
        "yuva444p10le",
        "aac",
        ("aac", "alac", "pcm_s16le"),
        {"profile": "4444", "global_quality": str(2 * 118)},  # a fixed quantiser of 2; a search is 4x slower
    ),
    "mp4": Container(
        "libx264", "yuv420p", None, "aac", ("aac", "mp3", "alac", "ac3"), {"crf": "17", "preset": "veryfast"}
    ),
}


def is_video(place: str) -> bool:
    return PurePath(place).suffix.lower() in VIDEO_SUFFIXES


def video_format(name: str | None, style: Style) -> str:
    """The container called `name`, or the usual one for the style. Refuses what cannot be done, before any work."""
    if style.kind == "explain":
        raise OptionError("explain takes a photo, not a video")
    if style.trim or style.canvas or style.margin:
        raise OptionError("trim, canvas and margin are for photos: a video keeps one size; use crop --aspect")
    name = name.lower().lstrip(".") if name else "webm" if style.transparent else "mp4"
    if name != FRAMES and name not in CONTAINERS:
        raise OptionError(f"a video cannot be written as {name}; choose {', '.join(CONTAINERS)} or png (a folder)")
    if style.transparent and name != FRAMES and not CONTAINERS[name].transparent:
        raise OptionError(f"{name} cannot hold transparency; write webm, mov or png (a folder), or give a --background")
    return name
