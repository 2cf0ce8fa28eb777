import json
import subprocess
import sys
from importlib.resources import files

import pytest

from inforsi.solvers.catalogue import load_catalogue
from inforsi.solvers.packing.exact import is_legal

CATALOGUE = load_catalogue("packing")
BASELINE = {
    "initial.py": (files("inforsi.tasks.bundled") / "packing/baseline/initial.py").read_bytes()
}
METHOD_NAMES = [method.name for method in CATALOGUE.methods]
DRIVER = """
import json, sys, numpy
numpy.random.seed(5)
import initial
centers, radii, _ = initial.run_packing()
print(json.dumps({
    "centers": numpy.asarray(centers).tolist(),
    "radii": numpy.asarray(radii).tolist(),
    "modules": sorted({name.partition(".")[0] for name in sys.modules}),
}))
"""
SWITCH_BASED_ENTRY = '''"""Known circle-packing methods, applied to the layout in layout.py."""

R2A_P1 = True
R2A_P2 = False

METHODS = {
    "joint_optimisation": True,
    "relocation": R2A_P1,
    "shaking": R2A_P2,
}
ANSWER_PATHS = {"relocation": "p1", "shaking": "p2"}
'''


def assemble_program(baseline, *methods):
    answer_paths = {name: f"p{index}" for index, name in enumerate(methods, 1)}
    return CATALOGUE.assemble_program(baseline, answer_paths, {"n": 26})


def run_program(program, directory):
    for name, content in program.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return json.loads(subprocess.check_output([sys.executable, "-B", "-c", DRIVER], cwd=directory))


def read_metrics(directory):
    return json.loads((directory / "metrics.json").read_text())


def test_program_with_all_methods_reaches_record_standalone_and_deterministically(tmp_path):
    program = assemble_program(BASELINE, *METHOD_NAMES)
    result = run_program(program, tmp_path / "first")
    assert sum(result["radii"]) > 2.635983084
    assert is_legal(result["centers"], result["radii"])
    assert "inforsi" not in result["modules"]
    assert run_program(program, tmp_path / "second") == result


def test_program_without_added_methods_scores_as_its_baseline(tmp_path):
    original_radii = run_program(BASELINE, tmp_path)["radii"]
    assert run_program(assemble_program(BASELINE), tmp_path)["radii"] == original_radii
    first = assemble_program(BASELINE, "structured_starts")
    assert run_program(first, tmp_path) == run_program(assemble_program(first), tmp_path)
    assert read_metrics(tmp_path) == {"answer-path": "main", "safeguard-triggers": {}}


def test_program_reports_answer_path_and_skips_numba_without_joint_optimisation(tmp_path):
    result = run_program(assemble_program(BASELINE, "strict_finish", "structured_starts"), tmp_path)
    assert "numba" not in result["modules"]
    assert read_metrics(tmp_path)["answer-path"] == "p2"


def test_program_inherits_methods_and_unchanged_file_objects():
    first = assemble_program(BASELINE, "joint_optimisation")
    second = assemble_program(first, "relocation")
    assert CATALOGUE.get_methods(BASELINE) == set()
    assert CATALOGUE.get_methods(first) == {"joint_optimisation"}
    assert CATALOGUE.get_methods(second) == {"joint_optimisation", "relocation"}
    assert second["layout.py"] == BASELINE["initial.py"]
    assert [path for path in second if second[path] is not first[path]] == ["initial.py"]


@pytest.mark.parametrize("prefix", ["", "OLD_"])
def test_switch_based_program_keeps_only_enabled_methods(prefix):
    entry = SWITCH_BASED_ENTRY.replace("R2A", f"{prefix}R2A").encode()
    exported = {
        "initial.py": entry,
        "layout.py": BASELINE["initial.py"],
        "packing_solver/race.py": b"",
        "packing_solver/settling.py": b"",
    }
    assert CATALOGUE.get_methods(exported) == {"joint_optimisation", "relocation"}
    equivalent = assemble_program(BASELINE, "joint_optimisation", "relocation")
    assert assemble_program(exported, "shaking") == assemble_program(equivalent, "shaking")


@pytest.mark.parametrize("method", ["annealing", "shaking"])
def test_assemble_program_rejects_unknown_or_inherited_method(method):
    with pytest.raises(ValueError, match=method):
        assemble_program(assemble_program(BASELINE, "shaking"), method)


def test_catalogue_import_does_not_load_numpy():
    code = "import sys, inforsi.solvers.packing.catalogue; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_toolbox_example_returns_feasible_packing(tmp_path):
    toolbox = CATALOGUE.build_toolbox()
    example = toolbox["TOOLBOX.md"].split(b"```python\n")[1].split(b"```")[0]
    result = run_program({**toolbox, "initial.py": example}, tmp_path)
    assert sum(result["radii"]) > 2.63
    assert is_legal(result["centers"], result["radii"])
