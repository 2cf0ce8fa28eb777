"""Find new encoded data in a program, which the plain-text stored-answer check cannot read."""

import re
import string
import tokenize
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, pairwise

from inforsi.pipeline.members.literals import LiteralGroup, extract_literal_groups
from inforsi.tasks import Files

MIN_BLOB_BYTES = 64
MAX_IGNORED_DIGESTS = 4

_BYTES_PER_FLOAT = 2  # three significant digits
_MIN_WORD_LENGTH = 16
_MIN_SEQUENCE_LENGTH = 16
_FLOAT = re.compile(rb"(?<![\d.])\d+(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]?\d+)")
_URL = re.compile(r"\b(?:https?|ftp)://\S{1,300}")
_HEX = re.compile(r"[0-9a-f]{24,}|[0-9A-F]{24,}")
_DIGEST_LENGTHS = (32, 40, 56, 64, 96, 128)
_BASE32 = re.compile(r"([A-Z2-7]{32,}|[a-z2-7]{32,})=*")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_QUOTED_SEPARATOR = re.compile(r"""["'],\s*["']""")
_CHARACTER_CLASSES = str.maketrans(
    dict.fromkeys(string.ascii_lowercase, "a")
    | dict.fromkeys(string.ascii_uppercase, "A")
    | dict.fromkeys(string.digits, "0")
    | dict.fromkeys(string.punctuation, ".")
)


@dataclass(frozen=True)
class Blob:
    path: str
    line_number: int | None
    encoding: str
    text: str
    bits_per_character: float

    def estimate_bytes(self, text: str | None = None) -> int:
        """Return the amount of information in `text`, which defaults to the whole blob."""
        text = self.text if text is None else text
        compressed_size = _get_compressed_size(text.encode(errors="backslashreplace"))
        return min(compressed_size, int(len(text) * self.bits_per_character / 8))


