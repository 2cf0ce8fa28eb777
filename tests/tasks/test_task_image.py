import subprocess
import uuid
from threading import Event

import pytest

from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.sandbox import load_default_settings, prepare_environment
from inforsi.tasks import ExecutableContent, freeze_task
from tests.study.cli import write_task

pytestmark = pytest.mark.docker

FILES = {
    "score.py": "import helper\n",
    "helper.py": "",
    "labels.json": "[]",
    "heldout/labels.json": "[]",
    "setup.sh": ExecutableContent(b"#!/bin/sh\ntouch /task/built\n"),
    "apt packages.txt": "",
    "data/input.csv": "",
    "data/.env": "KEY=1",
    "support/fixed.py": "",
}


@pytest.fixture
def build_image(tmp_path):
    study_id = f"test-{uuid.uuid4().hex[:8]}"

    def build_task_image(instructions):
        dockerfile = f"ARG BASE_IMAGE\nFROM $BASE_IMAGE\nWORKDIR /task\n{instructions}\n"
        source = write_task(tmp_path / "source", FILES | {"Dockerfile": dockerfile})
        task = freeze_task(str(source), {}, tmp_path / "frozen")
        settings = load_default_settings("docker").model_copy(update={"build_network": "none"})
        return prepare_environment(settings, task, study_id, Event())["image"]

    yield build_task_image
    subprocess.run(["docker", "rmi", "--force", f"inforsi:{study_id}"], capture_output=True)


def test_image_has_only_public_and_explicitly_copied_files(build_image):
    image = build_image(
        "# COPY helper.py ./\n"
        "copy --chown=0:0 requirements.txt \\\r\n# A comment\n  ./setup.sh ./\n"
        'COPY ["apt packages.txt", "./"]\nCOPY *.json ./\nCOPY . .\nRUN ./setup.sh'
    )
    command = ["docker", "run", "--rm", "--network=none", image, "find", "-type", "f"]
    paths = subprocess.check_output(command, text=True).replace("./", "").splitlines()
    assert set(paths) == {
        *("Dockerfile", "requirements.txt", "task.json", "description.md", "apt packages.txt"),
        *("setup.sh", "built", "baseline/initial.py", "data/input.csv", "support/fixed.py"),
    }


@pytest.mark.parametrize("instructions", ["COPY . .\nRUN ./setup.sh", "COPY score.py ./"])
def test_failed_build_lists_excluded_files(build_image, instructions):
    with pytest.raises(Stopped, match=r"(?s)omits the scorer's.*score.py, setup.sh.*COPY.*/\.env"):
        build_image(instructions)
