"""Studies that release 0.1.0 stored in ledger format 1 open complete, and resume."""

import fcntl
import json
import shutil
import subprocess
import sys
import tarfile
from collections import Counter
from pathlib import Path
from threading import Event

import duckdb
import pytest

import inforsi
from inforsi.eval.scripted import PLANTED_TASK, ParsedRequest, ScriptedTeam
from inforsi.ledger import Ledger, LedgerError, LedgerWriter, migration, records
from inforsi.pipeline.members.materials.prompts import Prompts
from inforsi.pipeline.runner.migration import migrate_study
from inforsi.pipeline.runner.migration.switches import disable_factor
from inforsi.pipeline.versions.repository import Repository
from tests.ledger.support import WAL, read_files, run_read_only
from tests.study.running import StudyRun
from tests.tasks.examples import invoke_cli

EARLY_PHASES = ["baseline", "draft", "discussion", "claim", "propose", "review"]
LATE_PHASES = ["implement-partial", "implement-submitted", "cells", "analyse", "closing"]
MODEL_PHASES = ["repair-pending", "repair-partial", "cells-pending", "diagnose"]
MODEL_STUDIES = [f"model-{phase}" for phase in (*EARLY_PHASES, *LATE_PHASES, *MODEL_PHASES)]
CATALOGUE_STUDIES = [f"catalogue-{phase}" for phase in (*EARLY_PHASES, *LATE_PHASES)]
# Each budget is lowered to end the study soon: (runs, best score). The stored candidate r1a
# crashes and needs a repair, unless it is written again.
MODEL_BUDGETS = {
    "draft": (2, 2.075),
    "review": (2, 2.075),
    "implement-partial": (5, 2.2),
    "closing": (7, 3.35),
}
RESET_STEPS = {
    "model-implement-partial": ["r1a-code"],
    "model-repair-partial": ["r1a-repair-code"],
    "model-diagnose": ["r1-diagnosis-code"],
}


def get_effects(round_number, member):
    """The effects that the stored studies' team proposed. Round 1 adopts a cell."""
    small = "-0.125" if round_number == 1 else "0.25"
    return {"large": f"{round_number} + 0.{3 - int(member[-1])}", "small": small}


def resume_model_study(directory, *overrides):
    team = ScriptedTeam(get_effects, diagnostics=True)
    return StudyRun(team, directory.parent, "task=planted", *overrides)


def resume_catalogue_study(directory, *overrides):
    return inforsi.run_study(directory, inforsi.configure("task=packing3", *overrides), Event())


def read_records(directory):
    with Ledger.open(directory) as ledger:
        stored = [
            record for kind in records.KINDS.values() for record in ledger.fetch_records(kind)
        ]
    return sorted(stored, key=lambda record: record.seq)


def read_status(directory):
    with Ledger.open(directory) as ledger:
        return json.loads(json.dumps(inforsi.status(ledger)))


def migrate_directory(directory):
    with LedgerWriter(directory, migrate_study) as ledger:
        return ledger.history


