import json
import subprocess

import pytest

from inforsi.pipeline.reporting.export.standalone import collect_run_files
from inforsi.tasks import Task, TaskError, freeze_task
from inforsi.tasks.format import layout
from inforsi.tasks.format.omissions import format_omission_notice
from inforsi.tasks.format.writing import write_files
from inforsi.tasks.modes import get_mode
from tests.study.cli import CandidateTeam, run_cli, run_study_cli, write_task

CANARY = "made-up-canary"
PRIVATE_KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\r\n{CANARY}\r\n"
CREDENTIAL_PATHS = (
    *(".env", ".ENV.local", "prod.env", "ID_RSA", "server.key", ".netrc", ".git-credentials"),
    *(".aws/config", ".ssh/deploy", ".npmrc", ".pypirc", ".Docker/config.json", ".kube/config"),
    *(".config/gcloud/anything", "service-account.json", ".git/config", "sub/.GIT/config"),
    *("secrets.yaml", "credentials", "token.json", "ci_accessKeys.csv"),
)
CREDENTIALS = dict.fromkeys(CREDENTIAL_PATHS, CANARY) | {
    "pem.txt": f"Bag Attributes\n{PRIVATE_KEY}",
    "utf16.txt": PRIVATE_KEY.encode("utf-16"),
    "putty.txt": f"PuTTY-User-Key-File-3: ssh-rsa\n{CANARY}",
    "project-1.json": json.dumps({"type": "service_account", "private_key": CANARY}),
}
IMPROVED_PROGRAM = {"initial.py": "def solve():\n    return 2.0\n"}


def freeze_source(source):
    return freeze_task(str(source), {}, source.parent / "frozen")


