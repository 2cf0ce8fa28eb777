"""An experimenter's files. They are held in memory, so no path can reach the host's files."""

import difflib
import re
from collections.abc import Collection
from io import StringIO
from itertools import islice

from inforsi.pipeline.members.errors import ToolCallError
from inforsi.pipeline.versions.diffs import decode_file, describe_file
from inforsi.pipeline.versions.source_text import (
    EncodingError,
    encode_text,
    normalize_line_ends,
    replace_text,
)
from inforsi.tasks import ExecutableContent, Files, SymlinkContent
from inforsi.tasks.format import layout

MAX_ADDED_FILES = 200
MAX_ADDED_BYTES = 1_000_000
MAX_PAGE_CHARACTERS = 30_000
_PATH_PATTERN = re.compile(r"[\w.+@ -]{1,80}(/[\w.+@ -]{1,80}){0,7}")


def get_content(files: Files, path: str) -> bytes:
    if path not in files:
        raise ToolCallError(
            f"There is no file {path!r:.200}. The files are:\n{format_file_list(files)}"
        )
    return files[path]


def get_text(files: Files, path: str) -> str:
    if isinstance(files.get(path), SymlinkContent):
        raise ToolCallError(f"{describe_file(path, files[path])} has no content. Use its target.")
    if (text := decode_file(get_content(files, path), path)) is None:
        raise ToolCallError(f"{path} is a binary file of {len(files[path])} bytes.")
    return text


def format_file_list(files: Files) -> str:
    return "\n".join(describe_file(path, files[path]) for path in sorted(files))


def read_page(files: Files, path: str | None, first_line: int) -> str:
    """Return one page of `path` from `first_line`, or the file list if `path` is empty."""
    if not path:
        return format_file_list(files)
    # Unlike str.splitlines, this counts lines as a traceback does.
    lines = StringIO(get_text(files, path.removeprefix("./")), newline=None).readlines()
    remainder = "".join(lines[first_line - 1 :])
    if len(remainder) <= MAX_PAGE_CHARACTERS:
        return remainder or f"{path} has {len(lines)} lines."
    page = remainder[:MAX_PAGE_CHARACTERS].rsplit("\n", 1)[0]
    next_line = first_line + page.count("\n") + 1
    return f"{page}\n[{path} has {len(lines)} lines. Continue with first_line={next_line}.]"


class Workspace:
    def __init__(self, files: Files, unversioned: Collection[str], artifact: str) -> None:
        self.files = dict(files)
        self._unversioned = {name.casefold() for name in (*unversioned, ".git")}
        # A run's outputs are at the top level, so their names are ordinary in a subdirectory.
        self._nested_unversioned = self._unversioned - {artifact.casefold(), layout.METRICS}
        self._max_file_count = len(files) + MAX_ADDED_FILES
        self._max_total_bytes = sum(map(len, files.values())) + MAX_ADDED_BYTES

    def write_text(self, path: str, content: str) -> str:
        """Write a text file, keeping any existing line ends and BOM, which members never see."""
        path = self._check_writable(path.removeprefix("./"))
        old_text = decode_file(self.files[path], path) if path in self.files else None
        if old_text is not None and "\r" not in content:
            return self._replace_text(path, 0, len(old_text), content.removeprefix("\ufeff"))
        try:
            return self.write_bytes(path, encode_text(path, content))
        except EncodingError as error:
            raise ToolCallError(f"Nothing changed: {error}") from None

    def write_bytes(self, path: str, content: bytes) -> str:
        """Write a file. An existing one keeps its executable bit."""
        path = self._check_writable(path.removeprefix("./"))
        if isinstance(content, SymlinkContent):
            raise ToolCallError("A symbolic link cannot be copied. Copy its target.")
        if isinstance(self.files.get(path), ExecutableContent):
            content = ExecutableContent(content)
        files = self.files | {path: content}
        if (
            len(files) > self._max_file_count
            or sum(map(len, files.values())) > self._max_total_bytes
        ):
            raise ToolCallError(
                f"A version may add at most {MAX_ADDED_FILES} files and {MAX_ADDED_BYTES} bytes."
            )
        self.files = files
        return f"Wrote {path}."

    def edit_file(self, path: str, old: str, new: str) -> str:
        path = path.removeprefix("./")
        text, old = get_text(self.files, path), normalize_line_ends(old)
        if (match_count := text.count(old)) == 1:
            start = text.index(old)
            return self._replace_text(path, start, start + len(old), new)
        if match_count:
            first_matches = islice(re.finditer(re.escape(old), text), 10)
            line_numbers = [text.count("\n", 0, match.start()) + 1 for match in first_matches]
            raise ToolCallError(
                f"Nothing changed: `old` occurs at lines {line_numbers}. Quote more of it."
            )
        raise ToolCallError(
            f"Nothing changed: `old` is not in {path}. {_format_nearest_lines(text, old)}"
        )

    def delete_file(self, path: str) -> str:
        if self.files.pop(path.removeprefix("./"), None) is None:
            raise ToolCallError(f"There is no file {path!r:.200}.")
        return f"Deleted {path}."

    def _replace_text(self, path: str, start: int, end: int, replacement: str) -> str:
        try:
            content = replace_text(path, self.files[path], start, end, replacement)
        except EncodingError as error:
            raise ToolCallError(f"Nothing changed: {error}") from None
        return self.write_bytes(path, content)

    def _check_writable(self, path: str) -> str:
        if isinstance(self.files.get(path), SymlinkContent):
            raise ToolCallError(f"{path} is a symbolic link. Edit its target, or delete it first.")
        if path in self.files:
            return path
        parts = path.casefold().split("/")
        if (
            not _PATH_PATTERN.fullmatch(path)
            or len(path.encode()) > 240
            or any(part.endswith((".", " ")) for part in parts)
        ):
            raise ToolCallError(
                "Give a short relative path inside the workspace, such as lib/search.py."
            )
        if reserved_names := self._unversioned & {parts[0]} | self._nested_unversioned & set(parts):
            raise ToolCallError(
                f"The name {min(reserved_names)} is never stored in a version. Use another."
            )
        for other_path in self.files:
            # A version may be run on a case-insensitive file system.
            other_parts = other_path.casefold().split("/")
            if all(a == b for a, b in zip(parts, other_parts, strict=False)):
                raise ToolCallError(f"{path} conflicts with {other_path}.")
        return path


def _format_nearest_lines(text: str, old: str) -> str:
    lines, old_lines = text.splitlines(), old.strip().splitlines() or [""]
    stripped_lines = [line.strip()[:200] for line in lines]
    close_matches = difflib.get_close_matches(old_lines[0].strip()[:200], stripped_lines, 1, 0.4)
    if not close_matches:
        return "Read the file again."
    index = stripped_lines.index(close_matches[0])
    excerpt = "\n".join(lines[max(0, index - 1) : index + min(len(old_lines), 30) + 1])
    return f"Check the indentation. The nearest lines, from line {max(1, index)}:\n{excerpt}"
