"""Measure a job's resource usage from outside it, and detect exceeded limits."""

from __future__ import annotations

import os
import resource
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from inforsi.pipeline.sandbox.supervisor import (
    MAX_DISK_BYTES,
    MAX_FILE_COUNT,
    MAX_PRINTED_BYTES,
    MAX_PROCESS_COUNT,
    MB,
)

Violation = tuple[str, str]
"""The exit cause, and a message for the log."""

PROC = Path("/proc")
PAGE_BYTES = resource.getpagesize()
CLOCK_TICKS = os.sysconf("SC_CLK_TCK")
# Columns of /proc/PID/stat, counted from the one after the name: see proc_pid_stat(5).
SESSION, USER_TIME, SYSTEM_TIME, THREADS, START_TIME, RESIDENT = 3, 11, 12, 17, 19, 21
# Tolerated measurement error, for example when the job's exit is detected late.
TOLERANCE_SECONDS = 1.0
# Polling shares the job's core, so the interval grows with the CPU time of a poll.
MIN_POLL_SECONDS = 0.025
MAX_CPU_FRACTION = 0.05


class ResourceMonitor:
    def __init__(self, spec: dict[str, Any], pid: int, confined: bool) -> None:
        self._spec, self._pid, self._confined = spec, pid, confined
        self._ticks: dict[tuple[str, bytes], int] = {}
        self.cpu_seconds = 0.0
        self.peak_bytes = 0
        self.next_poll_time = min(MIN_POLL_SECONDS, spec["seconds"])

    def poll_usage(self, elapsed: float, printed_bytes: int) -> Violation | None:
        start_cpu_time = time.process_time()
        processes = self._read_process_stats()
        for pid, row in processes.items():
            self._ticks[pid, row[START_TIME]] = int(row[USER_TIME]) + int(row[SYSTEM_TIME])
        self.cpu_seconds = sum(self._ticks.values()) / CLOCK_TICKS
        if sum(int(row[THREADS]) for row in processes.values()) > MAX_PROCESS_COUNT:
            return "memory", f"The job had more than {MAX_PROCESS_COUNT} processes and threads."
        self._update_peak_memory(
            {pid: int(row[RESIDENT]) * PAGE_BYTES for pid, row in processes.items()}
        )
        violation = self.check_limits(elapsed, printed_bytes, tolerance=0)
        interval = max(MIN_POLL_SECONDS, (time.process_time() - start_cpu_time) / MAX_CPU_FRACTION)
        self.next_poll_time = min(elapsed + interval, self._spec["seconds"])
        return violation

    def merge_rusage(self) -> None:
        """Merge in getrusage() for the ended job. It is exact, but omits unreaped processes, and
        reports the memory of only the largest process."""
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        self.cpu_seconds = max(self.cpu_seconds, usage.ru_utime + usage.ru_stime)
        unit = 1 if sys.platform == "darwin" else 1024
        self.peak_bytes = max(self.peak_bytes, usage.ru_maxrss * unit)

    def check_limits(
        self, elapsed: float, printed_bytes: int, tolerance: float = TOLERANCE_SECONDS
    ) -> Violation | None:
        seconds, cpus = self._spec["seconds"], self._spec["cpus"]
        if elapsed >= seconds + tolerance:
            return "timeout", f"The job reached its time limit of {seconds:g} s."
        if self.cpu_seconds > seconds * cpus + TOLERANCE_SECONDS:
            return "timeout", f"The job used more CPU time than {cpus} CPU has in {seconds:g} s."
        if self.peak_bytes > self._spec["memory_mb"] * MB:
            return "memory", f"The job used more than {self._spec['memory_mb']} MB of memory."
        if printed_bytes > MAX_PRINTED_BYTES:
            return "disk", f"The job printed more than {MAX_PRINTED_BYTES // MB} MB."
        measure_usage = measure_file_system_usage if self._confined else measure_directory_usage
        usages = [measure_usage(directory) for directory in self._spec["writable"]]
        if sum(size for size, _ in usages) > MAX_DISK_BYTES:
            return "disk", f"The job's files took more than {MAX_DISK_BYTES // MB} MB."
        if sum(count for _, count in usages) > MAX_FILE_COUNT:
            return "disk", f"The job made more than {MAX_FILE_COUNT} files."
        return None

    def _read_process_stats(self) -> dict[str, list[bytes]]:
        processes = {}
        for entry in PROC.glob("[0-9]*"):
            with suppress(OSError):  # the process has just exited
                row = (entry / "stat").read_bytes().rpartition(b")")[2].split()
                if entry.name != "1" if self._confined else int(row[SESSION]) == self._pid:
                    processes[entry.name] = row
        return processes

    def _update_peak_memory(self, resident_bytes: dict[str, int]) -> None:
        total = sum(resident_bytes.values())
        if len(resident_bytes) > 1 and total > self.peak_bytes:
            total = sum(read_pss_bytes(pid) or size for pid, size in resident_bytes.items() if size)
        self.peak_bytes = max(self.peak_bytes, total)


def read_pss_bytes(pid: str) -> int | None:
    """Return the proportional set size: shared pages are divided among their processes."""
    try:
        text = (PROC / pid / "smaps_rollup").read_bytes()
    except OSError:
        return None
    return int(text.partition(b"\nPss:")[2].split()[0]) * 1024 if text else None


def measure_file_system_usage(directory: str) -> tuple[int, int]:
    stats = os.statvfs(directory)
    return (stats.f_blocks - stats.f_bfree) * stats.f_frsize, stats.f_files - stats.f_ffree


def measure_directory_usage(directory: str) -> tuple[int, int]:
    size = count = 0
    for parent, directories, files in os.walk(directory):
        count += len(directories) + len(files)
        for name in files:
            with suppress(OSError):  # the job has just removed it
                size += Path(parent, name).lstat().st_size
    return size, count
