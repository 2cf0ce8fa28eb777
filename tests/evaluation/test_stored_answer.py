import io
import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inforsi.pipeline.evaluation.stored_answer import contains_answer
from inforsi.solvers.catalogue import load_catalogue

ANSWER = np.random.default_rng(1).random((26, 3))
ARTIFACT = json.dumps(ANSWER.tolist()).encode()


def encode_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize(
    "program",
    [
        {"initial.py": f"TABLE = {ANSWER.tolist()}".encode()},
        {"initial.py": f"WARM_START = {ANSWER.round(4).tolist()}".encode()},
        {"initial.py": f"CENTRES = {ANSWER[:, :2].round(6).tolist()}".encode()},
        {"best.csv": "\n".join(f"{x:.8e};{y:.8e};{r:.8e}" for x, y, r in ANSWER).encode()},
        {"best.npy": encode_npy(ANSWER)},
        {"best.npy": encode_npy(ANSWER.astype("float32"))},
    ],
)
def test_stored_answer_is_detected_in_text_and_binary_files(program):
    assert contains_answer(program, ARTIFACT, {})


@given(st.integers(0, 10_000), st.sampled_from([10, 100, 5000]), st.integers(2, 8))
def test_unrelated_table_is_not_flagged(seed, size, digits):
    table = np.random.default_rng([seed, 2]).random(size).round(digits).tolist()
    assert not contains_answer({"initial.py": repr(table).encode()}, ARTIFACT, {})


def test_grid_from_few_constants_is_not_flagged():
    steps = [0.1, 0.3, 0.5, 0.7, 0.9]
    artifact = json.dumps([[x, y, 0.1] for x in steps for y in steps]).encode()
    assert not contains_answer({"initial.py": repr(steps).encode()}, artifact, {})


def test_catalogue_solver_is_not_flagged():
    assert not contains_answer(load_catalogue("packing").build_toolbox(), ARTIFACT, {})


def test_baseline_numbers_are_not_flagged():
    baseline = {"initial.py": f"POINTS = {ANSWER.tolist()}".encode()}
    assert not contains_answer(
        {"initial.py": baseline["initial.py"] + b"\nsort()"}, ARTIFACT, baseline
    )


def test_integers_match_only_in_answer_order():
    tour = random.Random(1).sample(range(60), 60)
    artifact = json.dumps(tour).encode()
    assert contains_answer({"initial.py": repr(tour).encode()}, artifact, {})
    assert not contains_answer({"initial.py": repr(sorted(tour)).encode()}, artifact, {})


def test_perturbed_constants_are_not_flagged():
    steps = [0.125, 0.375, 0.625, 0.875]
    grid = np.array([[x, y, 0.125] for x in steps for y in steps])
    artifact = json.dumps((grid + np.random.default_rng(1).normal(0, 1e-7, grid.shape)).tolist())
    assert not contains_answer({"initial.py": repr(steps).encode()}, artifact.encode(), {})
