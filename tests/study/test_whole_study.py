import json
import time
from os.path import commonprefix
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import inforsi
from inforsi import records
from inforsi.eval.loopback import calling
from inforsi.eval.scripted import ScriptedTeam
from tests.study.running import StudyRun
from tests.study.support import OddRoundCrashTeam

pytestmark = pytest.mark.bubblewrap
SMALL_TEAM_OVERRIDES = ("researchers=1", "discussions=1")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return StudyRun(ScriptedTeam(diagnostics=True), tmp_path_factory.mktemp("whole"))


def test_study_uses_all_runs_and_adopts_each_gain(study):
    assert study.result == inforsi.Result("finished", "all 13 runs are spent")
    assert (
        study.status["runs_used"]
        == len(study.status["runs"]) - len(study.get_runs("confirm"))
        == 13
    )
    assert len(study.get_runs("cell", "diagnostic")) == 6
    assert study.status["best"] == max(run["score"] for run in study.get_runs("candidate").values())
    assert [protocol["round"] for protocol in study.status["protocols"] if protocol["adopted"]] == [
        1,
        2,
        3,
    ]
    assert study.status["usage"]["requests"] == len(study.requests)


def test_final_runs_confirm_last_gain_and_add_missing_cells(study):
    assert study.status["confirmation"]["verdict"] == "confirmed"
    assert len(study.get_runs("confirm")) == 2 * 3 + 2
    last_protocol = [protocol for protocol in study.status["protocols"] if protocol["adopted"]][-1]
    assert last_protocol["factors"][1]["effect"] == pytest.approx(0.25)
    seeds = {run.seed for run in study.history.get_all(records.RunRegistered)}
    assert len(seeds) == 4


def test_diagnostics_share_one_run_read_baseline_artifact_and_are_not_adopted(study):
    result = study.history.get_required(records.RunResult, "r2-diagnosis")
    baseline = study.history.get_required(records.Adoption, "r1-adopt").output.baseline
    doubled = 2 * study.history.get_required(records.RunResult, baseline).score
    assert [experiment.score for experiment in result.experiments.values()] == [doubled] * 3
    assert doubled > study.status["best"]


def test_every_decision_recomputes(study):
    decisions = [record for record in study.history.records if isinstance(record, records.Decision)]
    assert len({type(record) for record in decisions}) == 5
    assert all(map(inforsi.recomputes, decisions))


def test_materials_exclude_unpublished_records(study):
    for call in study.history.get_all(records.CallStarted):
        text = study.get_material_text(call.call)
        for submission in study.history.get_all(records.Submission):
            stage = study.history.get(
                records.StageClosed, submission.duty.removesuffix(f"-{submission.member}")
            )
            if stage and stage.seq > call.seq:
                assert f" {submission.duty}." not in text.rpartition("# Now:")[0]
                assert f"idea of {submission.duty}" not in text
        if call.phase == "draft":
            assert "Route 1" not in text
        expected_notes = (
            [f"Private to {call.member}."]
            if call.phase != "draft" and call.member != "experimenter"
            else []
        )
        assert [line[2:] for line in text.splitlines() if "Private to" in line] == expected_notes
        assert "fresh1" not in text
        if call.phase != "analyse":
            assert f"Results of round {call.round}" not in text


def test_requests_match_stored_materials(study):
    sent_materials = {
        "\n\n".join(message["content"] for message in request["messages"][:2])
        for request in study.requests
    }
    assert sent_materials == {study.get_material_text(call) for call in study.materials}
    assert len({json.dumps(request["tools"]) for request in study.requests}) == 1


def test_board_is_append_only(study):
    def get_board_blocks(call):
        blocks = study.materials[call.call].blocks
        step_labels = ("experimenter", "step", "member")
        return [
            block
            for block in blocks
            if block.label not in step_labels and "diff" not in block.label
        ]

    boards = [get_board_blocks(call) for call in study.history.get_all(records.CallStarted)]
    assert all(boards[-1][: len(earlier)] == earlier for earlier in boards)


def test_requests_share_long_prefix_with_earlier_requests(study):
    def get_common_prefix_length(*texts):
        return len(commonprefix(texts))  # noqa: RUF071 (these are not paths)

    texts = [json.dumps([request["tools"], request["messages"]]) for request in study.requests]
    prefix_fractions = [
        max((get_common_prefix_length(text, earlier) for earlier in texts[:index]), default=0)
        / len(text)
        for index, text in enumerate(texts)
    ]
    assert fmean(prefix_fractions) >= 0.85


def test_rerun_of_finished_study_is_no_op(study):
    rerun = StudyRun(ScriptedTeam(), study.directory.parent)
    assert rerun.result.state == "finished"
    assert rerun.requests == []
    assert rerun.history.records == study.history.records


