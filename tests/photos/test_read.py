import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from samples import encoded, portrait

from standout import InputError, TooLargeError
from standout.photos.read import looks_like_photo, read_photo

HERE = Path(__file__).parent
CLEAN = np.asarray(portrait())
TURNS = Image.Transpose
STORED_AS = {2: TURNS.FLIP_LEFT_RIGHT, 3: TURNS.ROTATE_180, 4: TURNS.FLIP_TOP_BOTTOM, 5: TURNS.TRANSPOSE}
STORED_AS |= {6: TURNS.ROTATE_90, 7: TURNS.TRANSVERSE, 8: TURNS.ROTATE_270}


def difference(photo, expected=CLEAN):
    return np.abs(photo.rgb.astype(int) - expected).mean()


@pytest.mark.parametrize("format", ["jpeg", "png", "webp", "tiff", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_is_applied_once(format, orientation, tmp_path):
    exif = Image.Exif()
    exif[274] = orientation
    stored = portrait().transpose(STORED_AS[orientation]) if orientation > 1 else portrait()
    path = tmp_path / "photo"
    path.write_bytes(encoded(stored, format, exif=exif, **({} if format == "tiff" else {"quality": 95})))
    assert difference(read_photo(path)) < 5
    assert difference(read_photo(Image.open(path))) < 5


@pytest.mark.parametrize(
    ("mode", "format", "settings"),
    [
        ("RGB", "jpeg", {"progressive": True, "quality": 95}),
        ("CMYK", "jpeg", {"quality": 95}),
        ("RGB", "mpo", {"save_all": True, "append_images": [Image.new("RGB", (8, 8))], "quality": 95}),
        ("RGBA", "png", {}),
        ("CMYK", "tiff", {"compression": "tiff_lzw"}),
        ("RGB", "bmp", {}),
        ("RGB", "gif", {}),
    ],
)
def test_formats_give_the_same_pixels(mode, format, settings):
    content = encoded(portrait().convert(mode), format, **settings)
    photo = read_photo(content)
    assert looks_like_photo(content[:32])
    assert difference(photo) < 5
    assert photo.alpha is None


@pytest.mark.parametrize("mode", ["P", "L", "1"])
def test_palette_and_grey_become_rgb(mode):
    image = portrait().convert(mode)
    assert difference(read_photo(encoded(image)), np.asarray(image.convert("RGB"))) == 0


def test_a_rotated_heic_is_upright():
    assert difference(read_photo(HERE / "rotated.heic")) < 8


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("shape", [(4, 6), (4, 6, 3)])
def test_16_bit_mid_grey_stays_mid_grey(suffix, shape):
    content = cv2.imencode(suffix, np.full(shape, 32896, np.uint16))[1].tobytes()
    assert (read_photo(content).rgb == 128).all()


def cmyk_profile():
    """A press whose cyan ink prints grey, at L* = 50."""
    ramp = bytes(range(256))
    table = b"mft1" + bytes(4) + bytes([4, 3, 2, 0]) + (np.eye(3) * 65536).astype(">i4").tobytes()
    table += (
        ramp * 4 + bytes(value for ink in range(16) for value in ({0: 255, 8: 128}.get(ink, 0), 128, 128)) + ramp * 3
    )
    header = struct.pack(">I4xI4s4s4s12x4s", 144 + len(table), 0x02100000, b"prtr", b"CMYK", b"Lab ", b"acsp")
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


def test_cmyk_is_converted_through_its_profile():
    photo = read_photo(encoded(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "jpeg", icc_profile=cmyk_profile()))
    assert difference(photo, 119) <= 2
    assert photo.profile is None


def test_an_rgb_profile_and_dpi_are_kept():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    photo = read_photo(encoded(portrait(), "jpeg", icc_profile=profile, dpi=(300, 300)))
    assert (photo.profile, photo.dpi) == (profile, (300, 300))


def test_a_palettes_transparency_is_alpha():
    image = Image.fromarray(np.array([[0, 1]], np.uint8), "P")
    image.putpalette([9, 9, 9, 200, 0, 0])
    assert read_photo(encoded(image, transparency=0)).alpha.tolist() == [[0, 255]]


@pytest.mark.parametrize("format", ["gif", "tiff", "webp", "png"])
def test_animations_and_pages_are_refused(format):
    with pytest.raises(InputError, match="2 frames or pages"):
        read_photo(encoded(portrait(), format, save_all=True, append_images=[portrait().rotate(90)]))


def test_a_raw_files_preview_does_not_pass_for_the_photo():
    with pytest.raises(InputError, match="raw file"):
        read_photo(encoded(portrait(), "tiff", tiffinfo={254: 1}))


@pytest.mark.parametrize("format", ["jpeg", "png", "webp", "avif", "tiff", "bmp", "gif"])
@given(share=st.floats(0, 0.9))
def test_a_truncated_file_gets_one_line_with_its_name(format, share):
    content = encoded(portrait((48, 40)), format)
    with pytest.raises(InputError, match=r"^cut\.file: [^\n]*(empty|truncated|damaged)[^\n]*$"):
        read_photo(content[: int(len(content) * share)], "cut.file")


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("side", [20_000, 90_000])
def test_a_huge_photo_is_refused_from_its_header(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    small = encoded(portrait())
    with pytest.raises(TooLargeError, match="the limit of 250"):
        read_photo(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])


@pytest.mark.parametrize(
    "array",
    [CLEAN, CLEAN.astype(np.uint16) * 257, CLEAN / 255, np.dstack([CLEAN, np.full(CLEAN.shape[:2], 255, np.uint8)])],
)
def test_arrays_of_each_type_give_the_same_pixels(array):
    assert difference(read_photo(array)) == 0


@pytest.mark.parametrize(
    "array", [CLEAN.astype(float), CLEAN.astype(int), CLEAN.transpose(2, 0, 1), CLEAN[:0], np.full((2, 2), np.nan)]
)
def test_an_ambiguous_array_is_refused(array):
    with pytest.raises(InputError):
        read_photo(array)
