"""Programs as text that people and models read."""

import difflib

from inforsi.pipeline.versions.source_text import decode_text
from inforsi.tasks import Files, SymlinkContent


def decode_file(content: bytes, path: str = "") -> str | None:
    """Return None for a binary file or a symlink. `path` determines if a coding line applies."""
    is_text = b"\0" not in content and not isinstance(content, SymlinkContent)
    return decode_text(path, content) if is_text else None


def describe_file(path: str, content: bytes) -> str:
    if isinstance(content, SymlinkContent):
        return f"{path} (symbolic link to {content.decode(errors='replace')})"
    return f"{path} ({len(content)} bytes)"


def format_diff(before: Files, after: Files) -> str:
    parts = []
    for path in sorted({*before, *after}):
        if before.get(path) == after.get(path):
            continue
        old, new = decode_file(before.get(path, b""), path), decode_file(after.get(path, b""), path)
        if old is None or new is None:
            parts.append(f"Binary file or symbolic link {path} changed")
            continue
        parts += difflib.unified_diff(
            old.splitlines(), new.splitlines(), f"a/{path}", f"b/{path}", lineterm=""
        )
    return "\n".join(parts)
