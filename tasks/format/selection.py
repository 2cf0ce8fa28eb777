"""Selecting the files of a task's source directory that a study uses."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import dropwhile
from pathlib import Path

from inforsi.tasks.format import layout
from inforsi.tasks.format.config import TaskConfig
from inforsi.tasks.format.contract import SymlinkContent
from inforsi.tasks.format.credentials import has_credential_header, has_credential_name
from inforsi.tasks.format.gitignore import IgnoreRules
from inforsi.tasks.format.omissions import OmissionReason
from inforsi.tasks.format.reading import IGNORED_NAMES, read_symlink


@dataclass
class FileSelection:
    """All paths are relative to the task's directory. An omitted directory's ends with a slash."""

    files: list[str] = field(default_factory=list)
    directories: list[str] = field(default_factory=list)
    symlinks: dict[str, SymlinkContent] = field(default_factory=dict)
    """The symlinks to freeze as links. Any other is selected as the file or directory behind it."""
    omitted: dict[str, OmissionReason] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    """Why each of these paths cannot be copied."""


def select_files(
    source: Path,
    config: TaskConfig,
    skip_header_check: Callable[[str], bool] = lambda _: False,
    keep_symlinks: bool = True,
) -> FileSelection:
    """Walk `source`. Omitted directories are not entered.

    With `keep_symlinks`, a relative symlink from baseline/ to a selected path in baseline/ is
    kept as a link. All other symlinks are followed.
    """
    walker = _Walker(source, config, skip_header_check, keep_symlinks)
    for path in sorted(source.iterdir()):
        walker.visit_top_level(path)
    walker.select_deferred_symlinks()
    return walker.selection


@dataclass
class _Walker:
    source: Path
    config: TaskConfig
    skip_header_check: Callable[[str], bool]
    keep_symlinks: bool
    selection: FileSelection = field(default_factory=FileSelection)
    deferred_symlinks: dict[str, Callable[[], None]] = field(default_factory=dict)
    """The internal symlinks, each with the function that follows it if it cannot be kept."""

    def visit_top_level(self, path: Path) -> None:
        name = path.name
        try:
            if name in layout.DIRECTORIES and path.is_dir():
                self._visit_directory(name, self._load_ignore_rules(name), ())
            elif not path.is_file() or name == ".git":
                return
            elif not name.startswith(".") or name in self.config.include_files:
                self._visit(name, None, ())
            elif has_credential_name(path, self.source):
                self.selection.omitted[name] = OmissionReason.CREDENTIAL
        except OSError as error:
            self.selection.errors[name] = f"cannot be read: {error}"

    def select_deferred_symlinks(self) -> None:
        """Keep each deferred symlink that resolves to a selected path, and follow the others."""
        selected_paths = {*self.selection.files, *self.selection.directories}
        pending, resolved_targets = dict(self.deferred_symlinks), dict[Path, Path]()
        is_progressing = True
        while is_progressing:  # A target may pass through another deferred symlink.
            is_progressing = False
            for link_path in list(pending):
                target = Path(link_path).parent
                for part in (self.source / link_path).readlink().parts:
                    target = target.parent if part == ".." else target / part
                    target = resolved_targets.get(target, target)
                if target.as_posix() in selected_paths:
                    self.selection.symlinks[link_path] = read_symlink(self.source / link_path)
                    resolved_targets[Path(link_path)], is_progressing = target, True
                    del pending[link_path]
        for link_path, follow_symlink in pending.items():
            try:
                follow_symlink()
            except OSError as error:
                self.selection.errors[link_path] = f"cannot be read: {error.strerror}"

    def _is_internal_symlink(self, relative_path: str) -> bool:
        """Return whether `relative_path` is a relative symlink that never leaves baseline/."""
        path, baseline = self.source / relative_path, self.source / layout.BASELINE
        if not (path.is_symlink() and path.is_relative_to(baseline)):
            return False
        # Edit rules apply to paths, so editing a link's target would evade them.
        if self.config.protected_files or self.config.editable_files is not None:
            return False
        # Freezing rewrites the entry file, and includeFiles may select paths under a symlink.
        if path == baseline / self.config.entry or any(
            included.startswith(f"{relative_path}/") for included in self.config.include_files
        ):
            return False
        # Under or after another symlink, ".." would resolve differently in the frozen copy.
        parent, target = path.parent.relative_to(baseline), path.readlink()
        names = list(dropwhile(lambda part: part == "..", target.parts))
        return (
            not target.is_absolute()
            and path.parent.resolve() == baseline.resolve() / parent
            and ".." not in names
            and len(target.parts) - len(names) <= len(parent.parts)
        )

    def _load_ignore_rules(self, name: str) -> IgnoreRules | None:
        if name not in (layout.BASELINE, layout.SUPPORT):
            return None
        rules = IgnoreRules.from_directory(self.source / name, self.source)
        # An import wrote these files, so the enclosing repository's rules are not about them.
        if (self.source / name / layout.IMPORT_RUNTIME).is_dir():
            return rules.discard_outer_rules(self.source / name)
        # A repository that ignores even the entry file, as with `*` and `!*/`, ignores the task.
        baseline_rules = IgnoreRules.from_directory(self.source / layout.BASELINE, self.source)
        if baseline_rules.is_ignored(self.config.entry, is_directory=False):
            return rules.discard_outer_rules(self.source / name)
        return rules

    def _visit_directory(
        self, relative_path: str, rules: IgnoreRules | None, ancestors: tuple[Path, ...]
    ) -> None:
        real_path = (self.source / relative_path).resolve()
        if any(path.is_relative_to(real_path) for path in ancestors):
            self.selection.errors[relative_path] = "is a symlink to a directory that contains it"
            return
        self.selection.directories.append(relative_path)
        for path in sorted(real_path.iterdir()):
            child_path = f"{relative_path}/{path.name}"
            try:
                self._visit(child_path, rules, (*ancestors, real_path))
            except OSError as error:
                self.selection.errors[child_path] = f"cannot be read: {error.strerror}"

    def _visit(
        self, relative_path: str, rules: IgnoreRules | None, ancestors: tuple[Path, ...]
    ) -> None:
        path = self.source / relative_path
        if path.name in IGNORED_NAMES and path.name != ".git":
            return
        is_directory = path.is_dir()
        if reason := self._get_omission_reason(relative_path, is_directory, rules):
            self.selection.omitted[relative_path + "/" * is_directory] = reason
        elif self.keep_symlinks and self._is_internal_symlink(relative_path):
            follow_symlink = partial(self._select_path, relative_path, rules, ancestors)
            self.deferred_symlinks[relative_path] = follow_symlink
        else:
            self._select_path(relative_path, rules, ancestors)

    def _select_path(
        self, relative_path: str, rules: IgnoreRules | None, ancestors: tuple[Path, ...]
    ) -> None:
        path = self.source / relative_path
        if path.is_dir():
            if rules and path.is_symlink():
                rules = IgnoreRules.from_directory(path, self.source)
            elif rules:
                rules = rules.enter_directory(path.name)
            self._visit_directory(relative_path, rules, ancestors)
        elif path.is_file():
            self.selection.files.append(relative_path)
        else:
            self.selection.errors[relative_path] = "is a broken symlink, or is not a regular file"

    def _get_omission_reason(
        self, relative_path: str, is_directory: bool, rules: IgnoreRules | None
    ) -> OmissionReason | None:
        path, included_paths = self.source / relative_path, self.config.include_files
        if is_directory:
            if any(included.startswith(f"{relative_path}/") for included in included_paths):
                return None
        elif relative_path in included_paths:
            return None
        if has_credential_name(path, self.source):
            return OmissionReason.CREDENTIAL
        if layout.is_unversioned(relative_path, self.config):
            return OmissionReason.UNVERSIONED
        is_required = relative_path == f"{layout.BASELINE}/{self.config.entry}" or any(
            f"{relative_path}/".startswith(f"{included}/") for included in included_paths
        )
        if rules and not is_required and rules.is_ignored(path.name, is_directory):
            return OmissionReason.IGNORED
        needs_header_check = path.is_file() and not self.skip_header_check(relative_path)
        if needs_header_check and has_credential_header(path):
            return OmissionReason.CREDENTIAL
        return None
