from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image
from samples import files, iou, portrait, records, save, standout

from standout.jobs.job import Job
from standout.jobs.plan import plan
from standout.jobs.video.clip import track
from standout.jobs.video.source import Frame, Source
from standout.jobs.video.steady import Follower, Steadier
from standout.photos.photo import Photo
from standout.subject.framing import Box
from standout.subject.options import Style

STILL = np.asarray(portrait((160, 128)))
TIMES = [0, 40, 80, 200, 240, 500]  # milliseconds: a variable frame rate


def write_video(path, frames, times=TIMES, rotation=0, full_range=False):
    with av.open(path, "w") as out:
        video = out.add_stream("libx264", 25, {"crf": "8"})
        codec = video.codec_context
        codec.height, codec.width = frames[0].shape[:2]
        codec.pix_fmt = "yuv444p"
        video.time_base = codec.time_base = Fraction(1, 1000)
        codec.color_range, codec.colorspace = 1 + full_range, 1
        video.set_display_rotation(rotation)
        audio = out.add_stream("aac", 44100, layout="mono")
        for pixels, time in zip(frames, times, strict=False):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame = frame.reformat(format="yuv444p", dst_colorspace="ITU709", dst_color_range=1 + full_range)
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            out.mux(video.encode(frame))
        tone = av.AudioFrame.from_ndarray(np.sin(np.arange(22050, dtype=np.float32) / 16)[None] / 2, "fltp", "mono")
        tone.sample_rate, tone.pts = 44100, 0
        out.mux([*video.encode(None), *audio.encode(tone), *audio.encode(None)])
    return path


def read_video(path):
    with path.open("rb") as file:
        return list(Source(file, path.name, 250).frames())


@pytest.fixture
def convert(fast):
    def convert(source, target, style=None):
        style = style or Style()
        return Job(fast, style).run(*plan([str(source)], str(target), style).tasks, alone=True)

    return convert


@pytest.mark.parametrize(("suffix", "background"), [("webm", None), ("mov", None), ("mp4", "blue")])
def test_alpha_times_sound_and_odd_sizes_survive(convert, fast, tmp_path, suffix, background):
    still = STILL[:127, :159]
    source, target = write_video(tmp_path / "in.mp4", [still] * 6), tmp_path / f"out.{suffix}"
    style = Style.of(background=background)
    assert convert(source, target, style).error is None
    frames = read_video(target)
    assert [1000 * (frame.seconds - frames[0].seconds) for frame in frames] == pytest.approx(TIMES, abs=1)
    assert frames[0].photo.size == (159, 127)
    if not background:
        assert iou(frames[-1].photo.alpha, fast.segment(still).mask) > 0.9
    with av.open(target) as container:
        sound = list(container.decode(audio=0))
    assert sum(part.samples / part.sample_rate for part in sound) == pytest.approx(0.5, abs=0.08)
    assert max(np.abs(part.to_ndarray()).max() for part in sound) > 0.4
    assert convert(source, target, style).status == "already done"


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, -90])
def test_rotation_and_colour_range_survive(convert, tmp_path, rotation, full_range):
    stored = np.rot90(STILL, -rotation // 90)
    source = write_video(tmp_path / "in.mp4", [stored] * 2, rotation=rotation, full_range=full_range)
    convert(source, tmp_path / "out.mp4", Style.of("crop", aspect="160:128"))
    with av.open(tmp_path / "out.mp4") as container:
        frame = next(container.decode(video=0))
    assert (frame.rotation, frame.color_range) == (0, 1 + full_range)
    assert np.abs(read_video(tmp_path / "out.mp4")[0].photo.rgb.astype(int) - STILL).mean() < 5


def test_a_frame_with_no_subject_is_kept_with_an_empty_mask(tmp_path):
    source = write_video(tmp_path / "in.mp4", [STILL, STILL, np.full_like(STILL, 200), STILL])
    [record] = records(standout("mask", source, "-m", "fast", "-o", tmp_path / "frames", "--json"))
    assert (record["frames"], record["frames_with_subject"]) == (4, 3)
    assert [np.asarray(Image.open(path)).max() for path in sorted(tmp_path.glob("frames/*.png"))] == [255, 255, 0, 255]
    assert (tmp_path / "frames/frames.csv").read_text().splitlines()[-1] == "000003.png,0.200000"


def test_a_shorter_video_leaves_no_old_frames(convert, tmp_path):
    for count in 4, 2:
        convert(write_video(tmp_path / "in.mp4", [STILL] * count), tmp_path / "frames")
    assert list(files(tmp_path / "frames")) == ["000000.png", "000001.png", "frames.csv"]


def test_another_programs_frames_are_not_replaced(convert, tmp_path):
    save(portrait(), tmp_path / "frames/000001.png")
    assert "--overwrite" in convert(write_video(tmp_path / "in.mp4", [STILL] * 2), tmp_path / "frames").error
    assert list(files(tmp_path / "frames")) == ["000001.png"]


def test_a_container_with_no_alpha_is_refused_before_any_work(tmp_path):
    done = standout("cut", tmp_path / "not even there.mp4", "-o", tmp_path / "out.mp4", status=2)
    assert "webm, mov or png" in done.message


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_truncated_video_fails_and_leaves_nothing(convert, tmp_path, suffix):
    frames = [np.roll(STILL, 7 * index, 1) for index in range(12)]
    source = write_video(tmp_path / f"in.{suffix}", frames, range(0, 3000, 250))
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    assert "truncated" in convert(source, tmp_path / "out.webm").error
    assert list(files(tmp_path)) == [source.name]


def as_frames(pictures):
    return [Frame(Photo(pixels), index, 1, index / 25) for index, pixels in enumerate(pictures)]


def test_sensor_noise_changes_the_mask_half_as_much(fast):
    random = np.random.default_rng(0)
    still = np.asarray(portrait((320, 256)))
    noisy = [(still + random.normal(0, 5, still.shape)).clip(0, 255).astype(np.uint8) for _ in range(14)]
    alone = np.array([subject.mask for subject in fast.map(noisy)], int)
    tracked = np.array([tracked.subject.mask for tracked in track(as_frames(noisy), fast)], int)
    assert np.abs(np.diff(tracked, axis=0)).mean() <= 0.5 * np.abs(np.diff(alone, axis=0)).mean()


def test_a_scene_cut_starts_afresh(fast):
    other = np.ascontiguousarray(STILL[::-1, ::-1])
    tracked = list(track(as_frames([STILL, STILL, other]), fast))
    assert [frame.starts_scene for frame in tracked] == [True, False, True]
    assert np.array_equal(tracked[-1].subject.mask, fast.segment(other).mask)


def test_a_moving_subject_leaves_no_ghost():
    steadier = Steadier()
    for left in range(10, 100, 12):
        rgb, matte = np.full((120, 160, 3), 90, np.uint8), np.zeros((120, 160), np.uint8)
        rgb[40:80, left : left + 40], matte[40:80, left : left + 40] = (200, 40, 40), 255
        assert np.abs(steadier.steady(rgb, matte).astype(int) - matte).max() < 40


def test_a_crop_follows_a_jittering_subject_smoothly():
    follower, lefts = Follower(), []
    for index in range(60):
        left = 100 + 4 * index + 6 * (index % 2)
        window = follower.window(np.zeros((200, 600), np.uint8), Box(left, 50, left + 60, 150), (200, 200), index / 25)
        assert window.left <= left <= window.right - 60
        lefts.append(window.left)
    assert 0 <= np.diff(lefts).min() <= np.diff(lefts).max() <= 5
