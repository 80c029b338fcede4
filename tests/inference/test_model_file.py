import json
import zipfile

import numpy as np
import pytest
from samples import ROOT, iou, portrait

from standout import OptionError, Segmenter
from standout.inference.model_file import BUILT_IN, open_model


def test_best_is_the_file_of_balanced_with_all_its_patches():
    best, balanced = open_model("best"), open_model("balanced")
    assert best.path == balanced.path
    assert best.preset.patches == 4
    assert best.preset.size > balanced.preset.size
    assert open_model(f"{best.path}:best").preset == best.preset


def test_fast_is_under_8_megabytes():
    assert open_model("fast").path.stat().st_size < 8e6


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_shipped_file_holds_only_json_and_onnx_and_names_its_data(name):
    model = open_model(name)
    assert {entry.rpartition(".")[2] for entry in zipfile.ZipFile(model.path).namelist()} == {"json", "onnx"}
    assert model.manifest["data"] == [{"name": "DUTS-TR", "photos": 10553}]


@pytest.mark.parametrize(("name", "maps"), [("srm", 3), ("ram", 5)])
def test_a_papers_file_runs_like_any_model(name, maps, balanced):
    path = ROOT / "zoo" / f"{name}.standout"
    subject = Segmenter(path).segment(portrait())
    assert path.stat().st_size < 40e6
    assert len(subject.prediction.named()) == maps
    assert iou(subject.mask, balanced.segment(portrait()).mask) > 0.5


def test_other_devices_get_the_same_weights_in_floats(balanced):
    floats = Segmenter(threads=1)
    floats.runtime(True).in_floats = True
    expected, found = (segmenter.segment(portrait()) for segmenter in (balanced, floats))
    assert b"MatMulInteger" not in floats.model.graph("look.float")
    assert not np.array_equal(found.prediction.logits, expected.prediction.logits)
    assert iou(found.mask, expected.mask) > 0.97


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(tmp_path / "new.standout", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": 99, "presets": {}}))
    with pytest.raises(OptionError, match="upgrade standout"):
        open_model(tmp_path / "new.standout")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"model": "u2net"}, "choose fast, balanced, best"),
        ({"model": __file__}, "not a standout model"),
        ({"patches": 5}, "0 to 4"),
        ({"device": "abacus"}, "device abacus is not available"),
    ],
)
def test_a_wrong_model_option_names_the_way_out(arguments, cause):
    with pytest.raises(OptionError, match=cause):
        Segmenter(**arguments)
