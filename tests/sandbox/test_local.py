import platform
import subprocess
import sys
import venv
from importlib.metadata import version
from pathlib import Path
from threading import Event

import pytest

from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.sandbox import (
    describe_environment_drift,
    interpreter,
    load_default_settings,
    open_sandbox,
    prepare_environment,
)
from tests.sandbox.conftest import SandboxHarness
from tests.sandbox.support import create_task

LOCAL = load_default_settings("local")


def freeze_environment(directory, files):
    return prepare_environment(LOCAL, create_task(directory, files), "study", Event())


def test_host_versions_are_frozen_and_drift_is_reported(tmp_path):
    pins = (
        "\ufeff# pins\r\n--require-hashes\r\nNumPy==1.0 \\\r\n  --hash=sha256:00  # why\r\n\r\n"
        "absent==1; python_version < '3'\r\n"
    )
    frozen = freeze_environment(tmp_path, {"requirements.txt": pins})
    assert frozen == {"python": platform.python_version(), "packages": {"numpy": version("numpy")}}
    assert describe_environment_drift(LOCAL, frozen) is None
    notice = describe_environment_drift(
        LOCAL, {**frozen, "packages": {"numpy": "0.9", "absent": "2"}}
    )
    assert f"numpy was 0.9 and is {version('numpy')}; absent was 2 and is missing" in notice


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"requirements.txt": "numpy\nnot-installed==1"}, "needs not-installed,"),
        ({"requirements.txt": "-r more.txt"}, "'-r more.txt'"),
        ({"Dockerfile": "FROM scratch"}, "its own Dockerfile"),
    ],
)
def test_unsupported_task_error_recommends_docker(tmp_path, files, cause):
    with pytest.raises(Stopped, match=f"{cause}.*sandbox=docker"):
        freeze_environment(tmp_path, files)


@pytest.mark.parametrize("cause", ["not installed", "no namespaces"])
def test_only_trusted_code_runs_without_bubblewrap(tmp_path, monkeypatch, cause):
    monkeypatch.setenv("PATH", str(tmp_path))
    if cause == "no namespaces":
        (tmp_path / "bwrap").write_text("#!/bin/sh\necho no namespaces >&2; exit 1")
        (tmp_path / "bwrap").chmod(0o755)
    with pytest.raises(Stopped, match=f"{cause}.*install bubblewrap.*sandbox=docker"):
        open_sandbox(LOCAL, {}, trusted=False)
    harness = SandboxHarness("unconfined", tmp_path)
    harness.sandbox = open_sandbox(LOCAL, {}, trusted=True)
    harness.assert_succeeds("import numpy")


@pytest.mark.bubblewrap
def test_trusted_code_is_confined_with_bubblewrap(tmp_path):
    harness = SandboxHarness("local", tmp_path)
    harness.sandbox = open_sandbox(LOCAL, {}, trusted=True)
    harness.assert_succeeds("import os, numpy; assert os.getppid() == 1")


@pytest.mark.bubblewrap
def test_project_files_in_virtual_environment_are_hidden(tmp_path):
    venv.create(tmp_path, symlinks=True)
    (packages,) = tmp_path.glob("lib/*/site-packages")
    hidden = [tmp_path / ".env", tmp_path / "lib/own.py", packages / "inforsi/heldout"]
    for path in (*hidden, packages / "offered.py"):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    check = f"import os, offered; assert not any(map(os.path.exists, {list(map(str, hidden))}))"
    controller = (
        f"import os, site, sys; os.umask(0o077); sys.path.remove({str(packages)!r})\n"
        f"for path in {interpreter.get_package_directories()}: site.addsitedir(path)\n"
        "from pathlib import Path; from tests.sandbox.conftest import SandboxHarness\n"
        f"sys.path.append({str(packages)!r})\n"
        f"SandboxHarness('local', Path(sys.prefix)).assert_succeeds({check!r})"
    )
    subprocess.run(
        [tmp_path / "bin/python", "-c", controller], cwd=Path(__file__).parents[2], check=True
    )


def test_local_sandbox_does_not_import_docker():
    code = "import sys, inforsi.pipeline.sandbox; sys.exit('docker' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
