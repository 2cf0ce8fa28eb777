"""Progress output of the installed `inforsi` command."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import inforsi
from inforsi.eval.loopback import ModelServer
from inforsi.eval.scripted import ScriptedTeam
from tests.reporting.support import FaultInjectingTeam
from tests.study.running import build_overrides

pytestmark = pytest.mark.bubblewrap


@contextmanager
def start_study_process(team, root, *overrides, **popen_options):
    with ModelServer(team) as server:
        overrides = build_overrides(server, root, "researchers=1", *overrides)
        argv = [Path(sys.executable).with_name("inforsi"), "run", *overrides]
        with subprocess.Popen(argv, **popen_options) as process:
            try:
                yield process
            finally:
                process.kill()


def test_progress_writes_plain_lines_to_pipe(tmp_path):
    overrides = ("runs=3", "confirm_runs=1")
    with start_study_process(
        FaultInjectingTeam(), tmp_path, *overrides, stderr=subprocess.PIPE
    ) as process:
        lines = process.stderr.read().decode()
    assert re.match(r"Study study-\w+: 1 researcher on scripted\nBudget: 3 runs", lines)
    for expected in ("2 closing runs", "Run r1a-1: crashed", "Adopted r1a-repair, a gain of +1.5"):
        assert expected in lines
    assert "\x1b" not in lines
    with start_study_process(
        FaultInjectingTeam(), tmp_path, "advice=Look again", stderr=subprocess.PIPE
    ) as process:
        assert process.stderr.read().decode() == "Amended: advice=Look again\n"


@pytest.mark.parametrize("reader", ["closed", "blocked"])
def test_study_finishes_with_closed_or_full_pipe(tmp_path, reader):
    read_descriptor, write_descriptor = os.pipe()
    with (
        os.fdopen(read_descriptor, "rb") as read_end,
        os.fdopen(write_descriptor, "wb", buffering=0) as pipe,
    ):
        if reader == "closed":
            read_end.close()
        else:
            os.set_blocking(write_descriptor, False)
            while pipe.write(b"."):
                pass
            os.set_blocking(write_descriptor, True)
        with start_study_process(ScriptedTeam(), tmp_path, "runs=1", stderr=pipe) as process:
            assert process.wait() == 0
    with inforsi.Ledger.open(tmp_path / "study") as ledger:
        assert inforsi.status(ledger)["state"] == "finished"


def test_live_panel_and_status_show_current_activity(tmp_path, cli):
    released = threading.Event()

    class BlockingTeam(FaultInjectingTeam):
        def handle_implement(self, request):
            released.wait()
            return super().handle_implement(request)

    master_descriptor, slave_descriptor = pty.openpty()
    popen_options = {
        "stderr": slave_descriptor,
        "env": os.environ | {"TERM": "xterm", "COLUMNS": "300"},
    }
    with (
        os.fdopen(master_descriptor, "rb", buffering=0) as terminal_reader,
        os.fdopen(slave_descriptor, "rb"),
        start_study_process(
            BlockingTeam(), tmp_path, "max_tokens=900000", **popen_options
        ) as process,
    ):
        try:
            terminal_output = b""
            while b"implementing r1a, turn 1" not in terminal_output:
                terminal_output += terminal_reader.read(1 << 16)
            status_text = cli("status", tmp_path / "study")
            now = json.loads(cli("status", tmp_path / "study", "--json"))["now"]
            process.send_signal(signal.SIGINT)
            threading.Thread(target=drain_terminal, args=(master_descriptor,), daemon=True).start()
            assert process.wait() == 130
        finally:
            released.set()
    assert all(
        text in terminal_output for text in (b"1 of 13", b"of 900,000", b"[bold red]rich[/]")
    )
    assert b"\x1b]0;title" not in terminal_output
    assert "experimenter: implementing r1a, turn 1" in status_text
    assert [call["step"] for call in now["calls"]] == ["r1a-code"]


def drain_terminal(master_descriptor):
    with os.fdopen(os.dup(master_descriptor), "rb") as stream, suppress(OSError):
        stream.read()
