"""Runs the search within a task's time budget, by counting work instead of reading a clock."""

from collections.abc import Collection

from inforsi.solvers.thomson.search import ALL_METHODS, Search

WORK_PER_SECOND = 6_500_000
"""About a third of one core's throughput, so that a loaded machine still meets the time limit."""
WORK_PER_PAIR = 25_000
"""Small sizes have few minima, and additional work finds no new ones."""
MAX_OVERRUN = 1.25
"""A descent that is improving on the best may finish, up to this multiple of the work budget."""


def minimise(n: int, seconds: float, seed: int, methods: Collection[str] = ALL_METHODS) -> Search:
    work_budget = min(seconds * WORK_PER_SECOND, n * (n - 1) // 2 * WORK_PER_PAIR)
    search = Search(n, seed, methods)
    for _ in search.run_steps():
        if search.work >= work_budget * (MAX_OVERRUN if search.is_improving else 1.0):
            break
    return search
