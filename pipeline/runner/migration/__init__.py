"""The part of the migration from ledger format 1 that needs git and the prompts.

The writer calls it under the writer lock, on records that `ledger.migration` has converted, and
stores its result in the same transaction. Until then, it only adds git objects and replaces the
prompts, both of which are safe to repeat after a kill.
"""

import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from inforsi.ledger import Ledger
from inforsi.ledger.records import (
    CallStarted,
    ConversationReset,
    Frozen,
    Notice,
    Phase,
    Record,
    Reply,
    Skip,
    Submission,
)
from inforsi.ledger.store import TEMP_PREFIX
from inforsi.pipeline.config.directories import PROMPTS_DIRECTORY_NAME
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.members.materials.prompts import Prompts
from inforsi.pipeline.providers import Message
from inforsi.pipeline.runner.migration.versions import migrate_versions
from inforsi.pipeline.versions.repository import Repository

OLD_PROMPTS_DIRECTORY_NAME = "prompts-format-1"
NOTICE = (
    "The study was migrated from ledger format 1. Its frozen prompts asked for switches, so it "
    f"continues with the current prompts; the old ones are in {OLD_PROMPTS_DIRECTORY_NAME}/."
)
_CODING_PHASES = (Phase.IMPLEMENT, Phase.REPAIR, Phase.DIAGNOSE)
_WRITING_TOOLS = {"write_file", "edit_file", "copy_file", "delete_file", "submit_code"}


def migrate_study(ledger: Ledger) -> tuple[Sequence[Record], Sequence[Record]]:
    """Return the records to replace and the records to append."""
    history = ledger.history
    frozen = next((record for record in history.records if isinstance(record, Frozen)), None)
    if not frozen:
        return [], []
    versions = migrate_versions(history, Repository(ledger.directory))
    frozen = frozen.model_copy(update={"prompt_hashes": _replace_prompts(ledger.directory)})
    resets = list(_reset_unfinished_code(ledger))
    step_names = ", ".join(reset.duty for reset in resets)
    restart_text = f" Code that was not yet submitted is written again: {step_names}."
    return [frozen, *versions], [*resets, Notice(text=NOTICE + (restart_text if resets else ""))]


def _replace_prompts(directory: Path) -> dict[str, str]:
    """Back up the frozen prompts once, freeze the current ones, and return their hashes."""
    prompts = Prompts.load_current()
    for name, source in prompts.sources.items():
        if re.search(r"\{[{%][^}]*\bswitches\b(?!\.md)", source):
            raise Stopped(
                f"The study cannot be migrated: your conf/prompts/{name} uses `switches`, which "
                "is replaced by `parts` and `cell_factors`. Update or remove that file, and rerun."
            )
    backup_directory = directory / OLD_PROMPTS_DIRECTORY_NAME
    if not backup_directory.exists():
        temp_directory = directory / f"{TEMP_PREFIX}{OLD_PROMPTS_DIRECTORY_NAME}"
        temp_directory.mkdir(exist_ok=True)
        for path in (directory / PROMPTS_DIRECTORY_NAME).glob("*.md"):
            shutil.copyfile(path, temp_directory / path.name)
        temp_directory.rename(backup_directory)
    return prompts.write_frozen(directory)


def _reset_unfinished_code(ledger: Ledger) -> Iterator[ConversationReset]:
    """Reset each step whose edits were not submitted. A step that has only read keeps its turns.

    The edits implement switches and have no commits, and today's tools may refuse to replay them.
    """
    history = ledger.history
    calls = {
        call.duty: call for call in history.get_all(CallStarted) if call.phase in _CODING_PHASES
    }
    for step_name, call in calls.items():
        if history.get(Submission, step_name) or history.get(Skip, step_name):
            continue
        if any(
            _has_writing_call(reply.message) for reply in ledger.fetch_records(Reply, step_name)
        ):
            yield ConversationReset(round=call.round, duty=step_name)


def _has_writing_call(message: Message) -> bool:
    return any(
        call["function"]["name"] in _WRITING_TOOLS for call in message.get("tool_calls") or []
    )
