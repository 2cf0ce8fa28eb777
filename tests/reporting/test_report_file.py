"""Writing report.html, during and after a study."""

import shutil
import threading
import time

import pytest

import inforsi
from inforsi.eval.loopback import ModelServer
from inforsi.eval.scripted import ScriptedTeam
from inforsi.pipeline.reporting.report import details
from tests.study.running import build_overrides

pytestmark = pytest.mark.bubblewrap


def resume_study(directory):
    return inforsi.run_study(directory, None, threading.Event())


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_report_updates_during_study_and_at_exit(tmp_path):
    page, stop_event, page_snapshots = tmp_path / "study" / "report.html", threading.Event(), []

    def handle_request(request):
        while not (page.is_file() and "drafting entries" in (text := page.read_text("utf-8"))):
            time.sleep(0.05)
        page_snapshots.append(text)
        stop_event.set()
        return ScriptedTeam()(request)

    with ModelServer(handle_request) as server:
        config = inforsi.configure(*build_overrides(server, tmp_path, "researchers=1"))
        result = inforsi.run_study(page.parent, config, stop_event)
    assert result.state == "interrupted"
    assert ">running<" in page_snapshots[0]
    assert page_snapshots[0].endswith("</html>")
    assert "Stopped by the user" in page.read_text("utf-8")
    assert not list(page.parent.glob(".report*"))


def test_resume_rewrites_only_stale_report(study_copy):
    page = study_copy / "report.html"
    before, text = page.stat().st_ino, page.read_bytes()
    resume_study(study_copy)
    assert page.stat().st_ino == before
    page.write_text("<!doctype html>stale")
    resume_study(study_copy)
    assert page.read_bytes() == text


def test_report_write_error_does_not_stop_study(study_copy, capsys):
    (study_copy / "report.html").unlink()
    (study_copy / "report.html").mkdir()
    assert resume_study(study_copy).state == "finished"
    assert "report.html could not be written" in capsys.readouterr().err


def test_cached_pictures_require_no_sandbox(study_copy, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "inforsi.pipeline.sandbox.bubblewrap.get_unavailable_reason", lambda: "bwrap is missing"
    )
    assert "lacks a picture" not in cli("report", study_copy)
    assert (study_copy / "report.html").read_text("utf-8").count("<img src=") == 3
    shutil.rmtree(study_copy / "pictures")
    assert "bwrap is missing" in cli("report", study_copy)
    assert "Not drawn yet" in (study_copy / "report.html").read_text("utf-8")


def test_out_option_renders_pictures_without_modifying_study(study_copy, cli, tmp_path):
    shutil.rmtree(study_copy / "pictures")
    before, output_path = read_files(study_copy), tmp_path / "new folder" / "报告.html"
    cli("report", study_copy, "--out", output_path)
    assert output_path.read_bytes() == (study_copy / "report.html").read_bytes()
    assert "ends in .html" in cli(
        "report", study_copy, "--out", study_copy / "ledger.duckdb", expected_exit_code=1
    )
    assert read_files(study_copy) == before


def test_report_shows_picture_failure(study_copy, cli):
    shutil.rmtree(study_copy / "pictures")
    (study_copy / "task" / "picture.py").write_text("raise SystemExit(1)")
    cli("report", study_copy)
    assert "picture.py failed" in (study_copy / "report.html").read_text("utf-8")


def test_report_omits_early_round_details_without_full(study_copy, cli, monkeypatch):
    monkeypatch.setattr(details, "MAX_DETAILED_PROTOCOLS", 2)
    cli("report", study_copy)
    default_page = (study_copy / "report.html").read_text("utf-8")
    assert 'id="run-r1a-1"' in default_page
    assert "planted crash" not in default_page
    assert "Rounds before 3 are in brief" in default_page
    cli("report", study_copy, "--full")
    assert "planted crash" in (study_copy / "report.html").read_text("utf-8")
