import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageCms
from samples import decoded, encoded, portrait

from standout import InputError
from standout.photos.read import read_photo
from standout.photos.write import FORMATS, Picture

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@given(
    height=st.sampled_from([1, 2, 700]), width=st.sampled_from([1, 3, 900]), channels=st.sampled_from([(), (3,), (4,)])
)
def test_png_is_lossless(height, width, channels):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, *channels), np.uint8)
    assert np.array_equal(decoded(Picture(pixels).encode(FORMATS["png"])), pixels)


@pytest.mark.parametrize("name", FORMATS)
def test_the_profile_and_dpi_survive_every_format(name):
    content = Picture(np.asarray(portrait()), PROFILE, (300, 300)).encode(FORMATS[name])
    photo = read_photo(content)
    assert decoded(content).format.lower() == name
    assert photo.profile == PROFILE
    assert photo.dpi == pytest.approx((300, 300), abs=0.01)


def test_a_pil_image_saves_with_its_profile_and_dpi():
    photo = read_photo(encoded(Picture(np.asarray(portrait()), PROFILE, (300, 300)).image(), "jpeg"))
    assert (photo.profile, photo.dpi) == (PROFILE, (300, 300))


def test_a_picture_too_wide_for_its_format_is_named():
    with pytest.raises(InputError, match="at most 16383"):
        Picture(np.zeros((1, 17000), np.uint8)).encode(FORMATS["webp"])
