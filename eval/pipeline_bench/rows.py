"""The benchmark's measurements. A row holds a workload, its unit and a value for each system."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from statistics import median

from inforsi import Ledger, records
from inforsi.eval.loopback import Json
from inforsi.eval.pipeline_bench.measure import ResourceUsage
from inforsi.eval.pipeline_bench.systems import INFORSI, Peer, run_command, run_study
from inforsi.eval.scripted import ParsedRequest, ScriptedTeam

Row = tuple[str, str, Sequence[float]]
"""The values are inforsi's, then each peer's. Lower is better."""
REPEATS = 5
MODEL_SECONDS, RUN_SECONDS = 2, 5


@dataclass(frozen=True)
class Benchmark:
    directory: Path
    peers: Sequence[Peer]

    def reset_directory(self, name: str) -> Path:
        shutil.rmtree(self.directory / name, ignore_errors=True)
        return self.directory / name


def _compute_marginal_ms(
    short: ResourceUsage, long: ResourceUsage, get_cpu_seconds: Callable[[ResourceUsage], float]
) -> float:
    """Return the CPU milliseconds per additional request, which excludes the startup cost."""
    request_count = len(long.request_times) - len(short.request_times)
    return 1000 * (get_cpu_seconds(long) - get_cpu_seconds(short)) / request_count


def measure_requests_and_resume(benchmark: Benchmark) -> Iterator[Row]:
    directory = benchmark.reset_directory("ours-200")
    short = run_study(benchmark.reset_directory("ours-20"), "runs=20")
    long = run_study(directory, "runs=200")
    ms_per_request = [_compute_marginal_ms(short, long, lambda usage: usage.process_cpu_seconds)]
    ms_per_run = [1000 * (long.process_cpu_seconds - short.process_cpu_seconds) / 180]
    status_seconds = median(
        run_command(directory, INFORSI, "status", "study").wall_seconds for _ in range(REPEATS)
    )
    rerun_seconds = median(run_study(directory).wall_seconds for _ in range(REPEATS))
    resume_seconds = [
        median(run_study(directory, f"runs={200 + n}").request_times[0] for n in (1, 2, 3))
    ]
    for peer in benchmark.peers:
        peer_directory = benchmark.reset_directory(f"{peer.package}-200")
        short = peer.run_evolution(benchmark.reset_directory(f"{peer.package}-20"), 20)
        long = peer.run_evolution(peer_directory, 200)
        # OpenEvolve calls the model from worker processes. ShinkaEvolve's children only evaluate.
        get_cpu_seconds = attrgetter(
            "total_cpu_seconds" if peer.package == "openevolve" else "process_cpu_seconds"
        )
        ms_per_request.append(_compute_marginal_ms(short, long, get_cpu_seconds))
        ms_per_run.append(1000 * (get_cpu_seconds(long) - get_cpu_seconds(short)) / 180)
        resume_seconds.append(
            median(
                peer.run_evolution(peer_directory, 200 + 10 * n).request_times[0] for n in (1, 2, 3)
            )
        )
    yield "Controller CPU per model request", "ms", ms_per_request
    yield "Controller CPU per scored run", "ms", ms_per_run
    yield "Resuming 200 runs, to the first request", "s", resume_seconds
    help_seconds = median(
        run_command(directory, INFORSI, "--help").wall_seconds for _ in range(REPEATS)
    )
    yield "`inforsi --help`", "s", [help_seconds]
    yield "`inforsi status`, 200 runs", "s", [status_seconds]
    yield "Rerunning a finished study of 200 runs", "s", [rerun_seconds]


def measure_baseline(benchmark: Benchmark) -> Iterator[Row]:
    def time_inforsi(sandbox: str) -> float:
        directory = benchmark.reset_directory("ours-baseline")
        overrides = "study=packing26", "until=baseline", "root=.", "name=study"
        run_command(directory, INFORSI, "run", *overrides, f"sandbox={sandbox}")
        with Ledger.open(directory / "study") as ledger:
            history = ledger.history
        start_time = history.get_all(records.RunRegistered)[0].at
        return history.get_all(records.RunResult)[0].at - start_time

    def time_peer(peer: Peer, program: str) -> float:
        times = peer.run_evolution(
            benchmark.reset_directory(f"{peer.package}-packing"), 12, program
        ).request_times
        return (times[-1] - times[2]) / (len(times) - 3)

    local_seconds = median(time_inforsi("local") for _ in range(REPEATS))
    program = (benchmark.directory / "ours-baseline/study/task/baseline/initial.py").read_text()
    peer_seconds = [time_peer(peer, program) for peer in benchmark.peers]
    yield "The packing baseline, run and judged, local", "s", [local_seconds, *peer_seconds]
    if shutil.which("docker"):
        docker_seconds = median(time_inforsi("docker") for _ in range(REPEATS))
        yield "The same in Docker (the peers do not isolate)", "s", [docker_seconds, *peer_seconds]


class _SlowTeam(ScriptedTeam):
    def __call__(self, request: Json) -> Json:
        time.sleep(MODEL_SECONDS)
        return super().__call__(request)

    def generate_program(self, request: ParsedRequest) -> str:
        return f"{super().generate_program(request)}time.sleep({RUN_SECONDS})\n"


def measure_critical_path(benchmark: Benchmark) -> Iterator[Row]:
    round_count = 3
    overrides = f"runs={1 + 4 * round_count}", "batch_limit=2"
    wall_seconds = run_study(
        benchmark.reset_directory("ours-slow"), *overrides, team=_SlowTeam()
    ).wall_seconds
    # Round zero has four stages. A round has three and two turns of coding, then two candidates
    # in parallel and two cells in parallel.
    critical_path_seconds = (4 + 5 * round_count) * MODEL_SECONDS + 2 * round_count * RUN_SECONDS
    ratio = wall_seconds / critical_path_seconds
    yield "Slow models and runs, against the critical path", "times", [ratio]


def measure_scaling(benchmark: Benchmark) -> Iterator[Row]:
    usages = {
        runs: run_study(benchmark.reset_directory(f"ours-{runs}"), f"runs={runs}")
        for runs in (100, 1000)
    }
    ratio = usages[1000].process_cpu_seconds / usages[100].process_cpu_seconds / 10
    yield "CPU per run, 1,000 runs against 100", "times", [ratio]
    yield "Controller's peak memory, 1,000 runs", "MB", [usages[1000].peak_mb]


MEASUREMENTS = {
    "requests": measure_requests_and_resume,
    "baseline": measure_baseline,
    "critical_path": measure_critical_path,
    "scale": measure_scaling,
}
