import os
import signal
from pathlib import Path

import psutil
import pytest

from inforsi.eval.loopback import ModelServer
from inforsi.eval.scripted import ParsedRequest, ScriptedTeam
from tests.sweep.support import (
    CHECKOUT,
    DOIT,
    INFORSI,
    BlockingTeam,
    build_study_overrides,
    have_exited,
    read_comparison,
    read_status,
    run_command,
    start_command,
    wait_until,
)

pytestmark = pytest.mark.bubblewrap
SUBMITIT = "hydra/launcher=submitit_local"
API_KEY = "sk-never-on-disk"


def is_propose_request(request):
    return ParsedRequest.from_body(request).phase == "propose"


def get_worker_process(study):
    return psutil.Process(int((study / "writer.lock").read_text().split()[1]))


def test_killed_sweep_resumes_only_unfinished_studies(tmp_path):
    root = tmp_path / "我的 studies"
    team = BlockingTeam(
        lambda request: request["model"] == "blocked" and is_propose_request(request)
    )
    environment = os.environ | {"TRIAL_KEY": API_KEY}
    with ModelServer(team) as server:
        overrides = ["model.name=free,blocked", "seed=range(1,5)", "model.api_key_env=TRIAL_KEY"]
        argv = [*DOIT, "-m", *build_study_overrides(server, *overrides, f"root={root}")]
        sweep = start_command(argv, CHECKOUT, env=environment)
        wait_until(lambda: len(team.blocked_requests) == 4)
        wait_until(lambda: len(list(root.glob("sweep-*/.endings/*.json"))) == 4)
        descendants = psutil.Process(sweep.pid).children(recursive=True)
        sweep.kill()
        sweep.communicate()
        wait_until(lambda: have_exited(descendants))
        finished = {path: path.read_bytes() for path in root.glob("*free*/ledger.duckdb")}
        team.released.set()
        exit_code, output = run_command(argv, CHECKOUT, env=environment)
        request_count = len(server.requests)
        rerun = run_command(argv, CHECKOUT)
        assert len(server.requests) == request_count

    assert exit_code == 0 and "8 studies, 4 to run" in output
    assert "8 of 8 studies are done" in output
    assert rerun[0] == 0 and "0 to run" in rerun[1]
    assert len(finished) == 4
    assert all(path.read_bytes() == content for path, content in finished.items())
    names = [
        f"s-model.name-{model}-seed-{seed}" for model in ("blocked", "free") for seed in range(1, 5)
    ]
    assert sorted(path.name for path in root.glob("s-*")) == names
    studies = [read_status(root / name) for name in names]
    assert {(study["state"], study["best"]) for study in studies} == {("finished", 2.35)}
    assert len({study["id"] for study in studies}) == 8
    assert [study["seed"] for study in studies] == [1, 2, 3, 4] * 2
    # Only the four requests in flight at the kill were sent twice.
    assert request_count == sum(study["usage"]["requests"] for study in studies) + 4
    comparison_data = read_comparison(root)
    groups = comparison_data["groups"]
    assert [(group["counted"], group["best"]["mean"]) for group in groups] == [(4, 2.35)] * 2
    usage = studies[4]["usage"]
    assert comparison_data["rows"][0]["tokens"] == usage["input_tokens"] + usage["output_tokens"]
    assert comparison_data["rows"][0]["runs_to_best"] == 2
    assert server.request_metadata[0].headers["authorization"] == f"Bearer {API_KEY}"
    assert not any(
        API_KEY.encode() in path.read_bytes() for path in root.rglob("*") if path.is_file()
    )
    assert not {"multirun", "outputs"} & {path.name for path in CHECKOUT.iterdir()}


