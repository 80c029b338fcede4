import json
import subprocess
import time

import numpy as np
import pytest
import torch
from PIL import Image
from samples import COMMAND, disc, disc_dataset, iou, portrait, standout
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from standout import OptionError, Segmenter
from standout.evaluation.pairs import open_dataset
from standout.inference.model_file import open_model
from standout.inference.predict import sigmoid, to_mask
from standout.nets.build import build_network
from standout.training.batches import JudgeBatches, PhotoBatches, as_floats
from standout.training.composites import EdgeBatches
from standout.training.export import export
from standout.training.fit import Hardware
from standout.training.losses import rims
from standout.training.recipe import load_recipe
from standout.training.restore import restored
from standout.training.run import train
from standout.training.tasks import TASKS, Judging, missed_error
from standout.training.teacher import Teacher
from standout.training.weights import read_weights

TINY = """
network = "product"
pretrained = false
options = { trunk = "resnet10t", detail = "", widths = [16, 8, 8] }
presets.tiny = { size = 64 }
phases.first = { steps = 50, batch = 4, sizes = [64], rates = { "*" = 3e-3 }, losses = { cross_entropy = 1, iou = 1 } }
phases.second = { steps = 30, batch = 4, sizes = [64], rates = { "*" = 1e-3 } }
"""


@pytest.fixture
def folder(tmp_path):
    disc_dataset(tmp_path / "data", 20)
    (tmp_path / "tiny.toml").write_text(TINY)
    return tmp_path


def test_two_processes_train_a_model_that_finds_the_subject(folder):
    standout("train", "tiny.toml", "--data", "data", "--processes", 2, "--device", "cpu", cwd=folder)
    assert json.loads(standout("eval", "data", "--model", "tiny.standout", "--json", cwd=folder).stdout)["iou"] > 0.85
    log = EventAccumulator(str(folder / "tiny.run/tensorboard")).Reload().Tags()
    assert {"first/loss", "second/val_mae"} <= set(log["scalars"])
    assert log["images"]


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(folder):
    options = ["--data", "data", "--threads", "1", "--device", "cpu", "--set", "checks=5", "--set", "int8=false"]
    with subprocess.Popen([*COMMAND, "train", "tiny.toml", *options], cwd=folder) as process:
        while not (folder / "tiny.run/first.ckpt").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert torch.load(folder / "tiny.run/first.ckpt")["spent"]["progress"] < 1
    recipe, dataset = load_recipe(str(folder / "tiny.toml"), ["checks=5", "int8=false"]), open_dataset(folder / "data")
    for name in "tiny", "unbroken":
        train(recipe, dataset, folder / f"{name}.standout", folder / f"{name}.run", hardware=Hardware("cpu", 1, 1))
    resumed, unbroken = (read_weights(open_model(folder / f"{name}.standout")) for name in ("tiny", "unbroken"))
    assert all(np.allclose(resumed[name], unbroken[name], atol=1e-5) for name in unbroken)
    with pytest.raises(OptionError, match="another recipe"):
        train(recipe.within(7, None), dataset, folder / "tiny.standout", folder / "tiny.run")


def test_fine_tuning_starts_from_a_shipped_model_and_keeps_its_parts(folder, fast):
    recipe = load_recipe("finetune", ["phases.finetune.sizes=[96]", "phases.judge.sizes=[64]"]).within(4, None)
    train(recipe, open_dataset(folder / "data"), folder / "mine.standout", folder / "mine.run", "fast", Hardware("cpu"))
    mine = open_model(folder / "mine.standout")
    before, after = read_weights(fast.model), read_weights(mine)
    assert [entry["name"] for entry in mine.manifest["data"]] == ["DUTS-TR", "data"]
    assert np.array_equal(before["edge.head.weight"], after["edge.head.weight"])
    assert 0 < np.abs(before["stagewise.coarse.weight"] - after["stagewise.coarse.weight"]).max() < 0.01
    assert Segmenter(mine.path).segment(portrait()).found


@pytest.mark.parametrize("name", ["fast", "balanced"])
def test_a_shipped_file_holds_every_weight_and_agrees_with_pytorch(name):
    model = open_model(name)
    network = restored(model)
    assert {key for key in network.state_dict() if "num_batches" not in key} <= set(read_weights(model))
    square = np.array(portrait((model.preset.size,) * 2))
    expected = network(as_floats(torch.tensor(square)[None]))[-1][0, 0].sigmoid().numpy()
    assert np.abs(sigmoid(Segmenter(name, 0).segment(square).prediction.logits) - expected).mean() < 0.01


@pytest.mark.parametrize(
    ("name", "options", "size"),
    [
        ("srm", {"trunk": "resnet10t", "fold": True}, 97),
        ("fcn", {"trunk": "resnet10t"}, 97),
        ("ram", {"trunk": "vgg11", "gru_widths": (8, 4)}, 64),
    ],
)
def test_the_papers_networks_give_pytorchs_map_through_the_command(tmp_path, name, options, size):
    torch.manual_seed(0)
    network = build_network(name, options).eval().requires_grad_(False)
    square = np.array(portrait((size, size)))
    for _ in range(2):  # an untrained map is nearly flat, so scale its last layer until it is not
        last = {"srm": "stages.1.predict.1", "fcn": "scores.0", "ram": "ram.predict"}[name]
        network.get_parameter(f"{last}.weight").div_(network(as_floats(torch.tensor(square)[None]))[-1].std())
    maps = [logits[0, 0].numpy() for logits in network(as_floats(torch.tensor(square)[None]))]
    assert maps[-1].max() > 0, "the seed must give a map with some subject"
    export(network, tmp_path / "net.standout", {"presets": {name: {"size": size, "patches": "auto"}}}, shrink=False)
    Image.fromarray(square).save(tmp_path / "photo.png")
    standout("mask", tmp_path / "photo.png", "--model", tmp_path / "net.standout")
    assert np.abs(np.asarray(Image.open(tmp_path / "photo.mask.png"), int) - to_mask(maps[-1], (size, size))).max() <= 3
    if name == "ram":
        steps = Segmenter(tmp_path / "net.standout", patches=2).segment(square).prediction.named()
        assert np.allclose(list(steps.values()), maps[:3], atol=0.05)