def assert_contains(actual, expected):
    """Compare JSON values. `actual` may have keys that were added since."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert actual == expected


def assert_no_work_repeated(before, after):
    """`before` and `after` are all records before and after resuming."""
    rewritten_kinds = (records.Frozen, records.CodeVersion)
    for old, new in zip(before, after, strict=False):
        assert old == new or (isinstance(old, rewritten_kinds) and old.key == new.key)
    history = inforsi.History(record for record in after if not record.lazy_loaded)
    for result in history.get_all(records.RunResult):
        if result.seq <= len(before):
            assert history.get_attempts(result.key)[-1].seq <= len(before)
    notices = [notice.text for notice in history.get_all(records.Notice)]
    assert sum("migrated" in text or "prompts" in text for text in notices) == 1
    assert all(
        inforsi.recomputes(record) for record in after if isinstance(record, records.Decision)
    )


def run_git(directory, *arguments):
    return subprocess.check_output(["git", "-C", directory, *arguments], text=True).split("\n")[:-1]


@pytest.mark.parametrize(
    "name", [*MODEL_STUDIES, *CATALOGUE_STUDIES, "model-finished", "catalogue-finished"]
)
def test_reader_sees_released_status_and_changes_nothing(name, archive_directory, release_outputs):
    directory, expected = archive_directory / name / "study", release_outputs[name]
    files = read_files(directory)
    assert_contains(read_status(directory), expected["status"])
    stored = read_records(directory)
    assert Counter(record.kind for record in stored) == expected["record_counts"]
    assert all(
        inforsi.recomputes(record) for record in stored if isinstance(record, records.Decision)
    )
    assert read_files(directory) == files


@pytest.mark.bubblewrap
@pytest.mark.parametrize("name", MODEL_STUDIES)
def test_model_study_resumes_without_repeating_work(name, copy_study):
    directory = copy_study(name)
    before, phase = read_records(directory), name.removeprefix("model-")
    run_count, best = MODEL_BUDGETS.get(phase, (1, 1.0) if phase in EARLY_PHASES else (6, 2.2))
    run = resume_model_study(directory, f"runs={run_count}")
    assert run.result.state == "finished", run.result.reason
    assert_no_work_repeated(before, read_records(directory))
    assert run.status["best"] == pytest.approx(best)
    reset_steps = [reset.duty for reset in run.history.get_all(records.ConversationReset)]
    assert reset_steps == RESET_STEPS.get(name, [])
    replies = [record for record in before if isinstance(record, records.Reply)]
    requests = [ParsedRequest.from_body(body) for body in run.requests]
    repeated = {(reply.duty, reply.turn) for reply in replies} & {
        (request.duty, request.turn) for request in requests
    }
    assert repeated == {(step_name, 0) for step_name in reset_steps}


@pytest.mark.bubblewrap
@pytest.mark.parametrize("name", CATALOGUE_STUDIES)
def test_catalogue_study_resumes_without_repeating_work(name, copy_study, release_outputs):
    directory = copy_study(name)
    before, is_early = read_records(directory), name.removeprefix("catalogue-") in EARLY_PHASES
    result = resume_catalogue_study(directory, f"runs={1 if is_early else 4}")
    assert result.state == "finished", result.reason
    assert_no_work_repeated(before, read_records(directory))
    status, expected = read_status(directory), release_outputs["catalogue-finished"]["status"]
    assert {run["outcome"] for run in status["runs"]} == {"valid"}
    assert status["best"] == pytest.approx(expected["baseline" if is_early else "best"])


@pytest.mark.parametrize("name", ["model-finished", "catalogue-finished"])
def test_migration_keeps_finished_study_and_exported_tree(
    name, copy_study, release_outputs, tmp_path
):
    directory = copy_study(name)
    before, old_prompts = read_records(directory), Prompts.load_frozen(directory).sources
    assert invoke_cli("export", directory, tmp_path / "before").exit_code == 0
    history = migrate_directory(directory)
    after = read_records(directory)
    assert len(after) == len(before) + 1
    assert_no_work_repeated(before, after)
    assert_contains(read_status(directory), release_outputs[name]["status"])
    backups = (directory / "prompts-format-1").iterdir()
    assert {path.name: path.read_text() for path in backups} == old_prompts
    assert history.frozen.prompt_hashes == Prompts.load_current().compute_hashes()
    assert invoke_cli("export", directory, tmp_path / "after").exit_code == 0
    best_version = history.get_all(records.Adoption)[-1].output.baseline
    measured_tree = run_git(directory / "repo.git", "rev-parse", f"{best_version}^{{tree}}")
    for export_name in ("before", "after"):
        assert run_git(tmp_path / export_name, "rev-parse", "HEAD^{tree}") == measured_tree
    migrate_directory(directory)
    assert read_records(directory) == after


def test_migration_builds_parts_and_missing_cells(copy_study):
    directory = copy_study("model-cells")
    history, repository = migrate_directory(directory), Repository(directory)
    versions = {version.key: version for version in history.get_all(records.CodeVersion)}
    repair, cell = versions["r1a-repair"], versions["r1a-no-p1"]
    assert (repair.parent, cell.parent, cell.omitted_factor) == ("base", "r1a-repair", "p1")
    assert repair.cells["p1"] == cell.commit != versions["r1a"].cells["p1"]
    source = repository.load_program(repair.commit)["initial.py"]
    without_p2 = source.replace(b"R1A_P2 = True", b"R1A_P2 = False")
    assert without_p2 != source
    for commit in (repair.cells["p2"], repair.parts["p1"]):
        assert dict(repository.load_program(commit)) == {"initial.py": without_p2}
    chain = run_git(repository.path, "rev-list", "--reverse", repair.parts["p2"])
    assert chain == [versions["base"].commit, *repair.parts.values()]
    assert repository.load_program(repair.parts["p2"]).tree_id == repair.fingerprint
    for version in versions.values():
        assert [version.fingerprint] == run_git(
            repository.path, "rev-parse", f"{version.key}^{{tree}}"
        )


@pytest.mark.parametrize(
    "source",
    [
        b"R1A_P1: bool = True  # True\r\n",
        b"\xef\xbb\xbfR1A_P1 = True\n",
        "x = 'True \u00e9\u00e9\u00e9'; R1A_P1 = True\n".encode(),
        "# coding: latin-1\nx = '\u00e9\u00e9\u00e9\u00e9'; R1A_P1 = True; y = True\n".encode(
            "latin-1"
        ),
    ],
)
def test_disable_factor_changes_only_the_switch_value(source):
    files = disable_factor({"notes.md": b"R1A_P1 = True", "a.py": source}, "r1a", "p1")
    expected = source.replace(b"= True", b"= False", 1)
    assert files == {"notes.md": b"R1A_P1 = True", "a.py": expected}


@pytest.mark.bubblewrap
def test_finished_model_study_reopens_with_more_runs(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    before, status = read_records(tmp_path / "study"), read_status(tmp_path / "study")
    assert len(before) == 171
    assert (status["state"], status["best"], len(status["runs"])) == ("finished", 2.45, 8)
    run = StudyRun(ScriptedTeam(), tmp_path, "task=planted", "runs=7")
    assert (run.result.state, run.status["runs_used"]) == ("finished", 7)
    assert run.status["best"] > 2.45
    assert_no_work_repeated(before, read_records(run.directory))


@pytest.mark.bubblewrap
def test_finished_catalogue_study_reopens_with_its_adopted_methods(copy_study):
    directory = copy_study("catalogue-finished")
    assert resume_catalogue_study(directory, "runs=5", "until=round_2").state != "stopped"
    status = read_status(directory)
    first, second = ({factor["name"] for factor in p["factors"]} for p in status["protocols"])
    assert second and first.isdisjoint(second)
    assert status["runs"][-1]["score"] == pytest.approx(status["best"])


@pytest.mark.bubblewrap
def test_failed_baseline_is_refunded_and_can_be_fixed(copy_study, tmp_path, monkeypatch):
    directory = copy_study("failed-baseline")
    (refund,) = (record for record in read_records(directory) if record.kind == "run_refunded")
    assert (refund.key, refund.baseline_failed) == ("base-1", True)
    status = read_status(directory)
    assert status["runs_used"] == 0 and "ValueError" in status["reason"]
    monkeypatch.chdir(tmp_path)
    shutil.copytree(PLANTED_TASK, "planted")
    run = resume_model_study(directory, "until=baseline")
    assert (run.status["baseline"], run.status["runs_used"]) == (1.0, 1)


KILL_SCRIPT = """
import os, sys
from itertools import count
from pathlib import Path
from inforsi.ledger import LedgerWriter
from inforsi.pipeline.runner.migration import migrate_study

