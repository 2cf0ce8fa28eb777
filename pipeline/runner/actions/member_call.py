"""Call a member once. Store its material first, and record the call's end for every outcome."""

import time
from typing import Literal

from inforsi.ledger.records import CallEnded, CallStarted
from inforsi.pipeline.core.errors import Interrupted, Stopped
from inforsi.pipeline.members import create_member
from inforsi.pipeline.members.call import Call
from inforsi.pipeline.runner.disk_space import check_free_disk_space
from inforsi.pipeline.runner.study import Study
from inforsi.pipeline.workflow import conditions
from inforsi.pipeline.workflow.steps import MemberStep


def execute_member_step(study: Study, step: MemberStep) -> None:
    check_free_disk_space(study.directory)
    member = create_member(study.team, step.member)
    attempt = len(study.history.get_for_step(CallStarted, step.name)) + 1
    call = Call(study.team, step, f"{step.name}-{attempt}")
    model = study.config.get_model_settings(step.member).name
    started = call.create_record(
        CallStarted, key=call.id, phase=step.phase, attempt=attempt, model=model
    )
    study.ledger.append(started, call.material)
    call.directory.mkdir(parents=True, exist_ok=True)
    (call.directory / "material.md").write_text(call.material_text, encoding="utf-8")
    start_time = time.monotonic()

    def record_end(
        outcome: Literal["submitted", "no_submission", "error", "stopped"], reason: str | None
    ) -> CallEnded:
        seconds = time.monotonic() - start_time
        ended = call.create_record(
            CallEnded, key=call.id, outcome=outcome, reason=reason, wall_seconds=seconds
        )
        study.ledger.append(ended)
        return ended

    try:
        no_submission_reason = member.run_call(call)
    except Interrupted:
        record_end("stopped", "stopped by the user")
        raise
    except Stopped as error:
        record_end("error", str(error))
        raise
    ended = record_end(
        "no_submission" if no_submission_reason else "submitted", no_submission_reason
    )
    if no_submission_reason and step.round == 0:
        raise Stopped(conditions.format_no_submission(ended))
