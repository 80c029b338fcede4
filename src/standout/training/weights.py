"""Weights into an ONNX graph, small and under their PyTorch names, and out of it again.

A weight called NAME is stored as one of:

- `NAME`, in float32;
- `NAME:half`, in float16;
- `NAME:int8` with `NAME:scale`, one scale for each output channel;
- `NAME:columns` with `NAME:scale`: the same, transposed, for a matrix product that runs in int8.
"""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.external_data_helper import set_external_data

from standout.inference.model_file import ModelFile

INT8_FROM = 100_000  # smaller weights save little, and are the more sensitive
HALF_FROM = 2_000


def store_weights(graph: onnx.GraphProto, weights: Mapping[str, np.ndarray], shrink: bool, integers: bool) -> None:
    """Give `graph` those of `weights` that it reads. `integers` says whether large products also run in int8."""
    used = {name for node in graph.node for name in node.input}
    first: list[onnx.NodeProto] = []
    stored: dict[str, np.ndarray] = {}
    for name, weight in weights.items():
        if name not in used:
            continue
        if not shrink or weight.ndim < 2 or weight.size < HALF_FROM:
            stored[name] = weight
        elif weight.size < INT8_FROM or len(weight) == 1:
            stored[f"{name}:half"] = weight.astype(np.float16)
            first.append(helper.make_node("Cast", [f"{name}:half"], [name], to=TensorProto.FLOAT))
        elif _read_columns(graph, name, integers):
            # Without VNNI, x86 sums two products in 16 bits, which full-range weights overflow.
            levels, scale = _quantised(weight, 63)
            stored |= {f"{name}:columns": levels.T, f"{name}:scale": scale.ravel()}
        else:
            stored[f"{name}:int8"], stored[f"{name}:scale"] = _quantised(weight, 127)
            first.append(helper.make_node("Cast", [f"{name}:int8"], [f"{name}:levels"], to=TensorProto.FLOAT))
            first.append(helper.make_node("Mul", [f"{name}:levels", f"{name}:scale"], [name]))
    _set_nodes(graph, [*first, *graph.node])
    graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in stored.items())


def refer_to(graph: onnx.GraphProto, file: str, content: bytes) -> None:
    """Replace the graph's larger weights by their places in `content`, a saved graph that holds them in that order."""
    offset = 0
    for tensor in graph.initializer:
        if len(tensor.raw_data) > HALF_FROM:
            offset = content.index(tensor.raw_data, offset)
            set_external_data(tensor, file, offset, len(tensor.raw_data))
            tensor.ClearField("raw_data")


def read_weights(model: ModelFile) -> dict[str, np.ndarray]:
    """Every weight in the file, in float32, by its PyTorch name, among the graphs' other constants."""
    stored = {
        tensor.name: numpy_helper.to_array(tensor)
        for graph in model.manifest["graphs"]
        for tensor in onnx.load_from_string(model.graph(graph)).graph.initializer
    }
    weights = {}
    for key, value in stored.items():
        name, _, form = key.partition(":")
        if form in ("int8", "columns"):
            value = value * stored[f"{name}:scale"]
        if form != "scale":
            weights[name] = (value.T if form == "columns" else value).astype(np.float32)
    return weights


def _quantised(weight: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    scale = np.maximum(np.abs(weight).max(tuple(range(1, weight.ndim)), keepdims=True), 1e-12) / top
    return (weight / scale).round().astype(np.int8), scale.astype(np.float32)


def _read_columns(graph: onnx.GraphProto, name: str, integers: bool) -> bool:
    """Rewrite the linear layer that reads the weight `name`, if one does, to read `NAME:columns`."""
    readers = [node for node in graph.node if name in node.input]
    if [node.op_type for node in readers] != ["Transpose"]:
        return False
    products = [node for node in graph.node if readers[0].output[0] in node.input]
    if [node.op_type for node in products] != ["MatMul"]:
        return False
    levels, step, zero, sums, floats, scales = (
        f"{name}:{part}" for part in ("x", "step", "zero", "sums", "floats", "scales")
    )
    in_integers = [
        helper.make_node("DynamicQuantizeLinear", [products[0].input[0]], [levels, step, zero]),
        helper.make_node("MatMulInteger", [levels, f"{name}:columns", zero], [sums]),
        helper.make_node("Cast", [sums], [floats], to=TensorProto.FLOAT),
        helper.make_node("Mul", [step, f"{name}:scale"], [scales]),
        helper.make_node("Mul", [floats, scales], products[0].output),
    ]
    in_floats = [
        helper.make_node("Cast", [f"{name}:columns"], [floats], to=TensorProto.FLOAT),
        helper.make_node("Mul", [floats, f"{name}:scale"], readers[0].output),
        products[0],
    ]
    kept = [node for node in graph.node if node != readers[0]]
    place = kept.index(products[0])
    _set_nodes(graph, [*kept[:place], *(in_integers if integers else in_floats), *kept[place + 1 :]])
    return True


def _set_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    ordered = onnx.GraphProto(node=nodes)
    graph.ClearField("node")
    graph.node.extend(ordered.node)
