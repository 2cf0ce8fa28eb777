"""Measures the resource usage of one command against a zero-latency model server."""

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from inforsi import Stopped
from inforsi.eval.loopback import Json, ModelServer, Responder


@dataclass(frozen=True)
class ResourceUsage:
    wall_seconds: float
    process_cpu_seconds: float
    """Excludes child processes."""
    total_cpu_seconds: float
    """Includes the child processes that were waited for."""
    peak_mb: float
    """The peak resident memory of the largest single process."""
    request_times: list[float]
    """Seconds from the command's start."""


def measure_command(
    build_argv: Callable[[str], Sequence[str]], directory: Path, answer: Responder
) -> ResourceUsage:
    """Run the command that `build_argv` returns for the model server's URL."""
    arrival_times: list[float] = []

    def record_request(request: Json) -> Json | tuple[int, Json, object]:
        arrival_times.append(time.monotonic())
        server.requests.clear()
        return answer(request)  # type: ignore[return-value]

    directory.mkdir(parents=True, exist_ok=True)
    # Peers receive none of the user's API keys, and ShinkaEvolve fetches no prices.
    env = {"PATH": os.environ["PATH"], "HOME": str(directory), "SHINKA_PRICING_MODE": "offline"}
    env |= {name: value for name, value in os.environ.items() if name.startswith("DOCKER_")}
    with ModelServer(record_request) as server, (directory / "log.txt").open("ab") as log:
        command, start_time = build_argv(server.base_url), time.monotonic()
        process = subprocess.Popen(command, cwd=directory, env=env, stdout=log, stderr=log)
        # Before the process is reaped, /proc reports its CPU time separately from its children's.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        wall_seconds = time.monotonic() - start_time
        cpu_ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise Stopped(f"{' '.join(command[:3])} failed. Its output is in {log.name}.")
    return ResourceUsage(
        wall_seconds=wall_seconds,
        process_cpu_seconds=sum(map(int, cpu_ticks)) / os.sysconf("SC_CLK_TCK"),
        total_cpu_seconds=usage.ru_utime + usage.ru_stime,
        peak_mb=usage.ru_maxrss / 1024,
        request_times=[arrival_time - start_time for arrival_time in arrival_times],
    )
