"""Files, bytes, PIL images and arrays to a `Photo`."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import cv2
import numpy as np
import pi_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from standout.errors import InputError, StandoutError, TooLargeError
from standout.limits import MAX_MEGAPIXELS
from standout.photos.photo import Photo

Source = str | os.PathLike[str] | bytes | Image.Image | np.ndarray | Photo

SUFFIXES = frozenset(".jpg .jpeg .jpe .jfif .mpo .png .webp .avif .heic .heif .hif .tif .tiff .bmp .gif".split())
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "HEIF")
_SUBFILE_TYPE = 254  # a TIFF tag; its lowest bit marks a reduced copy of another image
_WAY_OUT = "shrink it or raise --max-megapixels"
_STRIP_PIXELS = 1 << 18

pi_heif.register_heif_opener()


def read_photo(source: Source, name: str | None = None, max_megapixels: float = MAX_MEGAPIXELS) -> Photo:
    """Decode `source`. Errors and the result carry `name`, by default the path."""
    if isinstance(source, Photo):
        return source
    name = name or (os.fspath(source) if isinstance(source, str | os.PathLike) else "photo")
    if isinstance(source, np.ndarray):
        return _from_array(source, name, max_megapixels)
    with opened(source, name, max_megapixels) as image:
        return _from_image(image, name)


@contextmanager
def opened(
    source: str | os.PathLike[str] | bytes | Image.Image, name: str, max_megapixels: float = MAX_MEGAPIXELS
) -> Iterator[Image.Image]:
    """An upright, still image whose header is within the limit."""
    with _decoding(name):
        if isinstance(source, Image.Image):
            _check(source, name, max_megapixels)
            yield ImageOps.exif_transpose(source)
            return
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            image = _header(file, name, max_megapixels)
            ImageOps.exif_transpose(image, in_place=True)
            yield image


def check_header(file: IO[bytes], name: str, max_megapixels: float) -> None:
    """Refuse what can be refused without reading the rest of `file`. A pipe cannot be read twice, and passes."""
    if file.seekable():
        with _decoding(name):
            _header(file, name, max_megapixels)
        file.seek(0)


def _header(file: IO[bytes], name: str, max_megapixels: float) -> Image.Image:
    if not file.read(1):
        raise InputError(f"{name}: the file is empty")
    if Image.MAX_IMAGE_PIXELS and max_megapixels * 1e6 > Image.MAX_IMAGE_PIXELS:  # Pillow's own limit is global
        Image.MAX_IMAGE_PIXELS = int(min(max_megapixels, 1e6) * 1e6)
    try:
        image = Image.open(file, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise TooLargeError(f"{name}: over twice the limit of {max_megapixels:g} megapixels; {_WAY_OUT}") from None
    _check(image, name, max_megapixels)
    return image


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    """Each decoder fails in its own way; all of them become an `InputError`."""
    try:
        yield
    except StandoutError:
        raise
    except UnidentifiedImageError:
        raise InputError(
            f"{name}: not a photo, or its header is damaged; JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP and GIF are read"
        ) from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, IndexError, TypeError) as error:
        cause = getattr(error, "strerror", None) or f"the file is truncated or damaged ({' '.join(str(error).split())})"
        raise InputError(f"{name}: {cause}") from None


def looks_like_photo(head: bytes) -> bool:
    """Whether a file that starts with `head` is in a format that is read, whatever its name."""
    Image.init()
    accepts = (Image.OPEN[name][1] for name in _FORMATS)
    if head.startswith(b"BM"):  # two letters also start text; a bitmap's reserved field is zero
        return head[6:10] == bytes(4)
    return any(accept(head) is True for accept in accepts if accept)


def check_size(size: tuple[int, int], name: str, max_megapixels: float) -> None:
    megapixels = size[0] * size[1] / 1e6
    if megapixels > max_megapixels:
        raise TooLargeError(
            f"{name}: {size[0]}x{size[1]} is {megapixels:.3g} megapixels, past the limit of {max_megapixels:g};"
            f" {_WAY_OUT}"
        )


def _check(image: Image.Image, name: str, max_megapixels: float) -> None:
    check_size(image.size, name, max_megapixels)
    if image.format == "TIFF" and image.getexif().get(_SUBFILE_TYPE, 0) & 1:
        raise InputError(f"{name}: a camera's raw file, of which only a preview can be read; export it as JPEG or TIFF")
    # The further pictures in a phone's JPEG are previews, depth and gain maps, not frames.
    frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    if frames > 1:
        raise InputError(
            f"{name}: holds {frames} frames or pages; save the one that you want, or convert it to a video"
        )


def _from_image(image: Image.Image, name: str) -> Photo:
    profile = image.info.get("icc_profile") or None
    dpi = _dpi(image)
    space = profile[16:20] if profile else None  # the ICC header's colour space
    if image.mode.startswith("I") or image.mode == "F":
        image = _grey_to_8_bits(image, name)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = np.asarray(image.getchannel("A"))
    if profile and space == b"CMYK" and image.mode == "CMYK":
        image = _to_srgb(image, profile, name)
    elif profile and space == b"GRAY":
        image = _to_srgb(image.convert("L"), profile, name)
    rgb = _pixels(image if image.mode == "RGB" else image.convert("RGB"))
    return Photo(rgb, _unless_opaque(alpha), profile if space == b"RGB " else None, dpi, name)


def _pixels(image: Image.Image) -> np.ndarray:
    """Copied in strips: `np.asarray` on the whole image holds two more copies of it, and is slower."""
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    rows = max(1, _STRIP_PIXELS // image.width)
    for top in range(0, image.height, rows):
        pixels[top : top + rows] = np.asarray(image.crop((0, top, image.width, min(top + rows, image.height))))
    return pixels


def _dpi(image: Image.Image) -> tuple[float, float] | None:
    stated = image.info.get("dpi", (0, 0))
    if image.format in ("WEBP", "AVIF", "HEIF") and (exif := image.getexif()).get(296) == 2:  # EXIF, in inches
        stated = exif.get(282, 0), exif.get(283, 0)
    across, down = (float(value) for value in stated)
    return (across, down) if 1 < across < 65536 and 1 < down < 65536 else None  # TIFF says 1 for "not stated"


def _to_srgb(image: Image.Image, profile: bytes, name: str) -> Image.Image:
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), image.mode, "RGB")  # type: ignore[arg-type]
    except ImageCms.PyCMSError as error:
        raise InputError(f"{name}: its colour profile is damaged ({error}); save it again as RGB") from None
    return transform.apply(image)


def _grey_to_8_bits(image: Image.Image, name: str) -> Image.Image:
    """Pillow clips deep grey at 255 where it should scale it."""
    deep = np.asarray(image)
    if image.mode == "I" and not 0 <= deep.min() <= deep.max() <= 65535:
        raise InputError(f"{name}: 32-bit samples have no agreed white; save it with 8 or 16 bits")
    grey = Image.fromarray(_to_8_bits(deep if image.mode == "F" else deep.astype(np.uint16), name))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(deep != image.info["transparency"]))
    return grey


def _to_8_bits(samples: np.ndarray, name: str) -> np.ndarray:
    if samples.dtype == np.uint8:
        return samples
    if samples.dtype.kind == "u" and samples.itemsize == 2:
        return (samples >> 8).astype(np.uint8)
    if samples.dtype.kind != "f":
        raise InputError(f"{name}: an array of {samples.dtype} has no agreed white; give uint8, uint16 or float")
    if not -0.1 <= samples.min() <= samples.max() <= 1.1:  # resampling overshoots a little
        raise InputError(f"{name}: float values run from {samples.min():g} to {samples.max():g}; scale them to 0..1")
    return (samples.clip(0, 1) * np.float32(255)).round().astype(np.uint8)


def _from_array(array: np.ndarray, name: str, max_megapixels: float) -> Photo:
    layers = array[..., None] if array.ndim == 2 else array
    if layers.ndim != 3 or not 1 <= layers.shape[2] <= 4 or not layers.size:
        raise InputError(
            f"{name}: an array of shape {array.shape} is no photo; give (height, width[, 1 to 4 channels])"
        )
    check_size((layers.shape[1], layers.shape[0]), name, max_megapixels)
    layers = _to_8_bits(layers, name)
    alpha = layers[..., -1].copy() if layers.shape[2] in (2, 4) else None
    # A copy, since a camera loop fills the same array again while the subject is still in use.
    rgb = layers[..., :3].copy() if layers.shape[2] > 2 else cv2.cvtColor(layers[..., 0], cv2.COLOR_GRAY2RGB)
    return Photo(rgb, _unless_opaque(alpha), name=name)


def _unless_opaque(alpha: np.ndarray | None) -> np.ndarray | None:
    return None if alpha is None or alpha.min() == 255 else alpha
