"""Find the scorer errors that must stop a study before a decision depends on them."""

from collections.abc import Iterator

from inforsi.ledger import History
from inforsi.ledger.records import RunResult, ScorerError, ScorerErrorAccepted
from inforsi.pipeline.evaluation.scoring import TRACEBACK_FRAME
from inforsi.pipeline.state import lineage


def get_error_location(error: ScorerError) -> str:
    """Return the innermost frame of the error's traceback, as `file:line`."""
    if not (frames := TRACEBACK_FRAME.findall(error.log)):
        return "no traceback"
    path, line_number = frames[-1]
    return f"{path.rpartition('/')[2]}:{line_number}"


def iterate_scorer_errors(result: RunResult) -> Iterator[ScorerError]:
    for scored in (result, *result.experiments.values()):
        if scored.scorer_error:
            yield scored.scorer_error


def find_blocking_errors(
    history: History, round: int, *, candidates_finished: bool
) -> list[tuple[RunResult, ScorerError]]:
    """Return the errors of `round` that stop the study.

    An error that is attributed to the answer does so only if `candidates_finished` and the round
    has no valid candidate. Only a scorer bug stops the study again after the user has seen it.
    """
    errors = [
        (result, error)
        for result in history.get_in_round(RunResult, round)
        for error in iterate_scorer_errors(result)
    ]
    if not errors:
        return []
    candidates = (
        lineage.get_candidate_result(history, protocol.id)
        for protocol in lineage.get_protocols(history, round)
    )
    all_failed = candidates_finished and all(lineage.get_score(run) is None for run in candidates)
    accepted = {
        location for record in history.get_all(ScorerErrorAccepted) for location in record.locations
    }
    return [
        (result, error)
        for result, error in errors
        if error.cause == "scorer"
        or ((error.cause == "unknown" or all_failed) and get_error_location(error) not in accepted)
    ]


def format_stop_reason(result: RunResult, error: ScorerError) -> str:
    """Return the message. Its first line, which the default report shows, has no scorer output."""
    diagnosis = {
        "scorer": "which no answer can cause",
        "unknown": "although the answer has the structure of the baseline's",
        "answer": "and no candidate of this round has a score",
    }[error.cause]
    alternative = (
        ""
        if error.cause == "scorer"
        else " If the scorer is correct, rerun unchanged: such answers then count as invalid."
    )
    return (
        f"The scorer raised an error in run {result.run}, {diagnosis}.\n{error.log}\n"
        "Fix the scorer in the task's directory and rerun the same command: the stored answers "
        f"are scored again at no charge.{alternative}"
    )
