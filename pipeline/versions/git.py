"""Run the git command line, isolated from the user's git configuration."""

import os
import re
import subprocess
from collections.abc import Container
from functools import cache
from pathlib import Path

from inforsi.pipeline.core.errors import Stopped

MIN_GIT_VERSION = (2, 38)
"""The first with `git merge-tree --write-tree`."""
AUTHOR_NAME, AUTHOR_EMAIL = "inforsi", "inforsi@localhost"
_SETTINGS = {
    "user.name": AUTHOR_NAME,
    "user.email": AUTHOR_EMAIL,
    # The ledger refers to objects, so they must reach the disk before its record does.
    "core.fsync": "objects",
    "core.fsyncMethod": "fsync",
    "core.attributesFile": os.devnull,
    "core.hooksPath": os.devnull,
    # A program may have names that only Windows reserves.
    "core.protectNTFS": "false",
    "core.ignoreCase": "false",
}


@cache
def check_git_version() -> str:
    """Return git's version. Raise if git is missing or older than MIN_GIT_VERSION."""
    required = f"inforsi needs git {'.'.join(map(str, MIN_GIT_VERSION))} or later"
    try:
        output = _run_process(["git", "--version"], b"").stdout.decode(errors="replace")
    except FileNotFoundError:
        raise Stopped(f"{required}, and git is not on the PATH. Install it and rerun.") from None
    match = re.search(r"(\d+)\.(\d+)\S*", output)
    if not match or (int(match[1]), int(match[2])) < MIN_GIT_VERSION:
        raise Stopped(f"{required}, but `git --version` printed {output.strip()!r}. Upgrade it.")
    return match[0]


def run_git(
    git_directory: Path, *arguments: str, stdin: bytes = b"", exit_codes: Container[int] = (0,)
) -> subprocess.CompletedProcess[bytes]:
    """Run git on `git_directory`. Raise if its exit status is not in `exit_codes`."""
    check_git_version()
    settings = [word for key, value in _SETTINGS.items() for word in ("-c", f"{key}={value}")]
    process = _run_process(["git", f"--git-dir={git_directory}", *settings, *arguments], stdin)
    if process.returncode not in exit_codes:
        stderr_text = process.stderr.decode(errors="replace").strip()
        raise Stopped(
            f"git {arguments[0]} failed in {git_directory}: {stderr_text}\nFree some space if the "
            "disk is full. If the repository is missing or damaged, restore it and rerun."
        )
    return process


def _run_process(argv: list[str], stdin: bytes) -> subprocess.CompletedProcess[bytes]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name == "GIT_EXEC_PATH"
    } | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
    # In a session of its own, so that Ctrl-C does not look like a damaged repository.
    return subprocess.run(
        argv, input=stdin, capture_output=True, env=environment, start_new_session=True
    )
