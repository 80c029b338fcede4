"""State that is carried from frame to frame."""

import math

import cv2
import numpy as np

from standout.inference.predict import Prediction, to_mask
from standout.photos.photo import resized, within
from standout.subject.framing import Box, place_window, subject_box

THUMBNAIL = (32, 24)
FLOW_PIXELS = 50_000
KEEP = 0.8  # the share of the last mask that stays where the picture has not changed
SAME, CHANGED = 5, 13  # local differences of colour, of 255, between which that share falls to none
PATCH_MARGIN = 0.2
FOLLOW_SECONDS = 0.2


class Cuts:
    def __init__(self) -> None:
        self.last: np.ndarray | None = None

    def starts_scene(self, rgb: np.ndarray) -> bool:
        """Whether this frame is unlike the last in both layout and colour, as a change of light or a pan is not."""
        last, self.last = self.last, resized(rgb, THUMBNAIL)
        if last is None:
            return True
        change = cv2.absdiff(last, self.last).mean()
        return bool(
            change > 60 or (change > 12 and cv2.matchTemplate(last, self.last, cv2.TM_CCOEFF_NORMED)[0, 0] < 0.6)
        )


def next_patch(prediction: Prediction) -> np.ndarray | None:
    """This frame's subject with a margin, in fractions: where the next frame takes its closer look."""
    box = subject_box(to_mask(prediction.logits, (128, 128))) if prediction.found else None
    if box is None:
        return None
    margin = np.maximum(PATCH_MARGIN * np.array(box.size), 8)
    return ((box + np.concatenate([-margin, margin])) / 128).clip(0, 1).astype(np.float32)


class Steadier:
    """Averages masks over time, along the motion, and only where the pixels agree: what moved leaves no ghost."""

    def __init__(self) -> None:
        self.flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self.last: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    def steady(self, rgb: np.ndarray, matte: np.ndarray) -> np.ndarray:
        width, height = within((rgb.shape[1], rgb.shape[0]), FLOW_PIXELS)
        grey = cv2.cvtColor(resized(rgb, (max(64, width), max(64, height))), cv2.COLOR_RGB2GRAY)
        if self.last is not None and matte.any():
            last_rgb, last_grey, last_matte = self.last
            offsets = self._offsets(grey, last_grey, (rgb.shape[1], rgb.shape[0]))
            flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
            moved_rgb, moved = (
                cv2.remap(layer, offsets, np.empty(0), flags, borderMode=cv2.BORDER_REPLICATE)
                for layer in (last_rgb, last_matte)
            )
            red, green, blue = cv2.split(cv2.absdiff(cv2.blur(rgb, (5, 5)), cv2.blur(moved_rgb, (5, 5))))
            change = cv2.dilate(cv2.max(red, cv2.max(green, blue)), np.ones((3, 3), np.uint8))
            keep = cv2.LUT(change, np.interp(np.arange(256), (SAME, CHANGED), (KEEP, 0)).astype(np.float32))
            # Rounded towards this frame, so that a faint remainder cannot stay for ever.
            matte = (matte + np.trunc(keep * cv2.subtract(moved, matte, dtype=cv2.CV_32F))).astype(np.uint8)
        self.last = rgb, grey, matte
        return matte

    def _offsets(self, grey: np.ndarray, last_grey: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Where each pixel was in the last frame. Noise alone must not move anything."""
        flow = self.flow.calc(grey, last_grey, None)  # type: ignore[call-overload]
        flow[cv2.blur(cv2.absdiff(grey, last_grey), (7, 7)) < SAME] = 0
        return cv2.resize(flow * np.array([size[0] / grey.shape[1], size[1] / grey.shape[0]], np.float32), size)


class Follower:
    """A crop window that follows the subject like a camera on a damped head."""

    def __init__(self) -> None:
        self.places: np.ndarray | None = None  # the origin after one smoothing, and after two
        self.seconds = 0.0

    def window(self, mask: np.ndarray, box: Box | None, size: tuple[int, int], seconds: float) -> Box:
        centred = (np.array(mask.shape[::-1]) - size) // 2
        held = centred if self.places is None else self.places[0]
        target = np.array(place_window(mask, box, size)[:2]) if box else held
        if self.places is None:
            self.places = np.array([target, target], float)
        share = 1 - math.exp((self.seconds - seconds) / FOLLOW_SECONDS) if seconds > self.seconds else 0
        self.seconds = seconds
        self.places[0] += share * (target - self.places[0])
        self.places[1] += share * (self.places[0] - self.places[1])
        if box:  # a subject that outruns the window pulls it along
            ends = np.array([box[:2], np.subtract(box[2:], size)])
            self.places[1] += 0.5 * (self.places[1].clip(ends.min(0), ends.max(0)) - self.places[1])
        left, top = (round(value) for value in self.places[1].clip(0, np.array(mask.shape[::-1]) - size))
        return Box(left, top, left + size[0], top + size[1])
