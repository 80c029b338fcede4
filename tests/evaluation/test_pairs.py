from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from samples import disc, disc_dataset, save

from standout import InputError
from standout.evaluation.pairs import open_dataset, read_mask


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        ("images", "masks"),
        ("DUTS-TR-Image", "DUTS-TR-Mask"),
        ("images", "ground_truth_mask"),
        ("imgs", "gt"),
        ("Imgs", "GT"),
        ("DUT-OMRON/image", "DUT-OMRON/annotations"),
        ("Imgs", "Imgs"),
    ],
)
def test_layouts_pair_by_stem(tmp_path, images, masks):
    disc_dataset(tmp_path, 2, images, masks)
    (tmp_path / images / "._0.jpg").touch()
    pairs = open_dataset(tmp_path).pairs
    assert [(pair.photo, pair.mask) for pair in pairs] == [
        (tmp_path / images / f"{n}.jpg", tmp_path / masks / f"{n}.png") for n in "01"
    ]


def test_voc_takes_any_class_ignores_255_and_leaves_out_photos_with_no_mask(tmp_path):
    classes = Image.fromarray(np.array([[0, 1, 15, 255]], np.uint8), "P")
    classes.putpalette(list(range(256)) * 3)
    for name in "JPEGImages/1.jpg", "JPEGImages/2.jpg", "Annotations/1.png", "SegmentationObject/1.png":
        save(Image.new("RGB", (4, 1)), tmp_path / name)
    save(classes, tmp_path / "SegmentationClass/1.png")
    (tmp_path / "ImageSets").mkdir()
    dataset = open_dataset(tmp_path)
    [truth] = (pair.read()[1] for pair in dataset.pairs)
    assert (truth.mask.tolist(), truth.counted.tolist()) == ([[0, 255, 255, 0]], [[True, True, True, False]])
    assert dataset.notes == ["1 photos have no mask and are left out"]


def test_an_ambiguous_layout_asks_for_the_flags(tmp_path):
    disc_dataset(disc_dataset(tmp_path), masks="labels")
    with pytest.raises(InputError, match="--images and --masks"):
        open_dataset(tmp_path)
    assert len(open_dataset(tmp_path, Path("images"), Path("labels")).pairs) == 4


@pytest.mark.parametrize(
    ("removed", "cause"), [("images/1.jpg", "no photo for .*1.png"), ("masks/1.png", "no mask for .*1.jpg")]
)
def test_an_unpaired_file_is_named(tmp_path, removed, cause):
    (disc_dataset(tmp_path) / removed).unlink()
    with pytest.raises(InputError, match=cause):
        open_dataset(tmp_path)


def test_a_mask_of_another_size_is_named(tmp_path):
    save(Image.new("L", (5, 5)), disc_dataset(tmp_path) / "masks/0.png")
    with pytest.raises(InputError, match="the mask is 5x5 and its photo 64x64"):
        open_dataset(tmp_path).pairs[0].read()


def with_palette(ones):
    image = Image.fromarray(ones, "P")
    image.putpalette([0, 0, 0, 128, 0, 0])
    return image


@pytest.mark.parametrize(
    "stored",
    [
        Image.fromarray,
        with_palette,
        lambda ones: Image.fromarray(ones > 0),
        lambda ones: Image.fromarray(ones.astype(np.uint16)),
        lambda ones: Image.fromarray(ones * np.uint16(65535)),
        lambda ones: Image.fromarray(ones * 255).convert("RGB"),
        lambda ones: Image.fromarray(ones * 255).convert("RGBA"),
        lambda ones: Image.fromarray(np.dstack([ones * 0, ones * 255])),
    ],
)
def test_masks_as_they_are_stored_read_alike(tmp_path, stored):
    mask = np.asarray(disc(0)[1])
    assert np.array_equal(read_mask(save(stored(mask // 255), tmp_path / "mask.png")), mask)
