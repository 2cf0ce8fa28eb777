"""Validation of an experimenter's code before it is committed as a version. No run is charged."""

from pathlib import Path

from inforsi.ledger.records import CodeVersion, Phase, RunResult
from inforsi.ledger.submissions import Code
from inforsi.pipeline.core import ids
from inforsi.pipeline.evaluation import auxiliary_jobs
from inforsi.pipeline.evaluation.metrics import build_metrics_spec
from inforsi.pipeline.members.call import Call
from inforsi.pipeline.members.errors import ToolCallError
from inforsi.pipeline.members.opaque_data import check_opaque_data
from inforsi.pipeline.members.research_checks import check_allowed
from inforsi.pipeline.sandbox import reserve_cores
from inforsi.tasks import Files
from inforsi.tasks.modes import get_mode


def find_static_error(call: Call, program: Files) -> str | None:
    """Return why `program` breaks the task's rules or fails the light check, or None."""
    team = call.team
    # Toolbox files do not count as a change, even if the task forbids adding files.
    toolbox_files = {path: data for path, data in team.toolbox.items() if path in program}
    baseline = {**toolbox_files, **team.versions.get_files(call.view.baseline.key)}
    if error := team.task.check_changes(baseline, program):
        return error
    is_diagnostic = call.step.phase is Phase.DIAGNOSE
    # A diagnostic program is never adopted, and the catalogue's sources are tested for blobs.
    may_hide_answer = team.config.uses_models and not is_diagnostic
    if may_hide_answer and (error := _check_opaque_data(call, program, baseline)):
        return error
    name, directory = _get_job_location(call)
    if error := auxiliary_jobs.run_light_check(
        team.task, team.evaluation.sandbox, program, is_diagnostic, name, directory, team.stop
    ):
        return f"The light check failed:\n{error}"
    return None


def _check_opaque_data(call: Call, program: Files, baseline: Files) -> str | None:
    team, artifact_id = call.team, call.view.baseline.artifact
    # An imported task's artifact is its evaluator's report, which says nothing of an answer's size.
    is_answer = get_mode(team.task).artifact_is_answer
    artifact = team.versions.repository.read_blob(artifact_id) if artifact_id and is_answer else b""
    return check_opaque_data(program, (baseline, team.task.baseline, team.toolbox), artifact)


def run_smoke_test(call: Call) -> str:
    team, step = call.team, call.step
    if not team.task.config.smoke_seconds or step.phase is Phase.DIAGNOSE:
        raise ToolCallError("There is no smoke run here.")
    metrics_spec = build_metrics_spec(team.history, step.round, step.protocol)
    with reserve_cores(team.ledger.directory.parent, team.task.config.limits.cpus, team.stop):
        return auxiliary_jobs.run_smoke_test(
            team.task,
            team.evaluation.sandbox,
            call.candidate.get_files(),
            team.history.frozen.seed,
            metrics_spec,
            *_get_job_location(call),
            team.stop,
        )


def _get_job_location(call: Call) -> tuple[str, Path]:
    # All calls of a step use one name, so the next call removes a job that a killed process left.
    name = f"{call.step.name}-check"
    return call.team.evaluation.get_job_name(name), call.directory.with_name(name)


def accept_code(call: Call, code: Code) -> CodeVersion:
    """Check the candidate and its cells, and commit them. Raise if one is not acceptable."""
    step, protocol = call.step, call.view.protocol
    assert step.run_key
    series, cells = call.candidate.finish()
    _check_locations(call, code, series.tip)
    if protocol and (run_id := _find_identical_run(call, series.tip.tree_id)):
        raise ToolCallError(f"This is the code of {run_id}, which has run already.")
    if error := find_static_error(call, series.tip):
        raise ToolCallError(error)
    # The catalogue assembles its cells from the same tested sources as the candidate.
    for factor, cell in cells.items() if call.team.config.uses_models else ():
        if error := find_static_error(call, cell):
            raise ToolCallError(
                f"In the cell without {factor}: {error}\n"
                f"Call `checkout` with {factor} as `cell`, correct it, and submit again."
            )
    message = f"{protocol.proposal.title if protocol else ids.DIAGNOSTICS}\n\n{code.summary}"
    return call.team.versions.commit_candidate(
        step.run_key, step.round, call.view.baseline.key, series, cells, message
    )


def _check_locations(call: Call, code: Code, program: Files) -> None:
    if protocol := call.view.protocol:
        safeguards = (safeguard.name for safeguard in protocol.proposal.safeguards)
        required_ids = [*ids.get_factor_ids(protocol.proposal), *safeguards]
    else:
        selected = call.view.get_round(call.step.round).selected
        required_ids = [experiment.id for experiment in selected.experiments] if selected else []
    if missing_ids := [
        id for id in required_ids if all(location.id != id for location in code.locations)
    ]:
        raise ToolCallError(f"`locations` must also include these ids: {', '.join(missing_ids)}.")
    check_allowed((location.file for location in code.locations), program, "the program's files")


def _find_identical_run(call: Call, tree_id: str) -> str | None:
    history = call.team.history
    for version in history.get_all(CodeVersion):
        if version.fingerprint == tree_id and call.view.get_run(version.key):
            return history.get_required(RunResult, version.key).run
    return None
