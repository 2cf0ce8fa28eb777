"""Mock judges on loopback. They test the integration, not the quality of entries."""

import json
import re
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from inforsi.cli import main
from inforsi.eval.loopback import RawResponse, calling

CHECKOUT = Path(__file__).parents[2]
FIXTURE_PATH = CHECKOUT / "eval/replay/fixtures/unclaimed-idea.json"
JOINT_OPTIMISATION_ENTRIES = ("圆心和半径一起优化", "让优化器移动圆心")


def invoke_cli(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)


def run_doit(*arguments):
    argv = [sys.executable, "-m", "doit", *map(str, arguments)]
    return subprocess.run(argv, cwd=CHECKOUT, capture_output=True, text=True)


def run_audit(*arguments):
    result = invoke_cli("audit", "--json", *arguments)
    report = json.loads(result.stdout)
    assert result.exit_code == (0 if report["passed"] else 1)
    return report


def build_judge_overrides(server):
    return ["judge=compatible", "judge.name=mock", f"judge.base_url={server.base_url}"]


def get_passing_probability(topic, entry_names):
    return 0.9 if topic in ("K1", "changes_code") else 0.1


def get_fixture_probability(topic, entry_names):
    return (
        0.1
        if topic == "K1" and entry_names[0] not in JOINT_OPTIMISATION_ENTRIES
        else get_passing_probability(topic, entry_names)
    )


def parse_questions(request):
    """Map each question id in `request` to its topic and its entries' names."""
    text = request["messages"][1]["content"]
    entry_names = dict(re.findall(r"^## (E\d+)\n`+\n(.*)", text, re.M))
    ids = " ".join(re.findall(r"^Ids: (.*)", text, re.M)).split()
    return {
        question_id: (
            question_id.split(".")[-1],
            [entry_names[label] for label in question_id.split(".")[:-1]],
        )
        for question_id in ids
    }


def build_model_judge(get_probability, edit=lambda answers: answers):
    def handle_request(request):
        answers = [
            {"id": question_id, "p": get_probability(*question)}
            for question_id, question in parse_questions(request).items()
        ]
        return calling(("submit_probabilities", {"answers": edit(answers)}))

    return handle_request


def build_jev_judge(value):
    def handle_request(request):
        answers = {name: {"type": "noul", "noul": value} for name in request["questions"]}
        usage = {"input_tokens": 1, "output_tokens": 1}
        return RawResponse(200, {}, {"model": "jev-0.0.1", "usage": usage, "answers": answers})

    return handle_request
