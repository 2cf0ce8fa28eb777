"""The export's git history: the baseline, then one commit for each adopted part."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from inforsi.ledger.records import CodeVersion, RunResult
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.formatting import format_gain, format_score
from inforsi.pipeline.core.terminal_text import to_single_line
from inforsi.pipeline.reporting.study_summary import StudySummary
from inforsi.pipeline.state.protocol_results import ProtocolResult
from inforsi.pipeline.versions.git import run_git
from inforsi.pipeline.versions.patch_series import PatchSeries
from inforsi.pipeline.versions.repository import MAIN_BRANCH, Repository
from inforsi.tasks import Files
from inforsi.tasks.format.writing import write_files

_TEMP_PREFIX = ".git-"


def read_versions(summary: StudySummary, source: Repository) -> list[tuple[Files, str]]:
    """Return the files and the message of each commit, oldest first."""
    history = summary.history

    def format_run(version_name: str) -> str:
        result = history.get_required(RunResult, version_name)
        metric = to_single_line(summary.task.metric)
        return f"{metric} {format_score(result.score)} in run {result.run}"

    baseline = source.load_program(history.get_required(CodeVersion, ids.BASELINE).commit)
    commits: list[tuple[Files, str]] = [(baseline, f"The baseline\n\n{format_run(ids.BASELINE)}\n")]
    for protocol_result in summary.adopted:
        assert protocol_result.adopted
        version = history.get_required(CodeVersion, protocol_result.adopted)
        footer = f"With all adopted parts of this protocol: {format_run(version.key)}\n"
        commits += [
            (
                files,
                f"{_format_message(protocol_result, parts, version.omitted_factor)}\n\n{footer}",
            )
            for parts, files in _iterate_parts(summary, source, version)
        ]
    return commits


def write_history(directory: Path, versions: Iterable[tuple[Files, str]]) -> None:
    """Create `directory`/.git with a commit for each of `versions`, and check out the last."""
    repository = Repository.create(directory, _TEMP_PREFIX)
    program, head = None, None
    for files, message in versions:
        program = repository.write_program(files, program)
        head = repository.create_commit(program, head, message)
    assert head and program is not None
    repository.update_ref(MAIN_BRANCH, head)
    # Not `git checkout`, which would apply the program's .gitattributes to the measured bytes.
    write_files(directory, program)
    git_directory = repository.path.rename(directory.absolute() / ".git")
    run_git(git_directory, "config", "core.bare", "false")
    run_git(git_directory, "read-tree", head)
    # `write_program` leaves unreachable commits, which `git fsck` would list.
    run_git(git_directory, "prune")


def _iterate_parts(
    summary: StudySummary, source: Repository, version: CodeVersion
) -> Iterator[tuple[list[str], Files]]:
    """Yield the parts and files of each commit for `version`. The last has the version's files."""
    program = source.load_program(version.commit)
    candidate = version
    if version.omitted_factor and version.parent:
        candidate = summary.history.get_required(CodeVersion, version.parent)
    snapshots = {part: source.load_program(commit) for part, commit in candidate.parts.items()}
    if not snapshots:
        yield [], program
    elif not version.omitted_factor:
        yield from (([part], files) for part, files in snapshots.items())
    else:
        assert candidate.parent
        parent = summary.history.get_required(CodeVersion, candidate.parent)
        # Reverting writes objects, and the study's directory may be read-only.
        with TemporaryDirectory(prefix="inforsi-") as temp_directory:
            repository = Repository.create(Path(temp_directory), _TEMP_PREFIX)
            base = repository.write_program(source.load_program(parent.commit))
            copies = {part: repository.write_program(one, base) for part, one in snapshots.items()}
            commits = PatchSeries(repository, base, copies).drop_patch(
                version.omitted_factor, repository.write_program(program, base)
            )
            yield from ((parts, dict(files)) for parts, files in commits)


def _format_message(
    protocol_result: ProtocolResult, parts: list[str], omitted_factor: str | None
) -> str:
    """With no `parts`, the message describes the whole protocol."""
    protocol, proposal = protocol_result.protocol, protocol_result.protocol.proposal
    descriptions = {
        ids.GROUNDWORK: (f"Groundwork for {proposal.title}", proposal.groundwork or ""),
        ids.INSTRUMENTATION: ("Report the metrics", "This code only reports measurements."),
    }
    for effect in protocol_result.effects:
        measurement = f"{effect.classification} ({format_gain(effect.effect)})"
        descriptions[effect.id] = (
            effect.factor.name,
            f"{effect.factor.change} Effect: {measurement}.",
        )
    if omitted_factor:
        name = descriptions[omitted_factor][0]
        descriptions[omitted_factor] = f"work without {name}", f"The factor {name} is left out."
    sections = [descriptions[part] for part in parts] or [(proposal.title, proposal.hypothesis)]
    subject = f"{protocol.id}: {' + '.join(title for title, _ in sections)}"
    return "\n\n".join(map(to_single_line, (subject, *(body for _, body in sections))))
