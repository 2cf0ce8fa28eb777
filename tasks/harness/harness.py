"""Runs a candidate program and saves its answer, without validating it.

A task's optional driver may define:
    produce(run) -> the artifact, as anything that `to_json_value` accepts; by default `run.call()`
    check(entry: Path) -> why the program violates the task's rules, or None

Imported tasks contain their own copy of importers/runtime/, which uses this module. Renaming
`FACTS`, `METRICS`, `plain`, `save`, `load_module` or `seed_generators` would break those copies.
"""

import _io
import argparse
import ctypes
import gc
import hashlib
import json
import math
import os
import random
import signal
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence, Set, ValuesView
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import cache, cached_property
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from numbers import Complex, Integral, Rational, Real
from pathlib import Path, PurePath
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

HARNESS_DIRECTORY = Path(__file__).parent
CONFIG_PATH = HARNESS_DIRECTORY / "harness-task.json"
# A validator imports `to_json_value` in a directory that has no such file.
FACTS = json.loads(CONFIG_PATH.read_bytes()) if CONFIG_PATH.exists() else {}
METRICS = Path("metrics.json")
PR_SET_CHILD_SUBREAPER = 36
RESERVED_KEYS = ("answer-path", "safeguard-triggers")


def load_module(name: str, path: Path) -> ModuleType:
    spec = spec_from_file_location(name, path.resolve())
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load_driver() -> ModuleType | None:
    path = HARNESS_DIRECTORY / "harness-driver.py"
    return load_module("harness_driver", path) if path.exists() else None


def find_rule_violation(driver: ModuleType | None, entry: Path) -> str | None:
    check = getattr(driver, "check", None)
    return check(entry) if check else None


class NumpySeeder:
    """An import hook that seeds numpy.random, so only programs that use numpy pay to import it."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = PathFinder.find_spec(name, path) if name == "numpy.random" else None
        if spec:
            exec_module = spec.loader.exec_module
            spec.loader.exec_module = lambda module: exec_module(module) or module.seed(self.seed)
        return spec


def seed_generators(seed: str) -> None:
    numeric_seed = int.from_bytes(hashlib.sha256(seed.encode()).digest()[:4], "big")
    random.seed(numeric_seed)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(numeric_seed)
    else:
        sys.meta_path.insert(0, NumpySeeder(numeric_seed))


class Run:
    """The argument of a driver's `produce`."""

    def __init__(self, entry: Path, seed: str, seconds: float, experiment: str | None) -> None:
        self.entry = entry
        self.seed = seed
        self.seconds = seconds
        """This process's time limit: less than the task's in a smoke run or an experiment."""
        self.experiment = experiment
        self.smoke = "INFORSI_SMOKE" in os.environ
        self.facts = FACTS
        self.settings = FACTS["settings"]

    @cached_property
    def module(self) -> ModuleType:
        """The candidate module, imported on first access."""
        seed_generators(self.seed)
        return load_module(self.entry.stem, self.entry)

    def call(self, *arguments: object, **keywords: object) -> Any:
        """Call the task's function or, in a diagnostic run, `run_experiment`."""
        if self.experiment is None:
            return getattr(self.module, FACTS["function"])(*arguments, **keywords)
        leading_arguments = (self.experiment, "baseline-artifact")
        return self.module.run_experiment(*leading_arguments, *arguments, **keywords)


def to_json_value(value: Any) -> Any:
    """Return `value` as None, bool, int, float, str, lists and dicts with str keys.

    Non-finite floats are kept. Serializing an integer of more than 4,300 digits needs
    `sys.set_int_max_str_digits(0)`. Raises TypeError for an unsupported type, ValueError if two
    keys of a mapping have the same JSON form, and RecursionError for a cyclic value.
    """
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, Mapping):
        json_object: dict[str, Any] = {}
        for key, item in list(value.items()):
            if (name := to_json_key(key)) in json_object:
                raise ValueError(f"two keys of one dict both become the JSON key {name!r:.100}")
            json_object[name] = to_json_value(item)
        return json_object
    if isinstance(value, Set):
        items = [to_json_value(item) for item in value]
        try:
            return sorted(items)
        except TypeError:  # The items have no common order.
            return sorted(items, key=to_json_key)
    return to_json_value(plain(value))


def to_json_key(key: object) -> str:
    """Return a string key unchanged, and any other key as its JSON text."""
    value = to_json_value(key)
    if type(value) is int:
        return str(Decimal(value))  # Decimal is exempt from the limit on an integer's digits.
    return value if isinstance(value, str) else json.dumps(value)


def plain(value: Any) -> Any:
    """Convert the outermost layer of `value` to a built-in type."""
    if isinstance(value, Enum):
        return value.value
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if getattr(getattr(value, "dtype", None), "kind", None) in ("m", "M"):
        return value.astype(str).tolist()  # tolist() alone drops numpy's time unit.
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real | Decimal):
        return to_json_number(value)
    if isinstance(value, Complex):
        return [value.real, value.imag]
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Sequence | ValuesView | Iterator):
        return list(value)
    if isinstance(value, PurePath | date | time):
        return str(value)
    raise TypeError(f"JSON cannot hold a value of type {type(value).__name__}")


def to_json_number(value: Any) -> int | float:
    """Return an equal int or float if there is one. Otherwise round, and log that."""
    if isinstance(value, Rational) and value.denominator == 1:
        return int(value.numerator)
    try:
        nearest = float(value)
    except OverflowError:
        raise ValueError(f"a {type(value).__name__} exceeds the range of a float") from None
    if nearest == value or math.isnan(nearest):
        return nearest
    if int(value) == value:
        return int(value)
    if Decimal(repr(nearest)) != value:
        log_rounding(type(value).__name__)
    return nearest


