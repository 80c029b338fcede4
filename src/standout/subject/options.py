"""What to make of a subject. The command line, the server and Ray all build these same options."""

import hashlib
import math
import os
import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Literal

from PIL import ImageColor

from standout.errors import InputError, OptionError
from standout.limits import MAX_MEGAPIXELS
from standout.photos.photo import Photo
from standout.photos.read import Source, read_photo

Kind = Literal["cut", "mask", "crop", "explain"]
Colour = tuple[int, int, int]
Background = Colour | Literal["blur"] | Photo

WHITE = (255, 255, 255)


@dataclass(frozen=True)
class Margin:
    """Space on each side: a share of the result's side, or pixels."""

    share: float = 0
    pixels: int = 0

    def room(self, side: int) -> float:
        """What is left of `side` for the subject."""
        return side * (1 - 2 * self.share) - 2 * self.pixels

    def around(self, side: int) -> int:
        """The side that leaves `side` for the subject."""
        return round((side + 2 * self.pixels) / (1 - 2 * self.share))


@dataclass(frozen=True)
class Style:
    """Checked options. `Style.of` builds them from what a user types."""

    kind: Kind = "cut"
    background: Background | None = None
    trim: bool = False
    canvas: tuple[int, int] | None = None
    margin: Margin | None = None
    aspect: float | None = None
    true_colours: bool = True
    max_megapixels: float = field(default=MAX_MEGAPIXELS, compare=False)  # a margin cannot take a result past it

    @classmethod
    def of(
        cls,
        kind: Kind = "cut",
        background: Source | Colour | None = None,
        trim: bool = False,
        canvas: str | tuple[int, int] | None = None,
        margin: str | float | None = None,
        aspect: str | float | None = None,
        true_colours: bool = True,
        max_megapixels: float = MAX_MEGAPIXELS,
    ) -> "Style":
        if kind == "cut" and margin is not None and not (trim or canvas):
            raise OptionError("a margin needs trim or a canvas")
        style = cls(
            kind,
            None if background is None else _background(background, max_megapixels),
            trim,
            None if canvas is None else _canvas(canvas, max_megapixels),
            _margin(margin) if margin is not None else Margin(0.05) if canvas else None,
            None if aspect is None else _aspect(aspect),
            true_colours,
            max_megapixels,
        )
        if style.canvas and style.margin and style.margin.room(min(style.canvas)) < 1:
            raise OptionError(f"a margin of {margin} leaves no room on a canvas of {canvas}")
        return style

    @property
    def transparent(self) -> bool:
        return self.kind == "cut" and self.background is None

    @property
    def fingerprint(self) -> str:
        values = [getattr(self, option.name) for option in fields(self) if option.compare]
        return repr([_digest(value) if isinstance(value, Photo) else value for value in values])


def _digest(photo: Photo) -> str:
    return hashlib.sha256(photo.visible().tobytes() + repr((photo.size, photo.profile)).encode()).hexdigest()


def named_background(text: str) -> Colour | Literal["blur"]:
    """`blur` or a CSS colour. It never touches a file, so it is safe on a request's text."""
    if text.lower() == "blur":
        return "blur"
    try:
        return _colour(ImageColor.getrgb(f"#{text}" if re.fullmatch(r"[0-9a-fA-F]{6}", text) else text))
    except ValueError:
        raise OptionError(
            f"background {text!r} is not blur, an opaque colour such as white or #ff8800, or a photo"
        ) from None


def _colour(values: tuple[int, ...] | list[int]) -> Colour:
    if len(values) < 3 or tuple(values[3:]) not in ((), (255,)) or not all(0 <= value <= 255 for value in values):
        raise OptionError(f"background {values} is no opaque colour; give red, green and blue from 0 to 255")
    return int(values[0]), int(values[1]), int(values[2])


def _background(given: Source | Colour, max_megapixels: float) -> Background:
    if isinstance(given, tuple | list):
        return _colour(given)
    if isinstance(given, str):
        try:
            return named_background(given)
        except OptionError:
            if not Path(given).exists():
                raise
    try:
        return read_photo(given, None if isinstance(given, str | os.PathLike) else "background", max_megapixels)
    except InputError as error:
        raise OptionError(str(error)) from None


def _canvas(given: str | tuple[int, int], max_megapixels: float) -> tuple[int, int]:
    text = given if isinstance(given, str) else "x".join(map(str, given))
    match = re.fullmatch(r"\s*([1-9]\d{0,8})\s*[xX\u00d7]\s*([1-9]\d{0,8})\s*", text)
    if not match:
        raise OptionError(f"canvas {given!r} is no size; write it as 1000x1000")
    width, height = int(match[1]), int(match[2])
    if width * height > max_megapixels * 1e6:
        raise OptionError(f"canvas {text} is past the limit of {max_megapixels:g} megapixels")
    return width, height


def _margin(given: str | float) -> Margin:
    match = re.fullmatch(r"\s*(\d{1,4}(?:\.\d*)?|\.\d+)\s*(%|px)?\s*", str(given))
    if match:
        amount, unit = float(match[1]), match[2]
        share = amount / 100 if unit == "%" else amount if unit is None and amount < 1 else None
        if share is None and amount.is_integer():
            return Margin(pixels=int(amount))
        if share is not None and share <= 0.45:
            return Margin(share)
    raise OptionError(f"margin {given!r} is not a share up to 45%, such as 5%, or whole pixels, such as 20px")


def _aspect(given: str | float) -> float:
    try:
        across, *down = (float(part) for part in re.split(r"[:/x]", str(given), maxsplit=1))
        aspect = across / math.prod(down)
    except (ValueError, ZeroDivisionError):
        aspect = math.nan
    if not 0.01 <= aspect <= 100:
        raise OptionError(f"aspect {given!r} is no ratio between 1:100 and 100:1; write it as 4:5 or 0.8")
    return aspect
