import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import inforsi
from inforsi.eval.loopback import calling
from inforsi.eval.recovery.study_process import open_study_process
from inforsi.eval.recovery.team import RequestMeter
from inforsi.eval.scripted import ScriptedTeam
from inforsi.pipeline.runner import forecast
from inforsi.pipeline.sandbox import bubblewrap
from tests.recovery.support import assert_run_succeeds, invoke_cli, parametrize_sandboxes


def build_ready_responder(requested_models):
    def handle_request(body):
        requested_models.append(body["model"])
        return calling(("report_ready", {"word": "yes"}))

    return handle_request


@parametrize_sandboxes
def test_doctor_probes_each_distinct_model_once_and_creates_no_study(sandbox):
    requested_models = []
    with open_study_process(
        sandbox, meter=build_ready_responder(requested_models), baseline_seconds=0
    ) as study:
        model_overrides = (
            "members.experimenter.name=coder",
            "model.price.input=1",
            "model.price.output=4",
        )
        exit_code, output = invoke_cli("doctor", *study.overrides, *model_overrides)
        assert (exit_code, requested_models) == (0, ["scripted", "coder"]), output
        assert "the baseline scores 1 " in output and "assumed" in output
        assert re.search(r"Cost: +\$[\d.]+ to \$[\d.]+", output)
        assert not study.directory.exists()


@pytest.mark.bubblewrap
def test_doctor_reports_all_failures_in_one_run():
    with open_study_process("sandbox=local", meter=lambda body: {"content": "Hello."}) as study:
        (study.task / "baseline" / "initial.py").write_text("def solve(): return 1 / 0")
        exit_code, output = invoke_cli("doctor", *study.overrides, "max_cost=5")
    assert exit_code == 1 and output.count("FAILED") == 3
    assert all(cause in output for cause in ("ZeroDivisionError", "drops `tools`", "no price"))


def test_doctor_reports_missing_bubblewrap_with_trusted_baseline(monkeypatch):
    monkeypatch.setattr(bubblewrap, "get_unavailable_reason", lambda: "bwrap is not installed")
    with open_study_process("sandbox=local", meter=build_ready_responder([])) as study:
        exit_code, output = invoke_cli("doctor", *study.overrides, "task=packing26")
    assert exit_code == 1 and "bwrap is not installed" in output


def test_doctor_checks_example_study_without_overrides(tmp_path):
    exit_code, output = invoke_cli("doctor", f"root={tmp_path}")
    assert exit_code == 0 and "packing26-none" in output and "Cost:     none" in output


@pytest.mark.bubblewrap
def test_minimum_request_forecast_matches_scripted_team():
    meter = RequestMeter(team=ScriptedTeam(diagnostics=False))
    overrides = ("sandbox=local", "runs=3", "evidence_share=0", "confirm_runs=0")
    with open_study_process(*overrides, meter=meter, baseline_seconds=0) as study:
        assert_run_succeeds(study)
        low = forecast.estimate_minimum(inforsi.configure(*study.overrides), 0, 0)
    assert (low.rounds, low.requests) == (1, len(meter.requests))


MODEL_OVERRIDES = ("model=compatible", "model.name=any", "model.base_url=http://127.0.0.1")
BASE_CONFIG = inforsi.configure("study=packing26", *MODEL_OVERRIDES)


@given(
    st.fixed_dictionaries(
        dict.fromkeys(("researchers", "batch_limit", "factor_limit"), st.integers(1, 5))
        | {"runs": st.integers(1, 60), "evidence_share": st.floats(0, 1)}
    )
)
def test_minimum_forecast_never_exceeds_maximum(changes):
    config = BASE_CONFIG.model_copy(update=changes)
    low, high = (
        forecast.estimate_minimum(config, 5000, 1),
        forecast.estimate_maximum(config, 5000, 1),
    )
    assert low.cost is high.cost is None or config.runs == 1
    for field in ("rounds", "runs", "seconds", "requests", "tokens"):
        assert 0 <= getattr(low, field) <= getattr(high, field)
