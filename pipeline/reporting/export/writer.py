"""Writing an export: the best program with its harness, artifact, verdict, summary and history."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath

from inforsi.ledger import Ledger
from inforsi.ledger.records import CodeVersion
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.evaluation.metrics import build_metrics_spec
from inforsi.pipeline.reporting.export.export_summary import SUMMARY_FILENAMES, render_summary_files
from inforsi.pipeline.reporting.export.git_history import read_versions, write_history
from inforsi.pipeline.reporting.export.manifest import MANIFEST_FILENAME, Manifest
from inforsi.pipeline.reporting.export.standalone import (
    choose_program_directory,
    collect_run_files,
    format_command,
    prefix_paths,
    redirect_output,
)
from inforsi.pipeline.reporting.status import require_started
from inforsi.pipeline.reporting.study_summary import StudySummary
from inforsi.pipeline.state import lineage
from inforsi.pipeline.versions.repository import Repository
from inforsi.tasks import Task
from inforsi.tasks.format import layout
from inforsi.tasks.format.writing import write_files
from inforsi.tasks.modes import get_mode


def write_export(ledger: Ledger, output_directory: Path) -> Manifest:
    require_started(ledger)
    history = ledger.history
    if not (best := lineage.get_best_run(history)) or best.score is None or not best.legal_artifact:
        raise Stopped("The study has no scored run yet, so there is nothing to export.")
    if output_directory.exists() and any(output_directory.iterdir()):
        raise Stopped(f"{output_directory} is not empty. Pass a new or empty directory as OUT.")
    task = Task.open(ledger.directory / ids.TASK_DIRECTORY)
    repository = Repository(ledger.directory)
    run = lineage.get_registration(history, best)
    program = task.drop_credentials(
        repository.load_program(history.get_required(CodeVersion, best.key).commit)
    )
    summary = StudySummary(ledger)
    artifact = task.config.artifact
    requirements = task.requirements.read_bytes()
    versions = [
        (task.drop_credentials(files), message)
        for files, message in read_versions(summary, repository)
    ]
    command = get_mode(task).build_run_command(
        program, run.seed, build_metrics_spec(history, run.round, run.protocol)
    )
    run_files = collect_run_files(command)
    reserved_names = (layout.VERDICT, MANIFEST_FILENAME, *SUMMARY_FILENAMES)
    directory = choose_program_directory(
        command, (files for files, _ in versions), (artifact, *reserved_names), requirements
    )
    command, rerun_output = redirect_output(command, artifact, (*program, *run_files))
    if artifact.casefold() in map(str.casefold, (*reserved_names, layout.REQUIREMENTS)):
        artifact = f"scored-{artifact}"
    manifest = Manifest(
        study=history.frozen.id,
        run=run.key,
        score=best.score,
        seed=run.seed,
        command=format_command(command, directory),
        program=sorted(program),
        program_directory=directory,
        rerun_output=str(PurePosixPath(directory, rerun_output)),
    )
    verdict = {"valid": True, "score": best.score, "reason": best.reason}
    generated_files = {
        artifact: repository.read_blob(best.legal_artifact),
        # The verdict's fields take precedence over details with the same name.
        layout.VERDICT: json.dumps({**verdict, **best.details, **verdict}, indent=2).encode(),
        layout.REQUIREMENTS: requirements,
        MANIFEST_FILENAME: manifest.model_dump_json(indent=2).encode(),
        **render_summary_files(summary, manifest),
    }
    with _stage_directory(output_directory) as staging_directory:
        write_history(
            staging_directory, ((prefix_paths(directory, files), text) for files, text in versions)
        )
        write_files(staging_directory, {**prefix_paths(directory, run_files), **generated_files})
    return manifest


@contextmanager
def _stage_directory(output_directory: Path) -> Iterator[Path]:
    """Yield a temporary directory whose entries all move to `output_directory` on success."""
    output_directory = output_directory.resolve()
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    # An existing directory keeps its inode: it may be a mount point or a working directory.
    in_place = output_directory.exists()
    with tempfile.TemporaryDirectory(
        prefix=".export-", dir=output_directory if in_place else output_directory.parent
    ) as temp_directory:
        staging_directory = Path(temp_directory) / "export"
        staging_directory.mkdir()
        yield staging_directory
        if in_place:
            _move_entries(staging_directory, output_directory)
        else:
            staging_directory.rename(output_directory)


def _move_entries(source: Path, destination: Path) -> None:
    with ExitStack() as rollback:
        # The manifest moves last, so that `start_from` rejects an export interrupted by a kill.
        for path in sorted(source.iterdir(), key=lambda path: path.name == MANIFEST_FILENAME):
            rollback.callback(path.rename(destination / path.name).rename, path)
        rollback.pop_all()