@pytest.mark.parametrize(
    ("launcher", "send_signal", "expected_exit_code"),
    [
        ("hydra.launcher.n_jobs=2", lambda pid: os.killpg(pid, signal.SIGINT), 130),
        ("hydra.launcher.n_jobs=1", lambda pid: os.kill(pid, signal.SIGTERM), 130),
        (SUBMITIT, lambda pid: os.kill(pid, signal.SIGKILL), -signal.SIGKILL),
    ],
    ids=["ctrl-c", "sigterm", "submitit-sigkill"],
)
def test_signal_to_sweep_stops_its_studies(tmp_path, launcher, send_signal, expected_exit_code):
    worker_count = 1 if launcher.endswith("=1") else 2
    team = BlockingTeam()
    with ModelServer(team) as server:
        sweep = start_command(
            [*INFORSI, "-m", *build_study_overrides(server, "seed=1,2", launcher)], tmp_path
        )
        wait_until(lambda: len(team.blocked_requests) == worker_count)
        descendants = psutil.Process(sweep.pid).children(recursive=True)
        send_signal(sweep.pid)
        output = sweep.communicate()[0]
        wait_until(lambda: have_exited(descendants))
        team.released.set()
    assert sweep.returncode == expected_exit_code and "Traceback" not in output
    assert len(server.requests) == worker_count
    reasons = [read_status(study)["reason"] for study in tmp_path.glob("studies/s-*")]
    assert len(reasons) == worker_count
    assert all("Stopped by the user" in reason for reason in reasons)
    assert expected_exit_code < 0 or "0 of 2 studies are done" in output
    assert [path.name for path in tmp_path.iterdir()] == ["studies"]


def test_rejected_and_killed_studies_do_not_stop_remaining_study(tmp_path):
    team = BlockingTeam()
    (tmp_path / "studies/s-seed-1").mkdir(parents=True)
    (tmp_path / "studies/s-seed-1/thesis.tex").write_text("mine")
    with ModelServer(team) as server:
        argv = [*INFORSI, "-m", *build_study_overrides(server, "seed=1,2,3", "until=round_zero")]
        sweep = start_command(argv, tmp_path)
        wait_until(lambda: len(team.blocked_requests) == 2)
        duplicate = run_command(argv, tmp_path)
        get_worker_process(tmp_path / "studies/s-seed-2").kill()
        team.released.set()
        output = sweep.communicate()[0]
    assert duplicate[0] == 1 and "is already running" in duplicate[1]
    rows = read_comparison(tmp_path / "studies")["rows"]
    assert [row["state"] for row in rows] == ["stopped", "stopped", "reached_until"]
    assert sweep.returncode == 1 and "1 of 3 studies are done" in output
    assert "holds files and no ledger" in output and "killed by signal 9" in output


def test_preempted_submitit_job_resumes_from_ledger(tmp_path):
    team = BlockingTeam(is_propose_request)
    with ModelServer(team) as server:
        sweep = start_command(
            [*INFORSI, "-m", *build_study_overrides(server, "seed=1", SUBMITIT)], tmp_path
        )
        wait_until(lambda: team.blocked_requests)
        get_worker_process(tmp_path / "studies/s-seed-1").parent().send_signal(signal.SIGUSR2)
        wait_until(lambda: len(team.blocked_requests) == 2)
        team.released.set()
        output = sweep.communicate()[0]
    study = read_status(tmp_path / "studies/s-seed-1")
    assert sweep.returncode == 0, output
    assert study["state"] == "finished" and len(server.requests) == study["usage"]["requests"] + 1


def test_sweep_rerun_amends_runs_and_rejects_changed_frozen_key(tmp_path):
    Path(tmp_path, "random.py").write_text("raise SystemExit('imported by mistake')")
    with ModelServer(ScriptedTeam()) as server:
        argv = [*INFORSI, "-m", *build_study_overrides(server, "seed=1")]
        assert run_command([*argv, "runs=1"], tmp_path)[0] == 0
        rejected = run_command([*argv, "researchers=2"], tmp_path)
        assert run_command(argv, tmp_path)[0] == 0
    assert rejected[0] == 1 and "frozen with researchers=1" in rejected[1]
    assert read_status(tmp_path / "studies/s-seed-1")["runs_used"] == 2
