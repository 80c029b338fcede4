"""The networks alone: their time beside the peers', their share of the machine's arithmetic, and a training step."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from timing import Cost, call, each, row, table
from torch.utils.flop_counter import FlopCounterMode

from standout import Segmenter
from standout.evaluation.pairs import open_dataset
from standout.inference.predict import predict
from standout.nets.build import build_network
from standout.photos.read import read_photo
from standout.training.fit import Hardware, fit
from standout.training.learner import Material
from standout.training.recipe import load_recipe

PEERS = {"fast": "u2netp", "balanced": "u2netp", "best": "IS-Net"}
PEER_SIDES = {"u2netp": 320, "IS-Net": 1024}
STEPS = 4


def peer_session(name: str, isnet: Path, threads: int = 0) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    path = isnet if name == "IS-Net" else Path(os.environ["U2NET_HOME"], "u2netp.onnx")
    return onnxruntime.InferenceSession(path, options)


def networks(photos: list[Path], isnet: Path) -> None:
    """One photo at a time on all cores. The share is of a large float32 product's rate, so int8 can pass 100%."""
    square = torch.rand(2048, 2048)
    rate = 2 * len(square) ** 3 / call(lambda: square @ square, 5).seconds
    peers = {}
    for name, side in PEER_SIDES.items():
        session = peer_session(name, isnet)
        feed = {session.get_inputs()[0].name: np.zeros((1, 3, side, side), np.float32)}
        peers[name] = call(partial(session.run, None, feed), 3)
        del session
    table("network", "with its patches", "peer", "first pass", f"its share of {rate / 1e9:.0f} GFLOP/s")
    for model, peer in PEERS.items():
        segmenter = Segmenter(model)
        runtime, size = segmenter.runtime(True), segmenter.model.preset.size
        whole = each(partial(predict, runtime, patches=segmenter.patches), [read_photo(path).rgb for path in photos])
        first = call(partial(runtime.run, "look", {"photo": np.zeros((1, size, size, 3), np.uint8)}), 9)
        with torch.device("meta"), FlopCounterMode(display=False) as counter:
            build_network("product", segmenter.model.manifest["options"]).eval()(torch.empty(1, 3, size, size))
        share = counter.get_total_flops() / first.seconds / rate
        row(f"`{model}`", whole.beside(peers[peer]), f"{peer}, {peers[peer]}", first, f"{share:.0%}")


def training(data: Path, work: Path) -> None:
    """The first phase of each CPU recipe, in one process on all cores."""
    table("recipe", "batch", "size", "a step")
    material = Material(open_dataset(data).pairs, [])
    for name in "fast", "balanced", "srm-short", "ram-short":
        recipe = load_recipe(name)
        phase = recipe.phases[0].model_copy(update={"steps": STEPS})
        network = build_network(recipe.network, recipe.options).to(memory_format=torch.channels_last)
        fit(network, recipe, phase, material, work / name, Hardware("cpu"))
        seconds = torch.load(work / name / f"{phase.name}.ckpt")["spent"]["seconds"]
        row(f"`{name}`", phase.batch, phase.sizes[0], Cost(seconds / STEPS))
