"""A bare git repository that holds programs, commits and artifacts."""

import re
import tempfile
from functools import lru_cache, partial
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import Self

from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.versions.git import AUTHOR_EMAIL, AUTHOR_NAME, run_git
from inforsi.pipeline.versions.program import (
    CONTENT_TYPES,
    FILE_MODES,
    Program,
)
from inforsi.tasks import Files
from inforsi.tasks.format.contract import find_changed_paths

REPOSITORY_NAME = "repo.git"
MAIN_BRANCH = "refs/heads/main"
MAX_CACHE_BYTES = 64 << 20
_SCRATCH_REF = b"refs/scratch"


class Repository:
    def __init__(self, directory: Path) -> None:
        """Open the repository named REPOSITORY_NAME in `directory`."""
        self.path = directory.absolute() / REPOSITORY_NAME
        if not all((self.path / name).is_dir() for name in ("objects", "refs")):
            raise self._build_damage_error()
        self.load_program = lru_cache(maxsize=32)(self._load_program)
        self._merge_trees = lru_cache(maxsize=32)(self._run_merge)
        # Versions share most of their files, so each file is read and held once.
        self._contents: dict[tuple[bytes, bytes], bytes] = {}
        self._lock = Lock()

    @classmethod
    def create(cls, directory: Path, temp_prefix: str) -> Self:
        """Create the repository atomically unless it exists, and open it."""
        if not (directory / REPOSITORY_NAME).is_dir():
            with tempfile.TemporaryDirectory(prefix=temp_prefix, dir=directory) as temp_directory:
                path = Path(temp_directory, REPOSITORY_NAME).absolute()
                run_git(path, "init", "--bare", "--template=", "--initial-branch=main")
                # No commit holds the artifacts' blobs, and `git gc` must keep them.
                run_git(path, "config", "gc.pruneExpire", "never")
                path.replace(directory / REPOSITORY_NAME)
        return cls(directory)

    def write_blob(self, content: bytes) -> str:
        return self._run_for_id("hash-object", "-w", "--stdin", stdin=content)

    def read_blob(self, blob_id: str) -> bytes:
        return self._read_objects([blob_id.encode()])[0]

    def write_program(self, files: Files, base: Program | None = None) -> Program:
        """Store `files` as a tree. Only the files that differ from `base` are sent to git."""
        paths = find_changed_paths({} if base is None else base, files)
        if base is not None and not paths:
            return base
        commands = [] if base is None else [b'M 040000 %b ""\n' % base.tree_id.encode()]
        commands += [b"D %b\n" % _quote_path(path) for path in paths if path not in files]
        commands += [
            b"M %b inline %b\ndata %d\n%b\n"
            % (FILE_MODES[type(files[path])], _quote_path(path), len(files[path]), files[path])
            for path in paths
            if path in files
        ]
        (listing,) = self._run_import([_format_commit_header(1), *commands, b'ls ""\n\n'])
        return Program(listing.split()[2], partial(dict, dict(files)))

    def create_commit(self, program: Program, parent_id: str | None, message: str) -> str:
        parents = ("-p", parent_id) if parent_id else ()
        text = message.replace("\0", "").encode(errors="replace")
        return self._run_for_id("commit-tree", program.tree_id, *parents, stdin=text)

    def merge_programs(self, base: Program, ours: Program, theirs: Program) -> Program | None:
        """Apply the change from `base` to `theirs` to `ours`. Return None on a conflict."""
        if ours.tree_id == base.tree_id:
            return theirs
        return self._merge_trees(base.tree_id, ours.tree_id, theirs.tree_id)

    def _run_merge(self, *tree_ids: str) -> Program | None:
        # `--merge-base` needs git 2.40, so give the three trees a history of their own.
        commands = []
        for mark, tree_id in enumerate(tree_ids, 1):
            parent = b"from :1\n" if mark > 1 else b""
            tree = b'M 040000 %b ""\n\n' % tree_id.encode()
            commands += [_format_commit_header(mark), parent, tree]
        commit_ids = self._run_import([*commands, b"get-mark :2\nget-mark :3\n"])
        process = run_git(self.path, "merge-tree", "--write-tree", *commit_ids, exit_codes=(0, 1))
        return None if process.returncode else self._open_tree(process.stdout.decode().strip())

    def update_ref(self, ref: str, commit_id: str) -> None:
        """Refs are for people who browse with git. The ledger alone defines the versions."""
        with self._lock:
            # There is one writer, so a lock file can only be left by a kill.
            for name in (ref, "HEAD"):
                (self.path / f"{name}.lock").unlink(missing_ok=True)
            run_git(self.path, "update-ref", ref, commit_id)

    def _load_program(self, commit_id: str) -> Program:
        commit = self._read_objects([commit_id.encode()])[0]
        return self._open_tree(commit.split(maxsplit=2)[1].decode())

    def _open_tree(self, tree_id: str) -> Program:
        return Program(tree_id, partial(self._read_files, tree_id))

    def _read_files(self, tree_id: str) -> Files:
        listing = run_git(self.path, "ls-tree", "-r", "-z", tree_id).stdout
        keys = {
            path.decode(errors="surrogateescape"): (mode, blob_id)
            for mode, blob_id, path in re.findall(rb"(\d+) blob (\w+)\t([^\0]+)\0", listing)
        }
        with self._lock:
            if sum(map(len, self._contents.values())) > MAX_CACHE_BYTES:
                self._contents.clear()
            if missing := list({*keys.values()} - self._contents.keys()):
                contents = self._read_objects([blob_id for _, blob_id in missing])
                for key, content in zip(missing, contents, strict=True):
                    self._contents[key] = CONTENT_TYPES[key[0]](content)
            return {path: self._contents[key] for path, key in keys.items()}

    def _read_objects(self, object_ids: list[bytes]) -> list[bytes]:
        request = b"".join(object_id + b"\n" for object_id in object_ids)
        output = BytesIO(run_git(self.path, "cat-file", "--batch", stdin=request).stdout)
        contents = []
        for _ in object_ids:
            if not (size := output.readline().split()[-1]).isdigit():
                raise self._build_damage_error()
            contents.append(output.read(int(size)))
            output.readline()
        return contents

    def _run_import(self, commands: list[bytes]) -> list[str]:
        """Return the lines that the `git fast-import` commands print. No ref is updated."""
        stream = b"".join([*commands, b"reset %b\n\ndone\n" % _SCRATCH_REF])
        process = run_git(self.path, "fast-import", "--quiet", "--done", stdin=stream)
        return process.stdout.decode().splitlines()

    def _run_for_id(self, *arguments: str, stdin: bytes) -> str:
        return run_git(self.path, *arguments, stdin=stdin).stdout.decode().strip()

    def _build_damage_error(self) -> Stopped:
        return Stopped(f"{self.path} is missing or damaged. Restore it: it holds the study's code.")


def _format_commit_header(mark: int) -> bytes:
    committer = f"{AUTHOR_NAME} <{AUTHOR_EMAIL}> 0 +0000".encode()
    return b"commit %b\nmark :%d\ncommitter %b\ndata 0\n" % (_SCRATCH_REF, mark, committer)


def _quote_path(path: str) -> bytes:
    raw_path = path.encode(errors="surrogateescape")
    return b'"%b"' % re.sub(rb'["\\\n]', lambda match: b"\\%03o" % match[0][0], raw_path)
