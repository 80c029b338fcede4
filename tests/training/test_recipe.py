import shutil

import pytest
import torch
from samples import disc_dataset

from standout import OptionError
from standout.evaluation.pairs import open_dataset
from standout.nets.build import build_network
from standout.training.learner import rate_groups
from standout.training.losses import stage_loss
from standout.training.recipe import built_in_recipes, load_recipe
from standout.training.split import split


@pytest.mark.parametrize("name", built_in_recipes())
def test_every_phase_of_a_built_in_recipe_trains_some_of_its_network(name):
    recipe = load_recipe(name)
    with torch.device("meta"):
        network = build_network(recipe.network, recipe.options | ({"attention": True} if name == "finetune" else {}))
    assert all(rate_groups(network, phase) for phase in recipe.phases)


def test_a_file_extends_a_recipe_and_overrides_come_last(tmp_path):
    text = 'extends = "srm-short"\r\noptions.stages = 2\r\n[phases]\r\nfull = false\r\nsmall.batch = 2\r\n'
    (tmp_path / "my run.toml").write_text(text, encoding="utf-8-sig")
    recipe = load_recipe(str(tmp_path / "my run.toml"), ["phases.small.batch=3"])
    assert (recipe.name, recipe.options) == ("my run", {"fold": True, "stages": 2})
    assert [(phase.name, phase.batch, phase.sizes) for phase in recipe.phases] == [("small", 3, (193,))]


def test_a_budget_is_shared_as_the_recipe_shares_its_own():
    assert [phase.steps for phase in load_recipe("ram-paper").within(100, None).phases] == [40, 40, 20]


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("phases.joint.bacth=2", "phases.joint.bacth: no such setting"),
        ("phases.joint.batch=0", "phases.joint.batch"),
        ("presets.srm.szie=99", "presets.srm.szie: no such setting"),
        ("network=srm", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_named(override, cause):
    with pytest.raises(OptionError, match=cause):
        load_recipe("srm-paper", [override])


def test_copies_of_a_photo_stay_on_one_side_of_the_split(tmp_path):
    for file in list(disc_dataset(tmp_path, 20).glob("*/*")):
        shutil.copy(file, file.with_stem(f"copy{file.stem}"))
    training, validation = split(open_dataset(tmp_path).pairs, 300)
    assert (len(training), len(validation)) == (36, 4)
    assert not {pair.photo.read_bytes() for pair in training} & {pair.photo.read_bytes() for pair in validation}


def test_rams_equation_5_doubles_the_weight_of_each_step():
    shares = load_recipe("ram-paper").phases[1].shares
    steps, ones = [torch.full((1, 1, 2, 2), float(index)) for index in range(5)], torch.ones(1, 1, 4, 4)
    expected = sum(2 ** (index + 1) * torch.log1p(torch.exp(-step.mean())) for index, step in enumerate(steps)) / 2**5
    assert stage_loss(steps, ones, ones, {"cross_entropy": 1}, shares) == pytest.approx(float(expected))
