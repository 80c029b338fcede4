import itertools
import pickle

import numpy as np
import pytest
from PIL import Image
from samples import EXAMPLE, encoded, iou, portrait

import standout
from standout import NoSubjectError, Segmenter


@pytest.mark.parametrize("model", ["fast", "balanced", "best"])
def test_each_model_finds_the_astronaut(model):
    subject = standout.segment(EXAMPLE, model)
    assert subject.found
    assert 0.5 < subject.confidence <= 1
    assert subject.mask[120, 225] == subject.mask[350, 200] == 255  # her face and her suit
    assert subject.mask[20, 330] == subject.mask[60, 10] == 0  # the wall and the flag


def test_a_path_bytes_an_image_and_an_array_give_one_mask(fast):
    sources = [EXAMPLE, str(EXAMPLE), EXAMPLE.read_bytes(), Image.open(EXAMPLE), np.asarray(Image.open(EXAMPLE))]
    first, *others = fast.map(sources)
    assert all(np.array_equal(first.mask, other.mask) for other in [*others, fast.segment(EXAMPLE)])


def test_map_is_lazy_and_in_order(fast):
    endless = (portrait((width, 64)) for width in itertools.count(64))
    assert [subject.mask.shape[1] for subject in itertools.islice(fast.map(endless), 5)] == [64, 65, 66, 67, 68]


@pytest.mark.parametrize("size", [(1, 1), (2, 1), (1, 40), (17, 9), (2000, 100), (100, 2000), (40000, 20)])
def test_any_shape_gives_a_mask_of_that_shape(size):
    subject = Segmenter("fast", patches=2).segment(portrait(size))
    assert subject.mask.shape == size[::-1]
    assert not subject.found or subject.cutout("blur").size == size


@pytest.mark.parametrize("patches", range(5))
def test_every_number_of_patches_gives_a_usable_mask(fast, patches):
    subject = fast.varied(patches, edges=True).segment(portrait())
    assert len(subject.prediction.steps) == patches
    assert iou(subject.mask, fast.segment(portrait()).mask) > 0.8


@pytest.mark.parametrize("model", ["fast", "balanced"])
@pytest.mark.parametrize(
    "pixels",
    [
        np.full((90, 120, 3), 230, np.uint8),
        np.linspace((40, 90, 200), (200, 220, 255), 200).astype(np.uint8)[:, None].repeat(300, 1),
        np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8),
    ],
    ids=["wall", "sky", "texture"],
)
def test_a_photo_with_no_subject_is_not_found(model, pixels):
    subject = standout.segment(pixels, model)
    assert (subject.found, subject.box, subject.confidence, subject.mask.max()) == (False, None, 0, 0)
    with pytest.raises(NoSubjectError):
        subject.cutout()


@pytest.mark.parametrize("model", ["fast", "best"])
def test_no_patch_repeats_another(model):
    boxes = Segmenter(model, patches=4, edges=False).segment(EXAMPLE).prediction.boxes
    assert len(boxes) == 4
    assert all(np.abs(one - other).max() > 0.1 for one, other in itertools.combinations(boxes, 2))


def test_an_alpha_that_is_already_there_is_multiplied_in(fast):
    image = portrait()
    image.putalpha(128)
    assert fast.segment(encoded(image)).mask.max() == 128


def test_colours_under_full_transparency_change_nothing(fast):
    first = np.array(portrait().convert("RGBA"))
    first[:, 150:, 3] = 0
    second = first.copy()
    second[:, 150:, :3] = (0, 255, 0)
    assert np.array_equal(fast.segment(first).cutout(), fast.segment(second).cutout())


def test_a_segmenter_can_be_pickled(fast):
    assert np.array_equal(pickle.loads(pickle.dumps(fast)).segment(portrait()).mask, fast.segment(portrait()).mask)


def test_explain_has_a_panel_for_each_stage_and_patch(fast):
    without, with_four = (fast.varied(patches, True).segment(portrait()).explain() for patches in (0, 4))
    assert (without.width // 320, with_four.width // 320) == (3, 5)  # two rows of 6 and of 10 panels
