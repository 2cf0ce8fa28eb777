"""Checks sphere.py against the task's rules, and collects its points for each size.

The program runs in a child process, so it cannot patch the clock that times it.
"""

import ast
import json
import multiprocessing
import random
import sys
import time
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

MODULES = (
    *("collections", "functools", "heapq", "itertools", "math"),
    *("operator", "random", "sys", "time", "typing"),
)
BANNED_NAMES = (
    *("__builtins__", "__import__", "__loader__", "__spec__", "breakpoint", "builtins", "compile"),
    *("eval", "exec", "globals", "importlib", "input", "memoryview", "open", "vars"),
)
TOOLBOX = "toolbox"
"""An additional allowed module, if the study put it beside the program. No member can add it."""
SMOKE_SECONDS = 1.0


def get_call_timeout(budget: float) -> float:
    return 1.25 * budget + 3.0


def _find_violation(node: ast.AST, modules: tuple[str, ...]) -> str | None:
    imported = []
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) if name in BANNED_NAMES:
            return f"the name {name} is not allowed"
        case ast.ImportFrom(level=level) if level:
            return "relative imports are not allowed"
        case ast.ImportFrom(module=str(module)):
            imported = [module]
        case ast.Import(names=aliases):
            imported = [alias.name for alias in aliases]
    for module in imported:
        if module.partition(".")[0] not in modules:
            return f"{module} may not be imported; only {', '.join(modules)} may"
    return None


def check(entry: Path) -> str | None:
    has_toolbox = entry.with_stem(TOOLBOX).is_file()
    try:
        tree = ast.parse(entry.read_bytes(), entry.name)
    except SyntaxError as error:
        return f"{entry.name}, line {error.lineno}: {error.msg}."
    for node in ast.walk(tree):
        if violation := _find_violation(node, (*MODULES, TOOLBOX) if has_toolbox else MODULES):
            return f"{entry.name}, line {getattr(node, 'lineno', 1)}: {violation}."
    return None


def _to_coordinates(points: Any, n: int) -> list[list[float]]:
    if not isinstance(points, list | tuple) or len(points) != n:
        sys.exit(f"harness: place({n}) must return a list of {n} points, not {points!r:.80}")
    try:
        return [[float(point[axis]) for axis in range(3)] for point in points]
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        sys.exit(f"harness: place({n}) returned a point that is not three numbers: {error}")


def _serve_calls(run: Any, budget: float, parent: Connection) -> None:
    """In the child process, signal the end of the import, then reply to each requested size."""
    seed = random.Random(f"thomson|{run.seed}").getrandbits(32)
    harness, module = import_module("harness"), run.module
    parent.send_bytes(b"null")
    while n := parent.recv():
        parent.send_bytes(json.dumps(_to_coordinates(run.call(n, budget, seed), n)).encode())
    try:
        values = getattr(module, run.facts["metricsVariable"], None)
        metrics = json.dumps(None if values is None else harness.convert_metrics(values))
    except (TypeError, ValueError, RecursionError) as error:
        harness.log_message(f"harness: the metrics cannot be saved: {error}")
        metrics = "null"
    harness.flush_files()
    parent.send_bytes(metrics.encode())


def _receive_reply(child: Connection, step: str, timeout: float | None = None) -> Any:
    if not child.poll(timeout):
        sys.exit(f"harness: {step} ran past its limit of {timeout:g} seconds")
    try:
        return json.loads(child.recv_bytes())
    except (EOFError, ConnectionError):
        sys.exit(f"harness: the program ended during {step}")


def produce(run: Any) -> dict[str, object]:
    sizes, budget = run.settings["sizes"], float(run.settings["seconds"])
    if run.smoke:
        sizes, budget = sorted({min(sizes), max(sizes)}), min(budget, SMOKE_SECONDS)
    context = multiprocessing.get_context("fork")
    child, parent = context.Pipe()
    process = context.Process(target=_serve_calls, args=(run, budget, parent))
    with parent:
        process.start()
    points, seconds = {}, {}
    try:
        _receive_reply(child, "its import")
        for n in sizes:
            start_time = time.perf_counter()
            child.send(n)
            points[n] = _receive_reply(child, f"place({n})", get_call_timeout(budget))
            seconds[n] = round(time.perf_counter() - start_time, 2)
        child.send(None)
        metrics = _receive_reply(child, "the saving of its metrics")
    finally:
        process.join(0.5)  # A child that has failed is still writing its traceback.
        process.kill()
    if metrics is not None:
        Path("metrics.json").write_text(json.dumps(metrics), encoding="utf-8")
    return {"points": points, "seconds": seconds}
