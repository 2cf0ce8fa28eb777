import os
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from inforsi.tasks import TaskConfig, freeze_task
from inforsi.tasks.format.selection import select_files
from inforsi.tasks.format.writing import write_files
from tests.study.cli import write_task


def run_git(directory, *arguments):
    options = ("-c", f"core.excludesFile={os.devnull}", "-c", "user.name=a", "-c", "user.email=a@b")
    return subprocess.check_output(["git", *options, *arguments], cwd=directory, text=True)


def freeze_source(source, tmp_path):
    return freeze_task(str(source), {}, tmp_path / "frozen")


@pytest.fixture
def repository(tmp_path):
    run_git(tmp_path, "init", "-q", "repository")
    return tmp_path / "repository"


def test_ignore_rules_apply_only_to_baseline_and_support(repository, tmp_path):
    names = ("build/big", "run.log", "notes.tmp", "sub/a.out", "sub/keep.log", "tracked.log")
    files = {f"baseline/{name}": "" for name in (*names, "out/tracked", "out/untracked")}
    files |= dict.fromkeys(("data/a.log", "heldout/build/a", "labels.log", "support/b.log"), "")
    source = write_task(repository / "task", files | {"baseline/sub/.gitignore": "*.out\n!keep.*"})
    write_files(repository, {".gitignore": b"*.log\nbuild/\nout/\n", ".git/info/exclude": b"*.tmp"})
    os.truncate(source / "baseline/build/big", 40 * 2**20)
    (source / "baseline/build/broken").symlink_to("missing")
    run_git(source / "baseline", "add", "--force", "tracked.log", "out/tracked")

    task = freeze_source(source, tmp_path)

    assert set(task.baseline) == {
        *("initial.py", "sub/.gitignore", "sub/keep.log", "tracked.log", "out/tracked")
    }
    assert set(task.omitted_files) == {
        *("baseline/build/", "baseline/run.log", "baseline/notes.tmp", "baseline/sub/a.out"),
        *("baseline/out/untracked", "support/b.log"),
    }
    for path in ("data/a.log", "heldout/build/a", "labels.log"):
        assert (task.directory / path).is_file()


@pytest.mark.parametrize("rules", ["scratch/", "*", "scratch/**", "*\n!*/", "baseline"])
def test_task_in_ignored_directory_keeps_its_files(repository, tmp_path, rules):
    files = {"baseline/.gitignore": "*.log", "baseline/a.log": "", "baseline/sub/helper.py": ""}
    source = write_task(repository / "scratch/task", files | {"support/fixed.py": ""})
    (repository / ".gitignore").write_text(rules)
    assert set(freeze_source(source, tmp_path).omitted_files) == {"baseline/a.log"}


def test_rules_apply_without_the_git_program(repository, tmp_path, monkeypatch):
    rules = "\ufeff*.log\r\n输出 目录/\r\n"
    files = {".gitignore": rules, "baseline/a.log": "", "baseline/输出 目录/a": ""}
    monkeypatch.setenv("PATH", "")
    assert set(freeze_source(write_task(repository, files), tmp_path).baseline) == {"initial.py"}


def test_linked_worktree_uses_its_repository_excludes(repository, tmp_path):
    run_git(repository, "commit", "-q", "--allow-empty", "-m", "a")
    run_git(repository, "worktree", "add", "-q", tmp_path / "worktree")
    write_files(repository, {".git/info/exclude": b"*.log"})
    source = write_task(tmp_path / "worktree", {"baseline/a.log": "", "baseline/b.log": ""})
    run_git(source, "add", "--force", "baseline/b.log")
    assert set(freeze_source(source, tmp_path).omitted_files) == {"baseline/a.log"}


def test_include_files_overrides_ignore_rules_but_not_for_unnamed_credentials(tmp_path):
    files = {f"baseline/{name}": "" for name in ("out/a", "out/b", "lib/c", "lib/.env")}
    files[".gitignore"] = "out/\nlib/"
    source = write_task(tmp_path / "task", files, includeFiles=["baseline/out/a", "baseline/lib/"])
    assert set(freeze_source(source, tmp_path).baseline) == {"initial.py", "out/a", "lib/c"}


@pytest.fixture(scope="module")
def tracked_task(tmp_path_factory):
    names = ("b", "x.o", "a/x.o", "a/b/x.o", "a/b/a", "a/a/b", "a/a/a/y", "c/a/b/y", "c/y", "c/b")
    source = write_task(tmp_path_factory.mktemp("task"), {f"baseline/{name}": "" for name in names})
    run_git(source, "init", "-q")
    run_git(source, "add", "baseline/initial.py", "baseline/a/b/a")
    return source


PATTERNS = st.lists(
    st.builds(
        lambda prefix, segments, suffix: prefix + "/".join(segments) + suffix,
        st.sampled_from(["", "", "!", "/", "!/"]),
        st.lists(st.sampled_from(["a", "b", "*", "**", "*.o", "[ac]"]), min_size=1, max_size=3),
        st.sampled_from(["", "", "/", " "]),
    ),
    max_size=4,
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(PATTERNS, PATTERNS)
@example(["*.o"], ["!b"])
@example(["a/**", "!a/x.o"], [])
def test_selection_matches_git_ls_files(tracked_task, outer_patterns, inner_patterns):
    (tracked_task / "baseline/.gitignore").write_text("\n".join(outer_patterns))
    (tracked_task / "baseline/a/.gitignore").write_text("\n".join(inner_patterns))
    expected = run_git(tracked_task, "ls-files", "--cached", "--others", "--exclude-standard")
    selection = select_files(tracked_task, TaskConfig.from_directory(tracked_task))
    assert set(selection.files) == set(expected.splitlines())
