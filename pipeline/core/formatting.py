"""Number and text formatting. Scores keep 13 digits, as a gain can be 1e-10 of a score."""

UNKNOWN = "unknown"


def format_score(score: float | None) -> str:
    return UNKNOWN if score is None else f"{score:.13g}"


def format_gain(gain: float | None) -> str:
    return UNKNOWN if gain is None else f"{gain:+.4g}"


def format_cost(dollars: float | None) -> str:
    if dollars is None:
        return UNKNOWN
    return "under $0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"


def format_duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    if seconds < 10:
        return f"{seconds:.2g} s"
    if seconds < 200:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def truncate_middle(text: str, max_characters: int) -> str:
    """Keep the head and the tail of `text`, with the count of omitted characters between them."""
    if len(text) <= max_characters:
        return text
    tail_length = max_characters // 4
    head, tail = text[: max_characters - tail_length], text[-tail_length:]
    return f"{head} [… {len(text) - max_characters} characters omitted …] {tail}"