def get_blob_threshold(artifact: bytes) -> int:
    """Return the bytes that hold half of `artifact` at low precision, or MIN_BLOB_BYTES if more."""
    remainder, float_count = _FLOAT.subn(b"", artifact)
    answer_bytes = _BYTES_PER_FLOAT * float_count + _get_compressed_size(remainder)
    return max(MIN_BLOB_BYTES, answer_bytes // 2)


def find_new_blobs(program: Files, known_programs: Iterable[Files]) -> list[tuple[Blob, int]]:
    """Return each blob that `known_programs` lack, with its size in bytes, largest first."""
    known_files = {content: path for files in known_programs for path, content in files.items()}
    blobs = [
        blob
        for path, content in program.items()
        if content not in known_files
        for blob in _find_file_blobs(path, content)
    ]
    if not blobs:
        return []
    known_text = "\n".join(
        _remove_whitespace("".join(group.texts))
        for content, path in known_files.items()
        for group in _read_groups(path, content)
    )
    new_blobs = [
        (blob, size)
        for blob in {blob.text: blob for blob in blobs}.values()
        if (size := blob.estimate_bytes(_remove_known_text(blob.text, known_text)))
    ]
    if sum(_is_digest(blob) for blob, _ in new_blobs) <= MAX_IGNORED_DIGESTS:
        new_blobs = [(blob, size) for blob, size in new_blobs if not _is_digest(blob)]
    return sorted(new_blobs, key=lambda pair: -pair[1])


def check_opaque_data(
    program: Files, known_programs: Iterable[Files], artifact: bytes
) -> str | None:
    """Return the reason to refuse `program` if its new blobs could hold most of `artifact`."""
    blobs = find_new_blobs(program, known_programs)
    total_bytes, threshold = sum(size for _, size in blobs), get_blob_threshold(artifact)
    if total_bytes < threshold:
        return None
    locations = dict.fromkeys(
        f"{blob.path}{f', line {blob.line_number}' if blob.line_number else ''} ({blob.encoding})"
        for blob, _ in blobs
    )
    return (
        f"The program adds about {total_bytes} bytes of opaque data, which is enough to hold a "
        f"stored answer: {'; '.join(list(locations)[:5])}. Compute the answer at run time, and "
        "write any constants as plain numbers."
    )


def _read_groups(path: str, content: bytes) -> list[LiteralGroup]:
    if path.endswith(".py"):
        with suppress(SyntaxError, ValueError, tokenize.TokenError):
            return extract_literal_groups(content)
    return [LiteralGroup("string", 0, _QUOTED_SEPARATOR.split(content.decode("latin-1")))]


def _find_file_blobs(path: str, content: bytes) -> Iterator[Blob]:
    for group in _read_groups(path, content):
        if group.kind == "integer":
            alternatives = [list(_classify_integers(group.texts))]
        else:
            separate_matches = [match for text in group.texts for match in _classify_text(text)]
            # A blob may be split into pieces that are too short to classify.
            is_split = group.kind == "string" and len(group.texts) > 1
            alternatives = [
                separate_matches,
                _classify_text("".join(group.texts)) if is_split else [],
            ]
        blob_lists = [
            [Blob(path, group.line_number or None, *match) for match in matches]
            for matches in alternatives
        ]
        if any(blob_lists) and 0 < sum(map(_is_digest, blob_lists[0])) == len(group.texts):
            del blob_lists[1:]  # Concatenated digests would not be recognized as digests.
        yield from max(blob_lists, key=lambda blobs: sum(len(blob.text) for blob in blobs))


def _classify_text(text: str) -> list[tuple[str, str, float]]:
    """Return the encoding, characters and bits per character of each opaque part of `text`."""
    if len(text) < _MIN_WORD_LENGTH:
        return []
    # About a tenth of random bytes are control characters.
    if len(_CONTROL.findall(text)) >= max(2, 0.04 * len(text)):
        is_alphabet = sum(ord(b) - ord(a) == 1 for a, b in pairwise(text)) > len(text) / 3
        return [] if is_alphabet else [("binary data", _remove_whitespace(text), 8)]
    words = _URL.sub(" ", text).split()
    if (
        len(hex_words := re.split(r"[\s,;:-]+", text.strip())) >= _MIN_SEQUENCE_LENGTH
        and all(re.fullmatch(r"[0-9a-fA-F]+", word) for word in hex_words)
        and re.search("[a-fA-F]", text)
    ):
        words = ["".join(hex_words)]
    length_counts = Counter(map(len, words))
    if len(words) >= _MIN_SEQUENCE_LENGTH and max(length_counts.values()) >= 0.9 * len(words):
        words = ["".join(words)]  # fixed-width groups or lines
    matches: list[tuple[str, str, float]] = []
    for word in words:
        if len(word) < _MIN_WORD_LENGTH:
            continue
        if _is_mixed_case_encoding(word):
            matches.append(("base64 or base85", word, 6))
        elif _BASE32.fullmatch(word) and sum(map(str.isdigit, word)) >= 0.08 * len(word):
            matches.append(("base32", word, 5))
        else:
            matches += [("hexadecimal or decimal digits", run, 4) for run in _HEX.findall(word)]
    return matches


def _is_mixed_case_encoding(word: str) -> bool:
    """Random base64 changes its character class at 65% of positions, and identifiers at 30%."""
    classes = "".join(character for character, _ in groupby(word)).translate(_CHARACTER_CLASSES)
    length = len(classes)
    if length < _MIN_WORD_LENGTH or not word.isascii() or classes.count(".") > 0.45 * length:
        return False
    has_both_cases = min(classes.count("a"), classes.count("A")) >= 0.15 * length
    has_digits = classes.count("0") >= 0.05 * length
    return (
        has_both_cases and has_digits and sum(a != b for a, b in pairwise(classes)) >= 0.52 * length
    )


def _classify_integers(literals: list[str]) -> Iterator[tuple[str, str, float]]:
    short_literals = []
    for literal in literals:
        bits_per_digit = {"0x": 4, "0o": 3, "0b": 1}.get(literal[:2].lower(), 3.32)
        if (len(literal.replace("_", "")) - 2) * bits_per_digit > 64:
            yield "huge integer", literal, bits_per_digit
        else:
            short_literals.append(literal)
    if len(short_literals) < _MIN_SEQUENCE_LENGTH:
        return
    values = [int(literal, 0) for literal in short_literals if not re.match(r"0\d", literal)]
    # Byte values or machine words in random order, unlike a table of sizes, offsets or primes.
    descent_count = sum(a > b for a, b in pairwise(values))
    if not 0.35 * len(values) < descent_count < 0.65 * len(values):
        return
    text = "".join(short_literals)
    if max(values) < 2**8 and sum(value >= 2**7 for value in values) >= 0.2 * len(values):
        yield "list of byte values", text, 8 * len(values) / len(text)
    elif sum(value >= 2**28 for value in values) >= 0.8 * len(values):
        yield "list of machine words", text, sum(map(int.bit_length, values)) / len(text)


def _is_digest(blob: Blob) -> bool:
    return len(blob.text) in _DIGEST_LENGTHS and bool(_HEX.fullmatch(blob.text))


def _remove_known_text(text: str, known_text: str) -> str:
    """Remove the parts of `text` that `known_text` has, so that reformatting adds nothing."""
    if text in known_text:
        return ""
    chunk_length = max(_MIN_WORD_LENGTH, len(text) // 256)
    chunks = (text[start : start + chunk_length] for start in range(0, len(text), chunk_length))
    return "".join(chunk for chunk in chunks if chunk not in known_text)


def _remove_whitespace(text: str) -> str:
    return "".join(text.split())


def _get_compressed_size(content: bytes) -> int:
    return len(zlib.compress(content, wbits=-zlib.MAX_WBITS)) if content else 0
