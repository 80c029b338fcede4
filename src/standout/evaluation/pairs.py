"""A data set as it is distributed: photos and masks, paired by stem."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from standout.errors import InputError
from standout.photos.photo import Photo
from standout.photos.read import SUFFIXES, opened, read_photo

_MASK_WORDS = re.compile(r"masks?|gts?|ground ?truths?|annotations?|labels?|mattes?|alphas?|segmentation ?class")
_PHOTO_WORDS = re.compile(r"(jpeg ?)?images?|imgs?|ims?|photos?|pictures?|rgb|originals?|inputs?")
_MASK_ENDING = re.compile(r"[-_.](mask|gt|matte|alpha)$", re.IGNORECASE)
_VOC_MASKS = "segmentationclass"
_VOC_IGNORED = 255
_FLAGS = "name the folders with --images and --masks"


@dataclass(frozen=True)
class Truth:
    mask: np.ndarray  # uint8, 255 on the subject
    counted: np.ndarray | None = None  # bool, where some pixels are neither subject nor background


@dataclass(frozen=True)
class Pair:
    name: str
    mask: Path
    photo: Path | None = None
    classes: bool = False  # the mask holds VOC's class numbers

    def read(self) -> tuple[Photo, Truth]:
        assert self.photo is not None
        photo, truth = read_photo(self.photo), self.read_truth()
        if truth.mask.shape[::-1] != photo.size:
            height, width = truth.mask.shape
            raise InputError(
                f"{self.mask}: the mask is {width}x{height} and its photo {photo.size[0]}x{photo.size[1]};"
                " save them at one size"
            )
        return photo, truth

    def read_truth(self) -> Truth:
        if not self.classes:
            return Truth(read_mask(self.mask))
        with opened(self.mask, str(self.mask)) as image:
            classes = np.asarray(image)
        counted = classes != _VOC_IGNORED
        return Truth(((classes > 0) & counted) * np.uint8(255), counted)


@dataclass(frozen=True)
class Dataset:
    name: str
    pairs: list[Pair]
    notes: list[str] = field(default_factory=list)  # what was left out, to be shown to the user

    @property
    def fingerprint(self) -> str:
        """Changes with the files' names and sizes."""
        files = [(pair.name, file.stat().st_size) for pair in self.pairs for file in (pair.photo, pair.mask) if file]
        return hashlib.sha256(repr(files).encode()).hexdigest()


def read_grey(path: Path) -> np.ndarray:
    """A mask or a saved map as 8-bit grey. Of a cutout, its alpha."""
    with opened(path, str(path)) as image:
        if image.mode.startswith("I") and np.asarray(image).max() < 256:  # labels, stored in 16 or 32 bits
            return np.asarray(image).astype(np.uint8)
        if image.mode[0] not in "IF" and not image.has_transparency_data:
            return np.asarray(image.convert("L"))
        photo = read_photo(image, str(path))
        return cv2.cvtColor(photo.rgb, cv2.COLOR_RGB2GRAY) if photo.alpha is None else photo.alpha


def read_mask(path: Path) -> np.ndarray:
    """A true mask with 255 on the subject, also where it was stored as 0 and 1, or as one colour on black."""
    mask = read_grey(path)
    top = mask.max()
    if 0 < top < 255 and ((mask == 0) | (mask == top)).all():
        return (mask > 0) * np.uint8(255)
    if 0 < top <= 128:
        raise InputError(f"{path}: its greys stop at {top}, so it would count as empty; save the subject as white")
    return mask


def by_stem(files: Iterable[Path], folder: Path) -> dict[str, Path]:
    """Files by their path below `folder`, without its extension or an ending such as `_mask`."""
    found: dict[str, Path] = {}
    for file in files:
        stem = _MASK_ENDING.sub("", file.relative_to(folder).with_suffix("").as_posix())
        if stem in found:
            raise InputError(f"{file} and {found[stem].name} share a stem, so neither can be paired; rename one")
        found[stem] = file
    return found


