"""The audit of one study, and the verdict over several."""

import json
from collections.abc import Sequence
from pathlib import Path
from threading import Event

from inforsi import Ledger, Stopped, print_output
from inforsi.eval.round_zero.answers import AnswerCache
from inforsi.eval.round_zero.audit_input import AuditInput
from inforsi.eval.round_zero.checks import run_checks
from inforsi.eval.round_zero.judge import Judge, format_judge_remediation
from inforsi.eval.round_zero.output_files import AUDIT_DIRECTORY, open_output_file
from inforsi.eval.round_zero.settings import AuditOptions
from inforsi.eval.round_zero.six_questions import THRESHOLD, TITLES, Json, evaluate_six_questions
from inforsi.eval.round_zero.table import format_report

MIN_STUDY_COUNT = 3
NO_IDEAS_MESSAGE = "The task has no ideas.json. docs/audit.md says how to write one."
CONTROL_MESSAGE = "A catalogue is built from the audit's own ideas, so a pass needs model=…."


def audit_studies(
    directories: Sequence[Path], options: AuditOptions, judge: Judge | None, stop_event: Event
) -> Json:
    """Return the combined report, and write each study's report to its directory."""
    inputs_by_id: dict[str, tuple[AuditInput, dict[str, list[str]]]] = {}
    # Read all studies first, so that an invalid directory is rejected before any paid request.
    for directory in directories:
        with Ledger.open(directory) as ledger:
            audit_input = AuditInput.from_ledger(ledger)
            if audit_input.id in inputs_by_id:
                first_directory = inputs_by_id[audit_input.id][0].directory
                raise Stopped(f"{first_directory} and {directory} are the same study.")
            inputs_by_id[audit_input.id] = audit_input, run_checks(ledger, audit_input)
    studies = []
    for audit_input, checks in inputs_by_id.values():
        study = _describe_study(audit_input, checks)
        study |= _judge_study(audit_input, options, judge, stop_event)
        studies.append(study | _determine_verdict(study))
        write_report(_build_report(studies[-1:]), audit_input.directory / AUDIT_DIRECTORY / "audit")
    return _build_report(studies)


def write_report(report: Json, stem: Path) -> None:
    with open_output_file(Path(f"{stem}.json")) as file:
        file.write(json.dumps(report, ensure_ascii=False, indent=1) + "\n")
    with open_output_file(Path(f"{stem}.txt")) as file:
        print_output(format_report(report), file)


def _describe_study(audit_input: AuditInput, checks: dict[str, list[str]]) -> Json:
    member_by_entry = {entry: member for member, entry in audit_input.assignment.items()}
    return {
        "id": audit_input.id,
        "name": audit_input.directory.resolve().name,
        "directory": str(audit_input.directory),
        "control": audit_input.is_control,
        "replay": audit_input.is_replay,
        "probabilities_file": str(audit_input.directory / AUDIT_DIRECTORY / "audit.json"),
        "entries": [
            vars(entry) | {"assigned_to": member_by_entry.get(entry.id)}
            for entry in audit_input.entries
        ],
        "checks": {
            name: {"passed": not problems, "problems": problems}
            for name, problems in checks.items()
        },
    }


def _judge_study(
    audit_input: AuditInput, options: AuditOptions, judge: Judge | None, stop_event: Event
) -> Json:
    def build_unjudged_result(reason: str) -> Json:
        return {"not_judged": reason, "judge": None, "questions": None, "probabilities": None}

    if not audit_input.ideas:
        return build_unjudged_result(NO_IDEAS_MESSAGE)
    if not judge:
        return build_unjudged_result(f"There is no judge. {format_judge_remediation(options)}")
    try:
        cache = AnswerCache(audit_input, judge)
        cache.fetch_missing_answers(stop_event)
    except Stopped as error:
        return build_unjudged_result(str(error))
    probabilities = {question: answer.probability for question, answer in cache.answers.items()}
    versions = sorted({answer.version for answer in cache.answers.values()})
    return {
        "not_judged": None,
        "judge": judge.identity | {"versions": versions},
        "questions": evaluate_six_questions(audit_input, audit_input.ideas, probabilities),
        "probabilities": dict(
            sorted((question.id, value) for question, value in probabilities.items())
        ),
    }


def _determine_verdict(study: Json) -> Json:
    failed_checks = [name for name, check in study["checks"].items() if not check["passed"]]
    failed_questions = [
        f"{number} ({TITLES[number]})"
        for number, result in (study["questions"] or {}).items()
        if result["passed"] is False
    ]
    # The first true condition gives the verdict, and each true condition gives a reason.
    conditions = [
        ("fail", failed_checks and f"It fails the check of {', '.join(failed_checks)}."),
        ("control", study["control"] and f"It is a control. {CONTROL_MESSAGE}"),
        ("not judged", study["not_judged"] and f"It is not judged. {study['not_judged']}"),
        ("fail", failed_questions and f"It fails question {', '.join(failed_questions)}."),
    ]
    matches = [(verdict, str(reason)) for verdict, reason in conditions if reason]
    return {
        "verdict": matches[0][0] if matches else "pass",
        "reasons": [reason for _, reason in matches],
    }


def _build_report(studies: list[Json]) -> Json:
    """Exclude replays from the verdict if there are live studies; they are for comparison."""
    counted_studies = [study for study in studies if not study["replay"]] or studies
    names_by_reason: dict[str, list[str]] = {}
    for study in counted_studies:
        for reason in study["reasons"]:
            names_by_reason.setdefault(reason, []).append(study["name"])
    if names_by_reason:
        lines = (
            f"  {', '.join(study_names)}: {reason}"
            for reason, study_names in names_by_reason.items()
        )
        summary = "\n".join(["The audit is not a pass.", *lines])
    else:
        names = ", ".join(study["name"] for study in counted_studies)
        summary = f"Pass: questions 1 to 5 hold in {names}."
        if len(counted_studies) < MIN_STUDY_COUNT:
            summary += f" It takes {MIN_STUDY_COUNT} studies for a configuration to pass."
    return {
        "passed": not names_by_reason,
        "summary": summary,
        "threshold": THRESHOLD,
        "calibrated": False,
        "studies": studies,
    }
