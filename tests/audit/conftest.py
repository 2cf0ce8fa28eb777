import shutil

import pytest

from tests.audit.support import invoke_cli


@pytest.fixture(autouse=True)
def no_live_judge(monkeypatch):
    for variable in ("TYPESAFE_API_KEY", "TYPESAFE_BASE_URL"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture(scope="session")
def replayed_fixture(tmp_path_factory):
    root = tmp_path_factory.mktemp("fixture")
    result = invoke_cli("replay", "unclaimed-idea", f"root={root}", "sandbox=local")
    assert result.exit_code == 0, result.output
    return root / "unclaimed-idea-replay"


@pytest.fixture
def study(replayed_fixture, tmp_path):
    return shutil.copytree(replayed_fixture, tmp_path / "我的 study")