def test_planted_effects_are_classified_correctly(tmp_path):
    planted = {"helps": "1", "nothing": "0", "hurts": "-0.5", "noise": "random.gauss(0, 0.01)"}
    team = ScriptedTeam(lambda round, member: planted if round == 1 else {})
    study = StudyRun(team, tmp_path, *SMALL_TEAM_OVERRIDES, "factor_limit=4")
    (protocol,) = study.status["protocols"]
    assert {factor["name"]: factor["reading"] for factor in protocol["factors"]} == {
        "helps": "helps",
        "nothing": "no effect",
        "hurts": "hurts",
        "noise": "within seed noise",
    }
    assert protocol["adopted_version"] == "r1a-no-p3"
    assert study.status["best"] == pytest.approx(2, abs=0.05)
    assert study.status["confirmation"]["verdict"] == "confirmed"
    assert study.result.reason == "two rounds in a row started no run"
    assert study.history.get_skip_reason("r3-analyse") == "the round had no run"


def test_seed_dependent_gain_is_classified_as_noise(tmp_path):
    seed_effect = "(0.1 if __import__('os').environ['INFORSI_SEED'] == '7' else -0.1)"
    study = StudyRun(
        ScriptedTeam(lambda *_: {"luck": seed_effect}), tmp_path, *SMALL_TEAM_OVERRIDES, "runs=2"
    )
    assert study.status["confirmation"]["verdict"] == "within seed noise"
    assert study.status["protocols"][0]["factors"][0]["reading"] == "within seed noise"
    assert study.get_runs("cell") == {}


def test_single_factor_with_groundwork_is_measured_by_cell(tmp_path):
    class GroundworkTeam(ScriptedTeam):
        def handle_propose(self, request):
            arguments = json.loads(
                super().handle_propose(request)["tool_calls"][0]["function"]["arguments"]
            )
            arguments["proposals"][0]["groundwork"] = "Start from 5."
            return calling(("submit_proposals", arguments))

        def generate_program(self, request):
            return super().generate_program(request).replace("1.0", "5.0")

    study = StudyRun(
        GroundworkTeam(lambda *_: {"extra": "1"}),
        tmp_path,
        *SMALL_TEAM_OVERRIDES,
        "runs=3",
        "confirm_runs=0",
    )
    (protocol,) = study.status["protocols"]
    assert (protocol["gain"], protocol["factors"][0]["effect"]) == (5, 1)
    assert "Groundwork: Start from 5." in study.get_material_text("r1a-code-1")


def test_raised_budget_reopens_study_and_advice_reaches_next_stage(tmp_path):
    advice = "试试 ${x}, {{ y }} and a=b"
    first = StudyRun(ScriptedTeam(), tmp_path, *SMALL_TEAM_OVERRIDES, "runs=2", "confirm_runs=1")
    second = StudyRun(ScriptedTeam(), tmp_path, "runs=3", f"advice={advice}")
    assert (first.status["runs_used"], second.status["runs_used"]) == (2, 3)
    assert second.status["state"] == "finished"
    assert second.status["best"] > first.status["best"]
    assert all(advice in request["messages"][1]["content"] for request in second.requests)
    assert (
        "fresh"
        not in second.get_material_text("r2-propose-researcher-1-1").partition(
            "# The first baseline"
        )[2]
    )


def test_reaching_target_finishes_study(tmp_path):
    study = StudyRun(ScriptedTeam(), tmp_path, *SMALL_TEAM_OVERRIDES, "target=2", "confirm_runs=0")
    assert study.result == inforsi.Result("finished", "the target of 2.0 is reached")
    assert study.get_runs("confirm") == {}


@given(
    runs=st.integers(1, 9),
    batch_limit=st.integers(1, 3),
    evidence_share=st.sampled_from([0, 0.5, 1]),
)
@settings(max_examples=6)
def test_budget_is_not_exceeded_and_each_run_key_is_charged_once(
    tmp_path_factory, runs, batch_limit, evidence_share
):
    overrides = (
        f"runs={runs}",
        f"batch_limit={batch_limit}",
        f"evidence_share={evidence_share}",
        "confirm_runs=0",
    )
    team = OddRoundCrashTeam(diagnostics=True)
    study = StudyRun(team, tmp_path_factory.mktemp("budget"), "discussions=1", *overrides)
    started = study.history.get_all(records.RunStarted)
    run_keys = [
        study.history.get_required(records.RunRegistered, run.key).run_key for run in started
    ]
    assert len(run_keys) == len(set(run_keys)) == runs
    assert len(study.get_runs("cell", "diagnostic")) <= int(runs * evidence_share)


def test_last_repair_run_goes_to_first_protocol_regardless_of_failure_order(tmp_path):
    class SlowFirstProtocolTeam(OddRoundCrashTeam):
        def handle_implement(self, request):
            if request.duty == "r1a-code":
                time.sleep(0.7)
            return super().handle_implement(request)

    study = StudyRun(SlowFirstProtocolTeam(), tmp_path, "runs=4", "discussions=1", "confirm_runs=0")
    assert list(study.get_runs("repair")) == ["r1a-repair-1"]
    assert study.history.get_skip_reason("r1b-repair") == "no run is left for a repair"
    assert "ZeroDivisionError" in study.get_material_text("r1a-repair-code-1")
    assert study.status["best_run"] == "r1a-repair-1"
