"""Fail where `standout eval --json`, on standard input, scores a shipped model below its floor on ECSSD's photos."""

import json
import sys

FLOORS = {"fast": (0.905, 0.04), "balanced": (0.945, 0.022)}  # the lowest S-measure and the highest MAE

for scores in json.load(sys.stdin):
    lowest_s, highest_mae = FLOORS[scores["method"]]
    print(f"{scores['method']}: S {scores['s_measure']:.4f}, MAE {scores['mae']:.4f}")
    if scores["s_measure"] < lowest_s or scores["mae"] > highest_mae:
        sys.exit(f"{scores['method']} needs S of at least {lowest_s} and MAE of at most {highest_mae}")
