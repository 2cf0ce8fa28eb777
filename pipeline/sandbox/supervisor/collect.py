"""Collect a job's logs and outputs, each within a size limit."""

from __future__ import annotations

import os
import stat
from binascii import b2a_base64
from contextlib import suppress
from pathlib import Path

from inforsi.pipeline.sandbox.supervisor import MAX_LOG_BYTES, MAX_OUTPUT_BYTES, MB


def encode_base64(content: bytes) -> str:
    return b2a_base64(content, newline=False).decode()


class LogPipe:
    """A pipe for a job's stdout or stderr, and the head and tail of what was written to it."""

    def __init__(self) -> None:
        self.reader, self.writer = os.pipe()
        os.set_blocking(self.reader, False)
        self._buffer = bytearray()
        self.size = 0

    def read_chunk(self) -> None:
        with suppress(BlockingIOError):  # the job can open its own pipe and read first
            self.append_chunk(os.read(self.reader, MB))

    def append_chunk(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._buffer += chunk
        del self._buffer[MAX_LOG_BYTES // 2 : -MAX_LOG_BYTES // 2]

    def to_base64(self) -> str:
        omitted = self.size - len(self._buffer)
        omission_notice = f"\n[sandbox] {omitted} bytes omitted\n".encode() if omitted else b""
        return encode_base64(
            bytes(
                self._buffer[: MAX_LOG_BYTES // 2]
                + omission_notice
                + self._buffer[MAX_LOG_BYTES // 2 :]
            )
        )


def read_outputs(work_directory: Path, names: list[str]) -> tuple[dict[str, str], list[str]]:
    """Return the valid outputs, and an error for each invalid one. The job must have ended."""
    outputs, errors, remaining_bytes = {}, [], MAX_OUTPUT_BYTES
    for name in names:
        try:
            if reason := get_rejection_reason(work_directory, name, remaining_bytes):
                errors.append(f"{name} {reason}.")
                continue
            content = (work_directory / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            errors.append(f"{name} cannot be read: {error.strerror}.")
            continue
        outputs[name] = encode_base64(content)
        remaining_bytes -= len(content)
    return outputs, errors


def get_rejection_reason(work_directory: Path, name: str, remaining_bytes: int) -> str | None:
    path = work_directory
    for part in name.split("/"):
        path /= part
        if path.is_symlink():
            return "is a symlink" if path == work_directory / name else "is under a symlink"
    file_stat = path.lstat()
    if not stat.S_ISREG(file_stat.st_mode):
        return "is not a regular file"
    if file_stat.st_size > remaining_bytes:
        limit_mb = MAX_OUTPUT_BYTES // MB
        return f"has {file_stat.st_size} bytes, over the {limit_mb} MB total output limit"
    return None
