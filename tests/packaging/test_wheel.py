import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from inforsi.eval.loopback import ModelServer
from inforsi.eval.scripted import PLANTED_TASK, ScriptedTeam
from tests.sweep.support import CHECKOUT, read_status, run_command

PACKAGES = ("conf", "eval", "ledger", "pipeline", "solvers", "tasks")
IGNORE_CACHES = shutil.ignore_patterns("__pycache__", ".*_cache", "*.egg-info")


@pytest.fixture(scope="module")
def unpacked_wheel(tmp_path_factory):
    """The source directory, and the directory into which its wheel is unpacked."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for package in (*PACKAGES, "src"):
        shutil.copytree(CHECKOUT / package, source / package, symlinks=True, ignore=IGNORE_CACHES)
    for name in ("pyproject.toml", "README.md", "Dockerfile"):
        shutil.copy(CHECKOUT / name, source)
    # Simulate a checkout without symbolic links.
    for package in PACKAGES:
        (source / "src/inforsi" / package).unlink()
    uv = shutil.which("uv") or CHECKOUT / ".uv/bin/uv"
    subprocess.run([uv, "build", "--quiet", "--wheel", "--python", sys.executable], cwd=source)
    (wheel,) = source.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    return source, site


def test_wheel_contains_every_source_file(unpacked_wheel):
    source, site = unpacked_wheel
    files = [path for package in PACKAGES for path in (source / package).rglob("[!.]*")]
    missing = [path for path in files if not (site / "inforsi" / path.relative_to(source)).exists()]
    assert len(files) > 100 and not missing


@pytest.mark.bubblewrap
def test_wheel_runs_user_sweep_in_working_directory(unpacked_wheel, tmp_path):
    site = unpacked_wheel[1]
    shutil.copytree(PLANTED_TASK, tmp_path / "我的 task")
    program = "import inforsi.cli, inforsi.pipeline as p; print(p.__file__); inforsi.cli.main()"
    with ModelServer(ScriptedTeam()) as server:
        for name, text in {
            "study/mine.yaml": "task: 我的 task\nmodel: lab\nsandbox: local\nresearchers: 1\n",
            "model/lab.yaml": f"name: scripted\nbase_url: {server.base_url}\n",
            "sweep/once.yaml": "study: mine\nhydra: {sweeper: {params: {seed: [3]}}}\n",
            "prompts/advice.md": "House rule: {{ advice }}",
        }.items():
            (tmp_path / "conf" / name).parent.mkdir(parents=True)
            (tmp_path / "conf" / name).write_text(text, encoding="utf-8")
        argv = [sys.executable, "-c", program, "run", "sweep=once", "runs=2", "advice=be brief"]
        environment = os.environ | {"PYTHONPATH": str(site)}
        exit_code, output = run_command([*argv, "confirm_runs=0"], tmp_path, env=environment)
    assert exit_code == 0 and f"{site}/inforsi/pipeline" in output, output
    assert "replaces the bundled advice.md" in output
    assert "House rule: be brief" in str(server.requests[0])
    assert read_status(tmp_path / "studies/mine-lab-seed-3")["best"] == 2.35
    assert (tmp_path / "studies/mine-lab-seed-3/report.html").is_file()
