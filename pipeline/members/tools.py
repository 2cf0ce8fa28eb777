"""Tool definitions, and the dispatch and recording of tool calls.

Every request lists every tool, as tools come first in a prompt and any difference there would
invalidate the provider's cache. A tool that is not allowed in the current phase is refused.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import ValidationError

from inforsi.ledger import submissions
from inforsi.ledger.records import Note, Phase, Record, Returned, Submission, ToolAnswer
from inforsi.ledger.submissions import FrozenModel
from inforsi.pipeline.core.formatting import truncate_middle
from inforsi.pipeline.core.settings import format_validation_error
from inforsi.pipeline.members import code_checks
from inforsi.pipeline.members.call import Call
from inforsi.pipeline.members.errors import ToolCallError
from inforsi.pipeline.members.materials.query import query_record
from inforsi.pipeline.members.research_checks import check_research
from inforsi.pipeline.members.schemas import build_tool_schema
from inforsi.pipeline.members.tool_arguments import (
    Checkout,
    Commit,
    CopyFile,
    DeleteFile,
    EditFile,
    NoteText,
    Query,
    ReadCode,
    ReadFile,
    WriteFile,
)
from inforsi.pipeline.members.workspace import get_content, read_page
from inforsi.tasks import Files

MAX_ANSWER_CHARACTERS = 32_000
MAX_SUBMISSION_CHARACTERS = 40_000
CODING_PHASES = (Phase.IMPLEMENT, Phase.REPAIR, Phase.DIAGNOSE)

ToolResult = str | list[Record]
"""The text to return to the member, or the records to append to the ledger."""


@dataclass(frozen=True)
class Tool:
    description: str
    arguments: type[FrozenModel]
    handler: Callable[[Call, Any], ToolResult]
    phases: Collection[Phase] = tuple(Phase)
    changes_files: bool = False


def _get_published_files(call: Call, name: str) -> Files:
    if not (version := call.view.get_version(name)):
        raise ToolCallError(f"You can read these versions: {', '.join(call.material.versions)}.")
    return call.team.versions.get_files(version.key)


def _read_code(call: Call, arguments: ReadCode) -> str:
    return read_page(
        _get_published_files(call, arguments.version), arguments.path, arguments.first_line
    )


def _copy_file(call: Call, arguments: CopyFile) -> str:
    content = get_content(
        _get_published_files(call, arguments.version), arguments.path.removeprefix("./")
    )
    return call.workspace.write_bytes(arguments.to, content)


def _run_light_check(call: Call) -> str:
    return code_checks.find_static_error(call, call.candidate.get_files()) or "It passes."


def _limit_uses(name: str, handler: Callable[[Call], str]) -> Callable[[Call, FrozenModel], str]:
    def call_within_limit(call: Call, _: FrozenModel) -> str:
        if call.use_counts[name] >= (limit := call.team.config.check_limit):
            raise ToolCallError(
                f"All {limit} calls of {name} have been used. You can still submit."
            )
        return handler(call)

    return call_within_limit


def _submit_content(call: Call, content: FrozenModel) -> list[Record]:
    if len(content.model_dump_json()) > MAX_SUBMISSION_CHARACTERS:
        raise ToolCallError(
            f"A submission may have at most {MAX_SUBMISSION_CHARACTERS} characters."
        )
    check_research(call, content)
    submission = call.create_record(Submission, key=call.step.name, content=content)
    if isinstance(content, submissions.Code):
        return [code_checks.accept_code(call, content), submission]
    return [submission]


def _create_submit_tool(schema: type[FrozenModel], description: str, *phases: Phase) -> Tool:
    return Tool(description, schema, _submit_content, phases)


TOOLS = {
    "query": Tool(
        "Look in the published record: a run with its logs and artifact, a round, or a search.",
        Query,
        lambda call, query: query_record(call.team, call.view, query.text),
    ),
    "read_code": Tool("Read a published code version.", ReadCode, _read_code),
    "note": Tool(
        "Keep a private note, which only you will see in later steps.",
        NoteText,
        lambda call, note: [call.create_record(Note, text=note.text)],
    ),
    "submit_draft": _create_submit_tool(
        submissions.Draft, "Draft step: hand in entries.", Phase.DRAFT
    ),
    "submit_discussion": _create_submit_tool(
        submissions.Discussion, "Discussion step: hand in your view.", Phase.DISCUSSION
    ),
    "submit_claim": _create_submit_tool(
        submissions.Claim, "Claim step: rank entries.", Phase.CLAIM
    ),
    "submit_proposals": _create_submit_tool(
        submissions.Proposals, "Propose step: hand in proposals.", Phase.PROPOSE
    ),
    "submit_reviews": _create_submit_tool(
        submissions.Reviews, "Review step: hand in reviews.", Phase.REVIEW
    ),
    "submit_analysis": _create_submit_tool(
        submissions.Analysis, "Analyse step: hand in findings.", Phase.ANALYSE
    ),
    "read_file": Tool(
        "Experimenter: read or list the workspace.",
        ReadFile,
        lambda call, arguments: read_page(
            call.workspace.files, arguments.path, arguments.first_line
        ),
        CODING_PHASES,
    ),
    "write_file": Tool(
        "Experimenter: create or replace a file.",
        WriteFile,
        lambda call, file: call.workspace.write_text(file.path, file.content),
        CODING_PHASES,
        changes_files=True,
    ),
    "edit_file": Tool(
        "Experimenter: replace one passage of a file.",
        EditFile,
        lambda call, edit: call.workspace.edit_file(edit.path, edit.old, edit.new),
        CODING_PHASES,
        changes_files=True,
    ),
    "copy_file": Tool(
        "Experimenter: copy a file of a published version into the workspace.",
        CopyFile,
        _copy_file,
        CODING_PHASES,
        changes_files=True,
    ),
    "delete_file": Tool(
        "Experimenter: delete a file.",
        DeleteFile,
        lambda call, file: call.workspace.delete_file(file.path),
        CODING_PHASES,
        changes_files=True,
    ),
    "commit": Tool(
        "Experimenter: commit the edits since the last commit as one part of the protocol.",
        Commit,
        lambda call, commit: call.candidate.commit_part(commit.part),
        CODING_PHASES,
        changes_files=True,
    ),
    "checkout": Tool(
        "Experimenter: put a factor's cell in the workspace to read or edit it, or go back.",
        Checkout,
        lambda call, checkout: call.candidate.checkout_cell(checkout.cell),
        CODING_PHASES,
        changes_files=True,
    ),
    "light_check": Tool(
        "Experimenter: check the workspace's syntax and entry function. Executes nothing.",
        FrozenModel,
        _limit_uses("light_check", _run_light_check),
        CODING_PHASES,
    ),
    "smoke_run": Tool(
        "Experimenter: a short unscored run.",
        FrozenModel,
        _limit_uses("smoke_run", code_checks.run_smoke_test),
        CODING_PHASES,
    ),
    "submit_code": _create_submit_tool(
        submissions.Code, "Experimenter: hand in the candidate for its charged run.", *CODING_PHASES
    ),
    "give_up": _create_submit_tool(
        submissions.GiveUp, "Experimenter: end with no run.", *CODING_PHASES
    ),
}


def is_submit_tool(name: str) -> bool:
    return name in TOOLS and TOOLS[name].handler is _submit_content


def get_submit_tool(phase: Phase) -> str:
    return next(
        name for name, tool in TOOLS.items() if is_submit_tool(name) and phase in tool.phases
    )


@cache
def get_tool_definitions(*, smoke_runs: bool) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "function": {
                "name": name,
                "description": tool.description,
                "parameters": build_tool_schema(tool.arguments),
            },
        }
        for name, tool in TOOLS.items()
        if smoke_runs or name != "smoke_run"
    ]


def _dispatch_call(call: Call, name: str, arguments: str) -> ToolResult:
    phase = call.step.phase
    if name not in TOOLS or phase not in TOOLS[name].phases:
        tool_names = ", ".join(
            tool_name for tool_name, tool in TOOLS.items() if phase in tool.phases
        )
        raise ToolCallError(f"{name!r:.80} is not a tool of this step. You have: {tool_names}.")
    try:
        parsed_arguments = TOOLS[name].arguments.model_validate_json(arguments.strip() or "{}")
    except ValidationError as error:
        raise ToolCallError(
            f"Invalid arguments. {truncate_middle(format_validation_error(error), 2000)}"
        ) from None
    return TOOLS[name].handler(call, parsed_arguments)


def call_tool(
    call: Call,
    name: str,
    arguments: str,
    turn: int = 0,
    index: int = 0,
    refusal_reason: str | None = None,
) -> ToolAnswer:
    """Execute one tool call, and append its answer and its records in one transaction.

    If `refusal_reason` is given, refuse the call without executing it.
    """
    records: list[Record] = []
    refusal = refusal_reason
    try:
        result = refusal_reason or _dispatch_call(call, name, arguments)
    except ToolCallError as error:
        result = refusal = str(error)
    if isinstance(result, list):
        records, result = result, "Accepted."
    if refusal and is_submit_tool(name):
        records, result = [call.create_record(Returned, reason=refusal)], f"Returned. {refusal}"
    elif not refusal:
        call.use_counts[name] += 1
    text = truncate_middle(result, MAX_ANSWER_CHARACTERS)
    fields = {"turn": turn, "index": index, "tool": name, "refused": bool(refusal)}
    tool_answer = call.create_record(ToolAnswer, text=text, **fields)
    call.team.ledger.append(tool_answer, *records)
    return tool_answer


def replay_tool_call(call: Call, answer: ToolAnswer, arguments: str) -> None:
    """Apply a recorded tool call to the use counts and the workspace of `call`."""
    if not answer.refused:
        call.use_counts[answer.tool] += 1
        if TOOLS[answer.tool].changes_files:
            _dispatch_call(call, answer.tool, arguments)


def is_failed_change(answer: ToolAnswer) -> bool:
    return answer.refused and answer.tool in TOOLS and TOOLS[answer.tool].changes_files
