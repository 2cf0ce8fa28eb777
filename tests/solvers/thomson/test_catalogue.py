"""The programs that the catalogue assembles, and the toolbox."""

import re
import runpy
from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inforsi.pipeline.runner.task_check import open_task_checker
from inforsi.solvers.catalogue import load_catalogue
from inforsi.solvers.thomson.coulomb import coulomb_energy
from inforsi.solvers.thomson.program import minimise
from inforsi.solvers.thomson.search import ALL_METHODS

CATALOGUE = load_catalogue("thomson")
BASELINE = {
    "sphere.py": (files("inforsi.tasks.bundled") / "thomson/baseline/sphere.py").read_bytes()
}
SWITCH_BASED_SUFFIX = """

# ===== Known methods. With none of them on, the code above answers. =====

R2A_P1 = True
R2A_P2 = False

# Each method: whether it is on, and the answer path that it counts towards.
KNOWN_METHODS = {
    "quasi_newton": (True, "main"),
    "cap_twists": (R2A_P1, "p1"),
    "basin_hopping": (R2A_P2, "p2"),
}
"""


def assemble_program(methods, baseline=BASELINE):
    answer_paths = {method: f"p{index}" for index, method in enumerate(methods, start=1)}
    return CATALOGUE.assemble_program(baseline, answer_paths, {})


def execute_program(program):
    namespace = {}
    exec(program["sphere.py"], namespace)
    return namespace


def test_catalogue_lists_all_solver_methods_and_families():
    assert {method.name for method in CATALOGUE.methods} == set(ALL_METHODS)
    assert {method.family for method in CATALOGUE.methods} == {f.name for f in CATALOGUE.families}


@settings(max_examples=25)
@given(st.lists(st.sampled_from(ALL_METHODS), min_size=1, unique=True))
def test_program_matches_solver_for_any_method_subset(methods):
    program = assemble_program(methods)
    assert CATALOGUE.get_methods(program) == set(methods)
    assert execute_program(program)["place"](14, 0.05, 7) == minimise(14, 0.05, 7, methods).points


def test_program_inherits_methods_and_unchanged_file_objects():
    first = assemble_program(["quasi_newton"])
    second = assemble_program(["basin_hopping", "symmetric_starts"], first)
    assert CATALOGUE.get_methods(BASELINE) == set()
    assert CATALOGUE.get_methods(second) == {"quasi_newton", "basin_hopping", "symmetric_starts"}
    rebuilt = assemble_program([], second)
    assert assemble_program([], rebuilt)["sphere.py"] is rebuilt["sphere.py"]


@pytest.mark.parametrize("methods", [None, ["quasi_newton"]])
def test_program_without_added_methods_scores_as_its_baseline(methods):
    baseline = assemble_program(methods) if methods else BASELINE
    expected = execute_program(baseline)["place"](16, 0.2, 3)
    assert execute_program(assemble_program([], baseline))["place"](16, 0.2, 3) == expected


@pytest.mark.parametrize("prefix", ["", "OLD_"])
def test_switch_based_program_keeps_only_enabled_methods(prefix):
    suffix = SWITCH_BASED_SUFFIX.replace("R2A", f"{prefix}R2A").encode()
    exported = {"sphere.py": BASELINE["sphere.py"] + suffix}
    assert CATALOGUE.get_methods(exported) == {"quasi_newton", "cap_twists"}
    equivalent = assemble_program(["quasi_newton", "cap_twists"])
    assert assemble_program(["basin_hopping"], exported) == assemble_program(
        ["basin_hopping"], equivalent
    )


def test_solver_does_not_shadow_baseline_names():
    baseline = {
        "sphere.py": b"def sample_point(): return 'mine'\ndef place(*_): return sample_point()"
    }
    program = assemble_program(["quasi_newton"], baseline)
    assert len(execute_program(program)["place"](5, 1, 1)) == 5
    assert execute_program(assemble_program([], baseline))["place"](5, 1, 1) == "mine"


@pytest.mark.parametrize(("n", "path"), [(16, "p2"), (6, "main")])
def test_answer_path_names_factor_only_if_it_found_the_answer(n, path):
    """Descent from the spiral reaches the global minimum for n=6, but not for n=16."""
    baseline = assemble_program(["quasi_newton"])
    program = execute_program(assemble_program(["early_rejection", "symmetric_starts"], baseline))
    program["place"](n, 1, 1)
    assert program["METRICS"] == {"answer-path": path, "safeguard-triggers": {}}


@pytest.mark.parametrize("method", ["annealing", "quasi_newton"])
def test_assemble_program_rejects_unknown_or_inherited_method(method):
    with pytest.raises(ValueError, match=method):
        assemble_program([method], assemble_program(["quasi_newton"]))


def test_program_passes_task_checks_and_does_not_import_time():
    program = assemble_program(ALL_METHODS)
    assert not re.search(rb"(import|from) time\b", program["sphere.py"])
    with open_task_checker("thomson", {"sizes": [16, 37], "seconds": 1}, "local") as checker:
        assert checker.task.check_changes(checker.task.baseline, program) is None
        assert checker.check_program(program).verdict.score == 1.0


def test_toolbox_runs_its_example_and_defines_documented_names(tmp_path):
    toolbox = CATALOGUE.build_toolbox()
    guide = toolbox["TOOLBOX.md"].decode()
    example = re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1]
    with open_task_checker("thomson", {"sizes": [16], "seconds": 1}, "local") as checker:
        assert (
            checker.check_program({**toolbox, "sphere.py": example.encode()}).verdict.score == 1.0
        )
    (tmp_path / "toolbox.py").write_bytes(toolbox["toolbox.py"])
    names = runpy.run_path(str(tmp_path / "toolbox.py"))
    assert set(re.findall(r"`(\w+)\(", guide)) <= names.keys()
    points = names["spiral"](9, names["Random"](1))
    assert names["coulomb_energy"](points) == coulomb_energy(points)
