"""`doit bench_pipeline [root=DIR]`: the controller's speed, compared with two peer systems."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from inforsi.eval.overrides import parse_overrides
from inforsi.eval.pipeline_bench.rows import MEASUREMENTS, Benchmark, Row
from inforsi.eval.pipeline_bench.systems import Peer

PEERS = ("openevolve", "shinka-evolve")


class BenchmarkOptions(BaseModel, extra="forbid"):
    root: Path = Path("studies")


def build_targets(arguments: list[str]) -> Iterator[dict[str, Any]]:
    directory = parse_overrides(BenchmarkOptions, arguments).root.resolve() / "bench_pipeline"
    benchmark = Benchmark(
        directory, [Peer(package, directory / f"{package}-env") for package in PEERS]
    )

    def install_peers() -> None:
        peers = (f"{peer.package} {peer.install_package()}" for peer in benchmark.peers)
        print(f"| Work | inforsi | {' | '.join(peers)} |\n|---|---|---|---|", flush=True)

    def print_measurement(name: str) -> None:
        for row in MEASUREMENTS[name](benchmark):
            print(_format_row(row), flush=True)

    yield {"name": "install", "actions": [install_peers]}
    for name in MEASUREMENTS:
        yield {
            "name": name,
            "actions": [partial(print_measurement, name)],
            "task_dep": ["bench_pipeline:install"],
        }


def _format_row(row: Row) -> str:
    """Format each peer's value with its ratio to inforsi's. Above 1, inforsi is better."""
    workload, unit, (inforsi_value, *peer_values) = row
    peer_cells = [
        f"{value:.3g} {unit} ({value / inforsi_value:.2g}×)" for value in peer_values
    ] or [""] * len(PEERS)
    return f"| {workload} | {inforsi_value:.3g} {unit} | {' | '.join(peer_cells)} |"
