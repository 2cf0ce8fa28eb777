"""Run small studies through the installed `inforsi` command, with a team on a loopback server."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from inforsi.eval.loopback import ModelServer, calling
from inforsi.eval.scripted import ScriptedTeam
from inforsi.tasks.format.writing import write_files
from tests.conftest import SHARED

INFORSI = Path(sys.executable).with_name("inforsi")


def run_cli(*arguments, cwd=None):
    """Return the completed process, with stderr merged into stdout."""
    return subprocess.run(
        [INFORSI, *map(str, arguments)],
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def write_task(directory, files=None, **task_config):
    """Write a task whose score is its answer. `files` adds files, or removes one with None."""
    defaults = {
        "task.json": json.dumps({"direction": "maximize", "limits": {"seconds": 10}} | task_config),
        "description.md": "Return a large number.\n",
        "score.py": "def score(answer):\n    return answer\n",
        "baseline/initial.py": "def solve():\n    return 1.0\n",
    }
    contents = {
        path: content.encode() if isinstance(content, str) else content
        for path, content in (defaults | (files or {})).items()
        if content is not None
    }
    write_files(directory, contents)
    return directory


def copy_case(name, parent_directory):
    """Return a writable copy of a reference case. The calling test needs the `shared` marker."""
    destination = parent_directory / name
    shutil.copytree(SHARED / "cases" / name, destination, copy_function=shutil.copyfile)
    for path in (destination, *destination.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
    return destination


def read_candidate(case_directory, name):
    return {
        path.name: path.read_text() for path in (case_directory / "candidates" / name).iterdir()
    }


@dataclass(frozen=True)
class CandidateTeam(ScriptedTeam):
    """Submits `candidates[round - 1]`, a dict from path to text whose first key is the entry."""

    candidates: list = field(default_factory=list)
    repairs: dict = field(default_factory=dict)
    """The files to submit as the repair of a round. Without any, the experimenter gives up."""

    def __post_init__(self):
        def get_effects(round_number, member):
            return {"change": "1"} if round_number <= len(self.candidates) else {}

        object.__setattr__(self, "effects", get_effects)

    def handle_implement(self, request):
        return self.submit_files(request, self.candidates[request.round - 1])

    def handle_repair(self, request):
        return self.submit_files(request, self.repairs.get(request.round))

    def submit_files(self, request, files):
        if request.turn or not files:
            return calling(("give_up", {"reason": "There is no other program to submit."}))
        entry = next(iter(files))
        writes = [("write_file", {"path": path, "content": text}) for path, text in files.items()]
        locations = [{"id": "p1", "file": entry, "where": "the function"}]
        return calling(*writes, ("submit_code", {"summary": "As given.", "locations": locations}))


@dataclass(frozen=True)
class CliStudyRun:
    """The result of one `inforsi run`."""

    directory: Path
    exit_code: int
    output: str
    requests: list

    @property
    def request_text(self):
        return json.dumps(self.requests, ensure_ascii=False)

    def get_status(self):
        return json.loads(run_cli("status", self.directory, "--json").stdout)

    def query_rows(self, query):
        return json.loads(run_cli("sql", self.directory, query, "--json").stdout)


def run_study_cli(task_directory, team, *overrides):
    """Start or resume a one-researcher study in `studies/study` beside `task_directory`."""
    root = task_directory.parent / "studies"
    with ModelServer(team) as server:
        process = run_cli(
            "run",
            *(f"task={task_directory}", f"root={root}", "name=study", "sandbox=local", "seed=7"),
            *("model=compatible", "model.name=scripted", f"model.base_url={server.base_url}"),
            *("researchers=1", "runs=2", "confirm_runs=0", *overrides),
            cwd=task_directory.parent,
        )
    return CliStudyRun(root / "study", process.returncode, process.stdout, server.requests)
