"""Symlinks in baseline/: freezing, reading, change detection and writing."""

import shutil

import pytest

from inforsi.tasks import SymlinkContent, Task, TaskError, find_changed_task_files, freeze_task
from inforsi.tasks.format import layout
from inforsi.tasks.format.writing import write_files
from tests.study.cli import write_task

FILES = {
    "baseline/lib/a": "A",
    "baseline/lib/b": "A",
    "baseline/.gitignore": "*.log",
    "baseline/a.log": "ignored",
    "data/a": "D",
    "lib/a": "external",
}


def write_source(tmp_path, links, **task_config):
    source = write_task(tmp_path / "source", FILES, **task_config)
    for path, target in links.items():
        (source / path).unlink(missing_ok=True)
        (source / path).symlink_to(target.format(source=source))
    return source


def freeze_source(source):
    return freeze_task(str(source), {}, source.parent / "frozen")


def test_internal_symlinks_are_frozen_as_links(tmp_path):
    links = {"chain": "via", "via": "zdir/a", "zdir": "./lib/", "lib/up": "..", "file": "lib/a"}
    source = write_source(tmp_path, {f"baseline/{path}": links[path] for path in links})
    task = freeze_source(source)
    assert {
        path: content.decode()
        for path, content in task.baseline.items()
        if isinstance(content, SymlinkContent)
    } == links
    assert task.baseline.keys() - links.keys() == {"initial.py", ".gitignore", "lib/a", "lib/b"}
    assert (task.directory / "baseline/chain").read_text() == "A"
    assert find_changed_task_files(source, task) == []


@pytest.mark.parametrize(
    ("path", "target", "expected"),
    [
        ("baseline/link", "../data/a", "D"),
        ("baseline/link", "../baseline/lib/a", "A"),
        ("baseline/link", "{source}/baseline/lib/a", "A"),
        ("baseline/link", "external/../lib/a", "external"),
        ("baseline/link", "a.log", "ignored"),
        ("baseline/initial.py", "lib/a", "A"),
        ("data/link", "a", "D"),
    ],
)
def test_other_symlinks_are_frozen_as_copies(tmp_path, path, target, expected):
    source = write_source(tmp_path, {"baseline/external": "../data", path: target})
    task = freeze_source(source)
    assert not any(path.is_symlink() for path in task.directory.rglob("*"))
    assert (task.directory / path).read_text() == expected
    assert find_changed_task_files(source, task) == []


def test_include_files_accepts_symlink_and_path_under_symlink(tmp_path):
    links = {"baseline/b.log": "lib/a", "baseline/alias": "lib"}
    source = write_source(tmp_path, links, includeFiles=["baseline/b.log", "baseline/alias/a"])
    baseline = freeze_source(source).baseline
    assert isinstance(baseline["b.log"], SymlinkContent)
    assert baseline["alias/a"] == b"A"


def test_retargeted_or_replaced_symlinks_are_reported(tmp_path):
    source = write_source(tmp_path, {"baseline/first": "lib/a", "baseline/second": "lib/a"})
    task = freeze_source(source)
    changes = {"first": SymlinkContent(b"lib/b"), "second": b"A", "lib/a": SymlinkContent(b"b")}
    write_files(source / "baseline", changes)
    assert find_changed_task_files(source, task) == sorted(f"baseline/{path}" for path in changes)


def test_symlinks_that_version_0_1_copied_are_not_changes(tmp_path):
    source = write_source(tmp_path, {"baseline/alias": "lib", "baseline/file": "lib/a"})
    copy = shutil.copytree(freeze_source(source).directory, tmp_path / "copy")
    (copy / layout.FREEZE_RECORD).unlink()
    assert find_changed_task_files(source, Task.open(copy)) == []


def test_replacing_protected_file_with_symlink_is_rejected(tmp_path):
    task = freeze_source(write_source(tmp_path, {}, protectedFiles=["lib"]))
    program = {**task.baseline, "lib/a": SymlinkContent(b"A")}
    assert "lib/a is protected" in task.check_changes(task.baseline, program)


def test_write_files_never_writes_through_symlink(tmp_path):
    write_files(tmp_path, {"outside/a": b"original"})
    links = {"file": SymlinkContent(b"../outside/a"), "alias": SymlinkContent(b"../outside")}
    write_files(tmp_path / "output", links)
    assert (tmp_path / "output/alias/a").read_text() == "original"

    write_files(tmp_path / "output", {"file": b"new"})
    with pytest.raises(TaskError, match="alias is a symlink"):
        write_files(tmp_path / "output", {"alias/sub/a": b"new"})
    assert (tmp_path / "output/file").read_text() == "new"
    assert [path.read_text() for path in (tmp_path / "outside").iterdir()] == ["original"]
