import math
from itertools import combinations, count, pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from inforsi.solvers.packing import starts
from inforsi.solvers.packing.catalogue import METHODS
from inforsi.solvers.packing.exact import is_legal
from inforsi.solvers.packing.finish import finish_strictly
from inforsi.solvers.packing.geometry import Packing, find_close_pairs, shrink_to_legal, sum_radii
from inforsi.solvers.packing.joint import JointOptimizer
from inforsi.solvers.packing.optimizer import AnnealingSchedule
from inforsi.solvers.packing.program import improve
from inforsi.solvers.packing.radii import fit_halfway_radii, optimal_radii
from inforsi.solvers.packing.solve import solve
from inforsi.solvers.packing.successive_halving import SuccessiveHalving

QUICK = settings(derandomize=True, deadline=None, max_examples=150)
COORDINATES = st.floats(-0.1, 1.1) | st.sampled_from([0.0, 0.25, 0.5, 1.0])
LAYOUTS = st.lists(st.tuples(COORDINATES, COORDINATES, COORDINATES), min_size=1, max_size=9).map(
    np.array
)


def is_feasible(circles):
    return is_legal(circles[:, :2], circles[:, 2])


def run_solver(n, target, seed=0, on_best=lambda best: None, max_trials=20_000):
    poll_counter = count(1)
    return solve(n, math.inf, seed, target, on_best, lambda: next(poll_counter) >= max_trials)


@pytest.mark.parametrize(
    ("centers", "radii", "expected"),
    [
        ([(0.25, 0.25), (0.75, 0.25)], [0.25, 0.25], True),
        ([(0.25, 0.5), (0.625, 0.5)], [0.25, math.nextafter(0.125, 1)], False),
        ([(0.9, 0.5)], [0.1], False),  # In floats, 0.9 + 0.1 is exactly 1.
        ([(0.5, 0.5), (0.2, 0.9), (0.8, 0.5)], [0.4, 0.01, 0.01], False),
        ([(0.5, 0.5)], [-0.1], False),
        ([(math.nan, 0.5)], [0.1], False),
    ],
)
def test_is_legal_uses_exact_arithmetic(centers, radii, expected):
    assert is_legal(centers, radii) is expected


@QUICK
@given(LAYOUTS)
@example(np.array([(0.0, 0.5, 0.0), (0.0, 0.5, 0.0)]))
def test_shrink_and_finish_make_any_layout_feasible(circles):
    shrunk = shrink_to_legal(circles)
    assert is_feasible(shrunk)
    assert (shrunk[:, 2] <= np.maximum(circles[:, 2], 0)).all()
    assert is_feasible(finish_strictly(circles))


@QUICK
@given(LAYOUTS.map(np.abs))
def test_find_close_pairs_matches_brute_force(circles):
    pairs = {frozenset(pair) for pair in find_close_pairs(circles, 0.01)[0].tolist()}
    for (i, a), (j, b) in combinations(enumerate(circles), 2):
        gap = math.dist(a[:2], b[:2]) - a[2] - b[2]
        assert ({i, j} in pairs) == (gap < 0.01) or gap == pytest.approx(0.01)


def test_optimal_radii_exceed_halfway_radii():
    circles = np.array([[0.1, 0.5, 0.0], [0.5, 0.5, 0.0]])
    assert sum_radii(fit_halfway_radii(circles)) == pytest.approx(0.3)
    assert sum_radii(optimal_radii(circles)) == pytest.approx(0.4)


def test_finish_strictly_converges_to_machine_precision():
    r = 1 - math.sqrt(0.5)
    unconverged = np.array([[r, r, r - 1e-7], [1 - r, 1 - r, r - 1e-7]])
    assert sum_radii(finish_strictly(unconverged)) == pytest.approx(2 * r, abs=1e-13)


@pytest.mark.parametrize(
    "generate_start",
    [starts.scattered, starts.generate_staggered_rows, starts.generate_framed_rows],
)
def test_start_generator_returns_n_circles(generate_start):
    rng = np.random.default_rng(0)
    for n in [*range(1, 60), 300, 1024]:
        assert generate_start(n, rng).shape == (n, 3)


def test_estimated_score_matches_feasible_score():
    rng = np.random.default_rng(1)
    optimizer = JointOptimizer(80, rng)
    for _ in range(10):
        optimizer.clear_visited()
        circles, score = optimizer.minimize_locally(
            starts.generate_staggered_rows(80, rng), -math.inf
        )
        assert sum_radii(finish_strictly(optimizer.refine_solution(circles))) > score - 1e-6


def test_annealing_moves_only_free_circles():
    rng = np.random.default_rng(2)
    optimizer = JointOptimizer(60, rng)
    circles, _ = optimizer.minimize_locally(starts.generate_staggered_rows(60, rng), -math.inf)
    free = circles[:, 0] < 0.4
    annealed = optimizer.anneal_circles(circles, AnnealingSchedule(0.006, 0.002, 2500), free)
    assert ((annealed != circles).any(axis=1) == free).all()


def test_successive_halving_promotes_best_third_and_skips_duplicates():
    scheduler, promoted = SuccessiveHalving(), []
    for score in [1, 3, 2, 3, 3, 3]:
        scheduler.add_packing(Packing(np.zeros((1, 3)), score, "test"), 0)
        promoted.append((promotion := scheduler.promote_next()) and promotion[0].score)
    assert promoted == [None, None, 3, None, None, 2]


def test_improve_never_lowers_score_for_any_method_subset():
    layout = fit_halfway_radii(starts.scattered(7, np.random.default_rng(0)))
    names = [method.name for method in METHODS]
    for size in range(len(names) + 1):
        for methods in combinations(names, size):
            np.random.seed(0)
            best = improve(layout, methods, work=400_000)
            assert best.score >= sum_radii(layout) - 1e-13
            assert best.score == pytest.approx(sum_radii(best.circles), abs=1e-7)
            assert best.origin in {"layout", *methods}


@pytest.mark.parametrize(
    ("n", "best_known"),
    [(1, 0.5), (2, 0.585786437626), (3, 0.796287456147), (26, 2.635983084919), (50, 3.6917)],
)
def test_solve_reaches_best_known_sum_with_feasible_improvements(n, best_known):
    improvements = []
    result = run_solver(n, best_known - 1e-9, on_best=improvements.append)
    assert result["score"] == math.fsum(result["radii"]) >= best_known - 1e-9
    assert result["radii"] == improvements[-1]["radii"]
    assert all(is_legal(best["centers"], best["radii"]) for best in improvements)
    assert all(a["score"] < b["score"] for a, b in pairwise(improvements))


def test_solve_returns_feasible_packing_when_stopped_immediately():
    result = run_solver(500, None, max_trials=1)
    assert len(result["radii"]) == 500
    assert is_legal(result["centers"], result["radii"])


def test_solve_rejects_zero_circles():
    with pytest.raises(ValueError, match="at least one circle"):
        run_solver(0, None)
