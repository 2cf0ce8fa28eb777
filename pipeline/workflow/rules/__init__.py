"""Layer 5: the decision rules, each a pure function of inputs that are stored with its output."""

from inforsi.ledger.records import Decision, Output
from inforsi.pipeline.workflow.rules import adoption, allocation, assignment, final_runs, selection  # noqa: F401
from inforsi.pipeline.workflow.rules.rule import RULES


def recomputes(decision: Decision[Output]) -> bool:
    """Return whether the stored inputs and seed reproduce the stored output."""
    rule = RULES[decision.rule, decision.rule_version]
    return bool(
        rule.model_validate(decision.inputs).compute_output(decision.seed) == decision.output
    )
