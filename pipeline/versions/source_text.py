"""Decoding a program's files, and editing their text without changing any other byte."""

import re
import tokenize
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from io import BytesIO
from itertools import takewhile

_PYTHON_SUFFIXES = (".py", ".pyi", ".pyw", ".pyx")
_PYTHON_SHEBANG = re.compile(rb"#!.*python")
_LINE_END = re.compile(r"\r\n?|\n")
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_CHARACTER = re.compile(r"\r\n|.", re.DOTALL)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class EncodingError(Exception):
    """Text cannot be stored in a file's encoding. The message is for the experimenter."""


def detect_encoding(path: str, content: bytes) -> str:
    """Return the encoding in a Python file's coding line, or else UTF-8."""
    if not (path.endswith(_PYTHON_SUFFIXES) or _PYTHON_SHEBANG.match(content)):
        return "utf-8"
    # Unlike the interpreter, `tokenize` rejects a first or second line that is not UTF-8.
    header = b"\n".join(content.splitlines()[:2]).removeprefix(BOM_UTF8)
    try:
        encoding, _ = tokenize.detect_encoding(BytesIO(header.decode("latin-1").encode()).readline)
        is_ascii_compatible = b"# coding".decode(encoding) == "# coding"
    except (SyntaxError, LookupError, UnicodeError) as error:
        raise EncodingError(f"The coding line of {path} is invalid: {error}.") from None
    if not is_ascii_compatible or (content.startswith(BOM_UTF8) and encoding != "utf-8"):
        raise EncodingError(f"Python cannot read {path} in its declared encoding, {encoding}.")
    return encoding


def decode_text(path: str, content: bytes) -> str:
    """Return the text that members read: no BOM, LF line ends, U+FFFD for an undecodable byte."""
    return _normalize_text(_decode_losslessly(path, content)[0])


def normalize_line_ends(text: str) -> str:
    return _LINE_END.sub("\n", text)


def encode_text(path: str, text: str, errors: str = "strict") -> bytes:
    """Encode `text` as its own coding line declares."""
    encoding = detect_encoding(path, text.encode(errors="replace"))
    try:
        return text.encode(encoding, errors)
    except UnicodeEncodeError as error:
        raise EncodingError(
            f"{path} is encoded as {encoding}, which cannot represent "
            f"{text[error.start]!a}. Use an escape sequence."
        ) from None


def replace_text(path: str, content: bytes, start: int, end: int, replacement: str) -> bytes:
    """Replace `decode_text(path, content)[start:end]`.

    Text that `replacement` repeats keeps its bytes, and new lines get the adjacent line end.
    Changing the coding line transcodes the file.
    """
    raw_text, encoding = _decode_losslessly(path, content)
    bom = "\ufeff" if content.startswith(BOM_UTF8) else ""
    if (bom + raw_text).encode(encoding, "surrogateescape") != content:
        raise EncodingError(
            f"Encoding {path} as {encoding} again would change bytes outside the edit. "
            "To replace the whole file, delete it first."
        )
    # Indexed like the normalized text, in which CRLF is one character.
    characters = _CHARACTER.findall(raw_text)
    default_line_end = Counter(_LINE_END.findall(raw_text) or ["\n"]).most_common(1)[0][0]
    has_unknown_encoding = bool(_ESCAPED_BYTE.search(raw_text))
    old_text, parts, position = _normalize_text(raw_text)[start:end], [bom], 0
    for change_start, change_end, inserted in _find_changes(
        old_text, normalize_line_ends(replacement)
    ):
        if has_unknown_encoding and not inserted.isascii():
            raise EncodingError(
                f"{path} has bytes that are not valid {encoding}, shown as U+FFFD, so its encoding "
                "is unknown and new text must be ASCII. Leave those characters where they are, "
                "or delete the file and write it again."
            )
        following_characters = map(
            characters.__getitem__, range(start + change_start, len(characters))
        )
        line_end = next(
            (text for text in following_characters if text.endswith("\n")), default_line_end
        )
        parts += [*characters[position : start + change_start], inserted.replace("\n", line_end)]
        position = start + change_end
    return encode_text(path, "".join(parts + characters[position:]), "surrogateescape")


def _decode_losslessly(path: str, content: bytes) -> tuple[str, str]:
    """Return the text after any BOM, with undecodable bytes as surrogates, and its encoding."""
    body = content.removeprefix(BOM_UTF8)
    try:
        encoding = detect_encoding(path, content)
        return body.decode(encoding, "surrogateescape"), encoding
    except (EncodingError, UnicodeError):
        # A file with a wrong coding line must be readable, so that it can be fixed.
        return body.decode("utf-8", "surrogateescape"), "utf-8"


def _normalize_text(raw_text: str) -> str:
    return _ESCAPED_BYTE.sub("\ufffd", normalize_line_ends(raw_text))


def _find_changes(old_text: str, new_text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the start and end of each changed range of `old_text`, and its replacement."""
    old_lines, new_lines = _LINE.findall(old_text), _LINE.findall(new_text)
    offset = 0
    for tag, i1, i2, j1, j2 in SequenceMatcher(None, old_lines, new_lines).get_opcodes():
        old_block, new_block = old_lines[i1:i2], new_lines[j1:j2]
        if tag == "equal" or len(old_block) != len(new_block):
            old_block, new_block = ["".join(old_block)], ["".join(new_block)]
        for old, new in zip(old_block, new_block, strict=True):
            if old != new:
                prefix = _count_common_prefix(old, new)
                suffix = _count_common_prefix(old[prefix:][::-1], new[prefix:][::-1])
                yield offset + prefix, offset + len(old) - suffix, new[prefix : len(new) - suffix]
            offset += len(old)


def _count_common_prefix(first: str, second: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second)))