def test_the_edge_stage_trains_on_composites_with_exact_alpha(folder, fast):
    for index in range(20):
        for image, name in zip(disc(index, 200), (f"images/{index}.jpg", f"masks/{index}.png"), strict=True):
            image.save(folder / "data" / name)
    phase = load_recipe("edges", ["phases.edges.batch=6"]).phases[0]
    batch, again = (EdgeBatches(open_dataset(folder / "data").pairs, phase, 1, fast)[3] for _ in range(2))
    assert all(torch.equal(batch[key], again[key]) for key in batch)
    assert batch["photo"].shape == (6, 128, 128, 3)
    assert ((batch["mask"] > 5) & (batch["mask"] < 250)).any()
    refined = TASKS["edges"].step(restored(fast.model), batch, phase).last.clamp(0, 1)
    truth = as_floats(batch["mask"])
    assert (refined - truth).abs().mean() < (as_floats(batch["coarse"]) - truth).abs().mean()


def test_lanes_of_edge_batches_draw_no_scene_twice(folder, fast, monkeypatch):
    phase = load_recipe("edges", ["phases.edges={batch=4, sizes=[32]}"]).phases[0]
    batches = EdgeBatches(open_dataset(folder / "data").pairs, phase, 1, fast, lanes=3)
    scene, asked = batches._scene(0), []
    monkeypatch.setattr(batches, "_scene", lambda number: asked.append(number) or scene)
    for number in range(6):
        batches[number]
    assert [number % 3 for number in asked] == 2 * ([0] * 4 + [1] * 4 + [2] * 4)


def test_the_teacher_labels_only_the_pictures_that_lack_a_mask(fast):
    photos = torch.tensor(np.array(portrait((256, 256)))).expand(2, -1, -1, -1)
    batch = {"photo": photos, "mask": torch.zeros(2, 256, 256).byte(), "unlabelled": torch.tensor([False, True])}
    Teacher(fast.model, torch.device("cpu")).label(batch)
    assert not batch["mask"][0].any()
    assert iou(batch["mask"][1].numpy(), fast.segment(photos[0].numpy()).mask) > 0.85


def test_an_empty_picture_trains_the_trunk_through_the_judge_and_leaves_the_masks_alone(folder, fast):
    recipe = load_recipe("balanced", ["phases.details={sizes=[64], batch=2, augment.empty=1}"])
    [phase] = (phase for phase in recipe.phases if phase.name == "details")
    batch = PhotoBatches(open_dataset(folder / "data").pairs, phase, 1, None)[0]
    network = restored(fast.model).requires_grad_(True)
    TASKS[phase.task].step(network, batch, phase).loss.backward()
    assert network.stagewise.trunk.cnn.conv_stem.weight.grad.any()
    assert not network.stagewise.stages[-1].head.weight.grad.any()


def test_a_thin_part_weighs_more_than_an_outline_and_that_more_than_the_inside():
    truth = torch.zeros(1, 1, 96, 160)
    truth[..., :64] = truth[..., 128] = 1
    weights = rims(truth)[0, 0, 48]
    assert weights[128] > weights[63] > weights[16] == 0


def test_the_boxes_loss_expects_nothing_of_a_patch_that_repeats_one():
    truth, frame, top, bottom = torch.ones(1, 1, 48, 48), [0, 0, 1, 1], [0, 0, 1, 0.6], [0, 0.4, 1, 1]

    def missed(*boxes):
        return missed_error(torch.tensor([boxes]).float(), truth / 2, truth).item()

    assert missed(frame, frame, frame, frame) == pytest.approx((0.7 + 3 * 0.7**2) / 4, abs=0.01)
    assert missed(frame, frame, top, bottom) < missed(frame, frame, frame, frame) - 0.03


def test_the_judge_learns_from_earlier_batches_and_keeps_them_in_its_checkpoint(folder, fast):
    phase = load_recipe("fast", ["phases.judge={sizes=[64], batch=4}"]).phases[-1]
    batches, network = JudgeBatches(open_dataset(folder / "data").pairs, phase, 1, None), restored(fast.model)
    judging, resumed = Judging(), Judging()
    judging(network, batches[0], phase)
    resumed.load_state_dict(judging.state_dict())
    loss = resumed(network, batches[1], phase).loss
    assert [float(case[1]) for case in resumed.cases] == 2 * ([1] * 4 + [0] * 4)
    assert loss != resumed.eval()(network, batches[1], phase).loss
    assert len(resumed.cases) == 16  # validation leaves no trace


def test_rams_short_recipe_runs_every_phase(folder):
    small = ['options={trunk="vgg11", gru_widths=[8, 4]}', "pretrained=false", "every_phase.sizes=[32]"]
    recipe = load_recipe("ram-short", [*small, "presets.ram.size=32"]).within(3, None)
    train(recipe, open_dataset(folder / "data"), folder / "ram.standout", folder / "ram.run", hardware=Hardware("cpu"))
    model = open_model(folder / "ram.standout")
    assert set(restored(model).state_dict()) <= set(read_weights(model))
