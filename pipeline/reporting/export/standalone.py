"""The files and the shell command that repeat a run without inforsi."""

import re
import shlex
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import PurePosixPath

from inforsi.tasks import Command, Files
from inforsi.tasks.format import layout
from inforsi.tasks.format.reading import iter_files, read_content

PROGRAM_DIRECTORY = "program"
_GENERATED_FILES = (layout.HARNESS, layout.HARNESS_CONFIG, layout.METRICS_SPEC)


def collect_run_files(run: Command) -> Files:
    """Return every file in the run's working directory, with the mounted data."""
    mounted_files = {
        f"{name}/{path.relative_to(directory).as_posix()}": read_content(path)
        for name, directory in run.mounts.items()
        for path in iter_files(directory)
    }
    return {**run.files, **run.read_only, **mounted_files}


def redirect_output(run: Command, artifact: str, paths: Iterable[str]) -> tuple[Command, str]:
    """Return `run` with an `--output` that is neither `artifact` nor in `paths`, and that name."""
    used_names, output = _get_top_level_names(paths), f"rerun-{artifact}"
    while output.casefold() in used_names:
        output = f"rerun-{output}"
    index = run.argv.index("--output") + 1
    return replace(run, argv=(*run.argv[:index], output, *run.argv[index + 1 :])), output


def format_command(run: Command, directory: str) -> str:
    """Return the shell line that starts `run` from the root of the export."""
    variables = (f"{name}={shlex.quote(value)}" for name, value in run.env.items())
    command = " ".join((*variables, shlex.join(run.argv)))
    return command if directory == "." else f"(cd {directory} && {command})"


def choose_program_directory(
    run: Command, versions: Iterable[Files], result_names: Collection[str], requirements: bytes
) -> str:
    """Return "." unless the run's files could be confused with the export's generated files.

    That is so if a file of any exported version has the name of one, in any letter case, or if
    the code mentions one of `result_names`, and so may read or overwrite that file.
    """
    paths = [
        path
        for files in (*versions, run.read_only)
        for path, content in files.items()
        if (path, content) != (layout.REQUIREMENTS, requirements)
    ]
    reserved_names = _get_top_level_names((*result_names, layout.REQUIREMENTS))
    mention = re.compile(rf"\b({'|'.join(map(re.escape, result_names))})(?![\w.])".encode())
    has_conflict = reserved_names & _get_top_level_names((*paths, *run.mounts)) or any(
        mention.search(content)
        for path, content in {**run.files, **run.read_only}.items()
        if path not in _GENERATED_FILES
    )
    if not has_conflict:
        return "."
    # A task may give its artifact any name.
    return (
        f"{PROGRAM_DIRECTORY}-files" if PROGRAM_DIRECTORY in reserved_names else PROGRAM_DIRECTORY
    )


def prefix_paths(directory: str, files: Files) -> Files:
    return {str(PurePosixPath(directory, path)): content for path, content in files.items()}


def _get_top_level_names(paths: Iterable[str]) -> set[str]:
    return {path.partition("/")[0].casefold() for path in paths}