def kill_at_event(event, arguments):
    is_write = event in ("os.rename", "os.remove", "os.mkdir", "subprocess.Popen") or (
        event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    )
    if is_write and next(event_numbers) == kill_number:
        os.kill(os.getpid(), 9)

event_numbers, kill_number = count(), 0
while not (pid := os.fork()) or os.waitpid(pid, 0)[1] == 9:
    if not pid:
        sys.addaudithook(kill_at_event)
        LedgerWriter(Path(sys.argv[1]), migrate_study)
        os._exit(0)
    kill_number += 4
print(kill_number // 4)
"""


def test_migration_survives_repeated_kills(copy_study):
    """Each attempt is killed 4 writes later than the last, until one commits. None closes."""
    directory = copy_study("model-repair-partial")
    before, old_prompts = read_records(directory), Prompts.load_frozen(directory).sources
    kill_count = subprocess.check_output([sys.executable, "-c", KILL_SCRIPT, directory])
    assert int(kill_count) >= 10
    after = read_records(directory)
    assert [record.kind for record in after[len(before) :]] == ["conversation_reset", "notice"]
    assert_no_work_repeated(before, after)
    assert after[0].prompt_hashes == Prompts.load_frozen(directory).compute_hashes()
    backups = (directory / "prompts-format-1").iterdir()
    assert {path.name: path.read_text() for path in backups} == old_prompts
    candidate = migrate_directory(directory).get(records.CodeVersion, "r1a")
    assert len(Repository(directory).load_program(candidate.cells["p2"])) == 1


def test_writer_without_study_migration_refuses_format_1(copy_study):
    directory = copy_study("model-finished")
    content = (directory / "ledger.duckdb").read_bytes()
    with pytest.raises(LedgerError, match="earlier ledger format"):
        LedgerWriter(directory)
    assert (directory / "ledger.duckdb").read_bytes() == content


def test_study_locked_by_released_version_is_readable_and_not_written(copy_study):
    directory = copy_study("model-cells")
    (directory / "writer.lock").write_text("process 1 on cluster")
    files = read_files(directory)
    with (directory / "writer.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(LedgerError, match="being run by process 1 on cluster"):
            migrate_directory(directory)
        assert read_status(directory)["state"] == "running"
    assert read_files(directory) == files


def test_newer_format_is_refused_unchanged(copy_study):
    directory = copy_study("model-finished")
    with duckdb.connect(directory / "ledger.duckdb") as connection:
        connection.execute("UPDATE format SET version = 3")
    files = read_files(directory)
    for open_ledger in (migrate_directory, Ledger.open):
        with pytest.raises(LedgerError, match="has ledger format 3"):
            open_ledger(directory)
    assert read_files(directory) == files


@pytest.mark.bubblewrap
def test_read_only_directory_without_lock_files_is_readable(copy_study, tmp_path):
    directory = copy_study("model-closing")
    (directory / "writer.lock").unlink()
    for command, *arguments in (
        ("status",),
        ("sql", "SELECT * FROM effects"),
        ("report", "--out", tmp_path / "report.html"),
        ("export", tmp_path / "export"),
    ):
        process = run_read_only(directory, command, directory, *arguments)
        assert process.returncode == 0, process.stderr
    assert (
        len(run_git(tmp_path / "export", "rev-list", "HEAD")) == 3
    )  # The baseline and 2 adoptions.


@pytest.mark.parametrize(
    ("deleted_paths", "evidence"),
    [([], "calls/r0-"), (["calls"], "runs/base-2"), (["calls", "runs"], "the tag r1a")],
)
def test_older_ledger_file_is_detected_without_watermark(
    copy_study, archive_directory, deleted_paths, evidence
):
    directory = copy_study("model-implement-submitted")
    shutil.copy(archive_directory / "model-baseline/study/ledger.duckdb", directory)
    for name in deleted_paths:
        shutil.rmtree(directory / name)
    (directory / WAL).unlink()
    files = read_files(directory)
    for open_ledger in (migrate_directory, Ledger.open):
        with pytest.raises(LedgerError, match=evidence):
            open_ledger(directory)
    assert read_files(directory) == files


def test_report_stamp_is_evidence_of_loss_and_early_tag_is_not(copy_study):
    directory = copy_study("model-implement-partial")
    shutil.copy(directory / "repo.git/refs/tags/base", directory / "repo.git/refs/tags/r1a")
    assert invoke_cli("report", directory).exit_code == 0
    assert read_status(directory)["state"] == "stopped"
    for name in ("calls", "repo.git"):
        shutil.rmtree(directory / name)
    (directory / WAL).unlink()
    with pytest.raises(LedgerError, match=r"report\.html shows"):
        Ledger.open(directory)


def test_key_renames_apply_at_any_depth_of_their_kind(monkeypatch):
    monkeypatch.setitem(migration.KEY_RENAMES, "first", {"old": "new"})
    body = json.dumps({"key": "k", "old": "old", "inputs": {"cells": [{"old": 1}]}})
    (row,) = migration.migrate_rows(
        [migration.Row(1, "first", "k", body), migration.Row(2, "second", "k", body)]
    )
    assert json.loads(row.body) == {"key": "k", "new": "old", "inputs": {"cells": [{"new": 1}]}}


def test_user_prompt_with_switches_is_refused_before_migration(copy_study, tmp_path, monkeypatch):
    directory, prompt_path = copy_study("model-propose"), tmp_path / "conf/prompts/implement.md"
    prompt_path.parent.mkdir(parents=True)
    prompt_path.write_text("Define {{ switches }}.")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(inforsi.Stopped, match=r"implement\.md uses `switches`"):
        migrate_directory(directory)
    prompt_path.unlink()
    migrate_directory(directory)
    assert "commits.md" in (directory / "prompts/implement.md").read_text()


@pytest.mark.bubblewrap
def test_released_study_replays_without_being_changed(copy_study, tmp_path):
    directory = copy_study("model-finished")
    files_before = read_files(directory)
    overrides = (f"task={PLANTED_TASK}", f"root={tmp_path}", "sandbox=local")
    result = invoke_cli("replay", directory, *overrides)
    assert result.exit_code == 0 and "matched the recording" in result.output, result.output
    assert read_files(directory) == files_before
