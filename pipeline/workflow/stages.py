"""The records that close a stage, and so publish its submissions."""

from inforsi.ledger import History
from inforsi.ledger.records import Moved, Record, StageClosed, StageOpened, Submission
from inforsi.ledger.submissions import Proposals
from inforsi.pipeline.core import ids
from inforsi.pipeline.workflow.steps import CloseStage


def get_closing_records(history: History, step: CloseStage) -> list[Record]:
    moves: dict[str, Moved] = {}
    for member in history.get_required(StageOpened, step.stage).members:
        submission = history.get(Submission, ids.make_step_id(step.stage, member))
        if submission and isinstance(submission.content, Proposals) and submission.content.move:
            entry = submission.content.move.entry
            # Two members may request the same entry. The first in team order gets it.
            moves.setdefault(entry, Moved(round=step.round, member=member, entry=entry))
    return [StageClosed(key=step.stage, round=step.round), *moves.values()]
