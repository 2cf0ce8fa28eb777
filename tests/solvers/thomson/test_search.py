"""The energy, the symmetries and the search."""

import math
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inforsi.solvers.thomson.coulomb import Field, coulomb_energy
from inforsi.solvers.thomson.geometry import apply_rotations, normalize_vector
from inforsi.solvers.thomson.moves import scattered
from inforsi.solvers.thomson.program import MAX_OVERRUN, WORK_PER_SECOND, minimise
from inforsi.solvers.thomson.solve import solve
from inforsi.solvers.thomson.symmetry import no_symmetry, symmetries
from inforsi.tasks.bundled.thomson.validate import read_records

PROVEN_MINIMA = {2: 0.5, 3: math.sqrt(3), 4: 6 / math.sqrt(8 / 3), 6: 1.5 + 12 / math.sqrt(2)}


@st.composite
def draw_layout(draw):
    n = draw(st.integers(2, 75))
    field = Field(draw(st.sampled_from([no_symmetry(n), *symmetries(n)])))
    return n, field, scattered(field, Random(draw(st.integers(0, 99))))


def test_symmetry_groups_have_expected_orders():
    orders = {symmetry.name: len(symmetry.rotations) for symmetry in symmetries(120)}
    cyclic = {f"C{fold}": fold for fold in range(2, 7)}
    dihedral = {f"D{fold}": 2 * fold for fold in range(2, 7)}
    assert orders == {**cyclic, **dihedral, "T": 12, "O": 24, "I": 60}


@given(draw_layout())
def test_layout_has_n_points_and_is_invariant_under_its_group(layout):
    n, field, free = layout
    points = field.all_points(free)
    assert len(points) == n
    for image in apply_rotations(points, field.symmetry.rotations[-1:]):
        assert min(math.dist(image, point) for point in points) < 1e-12


@given(draw_layout())
def test_field_matches_direct_sum_and_finite_differences(layout):
    _, field, free = layout
    energy, gradient = field.evaluate(free)
    assert energy == pytest.approx(coulomb_energy(field.all_points(free)), rel=1e-10)

    def compute_displaced_energy(step):
        x, y, z = free[-1]
        return coulomb_energy(field.all_points([*free[:-1], normalize_vector(x, y + step, z)]))

    assert gradient[-2] == pytest.approx(
        (compute_displaced_energy(1e-6) - compute_displaced_energy(-1e-6)) / 2e-6, abs=1e-4
    )


def test_nearly_coincident_points_have_infinite_energy():
    points = [(1.0, 0.0, 0.0), normalize_vector(1.0, 1e-5, 0.0), (0.0, 0.0, 1.0)]
    assert Field(no_symmetry(3)).evaluate(points)[0] == math.inf


@pytest.mark.parametrize("n", PROVEN_MINIMA)
def test_minimise_reaches_proven_minima(n):
    assert coulomb_energy(minimise(n, 1, 3).points) == pytest.approx(PROVEN_MINIMA[n], abs=1e-10)


@pytest.mark.parametrize("n", read_records())
def test_solve_stops_at_best_known_energy(n):
    reports = []
    result = solve(n, 60, 1, read_records()[n] + 1e-6, reports.append, lambda: False)
    assert result["score"] == pytest.approx(read_records()[n], abs=1e-6)
    scores = [report["score"] for report in reports]
    assert scores == sorted(scores, reverse=True)
    assert reports[-1]["points"] == result["points"]


def test_solve_returns_result_when_stopped_immediately():
    result = solve(30, 60, 1, None, lambda _: None, lambda: True)
    assert result["score"] == coulomb_energy(result["points"]["30"])


def test_minimise_is_deterministic_and_respects_work_budget():
    first, repeated, other = (minimise(47, 0.4, seed) for seed in (5, 5, 6))
    assert first.points == repeated.points != other.points
    assert 1 <= first.work / (0.4 * WORK_PER_SECOND) < MAX_OVERRUN + 0.02
