"""A PNG encoder for speed: one fixed filter, and ISA-L's deflate. The measurements are in docs/benchmarks.md."""

import struct

import numpy as np
from isal import isal_zlib

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # by channels
_UP = 2  # the filter that stores each row's difference from the one above
_STRIP_BYTES = 1 << 20
_INCHES_PER_METRE = 1 / 0.0254


def encode_png(pixels: np.ndarray, profile: bytes | None, dpi: tuple[float, float] | None, xmp: bytes | None) -> bytes:
    height, width = pixels.shape[:2]
    channels = pixels.size // (height * width)
    parts = [_SIGNATURE, _chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, _COLOUR_TYPES[channels], 0, 0, 0))]
    if xmp:
        parts.append(_chunk(b"iTXt", b"XML:com.adobe.xmp" + bytes(5) + xmp))
    if profile:
        parts.append(_chunk(b"iCCP", b"ICC profile" + bytes(2) + isal_zlib.compress(profile)))
    if dpi:
        parts.append(_chunk(b"pHYs", struct.pack(">IIB", *(round(value * _INCHES_PER_METRE) for value in dpi), 1)))
    deflate = isal_zlib.compressobj(2)
    step = max(1, _STRIP_BYTES // (width * channels))
    above = np.zeros(width * channels, np.uint8)
    for top in range(0, height, step):
        rows = pixels[top : top + step].reshape(-1, width * channels)
        filtered = np.empty((len(rows), 1 + width * channels), np.uint8)
        filtered[:, 0] = _UP
        filtered[0, 1:] = rows[0] - above
        np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
        above = rows[-1]
        if compressed := deflate.compress(filtered.ravel().data):
            parts.append(_chunk(b"IDAT", compressed))
    return b"".join([*parts, _chunk(b"IDAT", deflate.flush()), _chunk(b"IEND", b"")])


def _chunk(kind: bytes, content: bytes) -> bytes:
    check = isal_zlib.crc32(content, isal_zlib.crc32(kind))
    return b"".join([struct.pack(">I", len(content)), kind, content, struct.pack(">I", check)])
