import csv
import json
import shutil

import pytest
from PIL import Image
from samples import disc_dataset, save, standout

from standout.evaluation.tables import COLUMNS, table


def test_saved_maps_need_no_photos_and_print_one_object(tmp_path):
    shutil.rmtree(disc_dataset(tmp_path / "set") / "images")
    scores = json.loads(standout("eval", tmp_path / "set", "--maps", tmp_path / "set/masks", "--json").stdout)
    assert (scores["photos"], scores["mae"]) == (4, 0)
    assert [scores[key] for key in ("s_measure", "max_f", "max_f_pr", "weighted_f", "iou")] == pytest.approx([1] * 5)


def test_every_scores_a_subset_in_the_order_of_names(tmp_path):
    maps = shutil.copytree(disc_dataset(tmp_path / "set", 5) / "masks", tmp_path / "maps")
    for name in "1.png", "3.png":
        (maps / name).unlink()
    scores = json.loads(standout("eval", tmp_path / "set", "--maps", maps, "--every", 2, "--json").stdout)
    assert (scores["photos"], scores["mae"]) == (3, 0)


def test_a_missing_map_is_an_error(tmp_path):
    maps = shutil.copytree(disc_dataset(tmp_path / "set") / "masks", tmp_path / "maps")
    (maps / "2.png").unlink()
    assert "no map for 2" in standout("eval", tmp_path / "set", "--maps", maps, status=1).message


def test_models_stages_and_maps_stand_side_by_side_with_a_report(tmp_path):
    maps = shutil.copytree(disc_dataset(tmp_path / "set") / "masks", tmp_path / "=<b>maps")
    save(Image.new("L", (8, 8)), maps / "0.png")
    options = "--model", "fast", "--patches", 1, "--stages", "--format", "csv", "--report", "report.html"
    done = standout("eval", "set", "--maps", maps.name, *options, cwd=tmp_path)
    rows = [row["method"] for row in csv.DictReader(done.stdout.decode().splitlines())]
    assert rows == [*(f"fast, stage {n}" for n in "1234"), "fast, patch 1", "fast", "'=<b>maps"]
    assert "1 maps were resized" in done.message
    report = (tmp_path / "report.html").read_text()
    assert "<b>" not in report
    assert report.count("<img") == report.count('src="data:') == 1 + 4 * len(rows)


@pytest.mark.parametrize(("form", "name"), [("text", "a_b|c"), ("markdown", r"a\_b\|c"), ("latex", r"a\_b|c")])
def test_a_methods_name_stays_text_in_each_table(form, name):
    assert name in table([dict.fromkeys(COLUMNS, 0.5) | {"method": "a_b|c", "photos": 1}], form)