def find_canaries(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return [path for path in paths if CANARY.encode() in path.read_bytes().replace(b"\0", b"")]


@pytest.mark.parametrize("directory", ["", "baseline/", "support/", "data/a/", "heldout/"])
def test_credentials_are_not_frozen(tmp_path, directory):
    files = {directory + path: content for path, content in CREDENTIALS.items()}
    task = freeze_source(write_task(tmp_path / "source", files))
    assert find_canaries(task.directory) == []
    assert task.omitted_files[f"{directory}.env"] == "credential"


def test_symlinks_to_credentials_are_not_frozen(tmp_path):
    home_paths = (".aws/config", ".docker/config.json", "dotfiles/login", ".env")
    write_files(tmp_path / "home", dict.fromkeys(home_paths, CANARY.encode()) | {"ok": b"1"})
    (tmp_path / "home/.netrc").symlink_to("dotfiles/login")
    source = write_task(tmp_path / "source", {"data/input": ""})
    for index, target in enumerate((".aws", ".aws/config", ".docker", ".netrc", ".env")):
        (source / f"data/link{index}").symlink_to(tmp_path / "home" / target)
    (source / "notes.txt").symlink_to("../home/.env")
    (source / "baseline/ok").symlink_to("../../home/ok")
    task = freeze_source(source)
    assert find_canaries(task.directory) == []
    assert task.baseline["ok"] == b"1"


def test_non_credentials_and_included_files_are_frozen(tmp_path):
    files = {
        "baseline/parser.py": 'HEADER = "-----BEGIN RSA PRIVATE KEY-----\\n"\n',
        "baseline/ca.pem": "-----BEGIN CERTIFICATE-----\nAAAA",
        "baseline/config.json": "{}",
        "baseline/environment.py": "",
        "baseline/credentials/__init__.py": "",
        "baseline/.ssh/fixture": PRIVATE_KEY,
        "baseline/.ssh/other": "",
        ".env": "LEVEL=1",
    }
    source = write_task(
        tmp_path / ".env/task", files, includeFiles=[".env", "baseline/.ssh/fixture"]
    )
    task = freeze_source(source)
    assert set(task.omitted_files) == {"baseline/.ssh/other"}
    assert get_mode(task).build_validation_command(b"").files[".env"] == b"LEVEL=1"


def test_drop_credentials_returns_its_argument_if_nothing_is_dropped(tmp_path):
    task, files = freeze_source(write_task(tmp_path / "source")), {"initial.py": b""}
    assert task.drop_credentials(files) is files
    (task.directory / layout.FREEZE_RECORD).unlink()
    write_files(task.directory, {"baseline/.env": CANARY.encode()})
    assert Task.open(task.directory).drop_credentials(files) is files


def test_notice_length_is_bounded(tmp_path):
    files = {f"data/{'x' * 200}{index}.key": "" for index in range(100)}
    notice = format_omission_notice(
        freeze_source(write_task(tmp_path / "source", files)).omitted_files
    )
    assert len(notice) < 1000
    assert "and 92 more" in notice


def test_freeze_rejects_entry_with_private_key(tmp_path):
    source = write_task(tmp_path / "source", {"baseline/initial.py": f"KEY = '''{PRIVATE_KEY}'''"})
    with pytest.raises(TaskError, match=r"baseline/initial.py.*credential.*includeFiles"):
        freeze_source(source)


def test_unfiltered_frozen_task_withholds_its_credentials_from_jobs_and_exports(tmp_path):
    directory = freeze_source(write_task(tmp_path / "source", {"data/input": "1"})).directory
    (directory / layout.FREEZE_RECORD).unlink()
    write_files(directory, {f"{name}/.env": CANARY.encode() for name in layout.DIRECTORIES})
    task, program = Task.open(directory), {"initial.py": b"", ".env": CANARY.encode()}
    run = get_mode(task).build_run_command(program, 1, [])
    assert ".env" not in {**run.files, **run.read_only}
    assert [path.name for path in run.mounts["data"].iterdir()] == ["input"]
    assert not any(path.endswith(".env") for path in collect_run_files(run))
    assert (directory / "data/.env").is_file()
    assert (get_mode(task).build_validation_command(b"").mounts["heldout"] / ".env").is_file()


@pytest.mark.bubblewrap
def test_credentials_reach_no_request_version_or_export(tmp_path):
    baseline = "import os\ndef solve():\n    return len(os.listdir('data'))\n"
    files = {"baseline/.env": CANARY, "data/.env": CANARY, "data/input": ""}
    source = write_task(tmp_path / "task", files | {"baseline/initial.py": baseline})
    study = run_study_cli(source, CandidateTeam(candidates=[IMPROVED_PROGRAM]))
    assert study.exit_code == 0, study.output
    assert CANARY not in study.request_text
    assert study.output.count("Credentials: baseline/.env, data/.env.") == 1

    export = tmp_path / "export"
    assert run_cli("export", study.directory, export).returncode == 0
    assert find_canaries(export) == find_canaries(study.directory) == []
    for repository in (export, study.directory / "repo.git"):
        assert CANARY.encode() not in subprocess.check_output(
            ["git", "log", "--all", "--patch"], cwd=repository
        )

    manifest = json.loads((export / "export.json").read_text())
    manifest["program"] += [".env", "notes.txt"]
    write_files(export, {".env": CANARY.encode(), "notes.txt": PRIVATE_KEY.encode()})
    (export / "export.json").write_text(json.dumps(manifest))
    source = write_task(tmp_path / "second/task")
    study = run_study_cli(source, CandidateTeam(), f"start_from={export}", "until=round_zero")
    assert "Credentials: .env in start_from, notes.txt in start_from." in study.output
    assert study.requests and CANARY not in study.request_text


@pytest.mark.bubblewrap
def test_task_check_and_doctor_list_omitted_files(tmp_path):
    source = write_task(tmp_path / "task", {"baseline/.env": CANARY})
    assert "Credentials: baseline/.env." in run_cli("task", "check", source).stdout
    # Without a catalogue, a task needs a model.
    write_task(source, catalogue="packing")
    doctor = run_cli("doctor", f"task={source}", f"root={tmp_path}", "model=none", "sandbox=local")
    assert "Credentials: baseline/.env." in doctor.stdout
