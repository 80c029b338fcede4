"""Finished pixels to a PIL image or a file's bytes."""

import io
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from standout.errors import InputError, OptionError
from standout.photos.png import encode_png

_XMP_TAG = 700
_FULL_CHROMA_PIXELS = 8_000_000  # past this, AVIF halves its colour planes: the encoder takes 33 bytes a pixel without


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    longest_side: int
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def holds_alpha(self) -> bool:
        return self.name != "jpeg"


FORMATS = {
    format.name: format
    for format in (
        Format("png", (".png",), 2**31 - 1),
        Format("webp", (".webp",), 16383, {"quality": 90, "method": 1}),
        Format("avif", (".avif",), 16384, {"quality": 80, "speed": 9, "subsampling": "4:4:4", "max_threads": 1}),
        Format("tiff", (".tiff", ".tif"), 2**31 - 1, {"compression": "tiff_lzw"}),
        Format("jpeg", (".jpg", ".jpeg"), 65500, {"quality": 92, "subsampling": 0}),
    )
}


def format_named(name: str) -> Format:
    """The format with that name or file extension."""
    for format in FORMATS.values():
        if f".{name.lower().lstrip('.')}" in format.suffixes:
            return format
    raise OptionError(f"a photo cannot be written as {name}; choose {', '.join(FORMATS)}")


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: np.ndarray  # grey, RGB, or RGBA with straight alpha
    profile: bytes | None = None
    dpi: tuple[float, float] | None = None

    def image(self) -> Image.Image:
        """A PIL image whose `save` keeps the colour profile and DPI."""
        image = Image.fromarray(self.pixels)
        image.info.update(self._kept().items())
        image.encoderinfo = self._kept()  # type: ignore[attr-defined]
        return image

    def _kept(self) -> dict[str, Any]:
        return {key: value for key, value in (("icc_profile", self.profile), ("dpi", self.dpi)) if value}

    def encode(self, format: Format, quality: int | None = None, xmp: bytes | None = None) -> bytes:
        if max(self.pixels.shape[:2]) > format.longest_side:
            raise InputError(f"{format.name} holds at most {format.longest_side} pixels a side; write PNG")
        if format.name == "png":
            return encode_png(self.pixels, self.profile, self.dpi, xmp)
        image, settings = self.image(), format.settings | self._kept()
        if quality is not None and "quality" in settings:
            settings |= {"quality": quality, "lossless": quality == 100}
        if format.name == "avif" and image.width * image.height > _FULL_CHROMA_PIXELS:
            settings["subsampling"] = "4:2:0"
        if format.name == "tiff":
            settings["tiffinfo"] = {317: 2} | ({_XMP_TAG: xmp} if xmp else {})  # 317: store differences along rows
        elif xmp:
            settings["xmp"] = xmp
        if self.dpi and format.name in ("webp", "avif"):  # these have no field for it but EXIF's
            settings["exif"] = exif = Image.Exif()
            exif.update({282: self.dpi[0], 283: self.dpi[1], 296: 2})
        file = io.BytesIO()
        image.save(file, format.name, **settings)
        return file.getvalue()
