"""Freeze a study's inputs. After this first step it depends on no file outside its directory."""

import re
import secrets
import shutil
from dataclasses import dataclass
from importlib.metadata import version

from inforsi.ledger.records import Frozen, Json, Notice
from inforsi.ledger.store import TEMP_PREFIX
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.core.settings import EXPERIMENTER, Config
from inforsi.pipeline.members.materials.build import BYTES_PER_TOKEN, CONTEXT_FRACTION
from inforsi.pipeline.members.materials.prompts import Prompts
from inforsi.pipeline.reporting.export.manifest import read_exported_program
from inforsi.pipeline.runner.backends import is_code_trusted
from inforsi.pipeline.runner.study import Study
from inforsi.pipeline.sandbox import open_sandbox, prepare_environment
from inforsi.pipeline.versions.repository import Repository
from inforsi.pipeline.workflow.rules.final_runs import derive_seed
from inforsi.tasks import Files, Task, freeze_task, is_bundled
from inforsi.tasks.format import layout
from inforsi.tasks.format.credentials import is_credential_content, is_credential_path
from inforsi.tasks.format.freezing import read_source_description
from inforsi.tasks.format.omissions import OmissionReason, format_omission_notice
from inforsi.tasks.format.task import split_description


@dataclass(frozen=True)
class FrozenInputs:
    task: Task
    environment: Json
    program: Files
    notices: list[Notice]


def freeze_inputs(study: Study, study_id: str) -> FrozenInputs:
    """Copy the task into the study's directory, replacing any earlier copy, and build its image."""
    config = study.config
    # Remove the temporary directories of a killed attempt, which may contain all task data.
    for prefix in (TEMP_PREFIX, ".task-"):
        for leftover in study.directory.glob(f"{prefix}*"):
            shutil.rmtree(leftover)
    check_description_size(config)
    task = freeze_task(config.task, config.task_settings, study.directory / ids.TASK_DIRECTORY)
    check_team(config, task)
    program, omission_notice = load_first_program(config, task)
    environment = prepare_environment(config.sandbox, task, study_id, study.stop)
    notices = [Notice(text=omission_notice)] if omission_notice else []
    return FrozenInputs(task, environment, program, notices)


def freeze_study(study: Study) -> None:
    config, bundled = study.config, is_bundled(study.config.task)
    # The id is part of container and image names, which allow only a restricted character set.
    name_parts = re.findall("[a-z0-9]+", config.name.lower()[:48]) or ["study"]
    study_id = "-".join([*name_parts, secrets.token_hex(4)])
    prompt_hashes = Prompts.load_current().write_frozen(study.directory)
    inputs = freeze_inputs(study, study_id)
    # Open the sandbox before its kind is frozen, while the user can still choose another.
    open_sandbox(config.sandbox, inputs.environment, trusted=is_code_trusted(config, bundled))
    Repository.create(study.directory, TEMP_PREFIX)
    baseline = study.versions.commit_baseline(inputs.program)
    frozen = Frozen(
        id=study_id,
        seed=derive_seed(study_id) if config.seed is None else config.seed,
        config=config.model_dump(mode="json"),
        typed=tuple(sorted(config.typed)),
        task=inputs.task.config.model_dump(mode="json"),
        task_is_bundled=bundled,
        prompt_hashes=prompt_hashes,
        environment=inputs.environment,
        inforsi_version=version("inforsi"),
    )
    study.ledger.append(frozen, baseline, *inputs.notices)


def check_description_size(config: Config) -> None:
    """Raise if description.md alone exceeds the context that a member has for its material."""
    description = read_source_description(config.task, config.task_settings)
    shared_description, _ = split_description(description)
    for member in config.team:
        text = description if member == EXPERIMENTER else shared_description
        token_count = len(text.encode()) // BYTES_PER_TOKEN
        context_tokens = config.get_model_settings(member).context_tokens
        if token_count > (max_tokens := int(context_tokens * CONTEXT_FRACTION)):
            raise Stopped(
                f"The task's description.md is about {token_count:,} tokens, and the limit for "
                f"{member}'s whole material is {max_tokens:,} ({CONTEXT_FRACTION:.0%} of "
                f"model.context_tokens={context_tokens}). Shorten it, or raise that setting."
            )


def check_team(config: Config, task: Task) -> None:
    if not task.config.catalogue and not config.uses_models:
        raise Stopped(
            f"The task {task.config.name} has no catalogue of known methods, so it needs a model. "
            "Add model=glm, openai, deepseek or ollama."
        )
    if not task.config.catalogue and config.toolbox:
        raise Stopped(f"The task {task.config.name} has no toolbox. Remove toolbox=true.")


def load_first_program(config: Config, task: Task) -> tuple[Files, str | None]:
    """Return the program, and the notice that names the files left out of it and of `task`."""
    program, omitted_files = task.baseline, dict(task.omitted_files)
    if config.start_from:
        program = {}
        for path, content in read_exported_program(config.start_from).items():
            is_credential = is_credential_path(path) or is_credential_content(content)
            if is_credential and f"{layout.BASELINE}/{path}" not in task.config.include_files:
                omitted_files[f"{path} in start_from"] = OmissionReason.CREDENTIAL
            else:
                program[path] = content
    return program, format_omission_notice(omitted_files)
