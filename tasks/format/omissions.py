"""The reasons for omitting a file from a frozen task, and the notice that lists such files."""

from collections.abc import Mapping
from enum import StrEnum

MAX_LISTED_PATHS = 8
MAX_PATH_LENGTH = 80


class OmissionReason(StrEnum):
    CREDENTIAL = "credential"
    IGNORED = "ignored"
    UNVERSIONED = "unversioned"


_LABELS = {
    OmissionReason.CREDENTIAL: "Credentials",
    OmissionReason.IGNORED: "Ignored by git",
    OmissionReason.UNVERSIONED: "In unversionedNames",
}


def format_omission_notice(omitted: Mapping[str, OmissionReason]) -> str | None:
    sentences = [
        f"{label}: {format_paths(paths)}."
        for reason, label in _LABELS.items()
        if (paths := [path for path in omitted if omitted[path] is reason])
    ]
    if not sentences:
        return None
    return (
        f"Some files are left out of the task. {' '.join(sentences)} "
        "If the task needs one, add its path to includeFiles in task.json."
    )


def format_paths(paths: list[str]) -> str:
    """Return a comma-separated list of bounded length, with the shallowest paths first."""
    ordered = sorted(paths, key=lambda path: (path.rstrip("/").count("/"), path))
    text = ", ".join(
        path if len(path) <= MAX_PATH_LENGTH else f"…{path[-MAX_PATH_LENGTH:]}"
        for path in ordered[:MAX_LISTED_PATHS]
    )
    if len(paths) > MAX_LISTED_PATHS:
        text += f" and {len(paths) - MAX_LISTED_PATHS:,} more"
    return text.encode(errors="backslashreplace").decode()