def pictures(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [Path(parent, name) for name in names if name[0] != "." and Path(name).suffix.lower() in SUFFIXES]
    return sorted(found)


def open_dataset(
    root: Path, images: Path | None = None, masks: Path | None = None, need_photos: bool = True
) -> Dataset:
    """Pair the photos and masks under `root`. `images` and `masks` name their folders, from `root` or in full."""
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    images, masks = (folder and (root / folder if (root / folder).is_dir() else folder) for folder in (images, masks))
    masks = masks or _only(root, _MASK_WORDS, "masks")
    if masks is None:
        photo_files, mask_files = _side_by_side(root, need_photos)
        images = masks = root
    else:
        mask_files = pictures(masks)
        if need_photos and images is None:
            images = _photo_folder(masks)
        photo_files = pictures(images) if need_photos and images else []
    mask_of = by_stem(mask_files, masks)
    if not mask_of:
        raise InputError(f"{root}: no masks found; {_FLAGS}")
    classes = masks.name.lower() == _VOC_MASKS
    photo_of = by_stem(photo_files, images or root)
    notes = []
    if need_photos:
        if orphans := [mask_of[stem] for stem in mask_of if stem not in photo_of]:
            raise InputError(f"no photo for {some(orphans)}; add the photos or remove the masks")
        if unlabelled := [photo_of[stem] for stem in photo_of if stem not in mask_of]:
            if not classes:
                raise InputError(f"no mask for {some(unlabelled)}; add the masks or remove the photos")
            notes.append(f"{len(unlabelled)} photos have no mask and are left out")
    pairs = [Pair(stem, mask, photo_of.get(stem), classes) for stem, mask in mask_of.items()]
    return Dataset(root.resolve().name, pairs, notes)


def some(files: Sequence[Path | str]) -> str:
    return ", ".join(map(str, files[:3])) + (f" and {len(files) - 3} more" if len(files) > 3 else "")


def _folders(parent: Path) -> list[Path]:
    return sorted(path for path in parent.iterdir() if path.is_dir() and not path.name.startswith((".", "__")))


def _named(folder: Path, words: re.Pattern[str]) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", folder.name).lower()
    return re.search(rf"\b({words.pattern})\b", spaced) is not None


def _only(root: Path, words: re.Pattern[str], kind: str) -> Path | None:
    """The one folder with such a name, at the shallowest depth that has any: archives often add a level or two."""
    level = [root]
    for _ in range(3):
        level = [folder for parent in level for folder in _folders(parent)]
        found = [folder for folder in level if _named(folder, words)]
        found = [folder for folder in found if folder.name.lower() == _VOC_MASKS] or found
        if len(found) > 1:
            raise InputError(f"{root}: the {kind} could be in {some(found)}; {_FLAGS}")
        if found:
            return found[0]
    return None


def _photo_folder(masks: Path) -> Path:
    siblings = [folder for folder in _folders(masks.parent) if folder != masks]
    named = [folder for folder in siblings if _named(folder, _PHOTO_WORDS) and not _named(folder, _MASK_WORDS)]
    named = [folder for folder in named if folder.name != "ImageSets"]  # VOC's lists of names
    if len(named or siblings) != 1:
        raise InputError(f"{masks}: cannot tell which folder beside it holds the photos; {_FLAGS}")
    return (named or siblings)[0]


def _side_by_side(folder: Path, need_photos: bool) -> tuple[list[Path], list[Path]]:
    """One folder: a mask is `101_mask.png`, or else the PNG beside `101.jpg`, or any file of a folder of masks."""
    files = pictures(folder)
    marked = any(_MASK_ENDING.search(file.stem) for file in files)
    groups = defaultdict(list)
    for file in files:
        groups[bool(_MASK_ENDING.search(file.stem)) if marked else file.suffix.lower() == ".png"].append(file)
    if not need_photos and not groups[True]:
        return [], files
    if not groups[False] and need_photos:
        raise InputError(f"{folder}: cannot tell photos from masks; {_FLAGS}")
    return groups[False], groups[True]
