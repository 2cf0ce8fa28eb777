"""Runs inforsi and its two peers, each through its command line or documented runner."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from uuid import uuid4

from inforsi.eval.loopback import Json
from inforsi.eval.pipeline_bench.measure import ResourceUsage, measure_command
from inforsi.eval.scripted import PLANTED_TASK, ScriptedTeam

EMPTY_PROGRAM = "def solve():\n    return 1.0\n"
INFORSI = str(Path(sys.executable).with_name("inforsi"))


def run_command(directory: Path, *argv: str) -> ResourceUsage:
    return measure_command(lambda url: argv, directory, ScriptedTeam())


def run_study(directory: Path, *overrides: str, team: ScriptedTeam | None = None) -> ResourceUsage:
    """Run a study of the planted task in `directory`/study."""
    study_overrides = f"task={PLANTED_TASK}", "root=.", "name=study", "seed=1", "sandbox=local"
    model_overrides = "model=compatible", "model.name=instant", "max_tokens=null", "confirm_runs=0"

    def build_argv(url: str) -> Sequence[str]:
        url_override = f"model.base_url={url}"
        return INFORSI, "run", *study_overrides, *model_overrides, url_override, *overrides

    return measure_command(build_argv, directory, team or ScriptedTeam())


def _render_template(path: Path, template: str, **values: object) -> None:
    text = (Path(__file__).parent / "peer_files" / template).read_text(encoding="utf-8")
    path.write_text(Template(text).substitute(values), encoding="utf-8")


@dataclass(frozen=True)
class Peer:
    package: str
    environment: Path

    @property
    def python(self) -> str:
        return str(self.environment / "bin" / "python")

    def install_package(self) -> str:
        """Install the package into its virtual environment if needed, and return its version."""
        if not (self.environment / "version").exists():
            subprocess.run([sys.executable, "-m", "venv", self.environment], check=True)
            subprocess.run(
                [self.python, "-m", "pip", "install", "-q", self.package, "numpy"], check=True
            )
            version_script = f"import importlib.metadata as m; print(m.version({self.package!r}))"
            version = subprocess.check_output([self.python, "-c", version_script])
            (self.environment / "version").write_bytes(version)
        return (self.environment / "version").read_text().strip()

    def run_evolution(
        self, directory: Path, candidate_count: int, program: str = EMPTY_PROGRAM
    ) -> ResourceUsage:
        """Run up to `candidate_count` candidates in total. Only packings are scored, serially."""
        directory.mkdir(parents=True, exist_ok=True)
        body = "".join(line for line in program.splitlines(True) if "EVOLVE-BLOCK" not in line)

        def generate_variant() -> str:
            return f"# EVOLVE-BLOCK-START\nVARIANT = {uuid4().int}\n{body}# EVOLVE-BLOCK-END\n"

        def answer_request(request: Json) -> Json:
            header = "<NAME>variant</NAME>\n<DESCRIPTION>Another.</DESCRIPTION>"
            return {"content": f"{header}\n<CODE>\n```python\n{generate_variant()}```\n</CODE>"}

        (directory / "initial.py").write_text(generate_variant(), encoding="utf-8")
        is_packing = program != EMPTY_PROGRAM
        return measure_command(
            lambda url: self._build_argv(directory, url, candidate_count, is_packing),
            directory,
            answer_request,
        )

    def _build_argv(
        self, directory: Path, url: str, candidate_count: int, is_packing: bool
    ) -> Sequence[str]:
        job_count = 1 if is_packing else 2
        if self.package == "shinka-evolve":
            _render_template(directory / "evaluate.py", "shinka-evaluator.txt", packing=is_packing)
            _render_template(
                directory / "run.py",
                "shinka-runner.txt",
                candidates=candidate_count,
                base_url=url,
                jobs=job_count,
            )
            return self.python, "run.py"
        _render_template(directory / "evaluate.py", "openevolve-evaluator.txt", packing=is_packing)
        config = {
            "checkpoint_interval": 10,
            "diff_based_evolution": False,
            "llm": {"api_base": url, "api_key": "unused", "models": [{"name": "instant"}]},
            "evaluator": {"cascade_evaluation": False, "parallel_evaluations": job_count},
        }
        (directory / "config.yaml").write_text(json.dumps(config), encoding="utf-8")
        checkpoints = directory.glob("openevolve_output/checkpoints/checkpoint_*")
        completed_count = max(
            (int(path.name.rpartition("_")[2]) for path in checkpoints), default=0
        )
        resume_arguments = (
            ["--checkpoint", f"openevolve_output/checkpoints/checkpoint_{completed_count}"]
            if completed_count
            else []
        )
        command = str(self.environment / "bin" / "openevolve-run"), "initial.py", "evaluate.py"
        iterations = str(candidate_count - completed_count)
        return *command, "--config", "config.yaml", "--iterations", iterations, *resume_arguments
