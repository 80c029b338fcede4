import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import decoded

from standout import OptionError, Subject
from standout.inference.predict import Prediction
from standout.photos.photo import Photo
from standout.photos.write import FORMATS
from standout.subject.options import Margin, Style

GREEN = (0, 200, 0)


def subject_with(mask, colour=(255, 255, 255)):
    share = mask[..., None] / 255
    rgb = (share * colour + (1 - share) * GREEN).round().astype(np.uint8)
    return Subject(Photo(rgb), Prediction([np.zeros((2, 2), np.float32)], confidence=0.9), mask)


def block(box=(60, 40, 120, 140), size=(300, 200), soft=0):
    mask = np.zeros(size[::-1], np.uint8)
    mask[box[1] : box[3], box[0] : box[2]] = 255
    return cv2.GaussianBlur(mask, (0, 0), soft) if soft else mask


@pytest.mark.parametrize("colour", [(255, 255, 255), (120, 60, 90), (0, 0, 0)])
def test_a_colour_at_half_alpha_stays_that_colour(colour):
    rgba = np.asarray(subject_with(block(soft=3), colour).cutout(), int)
    assert np.abs(rgba[rgba[..., 3] > 20][:, :3] - colour).max() <= 12


def test_without_true_colours_the_photos_pixels_are_kept():
    subject = subject_with(block(soft=3))
    rgba = np.asarray(subject.cutout(true_colours=False))
    assert np.array_equal(rgba[subject.mask > 0][:, :3], subject.photo.rgb[subject.mask > 0])


@pytest.mark.parametrize("options", [{}, {"trim": True, "margin": 5}, {"canvas": "90x70"}])
def test_transparent_pixels_keep_nothing_of_the_background(options):
    rgba = np.asarray(subject_with(block(soft=3)).cutout(**options))
    assert not rgba[rgba[..., 3] == 0].any()


def test_no_green_rim_shows_on_black():
    red, green, _ = np.asarray(subject_with(block(soft=3)).cutout("black"), int).transpose(2, 0, 1)
    assert (green - red).max() <= 5


@pytest.mark.parametrize(
    "background", ["#ff00ff", "ff00ff", "magenta", (255, 0, 255), Image.new("RGB", (7, 9), "magenta")]
)
def test_a_background_gives_an_opaque_picture(background):
    picture = subject_with(block()).cutout(background)
    assert (picture.mode, picture.getpixel((0, 0)), picture.getpixel((90, 90))) == (
        "RGB",
        (255, 0, 255),
        (255, 255, 255),
    )


def test_a_blurred_background_has_no_glow_of_the_subject():
    assert subject_with(block()).cutout("blur").getpixel((57, 90)) == pytest.approx(GREEN, abs=3)


def test_jpeg_is_flattened_on_white():
    subject = subject_with(block(), colour=(200, 0, 0))
    assert decoded(subject.encode(Style(), FORMATS["jpeg"])).getpixel((5, 5)) == (255, 255, 255)


@pytest.mark.parametrize("scale", [1, 10])
def test_a_speck_does_not_widen_the_box_but_a_second_subject_does(scale):
    mask = block((60 * scale, 40 * scale, 120 * scale, 140 * scale), (300 * scale, 200 * scale))
    mask[5 * scale : 8 * scale, 280 * scale : 283 * scale] = 255
    assert subject_with(mask).box == tuple(scale * side for side in (60, 40, 120, 140))
    mask[150 * scale : 180 * scale, 200 * scale : 230 * scale] = 255
    assert subject_with(mask).box == tuple(scale * side for side in (60, 40, 230, 180))


def test_trim_and_canvas_place_the_subject():
    subject = subject_with(block())
    assert subject.cutout(trim=True).size == (60, 100)
    assert subject.cutout(trim=True, margin="10px").size == (80, 120)
    canvas = subject.cutout(canvas="1000x1000", margin="10%")
    assert (canvas.size, canvas.getbbox()) == ((1000, 1000), (260, 100, 740, 900))


@given(
    left=st.integers(0, 240),
    top=st.integers(0, 140),
    aspect=st.floats(0.31, 4.9),
    margin=st.sampled_from([None, "5%", 0]),
)
def test_a_crop_has_its_shape_and_keeps_a_subject_that_fits(left, top, aspect, margin):
    crop = np.asarray(subject_with(block((left, top, left + 60, top + 60))).crop(aspect, margin))
    assert abs(crop.shape[1] - aspect * crop.shape[0]) <= 1 + aspect
    assert (crop[..., 0] == 255).sum() == 60 * 60


def test_a_crop_that_cannot_hold_the_subject_keeps_its_top():
    mask = block((100, 30, 200, 190))
    mask[10:30, 140:160] = 255
    assert np.asarray(subject_with(mask).crop("3:1"))[0, :, 0].sum() == 20 * 255


@pytest.mark.parametrize(("text", "margin"), [("5%", Margin(0.05)), (0.05, Margin(0.05)), ("20", Margin(pixels=20))])
def test_margins_are_shares_or_pixels(text, margin):
    assert Style.of(trim=True, margin=text).margin == margin


@pytest.mark.parametrize(
    "options",
    [
        {"background": "no-such-colour"},
        {"background": "#ffffff80"},
        {"canvas": "0x10"},
        {"canvas": "99999x99999"},
        {"canvas": "10x10", "margin": "5px"},
        {"trim": True, "margin": "50%"},
        {"margin": "5%"},
        {"kind": "crop", "aspect": "1:0"},
        {"kind": "crop", "aspect": "nan"},
    ],
)
def test_wrong_options_are_refused(options):
    with pytest.raises(OptionError):
        Style.of(**options)
