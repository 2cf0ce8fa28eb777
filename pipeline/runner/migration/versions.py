"""Give the switch-based versions of format 1 their parts, cells and tree ids."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from inforsi.ledger import History, Ledger
from inforsi.ledger.records import CodeVersion, Protocol, Selection
from inforsi.pipeline.core import ids
from inforsi.pipeline.runner.migration.switches import disable_factor
from inforsi.pipeline.versions.repository import Repository
from inforsi.tasks import Files


@contextmanager
def copy_versions(ledger: Ledger) -> Iterator[tuple[Repository, dict[str, CodeVersion]]]:
    """Yield a writable copy of a study's repository, and its versions with their parts and cells.

    A reader's ledger lacks those until a writer has migrated the study.
    """
    versions = list(ledger.history.get_all(CodeVersion))
    with TemporaryDirectory(prefix="inforsi-") as temp_directory:
        source_path = Repository(ledger.directory).path
        shutil.copytree(source_path, Path(temp_directory, source_path.name))
        for path in Path(temp_directory).rglob("*/"):
            path.chmod(0o700)  # The source may be read-only.
        repository = Repository(Path(temp_directory))
        if any(one.parent and not (one.parts or one.omitted_factor) for one in versions):
            versions = migrate_versions(ledger.history, repository)
        yield repository, {version.key: version for version in versions}


def migrate_versions(history: History, repository: Repository) -> list[CodeVersion]:
    """Return a replacement for every version. Each keeps its commit, which was measured."""
    protocols = {
        version_name: protocol
        for selection in history.get_all(Selection)
        for protocol in selection.output.protocols
        for version_name in (protocol.id, ids.make_repair_key(protocol.id))
    }
    replacements = []
    for version in (record for record in history.records if isinstance(record, CodeVersion)):
        update: dict[str, object] = {"fingerprint": repository.load_program(version.commit).tree_id}
        if protocol := protocols.get(version.key):
            update["parts"] = _commit_parts(history, repository, version, protocol)
            update["cells"] = _commit_cells(history, repository, version, protocol)
        elif version.key == ids.make_diagnosis_key(version.round):
            update["parts"] = {ids.DIAGNOSTICS: version.commit}
        replacements.append(version.model_copy(update=update))
    return replacements


def _commit_parts(
    history: History, repository: Repository, version: CodeVersion, protocol: Protocol
) -> dict[str, str]:
    """The first part has all of the new code. Each later one enables its factor's switch."""
    assert version.parent
    commit, parts = history.get_required(CodeVersion, version.parent).commit, {}
    part_ids = ids.get_part_ids(protocol.proposal)
    for count, part_id in enumerate(part_ids, 1):
        message = f"{version.key} {part_id}: {protocol.proposal.title}\n"
        commit = _commit_without(repository, version, protocol, part_ids[count:], commit, message)
        parts[part_id] = commit
    return parts


def _commit_cells(
    history: History, repository: Repository, version: CodeVersion, protocol: Protocol
) -> dict[str, str]:
    cells = {}
    for factor_id in ids.get_cell_factor_ids(protocol.proposal):
        cell = history.get(CodeVersion, ids.make_cell_key(protocol.id, factor_id))
        if cell and cell.parent == version.key:
            cells[factor_id] = cell.commit
        else:
            message = f"{version.key} without {factor_id}\n"
            cells[factor_id] = _commit_without(
                repository, version, protocol, [factor_id], version.commit, message
            )
    return cells


def _commit_without(
    repository: Repository,
    version: CodeVersion,
    protocol: Protocol,
    factor_ids: Sequence[str],
    parent_commit: str,
    message: str,
) -> str:
    program = repository.load_program(version.commit)
    files: Files = program
    for factor_id in factor_ids:
        files = disable_factor(files, protocol.id, factor_id)
    return repository.create_commit(
        repository.write_program(files, program), parent_commit, message
    )
