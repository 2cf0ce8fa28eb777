import json

import pytest

from inforsi.pipeline.reporting.export.standalone import collect_run_files
from inforsi.tasks import ExecutableContent, TaskError, freeze_task
from inforsi.tasks.modes import get_mode
from tests.study.cli import CandidateTeam, run_study_cli, write_task


def freeze_source(tmp_path, files=None, **task_config):
    source = write_task(tmp_path / "source", files, **task_config)
    return freeze_task(str(source), {}, tmp_path / "frozen")


def test_freeze_preserves_executable_bits(tmp_path):
    paths = ("baseline/initial.py", "support/tool", "data/tool", "compare")
    files = dict.fromkeys(paths, ExecutableContent(b"N = 0  # task setting: n\n"))
    task = freeze_source(tmp_path, files | {"baseline/plain": ""}, settings={"n": 3})
    assert task.baseline["initial.py"].startswith(b"N = 3")
    run = get_mode(task).build_run_command(task.baseline, 1, [])
    contents = {**collect_run_files(run), **get_mode(task).build_validation_command(b"").files}
    executables = {path for path in contents if isinstance(contents[path], ExecutableContent)}
    assert executables == {"initial.py", "tool", "data/tool", "compare"}


def test_output_names_are_unversioned_only_at_the_top_level(tmp_path):
    names = ("metrics.json", "a/metrics.json", "a/solution.json", "a/cache/x", "a/__pycache__/x")
    task = freeze_source(
        tmp_path,
        {f"baseline/{name}": "{}" for name in names},
        unversionedNames=["metrics.json", "solution.json", "cache"],
    )
    assert set(task.baseline) == {"initial.py", "a/metrics.json", "a/solution.json"}
    assert set(task.omitted_files) == {"baseline/metrics.json", "baseline/a/cache/"}


@pytest.mark.parametrize(
    ("task_config", "message"),
    [
        ({"entry": "src/a.py"}, r"entry: expected the name of a \.py file .* not 'src/a.py'"),
        ({"entry": "a.py\n"}, "entry: expected the name"),
        ({"artifact": "out/a.json"}, "artifact: expected a file name"),
        ({"function": "solve()"}, "function: expected a Python identifier"),
        ({"metricsVariable": "1a"}, "metricsVariable: expected a Python identifier"),
        ({"includeFiles": ["../a"]}, "expected a path inside the task's directory"),
        ({"includeFiles": ["baseline/.git/config"]}, "cannot be included"),
        ({"includeFiles": ["baseline/typo"]}, "includeFiles in .* names 'baseline/typo'"),
    ],
)
def test_freeze_reports_invalid_name_in_config(tmp_path, task_config, message):
    with pytest.raises(TaskError, match=message):
        freeze_source(tmp_path, **task_config)


@pytest.mark.parametrize(("target", "message"), [("missing", "broken"), ("..", "contains it")])
def test_freeze_reports_broken_or_cyclic_symlink(tmp_path, target, message):
    (write_task(tmp_path / "source") / "baseline/link").symlink_to(target)
    with pytest.raises(TaskError, match=f"baseline/link is .*{message}"):
        freeze_source(tmp_path)


@pytest.mark.parametrize(
    ("size", "limit"), [(5_000_000, "1 MB"), (300_000, "model.context_tokens=128000")]
)
def test_oversized_description_is_rejected_before_freezing(tmp_path, size, limit):
    source = write_task(tmp_path / "task", {"description.md": "x" * size})
    study = run_study_cli(source, CandidateTeam())
    assert study.exit_code == 1
    assert "description.md" in study.output and limit in study.output
    assert not (study.directory / "task").exists()


@pytest.mark.bubblewrap
@pytest.mark.parametrize(
    ("section", "marker"),
    [("## For the experimenter\r\nUse tabs.", "Use tabs."), ("", "Copy each key exactly")],
)
def test_metrics_instructions_are_sent_only_to_experimenter(tmp_path, section, marker):
    source = write_task(tmp_path / "task", {"description.md": f"Return a lot.\r\n{section}"})
    team = CandidateTeam(candidates=[{"initial.py": "def solve():\n    return 2.0\n"}])
    texts = [json.dumps(request) for request in run_study_cli(source, team).requests]
    experimenter_texts = [text for text in texts if "You are experimenter," in text]
    assert 0 < len(experimenter_texts) < len(texts)
    assert all("Return a lot." in text for text in texts)
    assert [text for text in texts if marker in text] == experimenter_texts
    # The board is part of the prompt prefix that all members share.
    assert all(text.index("# Round 1,") < text.index(marker) for text in experimenter_texts)
