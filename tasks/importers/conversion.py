"""The common representation of the three source formats, and its conversion to task files."""

import ast
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import ValidationError

from inforsi.tasks.format import layout
from inforsi.tasks.format.config import TaskConfig
from inforsi.tasks.format.contract import Files, TaskError
from inforsi.tasks.format.reading import format_validation_error, read_tree, to_json_bytes
from inforsi.tasks.importers import sources
from inforsi.tasks.importers.requirements import TOOLS, resolve_requirements

_IMPORTERS_DIRECTORY = Path(__file__).parent
_LIBRARY_DIRECTORY = f"{layout.SUPPORT}/{layout.IMPORT_RUNTIME}"
_SHIMS = {
    "openevolve.evaluation_result.EvaluationResult": "openevolve_result.py",
    "shinka.core.run_shinka_eval": "shinka_core.py",
}
_SCRIPT_SUFFIXES = (".py", ".sh")
RESULT_FILE = "evaluation.json"


@dataclass
class SourceTask:
    format: str
    """Selects the function in runtime/formats.py that calls the evaluator."""
    files: Files
    evaluator: str
    editable: list[str]
    """The entry file comes first."""
    text: str
    config_fields: dict[str, Any]
    listed_requirements: str = ""
    plan: dict[str, Any] = field(default_factory=dict)
    visible: list[str] = field(default_factory=list)
    """Additional files that members may read."""
    notes: list[str] = field(default_factory=list)


def build_task_files(source_task: SourceTask, in_process: bool) -> dict[str, bytes]:
    for path in (source_task.evaluator, *source_task.editable):
        if path not in source_task.files:
            raise TaskError(f"{path} cannot be imported, as it is a link or contains a credential.")
    program = sources.parse_reachable_files(source_task.editable[0], source_task.files)
    program.pop(source_task.evaluator, None)
    evaluator = sources.parse_reachable_files(source_task.evaluator, source_task.files)
    trees = program | evaluator
    config = _build_config(source_task, _can_isolate(source_task, evaluator, in_process))
    packages, notes = resolve_requirements(
        source_task.listed_requirements,
        trees.values(),
        {*map(sources.get_module_name, source_task.files)},
    )
    source_task.notes += notes
    baseline = {*program, *source_task.editable, *source_task.visible}
    support = _select_support_paths(source_task, trees)
    description = _render_description(source_task, config, [package.name for package in packages])
    return {
        "task.json": to_json_bytes(
            config.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        ),
        layout.DESCRIPTION: description.encode(errors="replace"),
        layout.REQUIREMENTS: "".join(f"{package}\n" for package in packages).encode(),
        layout.DRIVER: _read_template_file(layout.DRIVER),
        layout.VALIDATOR: _read_template_file(layout.VALIDATOR),
        **{f"{layout.BASELINE}/{path}": source_task.files[path] for path in sorted(baseline)},
        **{_get_task_path(path): source_task.files[path] for path in support},
        **_build_library_files(source_task, trees),
    }


def _can_isolate(
    source_task: SourceTask, evaluator: dict[str, ast.Module], in_process: bool
) -> bool:
    fixed_paths = (path for path in evaluator if path not in source_task.editable)
    executing_paths = [
        path for path in fixed_paths if sources.has_dynamic_execution(evaluator[path])
    ]
    if in_process or executing_paths:
        cause = "as requested" if in_process else f"as {executing_paths[0]} uses exec or runpy"
        source_task.notes.append(
            f"The candidate will run in the evaluator's process, {cause}. "
            "From there it can change its own score."
        )
    return not (in_process or executing_paths)


def _build_config(source_task: SourceTask, isolated: bool) -> TaskConfig:
    common_fields = {
        "entry": source_task.editable[0],
        "editable_files": source_task.editable,
        # The artifact is the evaluator's whole result, private metrics included.
        "public_artifact": False,
        "function": None,
        "artifact": RESULT_FILE,
        "unversioned_names": ["__pycache__", ".git", RESULT_FILE, layout.METRICS],
        "diagnostics": False,
        "isolated": isolated,
        "metrics_variable": "METRICS" if isolated else None,
    }
    try:
        return TaskConfig.model_validate(common_fields | source_task.config_fields)
    except ValidationError as error:
        raise TaskError(
            f"The imported task config is invalid: {format_validation_error(error)}."
        ) from None


def _select_support_paths(source_task: SourceTask, trees: dict[str, ast.Module]) -> list[str]:
    """Omit unreferenced scripts, which launch searches and may contain API keys."""
    code = b"\n".join(source_task.files[path] for path in trees)
    paths = [
        path
        for path in source_task.files
        if path not in source_task.editable
        and (
            path in trees or not path.endswith(_SCRIPT_SUFFIXES) or Path(path).name.encode() in code
        )
    ]
    for path in (*paths, *source_task.editable):
        if PurePosixPath(path).parts[0] in {*layout.RESERVED_NAMES, layout.METRICS, RESULT_FILE}:
            raise TaskError(f"The name {path} is reserved for the harness. Rename that file.")
    return paths


def _get_task_path(path: str) -> str:
    return path if path.startswith(f"{layout.DATA}/") else f"{layout.SUPPORT}/{path}"


def _build_library_files(source_task: SourceTask, trees: dict[str, ast.Module]) -> dict[str, bytes]:
    plan = {"format": source_task.format, "evaluator": source_task.evaluator, **source_task.plan}
    files = {
        f"imported/{path}": code
        for path, code in read_tree(_IMPORTERS_DIRECTORY / "runtime").items()
    }
    files |= {
        "plan.json": to_json_bytes(plan),
        "sitecustomize.py": _read_template_file("sitecustomize.py"),
    }
    for path, tree in trees.items():
        for name in sorted(sources.find_imports(tree)):
            if name in _SHIMS:
                tool, module, _ = name.split(".")
                files |= {
                    f"{tool}/__init__.py": b"",
                    f"{tool}/{module}.py": _read_template_file(_SHIMS[name]),
                }
            elif name.partition(".")[0] in TOOLS:
                raise TaskError(
                    f"{path} imports {name}, which a run does not have. Of the tools themselves "
                    f"it has only {' and '.join(_SHIMS)}, and it has no network."
                )
    return {f"{_LIBRARY_DIRECTORY}/{path}": content for path, content in files.items()}


def _render_description(source_task: SourceTask, config: TaskConfig, packages: list[str]) -> str:
    if not source_task.text.strip():
        source_task.notes.append(
            "The source has no task text. Describe the goal in description.md."
        )
    blocks_note = ", and only between its EVOLVE-BLOCK markers" if config.enforce_blocks else ""
    stage_count = len(source_task.plan.get("stages", ()))
    stages_note = (
        f" It works in up to {stage_count} stages, each of which may call the program again."
    )
    return (
        f"{source_task.text.strip()}\n\n## How a program is run here\n\n"
        f"Only {', '.join(source_task.editable)} may change{blocks_note}. "
        "The task's own evaluator calls the program as it calls the baseline, "
        "so keep the baseline's function names, arguments and kinds of return value."
        f"{stages_note if stage_count > 1 else ''} The score is the evaluator's "
        f"`{config.metric}`: {'higher' if config.direction == 'maximize' else 'lower'} is better. "
        f"The whole evaluation has {config.limits.seconds:g} seconds and no network. "
        f"Packages besides the standard library: {', '.join(packages) or 'none'}.\n"
    )


def _read_template_file(name: str) -> bytes:
    return (_IMPORTERS_DIRECTORY / "files" / name).read_bytes()
