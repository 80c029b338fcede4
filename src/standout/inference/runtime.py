"""A model file's graphs on ONNX Runtime."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import onnxruntime

from standout.cores import Item, Result, in_order
from standout.errors import OptionError
from standout.inference.model_file import IN_FLOATS, ModelFile

Values = dict[str, np.ndarray]

TILED = "polish"  # its many inputs are too small to share among threads, so each thread takes its own

onnxruntime.disable_telemetry_events()


def provider_for(device: str) -> tuple[str, dict[str, str]]:
    """ONNX Runtime's provider for a device such as `cpu`, `coreml` or `cuda:1`, with its settings."""
    kind, _, number = device.lower().partition(":")
    providers = {name.removesuffix("ExecutionProvider").lower(): name for name in onnxruntime.get_available_providers()}
    providers.pop("azure", None)  # it calls remote services and runs no graph
    if kind not in providers or (number and not number.isdigit()):
        raise OptionError(
            f"device {device} is not available: this ONNX Runtime has {', '.join(providers)};"
            " for CUDA, replace the onnxruntime package with onnxruntime-gpu[cuda,cudnn]"
        )
    settings = {"device_id": number} if number else {}
    if kind == "cuda":
        onnxruntime.preload_dlls()  # finds CUDA and cuDNN where pip has put them
        settings["cudnn_conv_algo_search"] = "HEURISTIC"  # the default times every method anew for each tile's shape
    return providers[kind], settings


class Runtime:
    """Loads each graph when it is first run. Any number of threads may call `run`."""

    def __init__(self, model: ModelFile, device: str, threads: int) -> None:
        self.model = model
        self.provider = provider_for(device)
        self.in_floats = self.provider[0] != "CPUExecutionProvider"
        self.threads = threads
        self._sessions: dict[str, onnxruntime.InferenceSession] = {}
        self._locks = {graph: threading.Lock() for graph in model.manifest["graphs"]}

    def has(self, graph: str) -> bool:
        return graph in self._locks

    def run(self, graph: str, values: Mapping[str, np.ndarray]) -> Values:
        """The graph's outputs by name. It takes what it needs from `values`."""
        session = self.session(graph)
        outputs = session.run(None, {given.name: values[given.name] for given in session.get_inputs()})
        return {output.name: value for output, value in zip(session.get_outputs(), outputs, strict=True)}

    def each(self, graph: str, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`map` for `work` that runs `graph`, on as many threads as keep this runtime's cores busy."""
        return in_order(work, items, self.threads) if graph == TILED and self.threads > 1 else map(work, items)

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Load the pass on another thread meanwhile. If that fails it is tried again, and raises, where it is run."""
        with ThreadPoolExecutor(1) as pool:
            if "look" not in self._sessions:
                pool.submit(self.session, "look")
            yield

    def session(self, graph: str) -> onnxruntime.InferenceSession:
        with self._locks[graph]:
            if graph not in self._sessions:
                self._sessions[graph] = self._load(graph)
            return self._sessions[graph]

    def _load(self, graph: str) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1 if graph == TILED else self.threads
        options.enable_mem_pattern = False  # it keeps a plan for every input shape that it has met
        options.log_severity_level = 3
        options.add_session_config_entry("session.force_spinning_stop", "1")  # the next graph has its own threads
        content = weights = self.model.graph(graph)
        if self.in_floats and self.model.holds(graph + IN_FLOATS):
            options.add_external_initializers_from_files_in_memory([f"{graph}.onnx"], [weights], [len(weights)])
            content = self.model.graph(graph + IN_FLOATS)
        session = onnxruntime.InferenceSession(content, options, providers=[self.provider], enable_fallback=False)
        if session.get_providers()[0] != self.provider[0]:
            raise OptionError(
                f"{self.provider[0]} is installed but did not start; check its drivers, or use --device cpu"
            )
        return session
