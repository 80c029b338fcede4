"""A model is one file: a zip of a JSON manifest and ONNX graphs."""

import json
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from standout.errors import OptionError

FORMAT = 1
SUFFIX = ".standout"
IN_FLOATS = ".float"  # after a graph's name: its twin for devices other than the CPU
SHIPPED = Path(__file__).parent.parent / "models"
BUILT_IN = {"fast": "fast", "balanced": "balanced", "best": "balanced"}  # each name's file

Patches = int | Literal["auto"]


@dataclass(frozen=True)
class Preset:
    """One way to run a file's weights."""

    size: int  # the side of the square that the first pass sees
    patches: Patches = 0
    patch_size: int | None = None  # the side that a patch is seen at, where it is not `size`
    min_gain: float = 0  # the gain in IoU that `auto` must expect from a patch
    min_presence: float = -0.5  # the judge's logit below which a photo has no subject

    def __post_init__(self) -> None:
        if min(self.size, self.patch_size or self.size) < 32:
            raise ValueError("sizes start at 32")


@dataclass(frozen=True)
class ModelFile:
    path: Path
    manifest: dict[str, Any]
    preset: Preset

    def graph(self, name: str) -> bytes:
        try:
            with zipfile.ZipFile(self.path) as archive:
                return archive.read(f"{name}.onnx")
        except (zipfile.BadZipFile, KeyError) as error:
            raise OptionError(f"{self.path}: the model file is damaged ({error}); copy it again") from None

    def holds(self, name: str) -> bool:
        return zipfile.Path(self.path, f"{name}.onnx").exists()

    @property
    def fingerprint(self) -> str:
        """Changes with the weights and the preset, and costs no read of them."""
        with zipfile.ZipFile(self.path) as archive:
            return f"{[entry.CRC for entry in archive.infolist()]} {self.preset}"


def open_model(model: str | os.PathLike[str]) -> ModelFile:
    """A built-in model by name, a file, or one of a file's presets as `FILE:PRESET`."""
    name = os.fspath(model)
    path, preset = Path(name), None
    if isinstance(model, str) and name in BUILT_IN:
        path, preset = SHIPPED / f"{BUILT_IN[name]}{SUFFIX}", name
    elif f"{SUFFIX}:" in name and not path.exists():
        file, _, preset = name.rpartition(":")
        path = Path(file)
    if not path.is_file():
        raise OptionError(f"{name}: no such model; choose {', '.join(BUILT_IN)} or a {SUFFIX} file")
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read("manifest.json"))
        version, presets = manifest["format"], manifest["presets"]
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError):
        raise OptionError(f"{name}: not a standout model, or a damaged one; `standout train` writes them") from None
    if version != FORMAT:
        raise OptionError(f"{name}: model format {version} is newer than this release reads; upgrade standout")
    if preset is not None and preset not in presets:
        raise OptionError(f"{path}: no preset {preset}; it has {', '.join(presets)}")
    return ModelFile(path, manifest, Preset(**presets[preset or next(iter(presets))]))


def write_model(path: Path, manifest: dict[str, Any], graphs: dict[str, bytes]) -> None:
    """Uncompressed: int8 weights hardly shrink, and every start would pay for inflating them."""
    names = [name for name in graphs if not name.endswith(IN_FLOATS)]
    text = json.dumps({"format": FORMAT, **manifest, "graphs": names}, indent=1)
    entries = {"manifest.json": text.encode()} | {f"{name}.onnx": graph for name, graph in graphs.items()}
    partial = path.with_name(f".{path.name}.partial")
    with zipfile.ZipFile(partial, "w") as archive:
        for name, content in entries.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # undated, so equal weights give equal bytes
    partial.replace(path)
