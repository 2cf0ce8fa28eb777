import json
import shutil

import pytest

import inforsi
from inforsi.eval.loopback import calling
from inforsi.eval.scripted import PLANTED_TASK, ScriptedTeam
from tests.audit.support import FIXTURE_PATH, invoke_cli, run_audit
from tests.study.running import StudyRun

pytestmark = pytest.mark.bubblewrap


def read_history(directory):
    with inforsi.Ledger.open(directory) as ledger:
        return ledger.history


def read_submissions(directory):
    return {
        record.key: record.content
        for record in read_history(directory).get_all(inforsi.records.Submission)
    }


def invoke_replay(recording, tmp_path, *arguments):
    file = tmp_path / "edited.json"
    file.write_text(json.dumps(recording, ensure_ascii=False), encoding="utf-8-sig")
    return invoke_cli("replay", file, f"root={tmp_path}", "sandbox=local", *arguments)


@pytest.fixture
def recording():
    return json.loads(FIXTURE_PATH.read_bytes())


def test_fixture_in_predecessor_format_reproduces_assignment(replayed_fixture, recording):
    history = read_history(replayed_fixture)
    assigned = history.get_last(inforsi.records.Assignment).output
    assert [*assigned.entries.values()] == [
        f"e-researcher-{suffix}" for suffix in ("1-4", "2-2", "3-6")
    ]
    assert set(assigned.ranks.values()) == {1}
    recorded_entry = recording["round_zero"]["researcher-1"][0]["entries"][0]
    assert inforsi.get_entries(history)[0].body == (
        f"从哪里开始看：{recorded_entry['startFrom']}\n\n为什么值得走：{recorded_entry['whyWorth']}"
    )


def test_replay_reports_rejected_submission(recording, tmp_path):
    recording["round_zero"]["researcher-2"][-1]["choices"][0] = "researcher-2-e1"
    result = invoke_replay(recording, tmp_path)
    assert result.exit_code == 1
    assert "r0-claim-researcher-2, turn 1: submit_claim was refused" in str(result.exception)
    assert "e-researcher-2-1 is not one of the valid entries" in str(result.exception)
    assert not read_history(tmp_path / "edited-replay").get_last(inforsi.records.Assignment)


def test_replay_reports_different_assignment(recording, tmp_path):
    recording["round_zero"]["researcher-1"][-1]["choices"][:2] = [
        "researcher-1-e5",
        "researcher-1-e4",
    ]
    result = invoke_replay(recording, tmp_path)
    assert result.exit_code == 1 and "r0-assign: entries is" in str(result.exception)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"config": {"task": "packing26", "root": "elsewhere"}}, "config.root"),
        ({"config": {"task": "packing26", "runs": 0}}, "runs:"),
        ({"round_zero": {}}, "neither"),
        ({"format": 2}, "format"),
    ],
)
def test_invalid_recording_is_rejected_before_study_starts(recording, tmp_path, change, cause):
    result = invoke_replay(recording | change, tmp_path)
    assert result.exit_code == 1 and cause in str(result.exception)
    assert not (tmp_path / "edited-replay").exists()


class MalformedClaimTeam(ScriptedTeam):
    def handle_claim(self, request):
        if request.turn == 0:
            return {"content": "Let me think."}
        return (
            calling(("submit_claim", "{cut o"))
            if request.turn == 1
            else super().handle_claim(request)
        )


@pytest.fixture(scope="module")
def original_study(tmp_path_factory):
    arguments = ("researchers=2", "discussions=1", "runs=7", "confirm_runs=1")
    study_run = StudyRun(
        MalformedClaimTeam(diagnostics=True), tmp_path_factory.mktemp("original"), *arguments
    )
    assert (
        study_run.result.state == "finished"
        and study_run.get_runs("cell")
        and study_run.history.records[-1].round > 1
    )
    return study_run


@pytest.fixture(scope="module")
def exported_recording(original_study):
    file = original_study.directory.with_name("recording.json")
    assert invoke_cli("replay", original_study.directory, "--write", file).exit_code == 0
    return json.loads(file.read_bytes())


def test_ledger_replay_reproduces_submissions_and_code(original_study, tmp_path):
    arguments = ("replay", original_study.directory, f"root={tmp_path}", "sandbox=local")
    assert invoke_cli(*arguments, "until=round_zero").exit_code == 0
    result = invoke_cli(*arguments)
    assert result.exit_code == 0 and "The replay matched the recording" in result.stdout
    copy = tmp_path / "study-replay"
    assert read_submissions(copy) == read_submissions(original_study.directory)
    code = [
        {record.key: record.fingerprint for record in history.get_all(inforsi.records.CodeVersion)}
        for history in (read_history(copy), original_study.history)
    ]
    assert code[0] == code[1]
    assert all(check["passed"] for check in run_audit(copy)["studies"][0]["checks"].values())


def test_exported_recording_has_label_and_config_but_no_endpoint(exported_recording):
    assert (exported_recording["label"], exported_recording["config"]["seed"]) == (
        "model-written",
        7,
    )
    assert "127.0.0.1" not in json.dumps(exported_recording)


def test_replay_reports_scores_that_change_decisions(exported_recording, tmp_path):
    task = shutil.copytree(PLANTED_TASK, tmp_path / "task")
    baseline = task / "baseline/initial.py"
    baseline.write_text("def solve():\n    return 50.0\n")
    result = invoke_replay(exported_recording, tmp_path, f"task={task}")
    assert result.exit_code == 1
    assert "base scored 50.0, but the recording has 1.0" in result.stdout
    assert "The replay diverged from the recording.\n  r1-allot: " in str(result.exception)
    assert not read_history(tmp_path / "edited-replay").get_in_round(inforsi.records.Submission, 2)


def test_replay_rejects_directory_of_another_study(original_study, exported_recording, tmp_path):
    result = invoke_replay(
        exported_recording, tmp_path, f"root={original_study.directory.parent}", "name=study"
    )
    assert result.exit_code == 1 and "contains another study" in str(result.exception)
    assert len(read_history(original_study.directory).records) == len(
        original_study.history.records
    )


def test_bundled_packing26_recording_replays_round_zero(tmp_path):
    result = invoke_cli(
        "replay", "packing26", f"root={tmp_path}", "sandbox=local", "until=round_zero"
    )
    assert result.exit_code == 0
    assigned = (
        read_history(tmp_path / "packing26-replay").get_last(inforsi.records.Assignment).output
    )
    assert [*assigned.entries.values()] == [
        f"e-researcher-{suffix}" for suffix in ("1-1", "2-1", "3-3")
    ]
