import json
import subprocess
import uuid
from contextlib import closing
from threading import Event, Timer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inforsi.pipeline.core.errors import Interrupted, Stopped
from inforsi.pipeline.sandbox import (
    JobStartError,
    SandboxUnreachableError,
    Status,
    load_default_settings,
    open_sandbox,
    prepare_environment,
)
from inforsi.pipeline.sandbox.engine import sanitize_container_name
from tests.sandbox.conftest import docker_only
from tests.sandbox.docker_proxy import DockerProxy
from tests.sandbox.support import SLEEP_CODE, create_sandbox, create_task

DOCKER = load_default_settings("docker")
DOCKERFILE_HEADER = "ARG BASE_IMAGE\nFROM $BASE_IMAGE\n"


def run_docker(*arguments):
    return subprocess.run(["docker", *arguments], capture_output=True, text=True).stdout


@pytest.fixture
def build_image(tmp_path_factory):
    study = f"test-{uuid.uuid4().hex[:8]}"

    def build_image(files, stop=None):
        task = create_task(tmp_path_factory.mktemp("task"), files)
        settings = DOCKER.model_copy(update={"build_network": "none"})
        return prepare_environment(settings, task, study, stop or Event())

    build_image.tag = f"inforsi:{study}"
    yield build_image
    run_docker("rmi", "--force", "--no-prune", build_image.tag)


@docker_only
def test_image_is_tagged_and_cached(harness, build_image):
    environment = build_image({"heldout/answers": "42"})
    assert build_image({}) == environment
    assert run_docker("inspect", "-f", "{{.Id}}", build_image.tag).strip() == environment["image"]
    harness.sandbox = open_sandbox(DOCKER, environment, trusted=False)
    harness.assert_succeeds("assert open('/requirements.txt').read() == ''")


@docker_only
def test_custom_dockerfile_context_excludes_held_out_data(harness, build_image):
    dockerfile = DOCKERFILE_HEADER + 'COPY . /task\nENV OWN=1\nENTRYPOINT ["false"]\nCMD ["x"]'
    secrets = dict.fromkeys(("heldout/answers", "validate.py", "ideas.json"), "42")
    environment = build_image({"Dockerfile": dockerfile, ".dockerignore": "!heldout", **secrets})
    harness.sandbox = open_sandbox(DOCKER, environment, trusted=False)
    harness.assert_succeeds("""
        import os
        assert sorted(os.listdir("/task")) == ["Dockerfile", "requirements.txt"]
        assert os.environ["OWN"] == "1"
        """)


@pytest.mark.docker
@pytest.mark.parametrize(
    ("line", "cause"), [("RUN echo $((6 * 7))nd; false", "42nd"), ("FORM x", "FORM")]
)
def test_build_error_names_cause_and_settings(build_image, line, cause):
    with pytest.raises(Stopped, match=f"(?s){cause}.*sandbox.base_image.*sandbox.build_network"):
        build_image({"Dockerfile": DOCKERFILE_HEADER + line})


@pytest.mark.docker
def test_stop_interrupts_build(build_image):
    stop = Event()
    Timer(0.3, stop.set).start()
    with pytest.raises(Interrupted):
        build_image({"Dockerfile": DOCKERFILE_HEADER + "RUN sleep 2; false"}, stop)


@docker_only
def test_start_fails_if_image_has_no_python(harness, build_image):
    environment = build_image({"Dockerfile": DOCKERFILE_HEADER + "ENV PATH=/nowhere"})
    harness.sandbox, job = open_sandbox(DOCKER, environment, trusted=False), harness.create_job("")
    with pytest.raises(JobStartError, match="python"):
        harness.sandbox.start(job)
    assert harness.sandbox.get_status(job) is Status.CREATED


@pytest.mark.docker
def test_missing_image_is_not_rebuilt():
    with pytest.raises(Stopped, match=r"is not in this Docker engine.*name="):
        open_sandbox(DOCKER, {"image": "sha256:" + "0" * 64}, trusted=False)


@docker_only
def test_container_is_unprivileged_and_leaves_no_volume(harness):
    job = harness.create_job(SLEEP_CODE, read_only={"spec": b""})
    harness.sandbox.start(job)
    (container,) = json.loads(run_docker("inspect", job.name))
    harness.sandbox.remove(job)
    host = container["HostConfig"]
    assert (host["CapDrop"], host["ReadonlyRootfs"], host["NanoCpus"]) == (["ALL"], True, 10**9)
    assert {mount["Type"] for mount in container["Mounts"]} == {"volume"}
    assert not {mount["Name"] for mount in container["Mounts"]} & {
        *run_docker("volume", "ls").split()
    }


@docker_only
def test_remote_job_survives_broken_connection(harness, monkeypatch):
    job = harness.create_job(
        "import time; time.sleep(1); print(open('a').read())", read_only={"a": b"far"}
    )
    with closing(DockerProxy()) as proxy:
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{proxy.port}")
        remote = create_sandbox("docker")
        remote.start(job)
        Timer(0.1, proxy.close).start()
        with pytest.raises(SandboxUnreachableError):
            remote.wait(job, Event())
    for operation in (
        remote.get_status,
        remote.start,
        remote.remove,
        lambda _: create_sandbox("docker"),
    ):
        with pytest.raises(SandboxUnreachableError, match=r"(?s)Connection refused.*DOCKER_HOST"):
            operation(job)
    with closing(DockerProxy(proxy.port)):
        assert remote.wait(job, Event()).code == 0
    assert job.stdout.read_text() == "far\n"


@given(st.text(max_size=200), st.text(max_size=3))
def test_sanitized_container_names_are_valid_and_distinct(name, suffix):
    sanitized = sanitize_container_name(name)
    assert sanitized.isascii() and sanitized[0].isalnum() and 2 <= len(sanitized) <= 128
    assert all(character.isalnum() or character in "_.-" for character in sanitized)
    assert (sanitize_container_name(name + suffix) == sanitized) == (suffix == "")
