"""The artifact mode: a function returns an answer, which a scorer in another sandbox scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from inforsi.tasks.format import edit_rules, layout, results
from inforsi.tasks.format.contract import (
    Command,
    ExperimentOutput,
    Files,
    Limits,
    TaskError,
    Verdict,
    get_deterministic_environment,
)
from inforsi.tasks.format.reading import to_json_bytes
from inforsi.tasks.format.task import Task

PICTURE_OUTPUT = "picture.svg"
LIGHT_CHECK_SECONDS = 10
_PYTHON = ("python", "-B")

MetricsSpec = Sequence[Mapping[str, object]]


@dataclass(frozen=True)
class ArtifactMode:
    """Builds the sandbox commands that check, run and score a program, and reads their outputs."""

    artifact_is_answer: ClassVar[bool] = True
    """False if the artifact is only a report on the answer."""
    run_scorer_directories: ClassVar[tuple[str, ...]] = ()
    """The task directories whose scoring code is executed in the run itself."""

    task: Task

    def build_run_command(self, program: Files, seed: int, metrics_spec: MetricsSpec) -> Command:
        config = self.task.config
        return Command(
            argv=(*_PYTHON, layout.HARNESS, "--program", config.entry, "--output", config.artifact),
            files={
                path: content
                for path, content in self.task.drop_credentials(program).items()
                if not edit_rules.is_covered(path, self.task.reserved_paths)
            },
            limits=config.limits,
            outputs=(config.artifact, layout.METRICS),
            env={"INFORSI_SEED": str(seed), **self._environment},
            read_only={
                **self.task.harness_files,
                layout.METRICS_SPEC: to_json_bytes(list(metrics_spec)),
            },
            mounts=self.task.prepare_mounts(layout.DATA),
        )

    def build_smoke_command(self, program: Files, seed: int, metrics_spec: MetricsSpec) -> Command:
        seconds = self.task.config.smoke_seconds
        if seconds is None:
            raise TaskError(f"Task {self.task.config.name} offers no smoke run.")
        run_command = self.build_run_command(program, seed, metrics_spec)
        return replace(
            run_command,
            argv=(*run_command.argv, "--seconds", str(seconds)),
            limits=self._get_limits(seconds),
            env={**run_command.env, "INFORSI_SMOKE": "1"},
        )

    def build_diagnosis_command(
        self,
        program: Files,
        seed: int,
        metrics_spec: MetricsSpec,
        experiments: Sequence[str],
        baseline_artifact: bytes,
    ) -> Command:
        if not self.task.config.diagnostics:
            raise TaskError(f"Task {self.task.config.name} offers no diagnostic runs.")
        run_command = self.build_run_command(program, seed, metrics_spec)
        output_paths = (
            f"{layout.ANSWERS}/{name}/{file}"
            for name in experiments
            for file in run_command.outputs
        )
        return replace(
            run_command,
            argv=(*_PYTHON, layout.DIAGNOSIS_HARNESS, *experiments),
            outputs=(results.PROGRESS, *output_paths),
            read_only={
                **run_command.read_only,
                **self.task.read_runtime_file(layout.DIAGNOSIS_HARNESS),
                f"{layout.BASELINE_ARTIFACT}/{self.task.config.artifact}": baseline_artifact,
            },
        )

    def read_experiments(
        self, output_directory: Path, experiments: Sequence[str]
    ) -> list[ExperimentOutput]:
        return results.read_experiments(output_directory, experiments, self.task.config.artifact)

    def build_validation_command(self, artifact: bytes) -> Command:
        config = self.task.config
        arguments = (
            layout.fill_placeholders(argument, config.settings)
            for argument in config.validator_arguments
        )
        file_arguments = ("--solution", config.artifact, "--verdict", layout.VERDICT)
        return Command(
            argv=(*_PYTHON, layout.VALIDATOR, *arguments, *file_arguments),
            files={
                **_read_default_validator(),
                **self.task.top_level_files,
                config.artifact: artifact,
            },
            limits=self._get_limits(config.judge_seconds),
            outputs=(layout.VERDICT,),
            env=self._environment,
            mounts=self.task.prepare_mounts(layout.DATA, layout.HELD_OUT),
        )

    def read_verdict(self, output_directory: Path) -> Verdict:
        return results.read_verdict(output_directory)

    def build_picture_command(self, artifact: bytes) -> Command | None:
        if not self.task.find_file(layout.PICTURE):
            return None
        file_arguments = ("--solution", self.task.config.artifact, "--output", PICTURE_OUTPUT)
        return replace(
            self.build_validation_command(artifact),
            argv=(*_PYTHON, layout.PICTURE, *file_arguments),
            outputs=(PICTURE_OUTPUT,),
        )

    def build_check_command(self, program: Files, diagnostic: bool) -> Command:
        function = "run_experiment" if diagnostic else self.task.config.function
        return Command(
            argv=(*_PYTHON, "light-check.py", "program", *([function] if function else [])),
            files={
                **self.task.harness_files,
                **self.task.read_runtime_file("light-check.py"),
                # In a subdirectory, so that none of the program's modules can be imported.
                **{f"program/{path}": content for path, content in program.items()},
            },
            limits=self._get_limits(LIGHT_CHECK_SECONDS),
            env=self._environment,
        )

    @property
    def _environment(self) -> dict[str, str]:
        return get_deterministic_environment(self.task.config.limits)

    def _get_limits(self, seconds: float) -> Limits:
        return self.task.config.limits.model_copy(update={"seconds": seconds})


def _read_default_validator() -> Files:
    """Read the installed files, not the frozen ones, so that every study has the current rule
    for which exception text members may see."""
    return {
        layout.VALIDATOR: (layout.HARNESS_SOURCE_DIRECTORY / layout.VALIDATOR).read_bytes(),
        "harness-library.py": (layout.HARNESS_SOURCE_DIRECTORY / layout.HARNESS).read_bytes(),
    }
