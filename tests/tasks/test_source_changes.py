import json
import os
import shutil
from pathlib import Path

import pytest

from inforsi.tasks import Task, find_changed_task_files, freeze_task
from inforsi.tasks.format import layout
from inforsi.tasks.format.writing import write_files
from tests.study.cli import write_task

FILES = {
    "description.md": "\ufeffReturn {{n}}.\r\n",
    "baseline/initial.py": "N = 1  # task setting: n\ndef solve():\n    return N\n",
    "baseline/.gitignore": "*.log\n",
    "baseline/.env": "KEY=1",
    "support/fixed.py": "",
    "data/input.csv": "1",
    "heldout/labels.csv": "2",
}


@pytest.fixture
def source(tmp_path):
    return write_task(tmp_path / "source", FILES, settings={"n": 1})


@pytest.fixture
def task(source, tmp_path):
    return freeze_task(str(source), {"n": 5}, tmp_path / "frozen")


def test_rendering_touch_and_omitted_files_are_not_changes(source, task):
    omitted = ("baseline/.env", "baseline/run.log", "data/__pycache__/a.pyc", "data/id_rsa", ".x")
    write_files(source, dict.fromkeys(omitted, b"new"))
    for path in source.rglob("*"):
        os.utime(path, (5, 5))
    assert find_changed_task_files(source, task) == []


@pytest.mark.parametrize(
    "path",
    [
        *("score.py", "description.md", "requirements.txt", "task.json", "baseline/initial.py"),
        *("support/fixed.py", "data/input.csv", "heldout/labels.csv", "data/new/file", "new.py"),
    ],
)
def test_edited_or_added_file_is_reported(source, task, path):
    write_files(source, {path: b"\xff"})
    os.utime(source / path, (5, 5))
    assert find_changed_task_files(source, task) == [path]


def test_removals_modes_and_default_settings_are_reported(source, task):
    config = json.loads((source / "task.json").read_text()) | {"settings": {"n": 5}}
    (source / "task.json").write_text(json.dumps(config))
    shutil.rmtree(source / "heldout")
    (source / "baseline/initial.py").unlink()
    (source / "support/fixed.py").chmod(0o755)
    (source / "data/link").symlink_to("missing")
    assert find_changed_task_files(source, task) == [
        *("baseline/initial.py", "data/link", "heldout/labels.csv", "support/fixed.py", "task.json")
    ]


def test_missing_source_has_no_changes(source, task):
    shutil.rmtree(source)
    assert find_changed_task_files(source, task) == []


def test_unchanged_data_is_not_read(source, task, monkeypatch):
    os.utime(source / "heldout/labels.csv", (5, 5))
    find_changed_task_files(source, task)
    opened_names, builtin_open = [], open

    def record_open(path, *arguments, **options):
        opened_names.append(Path(path).name)
        return builtin_open(path, *arguments, **options)

    monkeypatch.setattr("builtins.open", record_open)
    monkeypatch.setattr("io.open", record_open)
    assert find_changed_task_files(source, task) == []
    assert "score.py" in opened_names
    assert not {"input.csv", "labels.csv"} & set(opened_names)


def test_unfiltered_copy_has_no_changes(source, task):
    (task.directory / layout.FREEZE_RECORD).unlink()
    shutil.copyfile(source / "baseline/.env", task.directory / "baseline/.env")
    (source / "support/fixed.py").chmod(0o755)
    assert find_changed_task_files(source, Task.open(task.directory)) == []
