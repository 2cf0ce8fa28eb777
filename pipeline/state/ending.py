"""Determine whether a study has ended, or was reopened by an amendment."""

from inforsi.ledger import History
from inforsi.ledger.records import Amendment, End, FinalRunPlan


def is_reopened(history: History) -> bool:
    """Return whether `runs` or `target` was amended after the last `FinalRunPlan`."""
    plan = history.get_all(FinalRunPlan)[-1]
    return any(
        amendment.seq > plan.seq and amendment.changes.keys() & {"runs", "target"}
        for amendment in history.get_all(Amendment)
    )


def get_end_record(history: History) -> End | None:
    """Return the last `End` record, unless the study was reopened after it."""
    plans, ends = history.get_all(FinalRunPlan), history.get_all(End)
    return ends[-1] if ends and len(ends) == len(plans) and not is_reopened(history) else None
