"""OpenEvolve examples: initial_program.py, evaluator.py and a config."""

import symtable
from importlib.util import decode_source
from itertools import takewhile
from pathlib import Path

from pydantic import BaseModel, ValidationError

from inforsi.tasks.format.contract import TaskError
from inforsi.tasks.format.reading import format_validation_error
from inforsi.tasks.importers import directories, sources
from inforsi.tasks.importers.conversion import SourceTask

EVALUATOR = "evaluator.py"
_STAGES = ("evaluate_stage1", "evaluate_stage2", "evaluate_stage3")


class _Evaluator(BaseModel):
    timeout: float = 300
    cascade_evaluation: bool = True
    cascade_thresholds: list[float] = [0.5, 0.75, 0.9]
    use_llm_feedback: bool = False


class _Prompt(BaseModel):
    system_message: str | None = None


class _Database(BaseModel):
    feature_dimensions: list[str] = ["complexity", "diversity"]


class _Config(BaseModel):
    """The settings that affect the task, with OpenEvolve's defaults."""

    evaluator: _Evaluator = _Evaluator()
    prompt: _Prompt = _Prompt()
    database: _Database = _Database()
    enforce_evolve_blocks: bool = False


def read_source_task(directory: Path, config_path: Path | None) -> SourceTask:
    entry = directories.find_entry(directory, "initial_program", "init_program", "initial")
    files, notes = directories.read_example_files(directory)
    config_paths = sorted(
        directory.glob("config*.y*ml"), key=lambda path: (len(path.name), path.name)
    )
    selected_path = config_path or next(iter(config_paths), None)
    config = _read_config(selected_path) if selected_path else _Config()
    stages = _find_stages((directory / EVALUATOR).read_bytes(), config.evaluator)
    if selected_path and not config_path and len(config_paths) > 1:
        notes.append(f"The settings come from {selected_path.name}; --config picks another file.")
    if config.evaluator.use_llm_feedback:
        notes.append("use_llm_feedback is left out: the score is the evaluator's alone.")
    return SourceTask(
        format="openevolve",
        files=files,
        evaluator=EVALUATOR,
        editable=[entry],
        text=config.prompt.system_message or directories.read_readme(directory),
        config_fields={
            "name": directory.resolve().name,
            "metric": "combined_score",
            "direction": "maximize",
            "limits": {"seconds": config.evaluator.timeout * len(stages)},
            "enforce_blocks": config.enforce_evolve_blocks,
        },
        listed_requirements=f"numpy\n{directories.read_requirements(directory)}",
        plan={
            "stages": stages,
            "thresholds": config.evaluator.cascade_thresholds,
            "features": config.database.feature_dimensions,
        },
        notes=notes,
    )


def _read_config(path: Path) -> _Config:
    sections = {
        key: value for key, value in directories.read_config(path).items() if value is not None
    }
    try:
        return _Config.model_validate(sections)
    except ValidationError as error:
        raise TaskError(f"{path}: {format_validation_error(error)}.") from None


def _find_stages(evaluator: bytes, settings: _Evaluator) -> list[str]:
    sources.parse_source(EVALUATOR, evaluator)
    defined_names = symtable.symtable(decode_source(evaluator), EVALUATOR, "exec").get_identifiers()
    stages = (
        list(takewhile(defined_names.__contains__, _STAGES)) if settings.cascade_evaluation else []
    )
    if not stages and "evaluate" not in defined_names:
        raise TaskError(f"{EVALUATOR} defines no evaluate(program_path).")
    return stages[: len(settings.cascade_thresholds) + 1] or ["evaluate"]
