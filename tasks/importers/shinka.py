"""ShinkaEvolve examples: initial.py, evaluate.py, and a run script or config with the task text."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from inforsi.tasks.importers import directories, sources
from inforsi.tasks.importers.conversion import SourceTask

EVALUATOR = "evaluate.py"
DEFAULT_TIMEOUT_SECONDS = 300
_DURATION = re.compile(r"([0-9]+):([0-9]{2}):([0-9]{2})")

Setting = tuple[str, str]


def read_source_task(directory: Path, config_path: Path | None) -> SourceTask:
    entry = directories.find_entry(directory, "initial")
    # A run script overrides the config that it loads, so scripts come first.
    settings_paths = [*sorted(directory.glob("run*.py")), *sorted(directory.glob("*.y*ml"))]
    settings = [
        pair
        for path in ([config_path] if config_path else []) + settings_paths
        for pair in _read_settings(path)
    ]
    text = next((value for key, value in settings if key == "task_sys_msg"), None)
    durations = (_DURATION.fullmatch(value) for key, value in settings if key == "time")
    files, notes = directories.read_example_files(directory)
    if duration := next(filter(None, durations), None):
        seconds = 3600 * int(duration[1]) + 60 * int(duration[2]) + int(duration[3])
    else:
        seconds = DEFAULT_TIMEOUT_SECONDS
        notes.append(f"The source gives no time limit, so task.json has {seconds} seconds.")
    return SourceTask(
        format="shinka",
        files=files,
        evaluator=EVALUATOR,
        editable=[entry],
        text=text or directories.read_readme(directory),
        config_fields={
            "name": directory.resolve().name,
            "metric": "combined_score",
            "direction": "maximize",
            "limits": {"seconds": seconds},
            "enforce_blocks": True,
        },
        # ShinkaEvolve installs both, and its task texts count on them.
        listed_requirements=f"numpy\nscipy\n{directories.read_requirements(directory)}",
        notes=notes,
    )


def _read_settings(path: Path) -> Iterator[Setting]:
    if path.suffix == ".py":
        return _iter_script_settings(sources.parse_source(path.name, path.read_bytes()))
    return _iter_config_settings(directories.read_config(path))


def _iter_config_settings(config: dict[str, object]) -> Iterator[Setting]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _iter_config_settings(value)
        elif isinstance(value, str):
            yield key, value


def _iter_script_settings(tree: ast.Module) -> Iterator[Setting]:
    """Yield the strings bound to a keyword, variable or dict key, directly or via a variable."""
    bindings = [pair for node in ast.walk(tree) for pair in _iter_bindings(node)]
    variables = dict(reversed(bindings))
    for key, value in bindings:
        source = variables.get(value.id) if isinstance(value, ast.Name) else value
        if isinstance(source, ast.Call) and isinstance(source.func, ast.Attribute):
            source = source.func.value if source.func.attr == "strip" else None
        if isinstance(source, ast.Constant) and isinstance(source.value, str):
            yield key, source.value


def _iter_bindings(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.keyword(arg=str(key), value=value):
            yield key, value
        case ast.Assign(targets=[ast.Name(id=key) | ast.Attribute(attr=key)], value=value):
            yield key, value
        case ast.Assign(targets=[ast.Subscript(slice=ast.Constant(value=str(key)))], value=value):
            yield key, value
