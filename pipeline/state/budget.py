"""The used and remaining budget of runs, tokens and cost."""

from fractions import Fraction

from inforsi.ledger import History
from inforsi.ledger.records import Amendment, Purpose, Selection
from inforsi.pipeline.core.settings import Config


def count_used_runs(history: History) -> int:
    return sum(history.started.values()) - history.started[Purpose.CONFIRM]


def count_remaining_runs(history: History, config: Config) -> int:
    return config.runs - count_used_runs(history)


def count_spare_runs(history: History, config: Config, selection: Selection) -> int:
    """Return the runs left for repairs under `config.runs`; negative if a protocol cannot run."""
    budget_at_selection = history.frozen.config["runs"]
    for amendment in history.get_all(Amendment):
        if amendment.seq < selection.seq:
            budget_at_selection = amendment.changes.get("runs", budget_at_selection)
    assert isinstance(budget_at_selection, int)
    return selection.output.spare_runs + config.runs - budget_at_selection


def count_evidence_runs(history: History, config: Config) -> int:
    used = history.started[Purpose.CELL] + history.started[Purpose.DIAGNOSTIC]
    # In floating point, 90 * 0.7 is less than 63.
    evidence_budget = int(config.runs * Fraction(str(config.evidence_share)))
    return max(0, min(evidence_budget - used, count_remaining_runs(history, config)))


def get_cap_reason(history: History, config: Config) -> str | None:
    usage = history.usage
    if config.max_tokens is not None and usage.counted_tokens >= config.max_tokens:
        return (
            f"{usage.counted_tokens:,} tokens are used, which reaches "
            f"max_tokens={config.max_tokens}. Rerun with a higher max_tokens= to resume."
        )
    if config.max_cost is None:
        return None
    if usage.cost is None:
        return (
            "max_cost cannot be enforced, as the cost of a reply is unknown. "
            "Rerun with max_cost=null and a max_tokens= instead."
        )
    if usage.cost >= config.max_cost:
        return (
            f"${usage.cost:.2f} is spent, which reaches max_cost={config.max_cost:g}. "
            "Rerun with a higher max_cost= to resume."
        )
    return None
