"""RAM step by step, beside its SPM alone and two controls that replace its boxes at inference."""

import argparse
from collections.abc import Mapping

import cv2
import numpy as np
from timing import add_dataset

from standout.cores import in_order, usable_cores
from standout.evaluation.metrics import measure
from standout.evaluation.pairs import Pair, open_dataset
from standout.evaluation.tables import table
from standout.evaluation.tally import Case, Tally
from standout.inference.model_file import ModelFile, open_model
from standout.inference.predict import predict, to_mask
from standout.inference.runtime import Runtime, Values
from standout.nets.ram import RAMConfig, fixed_boxes


class Controlled:
    """A runtime for one photo, which runs the SPM once on each distinct view and can replace the boxes."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.model, self.has = runtime, runtime.model, runtime.has
        self.looks: dict[bytes, Values] = {}
        self.replaced: Values = {}

    def run(self, graph: str, values: Mapping[str, np.ndarray]) -> Values:
        if graph != "look":
            return self.runtime.run(graph, values) | self.replaced
        view = values["photo"].tobytes()
        if view not in self.looks:
            self.looks[view] = self.runtime.run(graph, values)
        return self.looks[view]


def main(model: ModelFile, pairs: list[Pair], threads: int) -> None:
    runtime = Runtime(model, "cpu", 1)

    def scored(pair: Pair) -> dict[str, Case]:
        photo, truth = pair.read()
        controlled = Controlled(runtime)
        steps = predict(controlled, photo.rgb, "auto").named().values()
        maps = {"SPM alone": next(iter(controlled.looks.values()))["spm_alone"][0, 0]}
        maps |= {f"step {number}": logits for number, logits in enumerate(steps, 1)}
        for crops in "corners", "whole":
            boxes = fixed_boxes(RAMConfig(**model.manifest["options"] | {"crops": crops}))
            controlled.replaced = {"boxes": np.array([boxes], np.float32)}
            maps[f"last step, {crops}"] = predict(controlled, photo.rgb, "auto").logits
        return {name: Case(pair, measure(to_mask(logits, photo.size), truth), logits) for name, logits in maps.items()}

    tallies: dict[str, Tally] = {}
    for cases in in_order(scored, pairs, threads):
        for name, case in cases.items():
            tallies.setdefault(name, Tally(name)).add(case)
    print(table([tally.summary() for tally in tallies.values()], "markdown"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_dataset(parser)
    parser.add_argument("--model", default="zoo/ram.standout")
    parser.add_argument("--threads", type=int, default=usable_cores())
    given = parser.parse_args()
    cv2.setNumThreads(1)
    main(open_model(given.model), open_dataset(given.dataset).pairs[:: given.every], given.threads)
