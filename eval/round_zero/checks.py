"""The checks that need no judge. Each yields one message per problem."""

from collections.abc import Iterator

import inforsi
from inforsi import History, Ledger, records
from inforsi.eval.round_zero.audit_input import AuditInput
from inforsi.eval.round_zero.materials import check_materials


def run_checks(ledger: Ledger, audit_input: AuditInput) -> dict[str, list[str]]:
    return {
        "materials": list(check_materials(ledger, audit_input)),
        "assignment": list(_check_assignment(ledger.history, audit_input)),
        "charges": list(_check_charges(ledger)),
    }


def _check_assignment(history: History, audit_input: AuditInput) -> Iterator[str]:
    decision = history.get_all(records.Assignment)[-1]
    claims = {
        submission.member: submission.content.choices
        for submission in history.get_in_round(records.Submission, 0)
        if submission.content.shape == "claim"
    }
    if decision.inputs["choices"] != claims:
        yield "The assignment's inputs are not the claims that were submitted."
    if decision.inputs["entries"] != [entry.id for entry in audit_input.valid_entries]:
        yield "The assignment's inputs are not the valid entries."
    if not inforsi.recomputes(decision):
        yield "The assignment's inputs give another assignment."
    assigned_entries = {
        entry for entry in audit_input.valid_entries if entry.id in audit_input.assignment.values()
    }
    if len(assigned_entries) != inforsi.get_stored_config(history).researchers:
        yield "Not every researcher has a valid entry of their own."


def _check_charges(ledger: Ledger) -> Iterator[str]:
    history, status = ledger.history, inforsi.status(ledger)
    registered_runs = history.get_all(records.RunRegistered)
    charged_runs = {
        run.key: run
        for run in registered_runs
        if history.get(records.RunStarted, run.key)
        and not history.get(records.RunRefunded, run.key)
    }
    for result in history.get_all(records.RunResult):
        if result.run not in charged_runs:
            yield f"Run {result.run} has a result and no charge."
    for run in charged_runs.values():
        is_in_progress = status["state"] != "finished" and history.is_pending(run) and run.round
        if not history.get_result(run) and not is_in_progress:
            yield f"Run {run.key} was charged and has no result."
    purposes = [run.purpose for run in charged_runs.values()]
    if (count := purposes.count(records.Purpose.BASELINE)) != 1:
        yield f"The baseline was charged {count} times."
    used_count = len(purposes) - purposes.count(records.Purpose.CONFIRM)
    if not used_count == status["runs_used"] <= status["runs_budget"]:
        yield (
            f"{used_count} runs were charged, and the study counts {status['runs_used']} "
            f"of {status['runs_budget']}."
        )
    if len({run.container for run in registered_runs}) < len(registered_runs):
        yield "Two runs share a container's name."
