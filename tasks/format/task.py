"""A frozen task: its config, description and files."""

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from pydantic import JsonValue

from inforsi.tasks.format import edit_rules, layout
from inforsi.tasks.format.config import TaskConfig
from inforsi.tasks.format.contract import (
    Files,
    TaskError,
)
from inforsi.tasks.format.credentials import is_credential_file
from inforsi.tasks.format.omissions import OmissionReason
from inforsi.tasks.format.reading import (
    iter_files,
    read_content,
    read_json,
    read_text,
    read_tree,
)

EXPERIMENTER_HEADING = "## For the experimenter"
_EXPERIMENTER_HEADING_LINE = re.compile(r"^ {0,3}#{2,} +For the experimenter\b", re.I | re.M)


def split_description(text: str) -> tuple[str, str]:
    """Return the part for all members, and the rest from the experimenter's heading on."""
    heading = _EXPERIMENTER_HEADING_LINE.search(text)
    index = heading.start() if heading else len(text)
    return text[:index].rstrip() + "\n", text[index:].strip()


@dataclass(frozen=True)
class FreezeRecord:
    """Information about the source directory that the frozen files do not contain."""

    omitted_files: Mapping[str, OmissionReason]
    default_settings: Mapping[str, JsonValue]


@dataclass(frozen=True)
class Task:
    directory: Path
    config: TaskConfig

    @classmethod
    def open(cls, directory: Path) -> Self:
        """Open a directory that `freeze_task` wrote."""
        if not layout.is_frozen(directory):
            raise TaskError(f"{directory} contains no frozen task.")
        return cls(directory.resolve(), TaskConfig.from_directory(directory))

    @cached_property
    def description(self) -> str:
        """The part of description.md that all members see."""
        return split_description(read_text(self.directory / layout.DESCRIPTION))[0]

    @cached_property
    def experimenter_description(self) -> str:
        """The part that only the experimenter sees, with its heading."""
        text = split_description(read_text(self.directory / layout.DESCRIPTION))[1]
        return text or f"{EXPERIMENTER_HEADING}\n\n{self._render_experimenter_notes()}".strip()

    @cached_property
    def freeze_record(self) -> FreezeRecord | None:
        """None if version 0.1.0 froze the task, which omitted only hidden top-level files."""
        if not (path := self.find_file(layout.FREEZE_RECORD)):
            return None
        fields = read_json(path)
        omitted = {name: OmissionReason(value) for name, value in fields["omitted_files"].items()}
        return FreezeRecord(omitted, fields["default_settings"])

    @property
    def omitted_files(self) -> Mapping[str, OmissionReason]:
        return self.freeze_record.omitted_files if self.freeze_record else {}

    @cached_property
    def baseline(self) -> Files:
        files = read_tree(self.directory / layout.BASELINE, keep_symlinks=True)
        return self.drop_credentials(files)

    def drop_credentials(self, files: Files, directory: str = layout.BASELINE) -> Files:
        """Return `files` without the credentials that version 0.1.0 froze in `directory`.

        If it contains none, return `files` itself, so that a lazy mapping stays unread.
        """
        root = self.directory / directory
        credentials = {
            path.relative_to(root).as_posix()
            for path in self._frozen_credentials
            if path.is_relative_to(root)
        }
        if not credentials or credentials.isdisjoint(files):
            return files
        return {path: files[path] for path in files if path not in credentials}

    @property
    def requirements(self) -> Path:
        return self.directory / layout.REQUIREMENTS

    @property
    def dockerfile(self) -> Path | None:
        return self.find_file(layout.DOCKERFILE)

    @property
    def ideas(self) -> Path | None:
        return self.find_file("ideas.json")

    def check_changes(self, baseline: Files, program: Files) -> str | None:
        """Return the reason if `program`'s changes to `baseline` violate an edit rule."""
        if self.config.entry not in program:
            return f"The entry file {self.config.entry} is missing."
        protected = {*self.reserved_paths, *self.config.protected_files}
        reason = edit_rules.find_protected_change(baseline, program, protected)
        if reason is None and self.config.editable_files is not None:
            reason = edit_rules.find_change_outside_files(
                baseline, program, self.config.editable_files
            )
        if reason is None and self.config.enforce_blocks:
            return edit_rules.find_change_outside_blocks(baseline, program)
        return reason

    @cached_property
    def harness_files(self) -> Files:
        driver = self.find_file(layout.DRIVER)
        return {
            **self.drop_credentials(read_tree(self.directory / layout.SUPPORT), layout.SUPPORT),
            **self.read_runtime_file(layout.HARNESS),
            **({layout.HARNESS_DRIVER: driver.read_bytes()} if driver else {}),
            layout.HARNESS_CONFIG: (self.directory / "task.json").read_bytes(),
        }

    @cached_property
    def reserved_paths(self) -> frozenset[str]:
        data_names = [layout.DATA] if (self.directory / layout.DATA).is_dir() else []
        return layout.RESERVED_NAMES | {*self.harness_files, *data_names}

    @cached_property
    def _frozen_credentials(self) -> frozenset[Path]:
        if self.freeze_record:
            return frozenset()
        # Only the scorer reads heldout/, and this study cannot take `includeFiles` any more.
        names = set(layout.DIRECTORIES) - {layout.HELD_OUT}
        paths = (path for name in names for path in iter_files(self.directory / name))
        credentials = frozenset(path for path in paths if is_credential_file(path, self.directory))
        return credentials - {self.directory / layout.BASELINE / self.config.entry}

    @cached_property
    def top_level_files(self) -> Files:
        return {
            path.name: read_content(path) for path in layout.list_top_level_files(self.directory)
        }

    def _render_experimenter_notes(self) -> str:
        config = self.config
        note_names = [
            "notes-metrics-variable.md" if config.metrics_variable else "notes-metrics-file.md"
        ]
        note_names += ["notes-diagnostics.md"] if config.diagnostics else []
        text = "\n".join(read_text(self.directory / layout.RUNTIME / name) for name in note_names)
        return layout.fill_placeholders(text, config.model_dump())

    def read_runtime_file(self, name: str) -> Files:
        return {name: (self.directory / layout.RUNTIME / name).read_bytes()}

    def prepare_mounts(self, *names: str) -> dict[str, Path]:
        return {
            name: self._prepare_mount(self.directory / name)
            for name in names
            if (self.directory / name).is_dir()
        }

    def _prepare_mount(self, directory: Path) -> Path:
        """Return `directory`, or if it holds credentials, a hard-linked copy without them."""
        credentials = self._frozen_credentials
        if not any(path.is_relative_to(directory) for path in credentials):
            return directory

        def list_credentials(parent: str, names: list[str]) -> list[str]:
            return [name for name in names if Path(parent, name) in credentials]

        filtered_directory = self.directory / f".filtered-{directory.name}"
        if not filtered_directory.exists():
            with TemporaryDirectory(
                dir=self.directory, prefix=".filtering-"
            ) as temporary_directory:
                staging_directory = Path(temporary_directory, directory.name)
                shutil.copytree(
                    directory, staging_directory, ignore=list_credentials, copy_function=os.link
                )
                try:
                    staging_directory.rename(filtered_directory)
                except OSError:
                    # A concurrent job may have created it first.
                    if not filtered_directory.exists():
                        raise
        return filtered_directory

    def find_file(self, name: str) -> Path | None:
        path = self.directory / name
        return path if path.is_file() else None
