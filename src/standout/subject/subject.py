"""A photo's subject, and the pictures made from it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from PIL import Image

from standout.errors import NoSubjectError
from standout.inference.predict import Prediction
from standout.photos.photo import Photo
from standout.photos.read import Source
from standout.photos.write import Format, Picture
from standout.subject.compose import cropped, cut_out
from standout.subject.explain import explanation
from standout.subject.framing import Box, crop_size, place_window, subject_box
from standout.subject.options import WHITE, Colour, Style


@dataclass(frozen=True, eq=False)
class Subject:
    """What a `Segmenter` found in one photo. Coordinates are those of the upright photo."""

    photo: Photo = field(repr=False)
    prediction: Prediction = field(repr=False)
    matte: np.ndarray = field(repr=False)  # the network's alpha, before the photo's own transparency

    @cached_property
    def mask(self) -> np.ndarray:
        """uint8, (height, width): 255 on the subject, 0 off it, and between them along its edge."""
        if self.photo.alpha is None:
            return self.matte
        return ((self.matte.astype(np.uint16) * self.photo.alpha + 127) // 255).astype(np.uint8)

    @cached_property
    def box(self) -> Box | None:
        """(left, top, right, bottom) in pixels, as PIL's `crop` takes it; None where nothing was found."""
        return subject_box(self.mask)

    @property
    def found(self) -> bool:
        """False for a photo with no subject, such as a wall or the sky. The mask is then empty."""
        return self.box is not None

    @property
    def confidence(self) -> float:
        """The IoU that the mask is predicted to have with the true one, from 0 to 1."""
        return self.prediction.confidence if self.found else 0.0

    @property
    def area(self) -> float:
        """The share of the photo that the subject covers."""
        return cv2.mean(self.mask)[0] / 255

    def __repr__(self) -> str:
        return f"Subject({', '.join(f'{key}={value}' for key, value in self.facts().items())})"

    def facts(self) -> dict[str, Any]:
        """What `--json` prints."""
        box = list(self.box) if self.box else None
        return {"found": self.found, "box": box, "area": round(self.area, 5), "confidence": round(self.confidence, 4)}

    def cutout(
        self,
        background: Source | Colour | None = None,
        trim: bool = False,
        canvas: str | tuple[int, int] | None = None,
        margin: str | float | None = None,
        true_colours: bool = True,
    ) -> Image.Image:
        """The subject as RGBA, or as RGB on a `background`: a colour, a photo or "blur".

        `trim` cuts the empty space away. `canvas` scales the subject into the middle of a picture of that size.
        `margin` is a share ("5%", 0.05) or pixels (20). Raises `NoSubjectError` where nothing was found.
        """
        return self.picture(Style.of("cut", background, trim, canvas, margin, true_colours=true_colours)).image()

    def crop(self, aspect: str | float | None = None, margin: str | float | None = None) -> Image.Image:
        """The largest part of the photo with that `aspect` (width over height) around the subject.

        With a `margin`, or with no aspect, it is the smallest part that holds the subject.
        """
        return self.picture(Style.of("crop", aspect=aspect, margin=margin)).image()

    def explain(self) -> Image.Image:
        """Each stage's map, the patches' boxes and the map after each patch, in one picture."""
        return explanation(self.photo, self.prediction, self.mask)

    def picture(self, style: Style) -> Picture:
        if style.kind == "explain":
            return Picture(np.asarray(self.explain()))
        if style.kind == "mask":
            return Picture(self.mask, dpi=self.photo.dpi)
        if self.box is None:
            raise NoSubjectError(f"{self.photo.name}: no subject found")
        if style.kind == "crop":
            size = crop_size(self.photo.size, self.box.size, style.aspect, style.margin)
            photo = self.photo if style.background is None else Photo(self.photo.visible())
            pixels = cropped(photo, place_window(self.mask, self.box, size))
        else:
            pixels = cut_out(self.photo, self.mask, self.matte, self.box, style)
        return Picture(pixels, self.photo.profile, self.photo.dpi)

    def encode(self, style: Style, format: Format, quality: int | None = None, xmp: bytes | None = None) -> bytes:
        """A file's bytes. A format with no alpha is flattened on white unless the style has a background."""
        if not format.holds_alpha and style.background is None:
            style = replace(style, background=WHITE)
        return self.picture(style).encode(format, quality, xmp)
