import json
import shutil
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def archive_directory(tmp_path_factory):
    """The studies of format-1-phases.tar.xz, which release 0.1.0 stored. Never regenerate it.

    Each is one of three studies (scripted models, catalogue, failed baseline) after a stop or a
    SIGKILL. expected.json has that release's `status` and record counts for each.
    """
    directory = tmp_path_factory.mktemp("format-1")
    with tarfile.open(Path(__file__).with_name("format-1-phases.tar.xz")) as archive:
        archive.extractall(directory, filter="data")
    return directory


@pytest.fixture(scope="session")
def release_outputs(archive_directory):
    return json.loads((archive_directory / "expected.json").read_text())


@pytest.fixture
def copy_study(archive_directory, tmp_path):
    return lambda name: shutil.copytree(archive_directory / name / "study", tmp_path / "study")
