"""Tar archives for a container. Every member is owned by root, so it is read-only to the job."""

import tarfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO

from inforsi.tasks import ExecutableContent, Files


def pack_files(files: Files, symlinks: Mapping[str, str] | None = None) -> bytes:
    symlinks = symlinks or {}
    buffer = BytesIO()
    directories = {
        str(directory)
        for name in (*files, *symlinks)
        for directory in PurePosixPath(name).parents[:-1]
    }
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name in sorted(directories):
            member = tarfile.TarInfo(name)
            member.type = tarfile.DIRTYPE
            archive.addfile(_make_read_only(member))
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            member.mode = 0o755 if isinstance(content, ExecutableContent) else 0o644
            archive.addfile(_make_read_only(member), BytesIO(content))
        for name, target in symlinks.items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(_make_read_only(member))
    return buffer.getvalue()


@contextmanager
def pack_directory(directory: Path) -> Iterator[IO[bytes]]:
    """Yield a tar archive in a temporary file, as a task's data may not fit in memory."""
    with TemporaryFile() as file:
        with tarfile.open(fileobj=file, mode="w") as archive:
            for path in directory.iterdir():
                archive.add(path, path.name, filter=_make_read_only)
        file.seek(0)
        yield file


def _make_read_only(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o555 if member.isdir() or member.mode & 0o100 else 0o444
    return member
