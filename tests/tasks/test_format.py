import json
import shutil

import pytest

from inforsi.tasks import Task, TaskError, freeze_task, is_bundled
from inforsi.tasks.modes import get_mode
from tests.tasks.examples import GUESS_SOURCE, write_held_out_task, write_number_task


@pytest.fixture
def freeze_source(tmp_path):
    return lambda source, **settings: freeze_task(str(source), settings, tmp_path / "frozen")


def test_freeze_renders_packing_for_its_size(freeze_source):
    task = freeze_source("packing26", n=300)
    assert (task.config.name, task.config.record) == ("packing300", 9.192717162187)
    assert "300 circles is 9.192717162187" in task.description
    assert "{{" not in task.description
    assert b"CIRCLES = 300" in task.baseline["initial.py"]
    assert freeze_source("packing777").config.record is None


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("packing0", {}, "from 1 to 2048"),
        ("packing26", {"n": 2.5}, "an integer"),
        ("packing26", {"n": "26"}, "must be a number"),
        ("packing26", {"size": 3}, "no setting 'size'. Its settings: n"),
        ("pakcing26", {}, "neither a directory nor a bundled task"),
    ],
)
def test_freeze_rejects_invalid_name_or_setting(freeze_source, source, settings, message):
    with pytest.raises(TaskError, match=message):
        freeze_source(source, **settings)


def test_directory_with_bundled_name_is_not_bundled():
    assert is_bundled("packing26")
    assert not is_bundled("./packing26")


def test_frozen_task_is_independent_of_source(tmp_path, freeze_source):
    source = write_held_out_task(tmp_path / "我的 task")
    (source / ".env").write_text("KEY=1")
    expected_command = get_mode(freeze_source(source)).build_run_command({}, 1, [])
    shutil.rmtree(source)

    task = Task.open(tmp_path / "frozen")
    assert task.config.name == "我的 task"
    assert get_mode(task).build_run_command({}, 1, []) == expected_command
    assert (
        get_mode(task).build_validation_command(b"").mounts["heldout"] / "labels.json"
    ).is_file()
    assert not (task.directory / ".env").exists()


def test_failed_freeze_preserves_destination(tmp_path, freeze_source):
    source = write_number_task(
        tmp_path / "source", {"baseline/initial.py": "A = 1  # task setting: a"}
    )
    with pytest.raises(TaskError, match="already contains other files"):
        freeze_task("packing26", {}, source)
    freeze_source("packing26")
    with pytest.raises(TaskError, match="unknown task setting 'a'"):
        freeze_source(source)
    assert Task.open(tmp_path / "frozen").config.name == "packing26"


def test_freeze_accepts_bom_and_crlf(tmp_path, freeze_source):
    files = {
        "description.md": "取 {{a}}, ${x}\n{{x}}\n",
        "baseline/initial.py": "A = 1  # task setting: a\n",
    }
    source = write_number_task(tmp_path / "source", files, settings={"a": 1})
    for path in filter(lambda path: path.is_file(), source.rglob("*")):
        path.write_text(path.read_text("utf-8"), encoding="utf-8-sig", newline="\r\n")
    task = freeze_source(source, a=5)
    assert task.description.startswith("取 5, ${x}\n{{x}}\n")
    assert task.baseline["initial.py"].decode("utf-8-sig") == "A = 5  # task setting: a\r\n"


