"""One method's scores over a data set, in memory that does not grow with it."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from standout.evaluation.metrics import Scores, f_measure
from standout.evaluation.pairs import Pair

WORST = 8


@dataclass(frozen=True, eq=False)
class Case:
    """One photo, with a small copy of the map that it got."""

    pair: Pair
    scores: Scores
    sketch: np.ndarray


@dataclass
class Tally:
    name: str
    photos: int = 0
    worst: list[Case] = field(default_factory=list)  # by S-measure
    _sums: dict[str, float | np.ndarray] = field(default_factory=dict)
    _counts: Counter[str] = field(default_factory=Counter)

    def add(self, case: Case) -> None:
        self.photos += 1
        for key, value in (case.scores.values | case.scores.curves).items():
            self._sums[key] = self._sums.get(key, 0.0) + value
            self._counts[key] += 1
        self.worst = sorted([*self.worst, case], key=lambda kept: kept.scores.values["s_measure"])[:WORST]

    def mean(self, key: str) -> np.ndarray:
        return np.asarray(self._sums[key]) / self._counts[key]

    def summary(self) -> dict[str, str | int | float | None]:
        means = {key: float(self.mean(key)) for key, total in self._sums.items() if np.ndim(total) == 0}
        f, e = self.mean("f"), self.mean("e")
        return {
            "method": self.name,
            "photos": self.photos,
            "edge_error": None,
            **means,
            "max_f": float(f.max()),
            "max_f_pr": float(f_measure(self.mean("precision"), self.mean("recall")).max()),
            "mean_f": float(f.mean()),
            "max_e": float(e.max()),
            "mean_e": float(e.mean()),
        }
