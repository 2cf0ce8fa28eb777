import shutil
import threading

import pytest
from click.testing import CliRunner

import inforsi
from inforsi.cli import main
from inforsi.eval.loopback import ModelServer
from tests.reporting.support import FaultInjectingTeam, write_task
from tests.study.running import build_overrides


@pytest.fixture(scope="session")
def finished_study(tmp_path_factory):
    """Return the directory of a finished study. Tests must not modify it."""
    root = tmp_path_factory.mktemp("研究 folder")
    overrides = ["researchers=2", "discussions=1", "runs=13", "target=5", "confirm_runs=2"]
    overrides += ["model.price.input=1", "model.price.output=4"]
    with ModelServer(FaultInjectingTeam()) as server:
        overrides = [
            *build_overrides(server, root, *overrides)[1:],
            f"task={write_task(root / 'task')}",
        ]
        config, stop_event = inforsi.configure(*overrides), threading.Event()
        result = inforsi.run_study(root / "study", config, stop_event)
    assert result.state == "finished", result.reason
    return root / "study"


@pytest.fixture
def study_copy(finished_study, tmp_path):
    return shutil.copytree(finished_study, tmp_path / "study")


@pytest.fixture(scope="session")
def cli():
    def invoke_cli(*arguments, expected_exit_code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == expected_exit_code, result.output
        return result.output

    return invoke_cli