def make_config_json(**overrides):
    return json.dumps({"direction": "minimize", "limits": {"seconds": 1}} | overrides).encode()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("task.json", None, "has no task.json"),
        ("task.json", b'{"direction": "minimize",}', "not valid JSON.*line 1"),
        ("task.json", b'{"metric": "a", "metric": "b"}', "'metric' twice"),
        ("task.json", make_config_json(minGian=1), "unknown key 'minGian'"),
        ("task.json", make_config_json(direction="min"), "direction: .*'maximize' or 'minimize'"),
        ("task.json", make_config_json(limits={"seconds": 0}), "limits.seconds"),
        ("task.json", make_config_json(limits={"seconds": True}), "limits.seconds"),
        ("task.json", make_config_json(entry="../x.py"), "entry"),
        ("task.json", make_config_json(artifact="metrics.json"), "artifact's name"),
        ("description.md", "题目".encode("gbk"), "description.md is not UTF-8"),
        ("description.md", b"\n", "is empty"),
        ("baseline/initial.py", None, "has no baseline/initial.py"),
        ("baseline/harness.py", b"", "harness.py is reserved"),
        ("score.py", None, "exactly one of score.py and validate.py"),
    ],
)
def test_freeze_reports_invalid_task_file(tmp_path, freeze_source, name, content, message):
    path = write_number_task(tmp_path / "source") / name
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(TaskError, match=message):
        freeze_source(tmp_path / "source")


BASELINE = {"initial.py": f"import os\n{GUESS_SOURCE}x = 1\n".encode(), "fixed/a.txt": b"a"}


def edit_baseline(old, new):
    return {"initial.py": BASELINE["initial.py"].replace(old, new)}


@pytest.mark.parametrize(
    ("rules", "change", "message"),
    [
        ({}, {"new/module.py": b""} | edit_baseline(b"x = 1", b"x = 2"), None),
        ({}, {"metrics-spec.json": b"[]"}, "metrics-spec.json is protected"),
        ({}, {"baseline-artifact/solution.json": b""}, "is protected"),
        ({}, {"initial.py": None}, "initial.py is missing"),
        ({"protectedFiles": ["fixed"]}, {"fixed/a.txt": b"b"}, "fixed/a.txt is protected"),
        ({"protectedFiles": ["*.txt"]}, {"fixed/a.txt": None}, "Restore it"),
        ({"editableFiles": ["initial.py"]}, {"json.py": b""}, "only initial.py may"),
        ({"enforceBlocks": True}, edit_baseline(b"return 1", b"return 2"), None),
        ({"enforceBlocks": True}, edit_baseline(b"\n", b" \r\n\r\n"), None),
        ({"enforceBlocks": True}, edit_baseline(b"import os", b"A = True\nimport os"), "A = True"),
        (
            {"enforceBlocks": True},
            edit_baseline(b"x = 1", b"x = 2"),
            "'x = 1' where yours has 'x = 2'",
        ),
        (
            {"enforceBlocks": True},
            edit_baseline(b"x = 1", b"x = 1\nx = 2"),
            "nothing more",
        ),
        ({"enforceBlocks": True}, edit_baseline(b"# EVOLVE-BLOCK-END\n", b""), "EVOLVE-BLOCK-END"),
    ],
)
def test_check_changes_enforces_edit_rules(tmp_path, freeze_source, rules, change, message):
    task = freeze_source(write_number_task(tmp_path / "source", **rules))
    changed = {path: text for path, text in (BASELINE | change).items() if text is not None}
    reason = task.check_changes(BASELINE, changed)
    assert reason is None if message is None else message in reason


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "wrote no verdict.json"),
        ('{"valid": true}', "needs a score"),
        ('{"valid": true, "score": NaN}', "finite"),
        ('{"valid": "yes", "score": 1}', "valid:"),
        ('{"valid": false, "score": 9, "reason": "too wide"}', "too wide"),
    ],
)
def test_malformed_or_invalid_verdict_has_no_score(tmp_path, freeze_source, content, message):
    if content:
        (tmp_path / "verdict.json").write_text(content)
    verdict = get_mode(freeze_source("packing26")).read_verdict(tmp_path)
    assert (verdict.valid, verdict.score) == (False, None)
    assert message in (verdict.failure.log if verdict.failure else verdict.reason)


def test_non_finite_verdict_detail_becomes_null(tmp_path, freeze_source):
    (tmp_path / "verdict.json").write_text('{"valid": true, "score": 0, "details": {"a": [NaN]}}')
    assert get_mode(freeze_source("packing26")).read_verdict(tmp_path).details == {"a": [None]}
