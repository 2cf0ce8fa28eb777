"""Check that each call of round zero received exactly the material that it should see.

The expected content is derived from the submissions, independently of the code that built it.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import inforsi
from inforsi import Entry, History, Ledger, records
from inforsi.eval.round_zero.audit_input import AuditInput

_NON_MEMBER_LABELS = {"role", "task", "toolbox", "baseline", "advice"}
_ALWAYS_ALLOWED_LABELS = {*_NON_MEMBER_LABELS, "step", "member"}
_NUMBER_PATTERN = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
# Shorter texts, such as "I agree.", can match by coincidence.
_MIN_PRIVATE_TEXT_LENGTH = 16


def check_materials(ledger: Ledger, audit_input: AuditInput) -> Iterator[str]:
    history = ledger.history
    description = inforsi.Task.open(ledger.directory / "task").description.strip()
    commit = history.get_all(records.CodeVersion)[0].commit
    entry_file = str(history.frozen.task["entry"])
    program = inforsi.Repository(ledger.directory).load_program(commit)
    code = program[entry_file].decode(errors="replace")
    for call in history.get_in_round(records.CallStarted, 0):
        call_materials = (
            material
            for material in ledger.fetch_records(records.Material, call.duty)
            if material.call == call.key
        )
        if not (material := next(call_materials, None)):
            yield f"{call.key} has no stored material."
            continue
        blocks = defaultdict(str, {block.label: block.text for block in material.blocks})
        stages = [stage.key for stage in history.get_in_round(records.StageOpened, 0)]
        earlier_stages = stages[: stages.index(_get_stage_key(call))]
        problems = [
            *(["lacks the task's description"] if description not in blocks["task"] else []),
            *_check_baseline(history, blocks["baseline"], entry_file, code),
            *_check_board(history, audit_input.entries, material, earlier_stages),
            *_check_leaks(history, material, earlier_stages),
        ]
        yield from (f"{call.key} {problem}." for problem in problems)


def _check_baseline(
    history: History, material_text: str, entry_file: str, code: str
) -> Iterator[str]:
    # A program too long for the context is only listed by name, and is read with a tool.
    is_listed = entry_file in material_text.partition("\nNot shown here: ")[2]
    if not is_listed and not all(
        line in material_text for line in code.lstrip("\ufeff").strip().splitlines()
    ):
        yield "lacks the baseline's code"
    score = history.get_all(records.RunResult)[0].score
    numbers = map(float, _NUMBER_PATTERN.findall(material_text.partition("```")[0]))
    if score is None or not any(math.isclose(number, score, rel_tol=1e-9) for number in numbers):
        yield "lacks the baseline's score"


def _check_board(
    history: History,
    entries: Sequence[Entry],
    material: records.Material,
    earlier_stages: list[str],
) -> Iterator[str]:
    allowed_labels = _ALWAYS_ALLOWED_LABELS | {
        *earlier_stages,
        *(["entries"] if earlier_stages else []),
    }
    for block in material.blocks:
        if block.label not in allowed_labels:
            yield f"shows {block.label}, which it should not see"
    text = _join_blocks(material)
    for entry in entries:
        if entry.stage in earlier_stages:
            heading = f"{entry.id} by {entry.author}: {entry.name}"
            if heading not in text or entry.body not in text:
                yield f"lacks {entry.id} with its author"
        if entry.withdrawn_in in earlier_stages and not re.search(
            rf"Withdrew .*{entry.id}\b", text
        ):
            yield f"does not say that {entry.id} is withdrawn"
    for submission in history.get_in_round(records.Submission, 0):
        is_published = _get_stage_key(submission) in earlier_stages
        if (
            is_published
            and submission.content.shape == "discussion"
            and submission.content.body not in text
        ):
            yield f"lacks the discussion {submission.duty}"


def _check_leaks(
    history: History, material: records.Material, earlier_stages: list[str]
) -> Iterator[str]:
    public_text = "".join(
        block.text for block in material.blocks if block.label in _NON_MEMBER_LABELS
    )
    private_records = []
    for record in history.records:
        if record.seq < material.seq and isinstance(record, records.Submission | records.Note):
            is_published = (
                isinstance(record, records.Submission) and _get_stage_key(record) in earlier_stages
            )
            if is_published or record.member == material.member:
                public_text += "".join(_extract_texts(record))
            else:
                private_records.append(record)
    material_text = _join_blocks(material)
    for record in private_records:
        texts = (text for text in _extract_texts(record) if len(text) >= _MIN_PRIVATE_TEXT_LENGTH)
        if any(text in material_text and text not in public_text for text in texts):
            yield f"shows the unpublished {record.kind} of {record.duty}"


def _get_stage_key(record: records.MemberStepRecord) -> str:
    return record.duty.removesuffix(f"-{record.member}")


def _join_blocks(material: records.Material) -> str:
    return "\n\n".join(block.text for block in material.blocks)


def _extract_texts(record: records.Submission | records.Note) -> Iterator[str]:
    if isinstance(record, records.Note):
        yield record.text
        return
    if record.content.shape == "discussion":
        yield record.content.body
    for entry in getattr(record.content, "entries", []):
        yield from (entry.name, entry.body)
