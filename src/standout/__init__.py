"""Find the subject of a photo: `standout.segment("photo.jpg").cutout().save("out.png")`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from standout.errors import InputError, NoSubjectError, OptionError, StandoutError, TooLargeError

if TYPE_CHECKING:
    from standout.jobs.batches import SegmentBatch
    from standout.subject.segmenter import Segmenter, segment
    from standout.subject.subject import Subject

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "NoSubjectError",
    "OptionError",
    "SegmentBatch",
    "Segmenter",
    "StandoutError",
    "Subject",
    "TooLargeError",
    "segment",
]

# Imported on first use, so that `standout --help` does not wait for ONNX Runtime.
_MODULES = {
    "SegmentBatch": "jobs.batches",
    "Segmenter": "subject.segmenter",
    "segment": "subject.segmenter",
    "Subject": "subject.subject",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'standout' has no attribute {name!r}")
    return getattr(import_module(f"standout.{_MODULES[name]}"), name)
