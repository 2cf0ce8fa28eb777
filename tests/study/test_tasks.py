"""Whole studies of real tasks: bundled, imported and the user's own."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from inforsi.eval.loopback import calling
from inforsi.eval.scripted import ScriptedTeam
from tests.study.running import StudyRun
from tests.tasks.examples import invoke_cli, write_held_out_task, write_shinka_example

ROOT = Path(__file__).parents[2]
ONE_RUN_OVERRIDES = ("researchers=1", "runs=2", "confirm_runs=1")
SANDBOXES = [
    pytest.param("local", marks=pytest.mark.bubblewrap),
    pytest.param("docker", marks=pytest.mark.docker),
]


@dataclass(frozen=True)
class SourceTeam(ScriptedTeam):
    """Proposes one factor, writes `source` as the entry file, and queries its run."""

    source: str = ""

    def generate_program(self, request):
        return self.source

    def handle_analyse(self, request):
        return (
            super().handle_analyse(request)
            if request.turn
            else calling(("query", {"text": "r1a-1"}))
        )


def create_source_team(source):
    return SourceTeam(lambda *_: {"change": "1"}, source=source)


def run_export(export_directory):
    """Run the export's command in a minimal environment, and return its output's score."""
    manifest = json.loads((export_directory / "export.json").read_text())
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
    subprocess.run(
        manifest["command"], shell=True, cwd=export_directory, env={"PATH": path}, check=True
    )
    return json.loads(
        invoke_cli("judge", "packing26", export_directory / manifest["rerun_output"]).stdout
    )["score"]


def test_catalogue_study_improves_packing_and_export_reproduces_score(tmp_path):
    overrides = "study=packing26", f"root={tmp_path}", "runs=3", "confirm_runs=0", "seed=1"
    doit = [sys.executable, "-m", "doit", *overrides]
    stdout = subprocess.run(doit, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert "No model was used" in stdout
    assert "model=glm" in stdout
    study = tmp_path / "packing26-none"
    status = json.loads(invoke_cli("status", study, "--json").stdout)
    assert status["baseline"] == 0.9597642169962064
    assert status["best"] > 2.6
    assert (status["state"], status["runs_used"]) == ("finished", 3)
    assert invoke_cli("export", study, tmp_path / "best 结果").exit_code == 0
    assert run_export(tmp_path / "best 结果") == status["best"]


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_export_of_toolbox_program_runs_standalone(tmp_path, sandbox):
    source = """
import numpy as np
from packing_solver.radii import optimal_radii
def run_packing():
    circles = np.c_[np.random.random((26, 2)), np.zeros(26)]
    circles = optimal_radii(circles)
    return circles[:, :2], circles[:, 2], 0.0
"""
    overrides = "task=packing26", f"sandbox={sandbox}", "toolbox=true", "confirm_runs=0"
    study = StudyRun(create_source_team(source), tmp_path, *ONE_RUN_OVERRIDES, *overrides)
    assert study.result.state == "finished"
    assert study.status["best"] > study.status["baseline"] == 0.9597642169962064
    invoke_cli("export", study.directory, tmp_path / "out")
    assert run_export(tmp_path / "out") == pytest.approx(study.status["best"], abs=1e-9)


@pytest.mark.bubblewrap
def test_stored_packing_is_scored_but_not_adopted(tmp_path):
    centres = [[(n % 6 + 0.5 + n / 997) / 6.1, (n // 6 + 0.5 + n / 991) / 5.1] for n in range(26)]
    source = f"def run_packing():\n    return {centres}, [0.07] * 26, 0\n"
    study = StudyRun(create_source_team(source), tmp_path, *ONE_RUN_OVERRIDES, "task=packing26")
    (run,) = study.get_runs("candidate").values()
    assert (run["outcome"], run["score"]) == ("stored_answer", pytest.approx(1.82))
    assert study.status["best"] == study.status["baseline"]


@pytest.mark.bubblewrap
def test_minimizing_task_is_scored_on_held_out_data(tmp_path):
    source = "solve = lambda train, inputs: [2 * x + 0.5 for x in inputs]\n"
    study = StudyRun(
        create_source_team(source),
        tmp_path,
        *ONE_RUN_OVERRIDES,
        f"task={write_held_out_task(tmp_path / 'my task')}",
    )
    assert (study.status["baseline"], study.status["best"]) == (5, 0.5)
    assert study.status["protocols"][0]["gain"] == 4.5
    assert study.status["confirmation"]["verdict"] == "confirmed"
    assert '\\"each\\"' not in json.dumps(study.requests)
    assert '\\"worst\\"' in json.dumps(study.requests)


@pytest.mark.bubblewrap
def test_imported_task_runs_and_hides_private_metrics(tmp_path):
    assert (
        invoke_cli(
            "task", "import", write_shinka_example(tmp_path / "peer"), tmp_path / "t"
        ).exit_code
        == 0
    )
    baseline = (tmp_path / "peer" / "initial.py").read_text()
    source = baseline.replace("return 1", "return 3")
    study = StudyRun(
        create_source_team(source), tmp_path, *ONE_RUN_OVERRIDES, f"task={tmp_path / 't'}"
    )
    assert (study.result.state, study.status["baseline"], study.status["best"]) == (
        "finished",
        0.25,
        0.75,
    )
    assert "sealed-figure" not in json.dumps(study.requests)


@pytest.mark.bubblewrap
def test_study_starts_from_export_of_another_study(tmp_path):
    first = StudyRun(ScriptedTeam(), tmp_path / "first", *ONE_RUN_OVERRIDES)
    invoke_cli("export", first.directory, tmp_path / "best")
    overrides = f"start_from={tmp_path / 'best'}", "until=round_zero"
    second = StudyRun(ScriptedTeam(), tmp_path / "second", *ONE_RUN_OVERRIDES, *overrides)
    assert second.status["baseline"] == first.status["best"] > first.status["baseline"]
    assert "+ (1 + 0.1) + (0.25)" in second.get_material_text("r0-draft-researcher-1-1")
