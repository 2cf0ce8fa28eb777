import json
import math
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inforsi.tasks.bundled.packing import validate

coordinates = st.floats(0, 1) | st.sampled_from([0.0, 0.25, 0.5, 1.0])
radius_values = st.floats(0, 0.3) | st.floats(0, 1e300) | st.sampled_from([0.0, 0.125, 0.25])
packings = st.lists(st.tuples(coordinates, coordinates, radius_values), min_size=1, max_size=12)
GRID = [(x, y, 0.25) for x in (0.25, 0.75) for y in (0.25, 0.75)]


def make_artifact(circles, **extra_fields):
    centers, radii = [circle[:2] for circle in circles], [circle[2] for circle in circles]
    return json.dumps({"centers": centers, "radii": radii, **extra_fields}).encode()


def validate_circles(circles, repair=True, **extra_fields):
    return validate.validate_artifact(
        make_artifact(circles, **extra_fields), len(circles), 0, repair
    )


def find_violating_circles(circles):
    """Compare every pair of circles, unlike the validator's sweep."""
    indices = {i for i, (x, y, r) in enumerate(circles) if min(x, y) < r or max(x, y) + r > 1}
    for (i, (x, y, r)), (j, (u, v, s)) in combinations(enumerate(circles), 2):
        if r + s > math.sqrt((x - u) * (x - u) + (y - v) * (y - v)):
            indices |= {i, j}
    return indices


@given(packings)
def test_repair_shrinks_only_violating_circles_to_legal_packing(circles):
    verdict = validate_circles(circles)
    scored = json.loads(verdict.get("repaired") or make_artifact(circles))
    repaired_circles = [
        (x, y, r) for (x, y), r in zip(scored["centers"], scored["radii"], strict=True)
    ]

    assert not find_violating_circles(repaired_circles)
    assert verdict["score"] == math.fsum(scored["radii"]) <= verdict["details"]["raw-score"]
    for index, (old, new) in enumerate(zip(circles, repaired_circles, strict=True)):
        assert new[:2] == old[:2]
        assert 0 <= new[2] <= old[2]
        assert index in find_violating_circles(circles) or new == old
    assert "repaired" not in validate_circles(repaired_circles)


@given(packings)
def test_without_repair_only_legal_packings_are_valid(circles):
    assert validate_circles(circles, repair=False)["valid"] == (not find_violating_circles(circles))


@given(st.floats(1e-16, 0.1))
def test_inflated_radii_do_not_increase_score(extra):
    assert (
        validate_circles([(x, y, r + extra) for x, y, r in GRID])["score"]
        <= validate_circles(GRID)["score"]
        == 1
    )


def test_repair_subtracts_largest_violation_from_each_radius():
    verdict = validate_circles([(0.25, 0.5, 0.3125), (0.625, 0.5, 0.1875), (0.9, 0.9, 0.0625)])
    assert json.loads(verdict["repaired"])["radii"] == [0.1875, 0.0625, 0.0625]
    assert verdict["details"] == {
        "raw-score": 0.5625,
        "raw-violation": 0.125,
        "legalization-deduction": 0.25,
    }


def test_one_ulp_overlap_has_negligible_deduction():
    verdict = validate_circles([(0.25, 0.25, math.nextafter(0.25, 1)), *GRID[1:]])
    assert 1 - 1e-15 < verdict["score"] <= 1


def test_reported_sum_is_ignored():
    assert validate_circles(GRID, reported_sum=99)["score"] == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (make_artifact([(math.nan, 0.5, 0.1)]), "centers[0][0] is nan"),
        (make_artifact([(0.5, 0.5, math.inf)]), "radii[0] is inf"),
        (make_artifact([(0.5, 0.5, 10**400)]), "no finite number"),
        (make_artifact([(0.5, 0.5, "0.1")]), "no finite number"),
        (make_artifact([(0.5, 0.5, True)]), "no finite number"),
        (make_artifact([(0.5, 0.5, -0.1)]), "negative radius"),
        (make_artifact([(1.001, 0.5, 0)]), "outside the square"),
        (make_artifact(GRID), "list of 1 numbers, and has 4"),
        (b'{"centers": [[0.5]], "radii": [0]}', "centers[0] must be a list of 2"),
        (b"[]", '"centers" and "radii"'),
        (b"", "JSON"),
        (b"[" * 100_000, "JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_validator_rejects_unrepairable_artifact(content, message):
    verdict = validate.validate_artifact(content, 1, 0, True)
    assert not verdict["valid"]
    assert message in verdict["reason"]
    assert set(verdict["details"].values()) == {None}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_validator_accepts_bom_and_utf16(encoding):
    content = (make_artifact(GRID).decode() + "\r\n").encode(encoding)
    assert validate.validate_artifact(content, 4, 0, True)["score"] == 1
