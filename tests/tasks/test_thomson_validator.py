"""Scoring and drawing points on the sphere."""

import json
import math
import os
import subprocess
import sys
from collections import Counter
from random import Random
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inforsi.solvers.thomson.moves import spiral
from inforsi.solvers.thomson.program import minimise
from inforsi.tasks.bundled.thomson import picture, validate
from tests.conftest import SHARED

POINTS = spiral(16, Random(1))
INVALID_ANSWERS = {
    "there are 15 points": POINTS[1:],
    "no list of": "points",
    "point 0 is at the origin": [(0, 0, 1e-10), *POINTS[1:]],
    "not three finite": [(math.nan, 0, 1), *POINTS[1:]],
    "point 15 is [1.0, 0.0]": [*POINTS[1:], (1, 0)],
    "points 0 and 1 coincide": [[3 * value for value in POINTS[1]], *POINTS[1:]],
}


def validate_points(points, **extra_fields):
    return validate.validate_artifact(
        json.dumps({"points": points, **extra_fields}).encode(), list(points)
    )


@pytest.fixture
def evaluate_reference(tmp_path):
    """Return a function that runs the problem pack's evaluator on the given points."""
    pack = json.loads(next((SHARED / "seeds").glob("002*")).read_bytes())
    (tmp_path / "eval.py").write_text(pack["eval_py"], encoding="utf-8")

    def evaluate_points(points):
        source = f"from math import nan\ndef place(n, *_): return {points!r}[n]"
        (tmp_path / "sphere.py").write_text(source)
        sizes = {"ZT_EVAL_NS": ",".join(map(str, points))}
        command = [sys.executable, "-B", tmp_path / "eval.py"]
        return json.loads(
            subprocess.run(command, env=os.environ | sizes, capture_output=True).stdout
        )

    return evaluate_points


@pytest.mark.shared
@pytest.mark.parametrize("seconds", [0, 0.3])
def test_scores_match_reference_evaluator(evaluate_reference, seconds):
    points = {
        n: [[(1 + i) * value for value in point] for i, point in enumerate(search.points)]
        for n in validate.read_records()
        for search in [minimise(n, seconds, n)]
    }
    verdict, reference_result = validate_points(points), evaluate_reference(points)
    assert verdict["score"] == reference_result["metric"]
    assert verdict["details"]["records_beaten"] == reference_result["records_beaten"]
    for n, expected in reference_result["per_n"].items():
        actual = verdict["details"]["per_n"][n]
        assert (actual["record"], actual["ratio"]) == (expected["record"], expected["ratio"])
        assert actual["energy"] == pytest.approx(expected["energy"], abs=1e-9)


@pytest.mark.shared
@pytest.mark.parametrize("reason", INVALID_ANSWERS)
def test_reference_evaluator_rejects_same_answers(evaluate_reference, reason):
    assert evaluate_reference({16: INVALID_ANSWERS[reason]})["kind"] == "wrong_answer"


@pytest.mark.parametrize("reason", INVALID_ANSWERS)
def test_validator_rejects_invalid_answer_with_reason(reason):
    verdict = validate_points({16: INVALID_ANSWERS[reason]})
    assert not verdict["valid"]
    assert reason in verdict["reason"]


@pytest.mark.parametrize("content", [b"", b"\xff", b"[]", b'{"points": []}', b"[" * 100_000])
def test_validator_rejects_malformed_file(content):
    assert validate.validate_artifact(content, [16])["reason"].startswith("The solution")


def test_validator_accepts_bom_and_crlf():
    text = json.dumps({"points": {16: POINTS}}, indent=1).replace("\n", "\r\n")
    assert validate.validate_artifact(text.encode("utf-8-sig"), [16]) == validate_points(
        {16: POINTS}
    )


@given(st.floats(1e-8, 1.7e308))
def test_score_is_independent_of_vector_length(length):
    scaled_points = [[length * value for value in POINTS[0]], *POINTS[1:]]
    assert validate_points({16: scaled_points})["score"] == validate_points({16: POINTS})["score"]


@pytest.mark.parametrize(
    ("shift", "matched", "beaten"), [(-2e-6, [], []), (9e-7, [16], []), (2e-6, [], [16])]
)
def test_record_comparison_uses_tolerance(monkeypatch, shift, matched, beaten):
    energy = validate_points({16: POINTS})["details"]["per_n"]["16"]["energy"]
    monkeypatch.setattr(validate, "read_records", lambda: {16: energy + shift})
    details = validate_points({16: POINTS}, score=2, records={"16": 1e9})["details"]
    assert (details["records_matched"], details["records_beaten"]) == (matched, beaten)


@pytest.mark.parametrize(("n", "degrees"), [(6, {4: 6}), (12, {5: 12}), (32, {5: 12, 6: 20})])
def test_hull_edges_give_expected_degrees(n, degrees):
    edges = picture.find_hull_edges(minimise(n, 0.4, 1).points)
    assert Counter(Counter(end for edge in edges for end in edge).values()) == degrees


def test_picture_shows_every_point_of_every_size():
    svg = picture.render_svg({str(n): spiral(n, Random(1)) for n in (2, 3, 16, 37, 122)})
    dots = ElementTree.fromstring(svg).findall(".//{*}circle[@fill]")
    assert len(dots) == 2 + 3 + 16 + 37 + 122
