"""Commands overwrite no user files, and their output is safe to open and to share."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from inforsi.cli import main
from inforsi.eval.loopback import calling
from inforsi.ledger import LedgerWriter
from inforsi.ledger.records import Outcome, Scored, Stop
from inforsi.pipeline.reporting.export.manifest import read_exported_program
from inforsi.pipeline.reporting.export.standalone import choose_program_directory
from inforsi.pipeline.reporting.privacy import PrivacyPolicy
from inforsi.pipeline.reporting.sql.formats import format_csv, format_json
from inforsi.pipeline.sweep.comparison import Comparison, group_rows
from inforsi.pipeline.sweep.page import write_page
from inforsi.tasks import Command, ExecutableContent, Limits, TaskConfig
from inforsi.tasks.format import layout
from inforsi.tasks.format.writing import write_files
from tests.study.cli import CandidateTeam, copy_case, run_study_cli, write_task
from tests.sweep.test_comparison import make_row

SCORER = """
def score(answer):
    return {"score": answer, "private": {"score": 7654.25, "label": "ochre"}}
"""
PICTURE = "import sys\nopen(sys.argv[-1], 'w').write(open('heldout/labels').read())\n"
CONFLICTING_FILES = {
    "verdict.json": b"1",
    "export.json": b"2",
    "summary.md": b"3",
    "results.tsv/part": b"4",
    "requirements.txt": b"5",
}
PROGRAM = (
    f"def solve():\n    return sum(int(open(path).read()) for path in {list(CONFLICTING_FILES)})\n"
)


def invoke_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def rerun_export(directory):
    """Run the export's command, check that it changes no file, and return its answer."""
    manifest, before = json.loads((directory / "export.json").read_text()), read_files(directory)
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
    subprocess.run(
        manifest["command"], shell=True, cwd=directory, env={"PATH": search_path}, check=True
    )
    assert before.items() <= read_files(directory).items()
    return json.loads((directory / manifest["rerun_output"]).read_text())


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A stopped study with held-out data. Tests must not change it."""
    files = {
        "score.py": SCORER,
        "picture.py": PICTURE,
        "heldout/labels": "<svg/>",
    }
    task = write_task(tmp_path_factory.mktemp("outputs") / "task", files, metric="=2+0")
    run = run_study_cli(task, CandidateTeam(), "until=round_zero")
    assert run.exit_code == 0, run.output
    with LedgerWriter(run.directory) as ledger:
        ledger.append(Stop(reason="The scorer failed.\nKeyError: 'sienna'", by_user=False))
    return run.directory


@pytest.mark.bubblewrap
def test_export_fills_empty_directory_and_preserves_artifact(study, tmp_path, monkeypatch):
    inode = tmp_path.stat().st_ino
    monkeypatch.chdir(tmp_path)
    assert invoke_cli("export", study, ".").exit_code == 0
    assert tmp_path.stat().st_ino == inode
    assert not list(tmp_path.glob(".export*"))
    (tmp_path / "initial.py").write_text("def solve():\n    return 9\n")
    assert rerun_export(tmp_path) == 9
    assert (tmp_path / "results.tsv").read_text().split("\t")[2] == "'=2+0"
    assert not any(b"sienna" in content for content in read_files(tmp_path).values())


@pytest.mark.bubblewrap
def test_failed_export_leaves_directory_empty(study, tmp_path, monkeypatch):
    rename = Path.rename

    def fail_on_manifest(source, target):
        if Path(target).name == "export.json":
            raise OSError("No space left on device")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", fail_on_manifest)
    assert invoke_cli("export", study, tmp_path).exit_code == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.bubblewrap
def test_export_preserves_program_files_with_reserved_names(tmp_path):
    program = {"initial.py": PROGRAM.encode(), **CONFLICTING_FILES}
    task = write_task(tmp_path / "task", {f"baseline/{path}": program[path] for path in program})
    run, output_path = run_study_cli(task, CandidateTeam(), "until=round_zero"), tmp_path / "out"
    assert invoke_cli("export", run.directory, output_path).exit_code == 0
    assert json.loads((output_path / "verdict.json").read_text())["score"] == 15
    assert rerun_export(output_path) == 15
    assert read_exported_program(str(output_path)) == program
    assert not subprocess.check_output(["git", "status", "--short", "-uno"], cwd=output_path)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.py": b"", "lib/solution.json": b"", "requirements.txt": b"numpy"}, "."),
        ({"a.py": b"open('solution.json', 'w')"}, "program"),
        ({"Solution.JSON/a": b""}, "program"),
        ({"requirements.txt": b"scipy"}, "program"),
    ],
)
def test_program_moves_to_subdirectory_only_on_name_conflict(files, expected):
    run = Command(("python",), files, Limits(seconds=1))
    assert choose_program_directory(run, [files], ["solution.json"], b"numpy") == expected


def test_start_from_reads_a_manifest_without_program_directory(tmp_path):
    manifest = {"study": "a", "run": "b", "score": 1, "seed": 1, "command": "", "program": ["a.py"]}
    write_files(
        tmp_path, {"export.json": json.dumps(manifest).encode(), "a.py": ExecutableContent(b"1")}
    )
    program = read_exported_program(str(tmp_path))
    assert (program, type(program["a.py"])) == ({"a.py": b"1"}, ExecutableContent)


class EditingTeam(CandidateTeam):
    def handle_implement(self, request):
        edit = {"old": "def solve():\n    return", "new": self.candidates[0], "path": "initial.py"}
        locations = [{"id": "p1", "file": "initial.py", "where": "solve"}]
        submission = {"summary": "Adds one.", "locations": locations}
        return calling(("edit_file", edit), ("submit_code", submission))


@pytest.mark.shared
@pytest.mark.bubblewrap
def test_export_preserves_encoding_of_edited_latin_1_program(tmp_path):
    task, output_path = copy_case("latin-1", tmp_path), tmp_path / "out"
    team = EditingTeam(candidates=["def solve():\n    return 1 +"])
    run = run_study_cli(task, team)
    assert run.get_status()["best"] == ord("é") + 1, run.output
    assert "LETTER = 'é'" in run.request_text
    invoke_cli("export", run.directory, output_path)
    assert b"LETTER = '\xe9'" in (output_path / "initial.py").read_bytes()


@pytest.mark.bubblewrap
def test_report_out_replaces_only_a_report(study, tmp_path):
    output_path = tmp_path / "index.html"
    output_path.write_text("<!doctype html><p>Mine")
    assert "not an inforsi report" in invoke_cli("report", study, "--out", output_path).output
    assert output_path.read_text() == "<!doctype html><p>Mine"
    output_path.write_text("<!doctype html><!-- study-0123abcd 41 finished 0 -->\n")
    for _ in range(2):
        assert invoke_cli("report", study, "--out", output_path).exit_code == 0


@pytest.mark.parametrize("name", ["a.json", "a.svg"])
def test_solve_replaces_only_its_own_output(tmp_path, name):
    arguments = ["solve", "thomson", "--n=2", "--seconds=0.01", f"--out={tmp_path}/a.json"]
    arguments.append(f"--draw={tmp_path}/a.svg")
    (tmp_path / name).write_text("{}")
    assert "not an earlier output" in invoke_cli(*arguments).output
    assert read_files(tmp_path) == {name: b"{}"}
    (tmp_path / name).unlink()
    assert [invoke_cli(*arguments).exit_code for _ in range(2)] == [0, 0]


@pytest.mark.bubblewrap
def test_private_details_require_full_option(study, tmp_path):
    copy = shutil.copytree(study, tmp_path / "study")
    private_details = ("ochre", "sienna", "<img ")
    invoke_cli("report", copy)
    default_page = (copy / "report.html").read_text()
    for page in (default_page, (study / "report.html").read_text()):
        assert "7654.25" in page
        assert "Held-out score, which no member saw" in page
        assert not [text for text in private_details if text in page]
    assert "The scorer failed." in default_page
    invoke_cli("report", copy, "--full")
    full_page = (copy / "report.html").read_text()
    assert all(text in full_page for text in private_details)
    # A study rewrites report.html unless it starts with the default page's first line.
    assert full_page.partition("\n")[0] != default_page.partition("\n")[0]


@pytest.mark.parametrize(
    ("isolated", "imported", "public", "is_unseen"),
    [
        (True, False, {}, True),
        (False, False, {}, False),
        (True, True, {}, False),
        (True, False, {"score": 0.625}, False),
        (True, False, {"details": {"splits": {"test": 0.625}}}, False),
        (True, False, {"reason": "Test accuracy 0.625"}, False),
    ],
)
def test_heading_claims_unseen_only_if_guaranteed(tmp_path, isolated, imported, public, is_unseen):
    if imported:
        (tmp_path / "support" / "harness-import").mkdir(parents=True)
    task = TaskConfig(name="a", direction="maximize", limits=Limits(seconds=1), isolated=isolated)
    result = Scored(outcome=Outcome.VALID, private={"score": 0.625}, **{"score": 1} | public)
    assert (
        "no member saw" in PrivacyPolicy(tmp_path, task, False).format_heading(result)
    ) == is_unseen


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *((text, f"'{text}") for text in ("=2+0", "+A1", "-2+3", "@SUM(1)", "\t=1", " \n=1")),
        ("\x1b[2J\x9b\r", "\\x1b[2J\\x9b\\r"),
        (-1.5e-9, "-1.5e-09"),
        ("-3", "-3"),
        ("a = 圆\nb", "a = 圆\nb"),
    ],
)
def test_csv_escapes_formulas_and_control_characters(value, expected):
    rows = csv.reader(io.StringIO(format_csv(([str(value)], [(value,)]))))
    assert list(rows) == [[expected], [expected]]


def test_json_is_exact_and_has_no_raw_control_characters():
    text = "=圆\x1b\x7f\x9b\u202e"
    output = format_json(([text], [(text,)]))
    assert json.loads(output) == [{text: text}]
    assert output.replace("\n", "").isprintable()


def test_sweep_page_redacts_stop_reason(tmp_path):
    rows = [
        replace(make_row("a", 1, 0.0, state="stopped"), reason="It failed.\x1b\nKeyError: sienna")
    ]
    page = write_page(Comparison(rows, group_rows(rows)), tmp_path).read_text()
    assert "It failed.\\x1b" in page
    assert "sienna" not in page


@pytest.mark.bubblewrap
def test_export_omits_credentials_frozen_without_filtering(tmp_path):
    files = {f"{name}/.env": "KEY=canary" for name in ("baseline", "support", "data")}
    task = write_task(tmp_path / "task", files, includeFiles=list(files))
    run, output_path = run_study_cli(task, CandidateTeam(), "until=round_zero"), tmp_path / "out"
    # Without this record, the task is as release 0.1.0 froze it.
    (run.directory / "task" / layout.FREEZE_RECORD).unlink()
    assert invoke_cli("export", run.directory, output_path).exit_code == 0
    assert not list(output_path.rglob(".env"))
    assert b"canary" not in subprocess.check_output(["git", "log", "-p"], cwd=output_path)
    assert list(read_exported_program(str(output_path))) == ["initial.py"]
