"""The bubblewrap command line, which mounts only system programs and this interpreter."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from inforsi.pipeline.sandbox import interpreter
from inforsi.pipeline.sandbox.layout import (
    FILE_SYSTEM_BYTES,
    SUPERVISOR_DIRECTORY,
    WORK_DIRECTORY,
    WRITABLE_DIRECTORIES,
)
from inforsi.pipeline.sandbox.supervisor import NOBODY_ID

# Not all of /usr: user projects may be in /usr/src and /usr/local/src.
SYSTEM_PATHS = (
    *("/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/include", "/usr/share"),
    *("/usr/local/lib", "/usr/local/lib64", "/bin", "/lib", "/lib64", "/nix/store"),
    *("/etc/ld.so.cache", "/etc/alternatives"),
)
NAMESPACE_FLAGS = ("--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts")
PROBE_CODE = f"import os; os.getuid() or os.setuid({NOBODY_ID}); import ctypes, json"


def build_job_command(
    supervisor_directory: Path, read_only: Sequence[tuple[str, Path]], symlinks: Mapping[str, str]
) -> list[str]:
    """Return the bwrap command prefix for a job.

    `read_only` pairs each path in the working directory with its source on the host. `symlinks`
    maps top-level names to link targets: a bind mount of a symlink would expose its host target.
    """
    mounts = ["--ro-bind", str(supervisor_directory), SUPERVISOR_DIRECTORY]
    mounts += ["--chdir", SUPERVISOR_DIRECTORY]
    for name, source in read_only:
        mounts += ["--ro-bind", str(source.absolute()), f"{WORK_DIRECTORY}/{name}"]
    for name, target in symlinks.items():
        mounts += ["--symlink", target, f"{WORK_DIRECTORY}/{name}"]
    return _build_command(mounts)


def get_unavailable_reason() -> str | None:
    """Return why bubblewrap cannot confine jobs on this machine, or None if it can."""
    if shutil.which("bwrap") is None:
        return "bubblewrap is not installed"
    probe = subprocess.run(
        [*_build_command([]), sys.executable, "-ES", "-c", PROBE_CODE],
        env=interpreter.get_job_environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if probe.returncode == 0:
        return None
    last_line = probe.stderr.strip().rpartition("\n")[2]
    return f"bubblewrap does not work here ({last_line})"


def _build_command(mounts: list[str]) -> list[str]:
    command = [shutil.which("bwrap") or "bwrap", *NAMESPACE_FLAGS, "--unshare-cgroup-try"]
    command += _get_user_arguments()
    command += ["--as-pid-1", "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"]
    for directory in WRITABLE_DIRECTORIES:
        command += ["--dir", str(Path(directory).parent)]
        command += ["--perms", "1777", "--size", str(FILE_SYSTEM_BYTES), "--tmpfs", directory]
    command += [*_get_runtime_mounts(), *mounts]
    return [*command, "--remount-ro", "/dev", "--remount-ro", "/", "--"]


def _get_user_arguments() -> list[str]:
    if os.getuid() == 0:
        # In a user namespace, root is only remapped: the job would still own the host's devices and
        # be exempt from RLIMIT_NPROC. So the supervisor calls setuid instead.
        return ["--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
    return ["--unshare-user", "--disable-userns", "--uid", str(NOBODY_ID), "--gid", str(NOBODY_ID)]


@cache
def _get_runtime_mounts() -> tuple[str, ...]:
    """Return the mount arguments for the system programs and the interpreter.

    Only the library directories of a prefix are mounted, as it may be a project or home directory.
    """
    executable, base = Path(sys.executable), Path(sys.base_prefix)
    packages = [Path(directory) for directory in interpreter.get_package_directories()]
    candidates = [
        *map(Path, SYSTEM_PATHS),
        *packages,
        executable.resolve(),
        Path(sys.prefix, "pyvenv.cfg"),
    ]
    candidates += [prefix / name for prefix in (base, base.resolve()) for name in ("lib", "lib64")]

    mounted_paths: list[Path] = []
    arguments: list[str] = []
    for path in sorted(candidates):
        if path.exists() and not any(path.is_relative_to(other) for other in mounted_paths):
            mounted_paths.append(path)
            arguments += ["--dir", str(path.parent), "--ro-bind", str(path), str(path)]
    if not any(executable.is_relative_to(path) for path in mounted_paths):
        arguments += ["--dir", str(executable.parent)]
        arguments += ["--symlink", str(executable.resolve()), str(executable)]
    # Mask an installed inforsi: it contains the solvers, the validators and their private data.
    for directory in packages:
        for mounted_path in _find_mounted_paths(directory / "inforsi", mounted_paths):
            arguments += ["--tmpfs", mounted_path, "--remount-ro", mounted_path]
    return tuple(arguments)


def _find_mounted_paths(directory: Path, mounted_paths: list[Path]) -> list[str]:
    """Return the paths of `directory` inside the sandbox: two if lib64 is a symlink to lib."""
    resolved = directory.resolve()
    return [
        str(path / resolved.relative_to(path.resolve()))
        for path in mounted_paths
        if resolved.is_dir() and resolved.is_relative_to(path.resolve())
    ]
