"""Jobs as Docker containers.

The engine may be remote, so no host path is mounted. Inputs are uploaded as archives into anonymous
volumes, and the report is read from the container's log.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path
from signal import SIGKILL
from threading import Event
from typing import Any

from docker.errors import APIError, NotFound

from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.sandbox import engine
from inforsi.pipeline.sandbox.archives import pack_directory, pack_files
from inforsi.pipeline.sandbox.contract import Exit, Job, JobStartError
from inforsi.pipeline.sandbox.layout import (
    FILE_SYSTEM_BYTES,
    SUPERVISOR_ARGUMENTS,
    SUPERVISOR_DIRECTORY,
    WORK_DIRECTORY,
    WRITABLE_DIRECTORIES,
    build_layout,
)
from inforsi.pipeline.sandbox.supervised import SupervisedSandbox, is_report_complete
from inforsi.pipeline.sandbox.supervisor import (
    FORBID_MARKER,
    GRACE_SECONDS,
    MAX_PROCESS_COUNT,
    MB,
    NOBODY_ID,
)

JOB_LABEL = "inforsi.job"
DIRECTORY_LABEL = "inforsi.folder"
SUPERVISOR_BYTES = 64 * MB


class DockerSandbox(SupervisedSandbox):
    def __init__(self, image: str) -> None:
        self._api = engine.connect_client()
        self._image = image
        with engine.translate_errors():
            try:
                self._api.inspect_image(image)
            except NotFound as error:
                raise Stopped(
                    f"The study's image {image} is not in this Docker engine, and a rebuilt image "
                    "could change the scores. Set DOCKER_HOST to the engine that has it, restore "
                    "it with `docker load`, or start a new study with name=."
                ) from error

    def wait(self, job: Job, stop: Event) -> Exit:
        exit = super().wait(job, stop)
        # The cgroup counts memory that the supervisor cannot measure, and the OOM killer may kill
        # either the job or the supervisor.
        was_killed = exit.cause in ("exited", "lost") and exit.code in (None, -SIGKILL)
        return replace(exit, cause="memory") if was_killed and self._was_oom_killed(job) else exit

    def remove(self, job: Job) -> None:
        with engine.translate_errors():
            if container := self._find_container(job):
                with _suppress_removed_container():
                    self._api.remove_container(container, v=True, force=True)

    def _launch_supervisor(self, job: Job) -> None:
        layout = build_layout(job.command)
        job.directory.mkdir(parents=True, exist_ok=True)
        with engine.translate_errors():
            try:
                container = self._create_container(job)
                self._api.put_archive(
                    container, SUPERVISOR_DIRECTORY, pack_files(layout.supervisor_files)
                )
                for name, directory in job.command.mounts.items():
                    with pack_directory(directory) as archive:
                        self._api.put_archive(container, f"{WORK_DIRECTORY}/{name}", archive)
                self._api.start(container)
            except APIError as error:
                raise JobStartError(
                    f"Docker could not start {job.name}: {engine.get_error_message(error)}"
                ) from error
            # The working directory is a tmpfs, mounted only once the container starts. The
            # supervisor waits for these files.
            if layout.read_only_files or layout.read_only_symlinks:
                self._api.put_archive(
                    container,
                    WORK_DIRECTORY,
                    pack_files(layout.read_only_files, layout.read_only_symlinks),
                )

    def _create_container(self, job: Job) -> str:
        name, config = (
            engine.sanitize_container_name(job.name),
            _build_container_config(job, self._image),
        )
        try:
            return str(self._api.create_container_from_config(config, name)["Id"])
        except APIError as error:
            if error.status_code != HTTPStatus.CONFLICT:
                raise
        # A copied study has the same job names.
        name += f"-{engine.compute_short_hash(str(job.directory.resolve()))}"
        return str(self._api.create_container_from_config(config, name)["Id"])

    def _find_container(self, job: Job) -> str | None:
        matches = self._api.containers(all=True, filters={"label": f"{JOB_LABEL}={job.name}"})
        for container in matches:
            if container["State"] != "removing" and _is_container_owner(
                job, container["Labels"][DIRECTORY_LABEL]
            ):
                return str(container["Id"])
        return None

    def _was_oom_killed(self, job: Job) -> bool:
        with engine.translate_errors(), _suppress_removed_container():
            if container := self._find_container(job):
                self._api.wait(container, timeout=GRACE_SECONDS)
                return bool(self._api.inspect_container(container)["State"]["OOMKilled"])
        return False

    def _is_alive(self, job: Job) -> bool | None:
        with engine.translate_errors(), _suppress_removed_container():
            if container := self._find_container(job):
                # Unlike listing containers, inspecting one blocks while a start is in progress.
                return bool(self._api.inspect_container(container)["State"]["Running"])
        return None

    def _prevent_start(self, job: Job) -> None:
        with engine.translate_errors(), _suppress_removed_container():
            if container := self._find_container(job):
                self._api.put_archive(
                    container, SUPERVISOR_DIRECTORY, pack_files({FORBID_MARKER: b""})
                )

    def _read_report(self, job: Job) -> bytes:
        return self._read_log(job, stdout=True)

    def _wait_for_report(self, job: Job) -> bytes:
        with engine.translate_errors(), _suppress_removed_container():
            if container := self._find_container(job):
                # The report is in the log well before the engine has stopped the container.
                report = bytearray()
                for chunk in self._api.logs(container, stderr=False, stream=True, follow=True):
                    report += chunk
                    if is_report_complete(report):
                        return bytes(report)
                # A broken connection also ends the log stream, so wait for the container to exit.
                self._api.wait(container, timeout=None)
        return self._read_report(job)

    def _read_stderr_text(self, job: Job) -> str:
        return self._read_log(job, stdout=False).decode(errors="replace").strip()

    def _read_log(self, job: Job, *, stdout: bool) -> bytes:
        with engine.translate_errors(), _suppress_removed_container():
            if container := self._find_container(job):
                return bytes(self._api.logs(container, stdout=stdout, stderr=not stdout))
        return b""


@contextmanager
def _suppress_removed_container() -> Iterator[None]:
    """Suppress 404, and the 409 that the engine returns for a container that it is removing."""
    try:
        yield
    except APIError as error:
        if error.status_code not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
            raise


def _format_directory_label(directory: Path) -> str:
    return f"{directory.stat().st_ino} {directory.resolve()}"


def _is_container_owner(job: Job, label: str) -> bool:
    """Return whether the container whose directory label is `label` belongs to `job`.

    A moved directory keeps its container. A copy does not own it while the original exists.
    """
    origin = Path(label.partition(" ")[2])
    with suppress(OSError):
        return origin == job.directory.resolve() or _format_directory_label(origin) != label
    return True


def _build_container_config(job: Job, image: str) -> dict[str, Any]:
    """Return the raw API config: docker-py's helper would add the user's proxy credentials."""
    limits = job.command.limits
    # The supervisor enforces the job's limits; cgroup limits apply between supervisor polls. The
    # cgroup counts the job's tmpfs files as memory.
    memory_bytes = limits.memory_mb * MB + FILE_SYSTEM_BYTES + SUPERVISOR_BYTES
    tmpfs_options = f"size={FILE_SYSTEM_BYTES},mode=1777,nosuid,nodev"
    tmpfs_driver = {
        "Name": "local",
        "Options": {"type": "tmpfs", "device": "tmpfs", "o": tmpfs_options},
    }
    volume_paths = (
        SUPERVISOR_DIRECTORY,
        *(f"{WORK_DIRECTORY}/{name}" for name in job.command.mounts),
    )
    return {
        "Image": image,
        "Entrypoint": ["python", *SUPERVISOR_ARGUMENTS],
        "Cmd": [],
        "WorkingDir": SUPERVISOR_DIRECTORY,
        "User": f"{NOBODY_ID}:{NOBODY_ID}",
        "Hostname": "sandbox",
        "Healthcheck": {"Test": ["NONE"]},
        "Labels": {JOB_LABEL: job.name, DIRECTORY_LABEL: _format_directory_label(job.directory)},
        "NetworkDisabled": True,
        "HostConfig": {
            "NetworkMode": "none",
            "ReadonlyRootfs": True,
            "CapDrop": ["ALL"],
            "SecurityOpt": ["no-new-privileges"],
            "Init": False,
            "NanoCpus": limits.cpus * 10**9,
            "Memory": memory_bytes,
            "MemorySwap": memory_bytes,
            "PidsLimit": 2 * MAX_PROCESS_COUNT,
            "ShmSize": FILE_SYSTEM_BYTES,
            "Tmpfs": {WRITABLE_DIRECTORIES[1]: f"{tmpfs_options},exec"},
            # A volume, as archives cannot be uploaded to a plain tmpfs. The sticky bit protects
            # root's files.
            "Mounts": [
                _build_volume_mount(WORK_DIRECTORY, DriverConfig=tmpfs_driver),
                *map(_build_volume_mount, volume_paths),
            ],
            # The engine's default log driver may rotate the log or forward it.
            "LogConfig": {"Type": "json-file", "Config": {"max-size": "1g", "mode": "blocking"}},
        },
    }


def _build_volume_mount(target: str, **options: object) -> dict[str, object]:
    return {"Type": "volume", "Target": target, "VolumeOptions": {"NoCopy": True, **options}}
