import os
import resource
import signal
import subprocess
import time

import pytest
from PIL import Image
from samples import COMMAND, encoded, files, photo_folder, portrait, save, standout

from standout import OptionError
from standout.jobs.job import Job
from standout.jobs.plan import plan
from standout.photos.write import FORMATS
from standout.subject.options import Style


@pytest.fixture
def run(fast, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*inputs, out=None, style=None, format=None, overwrite=False):
        style = style or Style()
        return list(Job(fast, style, overwrite=overwrite).run_all(plan(inputs, out, style, format).tasks))

    return run


def statuses(results):
    return [result.status for result in results]


def test_the_tree_is_mirrored_and_shared_stems_stay_apart(run, tmp_path):
    for name in "a/1.jpg", "b/1.jpg", "b/1.png", "b/1.jpg.webp", "b/c/写真 2.JPG", ".hidden/3.jpg":
        save(portrait(), tmp_path / "in" / name)
    (tmp_path / "in/no extension").write_bytes(encoded(portrait(), "jpeg"))
    (tmp_path / "in/notes.txt").write_text("BMW, red")
    (tmp_path / "in/a/loop").symlink_to(tmp_path / "in")
    run("in")
    expected = ["a/1.png", "b/1.jpg.png", "b/1.jpg.webp.png", "b/1.png.png", "b/c/写真 2.png", "no extension.png"]
    assert sorted(files(tmp_path / "in.cut")) == expected
    assert plan(["in"], None, Style()).passed_over == 2


def test_inputs_with_one_name_keep_their_folders(run, tmp_path):
    run(*(str(save(portrait(), tmp_path / folder / "1.jpg")) for folder in "ab"), out="out")
    assert list(files(tmp_path / "out")) == ["a/1.png", "b/1.png"]


def test_an_output_folder_inside_the_input_is_not_read_back(run, tmp_path):
    photo_folder(tmp_path / "in", 2)
    run("in", out="in/out")
    assert statuses(run("in", out="in/out")) == ["already done"] * 2


def test_a_folder_cannot_be_its_own_output(run, tmp_path):
    photo_folder(tmp_path / "in", 1)
    with pytest.raises(OptionError, match="mixed with the inputs"):
        run("in", out="./in/")


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_no_input_is_overwritten_by_any_name(run, tmp_path, link):
    before = save(portrait(), tmp_path / "photo.png").read_bytes()
    if link:
        link("photo.png", "other.png")
    [result] = run("photo.png", out="other.png" if link else "./photo.png", overwrite=True)
    assert "would replace the input" in result.error
    assert (tmp_path / "photo.png").read_bytes() == before


@pytest.mark.parametrize("format", FORMATS)
def test_a_rerun_skips_only_the_very_same_result(run, tmp_path, format):
    photo = save(portrait(), tmp_path / "photo.bmp")
    [first], [second] = run("photo.bmp", format=format), run("photo.bmp", format=format)
    assert (first.status, second.status, second.facts) == ("written", "already done", first.facts)
    before = photo.stat()
    save(portrait().transpose(Image.Transpose.FLIP_LEFT_RIGHT), photo)  # the same length and, below, the same time
    os.utime(photo, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert statuses(run("photo.bmp", format=format)) == ["written"]
    assert statuses(run("photo.bmp", format=format, style=Style(trim=True))) == ["written"]


def test_a_result_that_was_edited_is_kept_unless_overwriting(run, tmp_path):
    save(portrait(), tmp_path / "photo.jpg")
    run("photo.jpg")
    edited = save(Image.open("photo.cut.png").rotate(90), tmp_path / "photo.cut.png").read_bytes()
    assert "--overwrite" in run("photo.jpg")[0].error
    assert (tmp_path / "photo.cut.png").read_bytes() == edited
    assert statuses(run("photo.jpg", overwrite=True)) == ["written"]


@pytest.mark.parametrize("format", FORMATS)
def test_gps_and_other_exif_do_not_pass_to_the_output(run, tmp_path, format):
    exif = Image.Exif()
    exif[271] = "Secret Camera"
    exif.get_ifd(0x8825)[2] = (51.0, 30.0, 0.0)
    portrait().save(tmp_path / "photo.jpg", exif=exif, comment="Secret comment", xmp=b"<Secret/>")
    [result] = run("photo.jpg", format=format, style=Style.of("crop", aspect=1))
    assert b"Secret" not in (tmp_path / result.output).read_bytes()
    assert not Image.open(result.output).getexif().get_ifd(0x8825)


def test_a_bad_file_is_named_and_does_not_stop_the_rest(tmp_path):
    folder = photo_folder(tmp_path / "in", 2)
    (folder / "000 empty.jpg").touch()
    (folder / ".DS_Store").touch()
    done = standout("cut", folder, "-m", "fast", status=1)
    assert "000 empty.jpg: the file is empty" in done.message
    assert done.message.splitlines()[-1] == "1 failed, 2 written, 1 hidden or not photos"


def test_a_full_disk_leaves_no_partial_file(tmp_path):
    folder = photo_folder(tmp_path / "in", 2)
    done = standout(
        "cut", folder, "-m", "fast", status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))
    )
    assert "cannot write" in done.message
    assert files(tmp_path / "in.cut") == {}


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes_to_the_same_bytes(tmp_path, stop):
    folder, out = photo_folder(tmp_path / "in", 60), tmp_path / "out"
    standout("cut", folder, "-m", "fast")
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 - a background job inherits it ignored
    with subprocess.Popen([*COMMAND, "cut", folder, "-m", "fast", "-o", out], preexec_fn=restore) as process:
        while not (out / "003.png").exists() and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(stop)
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    assert len(files(out)) < 60
    assert "already done" in standout("cut", folder, "-m", "fast", "-o", out).message
    assert files(out) == files(tmp_path / "in.cut")
