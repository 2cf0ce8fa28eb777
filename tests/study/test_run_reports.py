"""A run's reported metrics, and their effect on its outcome."""

import json

import pytest

from inforsi import records
from inforsi.eval.loopback import calling
from inforsi.eval.scripted import ScriptedTeam
from inforsi.ledger.submissions import Metric
from inforsi.pipeline.evaluation.metrics import ReportedMetrics
from tests.study.running import StudyRun

METRIC = {"meaning": "m", "unit": "u", "direction": "maximize", "how_measured": "h"}


def create_metrics_team(metrics_source, missing="recordMissing", voids=()):
    class MetricsTeam(ScriptedTeam):
        def handle_propose(self, request):
            arguments = json.loads(
                super().handle_propose(request)["tool_calls"][0]["function"]["arguments"]
            )
            arguments["proposals"][0] |= {
                "safeguards": [{"name": name, "description": "d"} for name in ("net", "unsaid")],
                "metrics": [
                    METRIC | {"id": id, "missing": missing} for id in ("zero", "nan", "gone")
                ],
            }
            return calling(("submit_proposals", arguments))

        def handle_implement(self, request):
            report = f"import json\njson.dump({metrics_source}, open('metrics.json', 'w'))\n"
            check = "assert json.load(open('metrics-spec.json'))[0]['howMeasured'] == 'h'\n"
            return self._submit_program(
                request, self.generate_program(request) + report + check, ["p1", "net", "unsaid"]
            )

        def handle_analyse(self, request):
            return calling(("submit_analysis", {"findings": [], "voids": list(voids)}))

    return MetricsTeam(lambda *_: {"gain": "1"})


def run_candidate(root, team):
    study = StudyRun(team, root, "researchers=1", "runs=2", "confirm_runs=0")
    return study, study.history.get_required(records.RunResult, "r1a")


@pytest.mark.bubblewrap
def test_missing_metric_differs_from_zero_and_voided_conclusion_keeps_score(tmp_path):
    metrics_source = (
        "{'zero': 0, 'nan': float('nan'), 'answer-path': 'net', 'safeguard-triggers': {'net': 2}}"
    )
    study, result = run_candidate(
        tmp_path,
        create_metrics_team(metrics_source, voids=[{"protocol": "r1a", "evidence": "line 3"}]),
    )
    assert {id: measurement.value for id, measurement in result.metrics.items()} == {
        "zero": 0,
        "nan": None,
        "gone": None,
    }
    assert result.metrics["gone"].missing_because == "metrics.json has no such key"
    assert (result.answer_path, result.safeguard_triggers) == ("net", {"net": 2, "unsaid": None})
    assert study.status["best"] == 2
    assert study.status["protocols"][0]["voided"]


@pytest.mark.bubblewrap
def test_missing_essential_metric_voids_and_charges_run(tmp_path):
    study, result = run_candidate(
        tmp_path, create_metrics_team("{'zero': 0, 'answer-path': 'p9'}", "invalidateRun")
    )
    assert (result.outcome, result.score) == ("voided", 2)
    assert result.answer_path == "unknown path: 'p9'"
    assert (study.status["best"], study.status["runs_used"]) == (1, 2)


@pytest.mark.parametrize("value", ["true", '"1"', "NaN", "1e999", "[1]", "1" + "0" * 400])
def test_non_finite_or_non_numeric_value_is_missing_measurement(tmp_path, value):
    (path := tmp_path / "metrics.json").write_text(f'{{"m": {value}}}')
    metric = Metric(id="m", **METRIC)
    assert (
        ReportedMetrics.read(path).get_measurements([metric])["m"].missing_because
        == "not a finite number"
    )
