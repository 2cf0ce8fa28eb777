"""Exclusive reservation of CPU cores, since job time limits are wall-clock time."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event

from filelock import FileLock, Timeout

from inforsi.pipeline.core.errors import Interrupted

POLL_SECONDS = 0.01
CPU_QUOTA_PATH = Path("/sys/fs/cgroup/cpu.max")


def get_usable_cores() -> list[int]:
    if not hasattr(os, "sched_getaffinity"):
        return list(range(os.cpu_count() or 1))
    cores = sorted(os.sched_getaffinity(0))
    with suppress(OSError):
        quota, period = CPU_QUOTA_PATH.read_text().split()
        if quota != "max":
            return cores[: max(1, int(quota) // int(period))]
    return cores


@contextmanager
def reserve_cores(directory: Path, cpus: int, stop: Event) -> Iterator[None]:
    """Block until `cpus` cores are reserved, or all usable cores if there are fewer.

    Reservations are exclusive among the threads and processes that pass the same `directory`, and
    are released when the holder is killed. Raise Interrupted if `stop` is set.
    """
    # The nodes of a cluster share the directory but not their cores.
    lock_directory = directory / ".cores" / os.uname().nodename
    lock_directory.mkdir(parents=True, exist_ok=True)
    cores = get_usable_cores()
    with ExitStack() as core_locks:
        # Acquire the `.turn` locks in order before the core locks, to prevent deadlock: two jobs
        # never hold half of their cores each, and small jobs cannot starve a large one.
        with ExitStack() as turn_locks:
            for core in cores:
                _acquire_any_lock([lock_directory / f"{core}.turn"], turn_locks, stop)
            available_paths = [lock_directory / str(core) for core in cores]
            for _ in range(min(cpus, len(cores))):
                available_paths.remove(_acquire_any_lock(available_paths, core_locks, stop))
        yield


def _acquire_any_lock(paths: list[Path], exit_stack: ExitStack, stop: Event) -> Path:
    while not stop.is_set():
        for path in paths:
            with suppress(Timeout):
                # Only a kernel lock is released as soon as its holder is killed.
                exit_stack.enter_context(FileLock(path, blocking=False, fallback_to_soft=False))
                return path
        stop.wait(POLL_SECONDS)
    raise Interrupted
