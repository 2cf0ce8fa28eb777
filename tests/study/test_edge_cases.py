"""Edge cases: amendments within a round, unusual tasks and conversations above the context size."""

import json
import shutil

import pytest

from inforsi import records
from inforsi.eval.loopback import RawResponse, calling
from inforsi.eval.scripted import PLANTED_TASK, ScriptedTeam
from inforsi.pipeline.state.version_store import VersionStore
from tests.study.running import StudyRun
from tests.study.support import (
    ONE_RUN_OVERRIDES,
    PROGRAM,
    SINGLE_FACTOR_TEAM,
    SUBMIT_CALL,
    OddRoundCrashTeam,
    build_write_call,
    override_replies,
)

pytestmark = pytest.mark.bubblewrap
UNAUTHORIZED = RawResponse(401, {}, {"error": {"message": "no"}})
TWO_RESEARCHER_OVERRIDES = ("researchers=2", "discussions=1", "confirm_runs=0")


def fail_at_steps(*step_names, team=SINGLE_FACTOR_TEAM):
    return override_replies({step_name: [UNAUTHORIZED] for step_name in step_names}, team)


def raise_disk_full(*arguments):
    raise OSError("No space left on device")


def write_planted_task(tmp_path, files):
    task_directory = shutil.copytree(PLANTED_TASK, tmp_path / "task")
    for path, text in files.items():
        (task_directory / path).write_text(text)
    return f"task={task_directory}"


def test_lowered_budget_is_allocated_in_protocol_order_and_skips_unfunded_code(tmp_path):
    StudyRun(fail_at_steps("r1a-code", "r1b-code"), tmp_path, *TWO_RESEARCHER_OVERRIDES)
    study = StudyRun(SINGLE_FACTOR_TEAM, tmp_path, "runs=2")
    assert list(study.get_runs("candidate")) == ["r1a-1"]
    assert "lowered" in study.history.get_skip_reason("r1b")
    assert not any("step r1b-code" in json.dumps(request) for request in study.requests)


def test_budget_raised_within_round_funds_repair(tmp_path):
    StudyRun(fail_at_steps("r1a-code", team=ScriptedTeam()), tmp_path, *ONE_RUN_OVERRIDES)
    study = StudyRun(OddRoundCrashTeam(), tmp_path, "runs=3")
    assert study.status["best_run"] == "r1a-repair-1"


def test_target_reached_in_round_zero_sends_no_more_requests(tmp_path):
    StudyRun(SINGLE_FACTOR_TEAM, tmp_path, *ONE_RUN_OVERRIDES, "until=round_zero")
    study = StudyRun(SINGLE_FACTOR_TEAM, tmp_path, "target=-1")
    assert (study.result.reason, study.requests) == ("the target of -1.0 is reached", [])


def test_final_runs_include_cells_skipped_by_lowered_budget(tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(VersionStore, "commit_cell", raise_disk_full)
        first = StudyRun(ScriptedTeam(), tmp_path, "researchers=1", "confirm_runs=1")
    assert first.history.get_last(records.RunAllocation).output.factors == ("p1", "p2")
    study = StudyRun(ScriptedTeam(), tmp_path, "runs=2")
    (protocol,) = study.status["protocols"]
    assert [factor["effect"] for factor in protocol["factors"]] == pytest.approx([1.1, 0.25])
    assert (study.status["state"], study.status["runs_used"]) == ("finished", 2)


def test_minimized_score_can_cross_zero(tmp_path):
    task = write_planted_task(
        tmp_path, {"task.json": '{"direction": "minimize", "limits": {"seconds": 9}}'}
    )
    effects = {1: {"down": "-1"}, 2: {"down": "-3", "up": "0.5"}}
    team = ScriptedTeam(lambda round, _: effects[round])
    study = StudyRun(team, tmp_path, task, "researchers=1", "target=-2", "confirm_runs=1")
    first, second = study.status["protocols"]
    assert (first["gain"], study.status["best"], study.status["best_run"]) == (1, -2, "r2a-no-p2-1")
    assert [factor["reading"] for factor in second["factors"]] == ["helps", "hurts"]
    assert study.status["confirmation"] == {"verdict": "confirmed", "differences": [2]}


def test_confirmation_attributes_fresh_seed_failure_to_earlier_program(tmp_path):
    seed_dependent_source = (
        "import os\ndef solve():\n    return {'7': 1.0}[os.environ['INFORSI_SEED']]\n"
    )
    task = write_planted_task(tmp_path, {"baseline/initial.py": seed_dependent_source})
    study = StudyRun(SINGLE_FACTOR_TEAM, tmp_path, task, *ONE_RUN_OVERRIDES, "confirm_runs=1")
    assert study.status["confirmation"]["verdict"] == "the earlier program failed"


def test_conversation_is_truncated_to_context_size(tmp_path):
    context_tokens = 12_000
    long_writes = [
        calling(build_write_call("# 说明 note\n" * 700, f"part{n}.py")) for n in range(4)
    ]
    reads = calling(*(("read_file", {"path": f"part{n}.py"}) for n in range(4)))
    replies = iter([*long_writes, reads, calling(build_write_call(PROGRAM), SUBMIT_CALL)])

    def handle_request(request):
        if len(json.dumps(request["messages"], ensure_ascii=False).encode()) > 3 * context_tokens:
            return RawResponse(400, {}, {"error": {"message": "context length exceeded"}})
        is_coding = "step r1a-code" in request["messages"][1]["content"]
        return next(replies) if is_coding else SINGLE_FACTOR_TEAM(request)

    study = StudyRun(
        handle_request, tmp_path, *ONE_RUN_OVERRIDES, f"model.context_tokens={context_tokens}"
    )
    assert (study.result.state, study.status["best"]) == ("finished", 2)
    *_, last_request = (
        request
        for request in study.requests
        if "step r1a-code" in request["messages"][1]["content"]
    )
    assert all("# 说明 note" in message["content"] for message in last_request["messages"][-4:])


def test_blank_optional_field_is_treated_as_omitted(tmp_path):
    class BlankFieldTeam(ScriptedTeam):
        def handle_review(self, request):
            (id,) = request.find_matches(r"r\d+-researcher-\d+-proposal\d+")
            review = {"id": id, "score": 5, "criticism": "c", "duplicate_of": ""}
            return calling(("submit_reviews", {"reviews": [review]}))

    study = StudyRun(
        BlankFieldTeam(SINGLE_FACTOR_TEAM.effects),
        tmp_path,
        *TWO_RESEARCHER_OVERRIDES,
        "runs=2",
        "turn_limit=2",
    )
    assert not study.history.get_all(records.Returned)
