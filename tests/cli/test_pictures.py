import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from samples import EXAMPLE, decoded, files, portrait, records, save, standout


def test_cut_writes_a_cutout_beside_its_input(tmp_path, balanced):
    photo = save(portrait(), tmp_path / "photo.jpg")
    [record] = records(standout("cut", photo, "--json"))
    subject = balanced.segment(photo)
    assert np.array_equal(Image.open(tmp_path / "photo.cut.png"), subject.cutout())
    assert record == {
        "input": str(photo),
        "output": str(tmp_path / "photo.cut.png"),
        "status": "written",
        "error": None,
        **subject.facts(),
    }


def test_mask_goes_from_standard_input_to_standard_output(fast):
    done = standout("mask", "-", "-m", "fast", input=EXAMPLE.read_bytes())
    assert np.array_equal(decoded(done.stdout), fast.segment(EXAMPLE).mask)


@pytest.mark.parametrize(
    ("arguments", "size"),
    [(["cut", "--canvas", "300x200", "--background", "white"], (300, 200)), (["crop", "--aspect", "1:2"], (256, 512))],
)
def test_picture_options_reach_the_output(tmp_path, arguments, size):
    standout(*arguments, EXAMPLE, "-m", "fast", "-o", tmp_path / "out.JPG")
    assert (Image.open(tmp_path / "out.JPG").format, Image.open(tmp_path / "out.JPG").size) == ("JPEG", size)


def test_with_no_subject_mask_is_empty_and_cut_writes_nothing(tmp_path):
    wall = save(Image.new("RGB", (80, 60), "beige"), tmp_path / "wall.png")
    assert standout("cut", wall, "-m", "fast", status=1).message == f"standout: {wall}: no subject found\n"
    standout("mask", wall, "-m", "fast")
    assert list(files(tmp_path)) == ["wall.mask.png", "wall.png"]
    assert Image.open(tmp_path / "wall.mask.png").getextrema() == (0, 0)


@pytest.mark.parametrize(("name", "cause"), [("notes.jpg", "not a photo"), ("missing\n.jpg", "No such file")])
def test_a_file_that_is_no_photo_gets_one_line(tmp_path, name, cause):
    (tmp_path / "notes.jpg").write_text("hello")
    [line] = standout("cut", tmp_path / name, status=1).message.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    "arguments",
    [
        ["--device", "abacus"],
        ["--patches", "many"],
        ["-o", "out.gif"],
        ["-o", "out.png", "--format", "webp"],
        ["-b", "gren"],
    ],
)
def test_a_wrong_call_ends_with_status_2(tmp_path, arguments):
    assert len(standout("cut", EXAMPLE, *arguments, status=2, cwd=tmp_path).message.splitlines()) == 1


def test_the_background_photo_is_not_overwritten(tmp_path):
    backdrop = save(portrait(), tmp_path / "backdrop.png")
    assert (
        "would replace the input"
        in standout("cut", EXAMPLE, "-b", backdrop, "-o", backdrop, "--overwrite", status=1).message
    )


def test_models_lists_data_and_licence():
    listing = standout("models").stdout.decode()
    assert listing.count("DUTS-TR") == listing.count("Apache-2.0") == 3


def test_cutting_imports_no_extra(tmp_path):
    code = "import atexit, sys, standout.cli.main as cli; atexit.register(lambda: print(*sys.modules)); cli.main()"
    words = [sys.executable, "-c", code, "cut", EXAMPLE, "-m", "fast", "-o", tmp_path]
    modules = set(subprocess.check_output(words, text=True).split())
    assert "onnxruntime" in modules
    assert not modules & {"torch", "onnx", "scipy", "av", "ray", "fsspec", "fastapi", "pydantic", "matplotlib"}
