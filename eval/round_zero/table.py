"""Text formatting of an audit report, to be written with `inforsi.print_output`."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len

from inforsi.eval.round_zero.six_questions import TITLES, Json


def format_report(report: Json) -> str:
    return f"{format_findings(report)}\n\n{report['summary']}"


def format_findings(report: Json) -> str:
    """Return each study's details, followed by the table of all studies."""
    studies = report["studies"]
    heading = [
        "study",
        *(f"{number} {title}" for number, title in TITLES.items()),
        "checks",
        "verdict",
    ]
    parts = [
        *("\n".join(_format_details(study)) for study in studies),
        "\n".join(_align_columns([heading, *map(_build_row, studies)])),
    ]
    if any(study["questions"] for study in studies):
        parts.append(
            f"Model-labelled. Yes is a probability above {report['threshold']}, "
            "a threshold that is not calibrated."
        )
    return "\n\n".join(parts)


def _align_columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, widths, strict=True)
        yield "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in cells).rstrip()


def _format_pass_fail(passed: bool) -> str:
    return "pass" if passed else "FAIL"


def _format_overlap(overlap: Json) -> str:
    return "none" if overlap["overlap"] is None else f"{overlap['overlap']:.0%}"


def _build_row(study: Json) -> list[str]:
    cells = ["not judged"] * len(TITLES)
    if questions := study["questions"]:
        *scored_questions, discussion = questions.values()
        cells = [_format_pass_fail(result["passed"]) for result in scored_questions]
        cells.append(
            f"{_format_overlap(discussion['before'])} -> {_format_overlap(discussion['after'])}"
        )
    checks = _format_pass_fail(all(check["passed"] for check in study["checks"].values()))
    return [study["name"] + " (replay)" * study["replay"], *cells, checks, study["verdict"]]


def _format_details(study: Json) -> Iterator[str]:
    yield study["directory"] + " (catalogue team: a control)" * study["control"]
    rows = [
        [
            entry["id"],
            entry["assigned_to"] or ("withdrawn" if entry["withdrawn_in"] else ""),
            " ".join(entry["name"].split()),
        ]
        for entry in study["entries"]
    ]
    lines = [*_align_columns([["entry", "held by", "name"], *rows])]
    for name, check in study["checks"].items():
        lines += [f"Check of {name}: {_format_pass_fail(check['passed'])}", *check["problems"]]
    if study["questions"]:
        lines += _format_questions(study["questions"])
        lines.append(f"Judge: {', '.join(study['judge']['versions'])}")
        lines.append(f"Probabilities: {study['probabilities_file']}")
    yield from (f"  {line}" for line in lines)


def _format_list(items: Iterable[str]) -> str:
    return ", ".join(items) or "none"


def _format_questions(questions: dict[str, Json]) -> Iterator[str]:
    direction, distinct, assigned, code, no_answer, discussion = questions.values()
    counts = (f"{idea} {len(entries)}" for idea, entries in direction["coverage"].items())
    yield f"1. Entries that lead to each idea: {_format_list(counts)}"
    yield f"2. Assigned pairs that are alike: {_format_list(map(' + '.join, distinct['alike']))}"
    yield f"3. Assigned and leading to {direction['main']}: {_format_list(assigned['on_main'])}"
    yield f"   Assigned and in a dead end: {_format_list(assigned['dead_ends'])}"
    yield f"4. Entries that change no code: {_format_list(code['not_code'])}"
    yield f"5. Entries that give an answer: {_format_list(no_answer['with_answer'])}"
    for prefix, overlap in (("6. Before", discussion["before"]), ("   After", discussion["after"])):
        yield (
            f"{prefix} discussion: overlap {_format_overlap(overlap)} ({overlap['alike']} of "
            f"{overlap['pairs']} pairs), covering {_format_list(overlap['ideas_covered'])}"
        )
