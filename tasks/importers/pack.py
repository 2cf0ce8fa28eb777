"""Problem packs: one JSON file that holds the text, the evaluator and the baseline."""

import re
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ValidationError

from inforsi.tasks.format.contract import TaskError
from inforsi.tasks.format.credentials import is_credential_content, is_credential_path
from inforsi.tasks.format.reading import format_validation_error, read_json
from inforsi.tasks.importers.conversion import SourceTask

EVALUATOR = "eval.py"


class Pack(BaseModel):
    id: str | None = None
    program_md: str
    eval_py: str
    baseline: dict[str, str]
    mutable: list[str]
    metric: str
    direction: str
    eval_timeout_seconds: float


def read_source_task(path: Path) -> SourceTask:
    try:
        pack = Pack.model_validate(read_json(path))
    except ValidationError as error:
        raise TaskError(
            f"{path} is not a problem pack: {format_validation_error(error)}."
        ) from None
    for name in pack.baseline:
        parts = PurePosixPath(name).parts
        if not parts or name.startswith("/") or ".." in parts or name == EVALUATOR:
            raise TaskError(f"{path}: a baseline file may not be named {name!r}.")
    if missing := set(pack.mutable) - pack.baseline.keys():
        raise TaskError(f"{path}: the mutable file {min(missing)!r} is not in the baseline.")
    editable = sorted(pack.mutable, key=lambda name: not name.endswith(".py"))
    if not editable or not editable[0].endswith(".py"):
        raise TaskError(f"{path} has no mutable Python file, and only Python can be imported.")
    files = {name: text.encode(errors="replace") for name, text in pack.baseline.items()}
    omitted = [
        name for name in files if is_credential_path(name) or is_credential_content(files[name])
    ]
    baseline = {name: content for name, content in files.items() if name not in omitted}
    variables = set(re.findall(r"\bZT_EVAL_\w+", pack.eval_py)) - {"ZT_EVAL_SEED"}
    return SourceTask(
        format="pack",
        files={**baseline, EVALUATOR: pack.eval_py.encode(errors="replace")},
        evaluator=EVALUATOR,
        editable=editable,
        visible=list(baseline),
        notes=[f"Credential files were not imported: {', '.join(omitted)}."] if omitted else [],
        text=pack.program_md,
        # The pack's `tolerance` is for comparing reruns, and can exceed any achievable gain.
        config_fields={
            "name": pack.id or path.stem,
            "metric": pack.metric,
            "direction": pack.direction,
            "limits": {"seconds": pack.eval_timeout_seconds},
            "prefer_simpler": "simpler is better" in pack.program_md.lower(),
            "settings": dict.fromkeys(sorted(variables)),
        },
    )
