"""Extract the parts of a Python file that can carry data: strings, comments and integers."""

import ast
import io
import tokenize
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

_LAYOUT_TOKENS = ("OP", "NL", "NEWLINE", "INDENT", "DEDENT", "FSTRING_START", "FSTRING_END")
_MIN_ESCAPE_COUNT = 4


@dataclass(frozen=True)
class LiteralGroup:
    """Consecutive literals of one kind, such as the items of a list or the terms of a sum."""

    kind: Literal["string", "comment", "integer"]
    line_number: int
    texts: list[str]
    """String values, comment texts or integer literals. Bytes are decoded as Latin-1."""


def extract_literal_groups(source: bytes) -> list[LiteralGroup]:
    """Raise SyntaxError, ValueError or tokenize.TokenError if `source` is not Python."""
    groups = list(_group_tokens(list(tokenize.tokenize(io.BytesIO(source).readline))))
    return [group for group in groups if group.texts]


def _group_tokens(tokens: list[tokenize.TokenInfo]) -> Iterator[LiteralGroup]:
    comments = [token for token in tokens if token.type == tokenize.COMMENT]
    if comments:
        texts = [token.string.lstrip("# ") for token in comments]
        yield LiteralGroup("comment", comments[0].start[0], texts)
    group, name_count = LiteralGroup("string", 1, []), 0
    for token in tokens:
        type_name = tokenize.tok_name[token.type]
        kind: Literal["string", "integer"]
        if type_name in _LAYOUT_TOKENS or type_name == "COMMENT":
            continue
        if type_name in ("STRING", "FSTRING_MIDDLE"):
            kind = "string"
        elif type_name == "NUMBER" and _is_integer(token.string):
            kind = "integer"
        else:
            name_count += 1
            continue
        # One name may separate two strings, as in `data += "…"` on consecutive lines.
        if kind != group.kind or name_count > (kind == "string") or not group.texts:
            yield group
            group = LiteralGroup(kind, token.start[0], [])
        is_string = type_name == "STRING"
        group.texts.append(_evaluate_string(token.string) if is_string else token.string)
        name_count = 0
    yield group


def _is_integer(literal: str) -> bool:
    return literal[:2].lower() in ("0x", "0o", "0b") or literal.replace("_", "").isdigit()


def _evaluate_string(literal: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):  # invalid escape sequences
            value = ast.literal_eval(literal) if "\\" in literal else _strip_quotes(literal)
    except (SyntaxError, ValueError):  # an f-string, before Python 3.12
        return _strip_quotes(literal)
    text: str = value.decode("latin-1") if isinstance(value, bytes) else value
    # Printable characters that are written as escapes are as opaque as hexadecimal digits.
    if literal.count("\\x") >= max(_MIN_ESCAPE_COUNT, 0.9 * len(text)) and text.isprintable():
        return text.encode(errors="replace").hex()
    return text


def _strip_quotes(literal: str) -> str:
    quoted = literal.lstrip("bBfFrRuU")
    quote_length = 3 if quoted[:3] in ('"""', "'''") else 1
    return quoted[quote_length:-quote_length]
