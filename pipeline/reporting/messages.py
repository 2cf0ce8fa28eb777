"""Messages shared by the terminal output, the report and the export."""

from inforsi.pipeline.core.formatting import UNKNOWN, format_score
from inforsi.pipeline.state.objective import Objective

CONTROL_ARM_NOTICE = (
    "No model was used. The catalogue team is the control arm: it shows what known methods reach."
)
ISOLATION_WARNING = (
    "This task is not isolated: a candidate runs inside the code that scores it, so it could "
    "have changed its own score. Read the code before you trust the score."
)
EFFECT_DEFINITION = (
    "A factor's effect is how much worse the score gets with that factor alone left out. "
    "Effects need not add up to the gain."
)


def format_seed_caveat(has_confirmation: bool) -> str:
    subject = "Effects, and any earlier gains," if has_confirmation else "Gains and effects"
    return f"{subject} are measured on one seed."


def format_record_comparison(objective: Objective, score: float, record: float) -> str:
    if objective.is_better(score, record):
        return f"beaten by {objective.compute_gain(score, record):.3g}"
    if objective.is_better(record, score):
        return f"{objective.compute_gain(record, score):.3g} away"
    return f"matched to within {objective.min_gain:g}" if objective.min_gain else "matched"


def format_distinct_scores(first: float, second: float) -> list[str]:
    """Format both scores with the fewest digits, at least 7, at which they differ."""
    formatted_pairs = (
        [f"{score:.{digits}g}" for score in (first, second)] for digits in range(7, 18)
    )
    return next((pair for pair in formatted_pairs if pair[0] != pair[1]), [format_score(first)] * 2)


def format_tokens(input_tokens: int | None, output_tokens: int | None) -> str:
    return (
        UNKNOWN
        if input_tokens is None or output_tokens is None
        else f"{input_tokens:,} in, {output_tokens:,} out"
    )
