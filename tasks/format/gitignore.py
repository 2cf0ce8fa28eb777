"""Evaluation of git's ignore rules."""

import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from pathspec.patterns.gitignore import GitIgnorePatternError
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern


@dataclass(frozen=True)
class _Rule:
    """One line of an ignore file, whose pattern is relative to `base_directory`."""

    base_directory: Path
    pattern: GitIgnoreSpecPattern
    directories_only: bool

    def matches_path(self, path: Path, is_directory: bool) -> bool:
        if self.directories_only and not is_directory:
            return False
        result = self.pattern.match_file(str(path)[len(str(self.base_directory)) :].lstrip("/"))
        # pathspec sets a named group if only a parent of `path` matches. Git does not count that:
        # `!build` re-includes the directory, but not the ignored files in it.
        return result is not None and not any(result.match.groupdict().values())


@dataclass(frozen=True)
class _Repository:
    root: Path

    @cached_property
    def tracked_paths(self) -> frozenset[Path]:
        """The files in the index and their parents. Empty if the git program cannot list them."""
        command = ["git", "-c", "core.fsmonitor=false", "--git-dir=.git", "ls-files", "-z"]
        # A hook's GIT_INDEX_FILE or GIT_WORK_TREE would select another repository.
        environment = {key: value for key, value in os.environ.items() if key[:4] != "GIT_"}
        try:
            process = subprocess.run(command, cwd=self.root, env=environment, capture_output=True)
        except FileNotFoundError:
            return frozenset()
        files = [self.root / os.fsdecode(name) for name in process.stdout.split(b"\0") if name]
        directories = {path.parent for path in files}
        return frozenset({*files, *directories}.union(*(path.parents for path in directories)))

    def read_excludes(self) -> tuple[_Rule, ...]:
        git_directory = self.root / ".git"
        # In a submodule or a linked worktree, .git is a file with the directory's path.
        if git_directory.is_file():
            pointer = os.fsdecode(git_directory.read_bytes())
            git_directory = self.root / pointer.removeprefix("gitdir:").strip()
        if (common_pointer := git_directory / "commondir").is_file():
            git_directory /= os.fsdecode(common_pointer.read_bytes()).strip()
        return _read_rules(git_directory / "info" / "exclude", self.root)


@dataclass(frozen=True)
class IgnoreRules:
    """The rules for the entries of `directory`, an absolute path without symlinks."""

    directory: Path
    rules: tuple[_Rule, ...] = ()
    repository: _Repository | None = None
    is_inside_ignored_directory: bool = False

    @classmethod
    def from_directory(cls, directory: Path, task_directory: Path) -> Self:
        """Read the ignore files from the repository root, or `task_directory`, to `directory`.

        Rules that ignore `directory` as a whole are discarded, as they would leave nothing of it.
        """
        directory, task_directory = directory.resolve(), task_directory.resolve()
        root = next(
            (path for path in (directory, *directory.parents) if (path / ".git").exists()),
            task_directory if directory.is_relative_to(task_directory) else directory,
        )
        rules = cls(root)._add_ignore_files()
        for name in directory.relative_to(root).parts:
            if rules._matches_rules(name, is_directory=True):
                rules = replace(rules, rules=())
            rules = rules.enter_directory(name)
        return rules

    def discard_outer_rules(self, directory: Path) -> Self:
        """Return only the rules from ignore files in or under `directory`."""
        directory = directory.resolve()
        rules = tuple(rule for rule in self.rules if rule.base_directory.is_relative_to(directory))
        return replace(self, rules=rules)

    def enter_directory(self, name: str) -> Self:
        is_ignored = self._matches_rules(name, is_directory=True)
        rules = replace(
            self, directory=self.directory / name, is_inside_ignored_directory=is_ignored
        )
        return rules._add_ignore_files()

    def is_ignored(self, name: str, is_directory: bool) -> bool:
        """Return whether git ignores `name`. Tracked files and their parents are never ignored."""
        return self._matches_rules(name, is_directory) and not (
            self.repository and self.directory / name in self.repository.tracked_paths
        )

    def _matches_rules(self, name: str, is_directory: bool) -> bool:
        path = self.directory / name
        matching_rules = (
            rule for rule in reversed(self.rules) if rule.matches_path(path, is_directory)
        )
        return self.is_inside_ignored_directory or next(
            (bool(rule.pattern.include) for rule in matching_rules), False
        )

    def _add_ignore_files(self) -> Self:
        directory_rules = _read_rules(self.directory / ".gitignore", self.directory)
        if not (self.directory / ".git").exists():
            return replace(self, rules=self.rules + directory_rules)
        repository = _Repository(self.directory)
        return type(self)(self.directory, repository.read_excludes() + directory_rules, repository)


def _read_rules(path: Path, base_directory: Path) -> tuple[_Rule, ...]:
    if not path.is_file():
        return ()
    rules = []
    for line in path.read_text(encoding="utf-8-sig", errors="surrogateescape").split("\n"):
        directories_only = line.rstrip().endswith("/")
        # Git skips an invalid pattern.
        with suppress(GitIgnorePatternError):
            pattern = GitIgnoreSpecPattern(line.rstrip()[:-1] if directories_only else line)
            rules.append(_Rule(base_directory, pattern, directories_only))
    return tuple(rules)
