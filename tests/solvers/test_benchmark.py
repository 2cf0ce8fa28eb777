"""The benchmark and its scipy baselines."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from inforsi.eval.solver_bench import build_targets, scipy_packing, scipy_thomson
from inforsi.eval.solver_bench.comparison import CASES, SCIPY_ARGUMENTS, Case, format_row, run_trial


def run_benchmark(*arguments):
    (target,) = build_targets(list(arguments))
    return target["actions"][0]()


def test_baseline_derivatives_match_finite_differences():
    vector = np.random.default_rng(1).random(15)
    constraints = scipy_packing.Constraints(5)
    differences = approx_fprime(vector, constraints.compute_gaps)
    assert constraints.compute_jacobian(vector) == pytest.approx(differences, abs=1e-5)
    differences = approx_fprime(
        vector, lambda point: scipy_thomson.compute_energy_and_gradient(point)[0]
    )
    assert scipy_thomson.compute_energy_and_gradient(vector)[1] == pytest.approx(
        differences, rel=1e-3
    )


def test_packing_baseline_reaches_known_optimum():
    assert run_trial(SCIPY_ARGUMENTS, Case("packing", 2, 2 - 2**0.5 - 1e-9, 60), 1, 60) is not None


def test_overlapping_circles_do_not_reach_a_target():
    artifact = {"centers": [[0.25, 0.5], [0.75, 0.5]], "radii": [9, 9], "score": 18}
    assert not CASES["packing26"].is_reached(artifact)


@pytest.mark.parametrize(
    ("inforsi_times", "scipy_times", "expected_line"),
    [
        ([1, 2, None], [4, 5, 6], "| x | 2 | 2/3 | 5 | 3/3 | 2.5 |"),
        ([1, 3], [4, None], "| x | 2 | 2/2 | >7 | 1/2 | >3.5 |"),
        ([None], [5], "| x | >10 | 0/1 | 5 | 1/1 | <0.5 |"),
        ([None], [None], "| x | >10 | 0/1 | >10 | 0/1 | unknown |"),
    ],
)
def test_format_row_marks_censored_median_as_bound(inforsi_times, scipy_times, expected_line):
    assert format_row("x", inforsi_times, scipy_times, 10) == expected_line


def test_benchmark_prints_times_of_both_solvers(capsys):
    assert run_benchmark("cases=thomson47", "seeds=1", "seconds=60") is None
    cells = capsys.readouterr().out.splitlines()[-1].strip("| ").split(" | ")
    assert (cells[0], cells[2], cells[4]) == ("thomson47", "1/1", "1/1")
    assert float(cells[5]) == pytest.approx(float(cells[3]) / float(cells[1]), rel=0.02)


@pytest.mark.parametrize("argument", ["sedes=3", "seeds=0", "seconds=nan", "cases=cubes"])
def test_benchmark_error_names_invalid_argument(argument):
    assert argument.split("=")[argument.startswith("cases")] in run_benchmark(argument).message
