"""Runs a scipy baseline, with the options and the output file of `inforsi solve`."""

import argparse
import json
import math
import time
from pathlib import Path

import numpy as np

from inforsi.eval.solver_bench import scipy_packing, scipy_thomson

BASELINES = {"packing": scipy_packing, "thomson": scipy_thomson}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", choices=BASELINES)
    option_types = {"n": int, "seconds": float, "seed": int, "target": float, "out": Path}
    for name, option_type in option_types.items():
        parser.add_argument(f"--{name}", type=option_type, required=True)
    options = parser.parse_args()
    baseline = BASELINES[options.problem]

    start_time = time.process_time()
    best, best_signed_score = {}, -math.inf
    for score, artifact in baseline.generate_minima(options.n, np.random.default_rng(options.seed)):
        if baseline.SIGN * score > best_signed_score:
            best, best_signed_score = {**artifact, "score": score}, baseline.SIGN * score
        elapsed_seconds = time.process_time() - start_time
        if (
            best_signed_score >= baseline.SIGN * options.target
            or elapsed_seconds >= options.seconds
        ):
            break
    options.out.write_text(
        json.dumps({**best, "search_seconds": elapsed_seconds}), encoding="utf-8"
    )


if __name__ == "__main__":
    main()
