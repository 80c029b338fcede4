"""A trained network to a model file."""

import copy
import logging
import warnings
from collections.abc import Container
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from standout.inference.model_file import IN_FLOATS, write_model
from standout.nets.network import Network, Values
from standout.training.batches import as_floats
from standout.training.weights import refer_to, store_weights

OPSET = 20
PICTURES = ("photo", "tile", "mask")  # inputs that arrive as uint8, channels last


class Graph(nn.Module):
    """One method of a network, with tensors in order where the method has them by name."""

    def __init__(self, network: Network, method: str, inputs: list[str]) -> None:
        super().__init__()
        self.network, self.method, self.inputs = network, method, inputs

    def by_name(self, tensors: tuple[Tensor, ...]) -> Values:
        named = zip(self.inputs, tensors, strict=True)
        values = {name: as_floats(tensor) if name in PICTURES else tensor for name, tensor in named}
        return getattr(self.network, self.method)(values)

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.by_name(tensors).values())


def export(network: Network, path: Path, manifest: dict[str, Any], shrink: bool = True) -> None:
    """Write `network` with `manifest`. `shrink` stores weights in int8 and float16."""
    network = (
        copy.deepcopy(network).cpu().float().eval().requires_grad_(False).to(memory_format=torch.contiguous_format)
    )  # type: ignore[call-overload]
    network.bake()
    # Sides all differ and leave every pooling several bins, so that tracing takes none of them for a constant.
    values = {
        "photo": torch.zeros(1, 280, 360, 3, dtype=torch.uint8),
        "logits": torch.zeros(1, 1, 50, 70),
        "box": torch.tensor([[0.1, 0.2, 0.7, 0.9]]),
        "tile": torch.zeros(1, 96, 128, 3, dtype=torch.uint8),
        "mask": torch.zeros(1, 96, 128, dtype=torch.uint8),
        "looseness": torch.zeros(1, 1, 1, 1),
    }
    weights = {name: weight.numpy() for name, weight in network.state_dict().items()}
    graphs: dict[str, bytes] = {}
    for method in network.graphs():
        graph = Graph(network, method, list(values)).eval()
        outputs = graph.by_name(tuple(values.values()))
        graphs |= _saved(method, _to_onnx(graph, values, list(outputs), weights), weights, shrink)
        values |= {name: output.clone() for name, output in outputs.items()}
    preprocessing = {
        "input": "uint8 RGB, (1, height, width, 3), resized to a square of the preset's size",
        "patches_from": "input" if network.patches_from_input else "photo",
    }
    patches = values["boxes"].shape[1] if "boxes" in values else 0
    write_model(path, manifest | {"preprocessing": preprocessing, "patches": patches}, graphs)


def _saved(name: str, model: onnx.ModelProto, weights: dict[str, np.ndarray], shrink: bool) -> dict[str, bytes]:
    """The graph with its weights; and where it runs in int8, which only CPUs do well, a twin that shares them."""
    twin = copy.deepcopy(model)
    store_weights(model.graph, weights, shrink, integers=True)
    saved = {name: model.SerializeToString()}
    if any(node.op_type == "MatMulInteger" for node in model.graph.node):
        store_weights(twin.graph, weights, shrink, integers=False)
        refer_to(twin.graph, f"{name}.onnx", saved[name])
        saved[name + IN_FLOATS] = twin.SerializeToString()
    return saved


def _free_sides(name: str, tensor: Tensor) -> dict[int, Any]:
    axes = (1, 2) if name in PICTURES else (2, 3) if tensor.ndim == 4 else ()
    return {axis: torch.export.Dim.AUTO for axis in axes if tensor.shape[axis] > 1}


def _to_onnx(graph: Graph, values: Values, outputs: list[str], weights: Container[str]) -> onnx.ModelProto:
    """The graph, which reads `weights` by name but does not hold them yet."""
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter's own deprecations
        program = torch.onnx.export(
            graph,
            tuple(values.values()),
            input_names=list(values),
            output_names=outputs,
            dynamic_shapes=(tuple(_free_sides(name, tensor) for name, tensor in values.items()),),
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    model = program.model
    # The optimiser would fold weights into nameless constants, so it sees them as inputs.
    for key, value in list(model.graph.initializers.items()):
        if key.removeprefix("network.") in weights:
            del model.graph.initializers[key]
            value.const_value, value.name = None, key.removeprefix("network.")
            model.graph.inputs.append(value)
    onnxscript.optimizer.optimize(model)
    ClearMetadataAndDocStringPass()(model)  # stack traces, with this machine's paths
    proto = program.model_proto
    used = {name for node in proto.graph.node for name in node.input}
    inputs = onnx.GraphProto(
        input=[given for given in proto.graph.input if given.name in used and given.name in values]
    )
    for field in ("input", "value_info"):
        proto.graph.ClearField(field)  # type: ignore[arg-type]
    proto.graph.input.extend(inputs.input)
    return proto
