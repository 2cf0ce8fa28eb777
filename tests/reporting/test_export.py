import csv
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from inforsi.pipeline.core.terminal_text import to_single_line
from inforsi.pipeline.reporting.export.export_summary import escape_markdown

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture(scope="module")
def export_directory(finished_study, cli, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("导出") / "best code"
    cli("export", finished_study, output_directory)
    return output_directory


@pytest.mark.bubblewrap
def test_export_commits_only_baseline_and_adopted_parts(export_directory):
    def run_git(*arguments):
        process = subprocess.run(
            ["git", *arguments], cwd=export_directory, capture_output=True, check=True
        )
        assert not process.stderr
        return process.stdout.decode()

    subjects = [line.split(":")[0] for line in run_git("log", "--format=%s").splitlines()]
    assert subjects == ["r3a", "r3a", "r1a", "r1a", "The baseline"]
    assert "return 1.0 + (2) + (0)\n" in run_git("show", "HEAD~2:initial.py")
    assert run_git("show", "HEAD:initial.py") == (export_directory / "initial.py").read_text(
        "utf-8"
    )
    assert run_git("status", "--short", "--untracked-files=no") + run_git("fsck", "--strict") == ""


@pytest.mark.bubblewrap
def test_summary_reports_result_and_escapes_model_text(export_directory):
    html = MARKDOWN.render((export_directory / "SUMMARY.md").read_text("utf-8"))
    for expected in (
        "by 4.25",
        "confirmed",
        "not isolated",
        "need not add up",
        "voided",
        "no gain",
    ):
        assert expected in html
    assert "&lt;script&gt;" in html
    assert not any(tag in html for tag in ("<script", "<img", "<a ", "\x1b"))
    assert html.count("<h1>") == 1
    assert len((export_directory / "NOTES.md").read_text("utf-8").splitlines()) == 2


@pytest.mark.bubblewrap
def test_results_table_includes_discarded_runs(export_directory):
    with (export_directory / "results.tsv").open(encoding="utf-8", newline="") as file:
        rows = {row["run"]: row for row in csv.DictReader(file, dialect="excel-tab")}
    assert [run for run, row in rows.items() if row["status"] == "keep"] == [
        "base-1",
        "r1a-no-p2-1",
        "r3a-1",
    ]
    assert (rows["r1a-1"]["status"], rows["r1a-1"]["score"]) == ("crashed", "")
    assert (rows["r2a-1"]["status"], rows["r2a-1"]["score"]) == ("discard", "1.125")


@given(st.text(st.sampled_from("\\`*_[]()<>|&~$#!-+=:;. \n\x1bab1圆")))
def test_escaped_markdown_parses_as_literal_text(text):
    (line,) = MARKDOWN.parseInline(f"Said: {escape_markdown(text)}.")
    assert [(token.type, token.content) for token in line.children] == [
        ("text", f"Said: {to_single_line(text)}.")
    ]