@cache
def log_rounding(type_name: str) -> None:
    log_message(
        f"harness: a {type_name} was rounded to the nearest float; "
        "return integers or a string to keep it exact"
    )


def log_message(message: str) -> None:
    """Write to descriptor 2, as the program may have closed or replaced `sys.stderr`."""
    with suppress(OSError):
        os.write(2, f"{message}\n".encode(errors="backslashreplace"))


def save(path: Path, text: str) -> None:
    temporary_path = path.with_name(f".{path.name}.partial")
    temporary_path.write_text(text, encoding="utf-8")
    temporary_path.replace(path)


def convert_metrics(metrics: object) -> dict[str, Any]:
    """Return `metrics` as JSON values. A metric that cannot be converted becomes None."""
    if is_dataclass(metrics):
        metrics = plain(metrics)
    if not isinstance(metrics, Mapping):
        raise TypeError("the metrics are not a JSON object")
    converted = {}
    for key, value in list(metrics.items()):
        try:
            converted[key] = number = to_json_value(value)
            if key not in RESERVED_KEYS and isinstance(number, float) and not math.isfinite(number):
                log_message(f"harness: metric {key} was {number}, saved as null")
                converted[key] = None
        except (TypeError, ValueError, RecursionError) as error:
            log_message(f"harness: metric {key} is saved as null: {error}")
            converted[key] = None
    return dict(to_json_value(converted))


def normalize_metrics_file(run: Run, path: Path) -> None:
    """Save the metrics as strict JSON. Invalid metrics are logged and do not fail the run."""
    variable = FACTS["metricsVariable"]
    try:
        # A driver that keeps the candidate in another process saves the variable from there.
        if variable and "module" in vars(run) and hasattr(run.module, variable):
            save(path, json.dumps(convert_metrics(getattr(run.module, variable))))
        elif path.is_file():
            save(path, json.dumps(convert_metrics(json.loads(path.read_bytes()))))
    except (OSError, TypeError, ValueError, RecursionError) as error:
        log_message(f"harness: the metrics cannot be read: {error}")


def flush_files() -> None:
    """Flush the standard streams, C's buffers and every open file that cannot block."""
    # `io.IOBase` is abstract, which makes this check four times slower.
    files = [item for item in gc.get_objects() if issubclass(type(item), _io._IOBase)]
    for file in files:
        with suppress(Exception):  # It is closed, or it is a class of the program's that fails.
            if file.writable() and (file.fileno() in (1, 2) or file.seekable()):
                file.flush()
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    ctypes.CDLL(None).fflush(None)


def exit_process(status: int) -> NoReturn:
    """Exit without joining threads or child processes, and without running atexit hooks."""
    flush_files()
    if multiprocessing := sys.modules.get("multiprocessing"):
        # Outside a sandbox, nothing else would terminate a pool's workers.
        for child in multiprocessing.active_children():
            child.kill()
    os._exit(status)


def become_subreaper() -> None:
    """On Linux, make orphaned descendants children of this process, for `kill_descendants`."""
    if sys.platform == "linux":
        prctl = ctypes.CDLL(None, use_errno=True).prctl
        if prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))):
            raise OSError(ctypes.get_errno(), "prctl(PR_SET_CHILD_SUBREAPER) failed")


def kill_descendants() -> None:
    """Kill and reap children until none is left that could replace an output file."""
    while children := list_children():
        for child in children:
            # Another thread may be waiting for the same child.
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def list_children() -> list[int]:
    children = []
    for stat_path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(FileNotFoundError, ProcessLookupError):
            parent = int(stat_path.read_bytes().rpartition(b")")[2].split()[1])
            if parent == os.getpid():
                children.append(int(stat_path.parent.name))
    return children


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs a program and saves its answer.")
    parser.add_argument("--program", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=FACTS["limits"]["seconds"])
    parser.add_argument("--experiment")
    options = parser.parse_args()
    if "INFORSI_SEED" not in os.environ:
        sys.exit("harness: set INFORSI_SEED to the run's seed")
    # Absolute, as the program may change the working directory.
    output_path, metrics_path = options.output.absolute(), METRICS.absolute()
    output_path.unlink(missing_ok=True)
    metrics_path.unlink(missing_ok=True)
    sys.set_int_max_str_digits(0)

    driver = load_driver()
    if reason := find_rule_violation(driver, options.program):
        sys.exit(f"harness: {reason}")
    run = Run(options.program, os.environ["INFORSI_SEED"], options.seconds, options.experiment)
    try:
        artifact = getattr(driver, "produce", Run.call)(run)
    except SystemExit as early_exit:
        if not early_exit.code:
            output_path.unlink(missing_ok=True)
            sys.exit("harness: the program exited before it returned an answer")
        raise
    signal.alarm(0)  # A pending alarm of the program's would terminate the process.
    try:
        text = json.dumps(to_json_value(artifact), allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        sys.exit(f"harness: the answer must be finite numbers, text, lists and dicts: {error}")
    flush_files()
    normalize_metrics_file(run, metrics_path)
    save(output_path, text)


def run_main() -> int:
    """Return the exit status of `main`, after logging its failure as the interpreter would."""
    try:
        main()
    except SystemExit as error:
        if isinstance(error.code, int):
            return error.code
        message = str(error.code)
    except BaseException:  # noqa: BLE001 - a failed run must not wait for its threads either
        message = traceback.format_exc().rstrip()
    else:
        return 0
    flush_files()
    log_message(message)
    return 1


if __name__ == "__main__":
    exit_process(run_main())
