"""A study with many kinds of failure, and markup and control characters in every text field."""

import json
import shutil

from inforsi.eval.loopback import calling
from inforsi.eval.scripted import PLANTED_TASK, ScriptedTeam

INJECTION_TEXT = (
    '</pre></title><script>window.broken = 1</script><img src="http://127.0.0.1:9/a" '
    'onerror="window.broken = 1"> "\'> {{ 7 * 7 }} ${x} [bold red]rich[/] | ![a](b.png) '
    "\x1b[31m\x1b]0;title\x07\u202e 六角形排列更紧密，先放大圆再填空隙。\n# " + "W" * 40
)
PICTURE_SCRIPT = """
import sys
open(sys.argv[-1], "w").write('''<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 9"
onload="top.broken = 1"><script>top.broken = 1; fetch("http://127.0.0.1:9/b")</script>
<style>@import url("http://127.0.0.1:9/c");</style><image href="http://127.0.0.1:9/d"/>
<circle cx="4.5" cy="4.5" r="4" fill="teal"/></svg>''')
"""
SCORE_SCRIPT = f"""
def score(answer):
    private = {{"score": answer + 1000, "held-out": answer + 1000}}
    return {{"score": answer, "remark": {INJECTION_TEXT!r}, "private": private}}
"""
EFFECTS = {
    1: {"large": "2", "harmful": "-0.5", "idle": "0"},
    2: {"too small": "0.125"},
    3: {"larger": "4", "small": "0.25"},
}
TEXT_FIELDS = {
    "name",
    "title",
    "body",
    "hypothesis",
    "criticism",
    "statement",
    "summary",
    "question",
}


def write_task(directory):
    shutil.copytree(PLANTED_TASK, directory, ignore=shutil.ignore_patterns("__pycache__"))
    (directory / "picture.py").write_text(PICTURE_SCRIPT, encoding="utf-8")
    (directory / "score.py").write_text(SCORE_SCRIPT, encoding="utf-8")
    task_config = json.loads((directory / "task.json").read_text()) | {
        "record": 6.0,
        "isolated": False,
    }
    (directory / "task.json").write_text(json.dumps(task_config))
    return directory


def append_injection_text(value, key=None):
    if isinstance(value, dict):
        return {name: append_injection_text(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [append_injection_text(item, key) for item in value]
    if key not in TEXT_FIELDS:
        return value
    return f"{value} {INJECTION_TEXT}"[: 200 if key in ("name", "title") else None]


class FaultInjectingTeam(ScriptedTeam):
    """A scripted team with a different outcome for each protocol.

    r1a crashes and is repaired, and one of its cells is adopted. r2a has no gain, r2b is abandoned,
    and r3a is adopted with a voided conclusion.
    """

    def __init__(self):
        super().__init__(lambda round, member: EFFECTS.get(round, {}), diagnostics=True)

    def __call__(self, request):
        reply = super().__call__(request)
        for call in reply["tool_calls"]:
            arguments = append_injection_text(json.loads(call["function"]["arguments"]))
            for proposal in arguments.get("proposals", []):
                proposal["safeguards"] = [{"name": "fallback", "description": INJECTION_TEXT}]
                proposal["metrics"] = [
                    dict(id="steps", meaning=INJECTION_TEXT, unit="步", direction="minimize")
                    | {"how_measured": INJECTION_TEXT}
                ]
            if "locations" in arguments and arguments["locations"][0]["id"] == "p1":
                arguments["locations"].append(arguments["locations"][0] | {"id": "fallback"})
            call["function"]["arguments"] = json.dumps(arguments)
        return reply | {"content": INJECTION_TEXT, "reasoning_content": INJECTION_TEXT}

    def generate_program(self, request):
        metrics = {"steps": 42, "answer-path": "main", "safeguard-triggers": {"fallback": 0}}
        epilogue = (
            f"print({INJECTION_TEXT!r})\nopen('metrics.json', 'w').write({json.dumps(metrics)!r})\n"
        )
        if request.duty == "r1a-code":
            epilogue += "raise RuntimeError('planted crash')\n"
        return f"{super().generate_program(request)}{epilogue}# {request.duty}\n"

    def handle_implement(self, request):
        if request.duty in ("r1b-code", "r2b-code", "r3b-code"):
            return calling(("give_up", {"reason": INJECTION_TEXT}))
        return super().handle_implement(request)

    def handle_diagnose(self, request):
        return (
            super().handle_diagnose(request)
            if request.round == 1
            else calling(("give_up", {"reason": "No."}))
        )

    def handle_analyse(self, request):
        findings = [
            {"statement": f"The finding of {request.duty}.", "runs": [f"r{request.round}a"]}
        ]
        voids = [{"protocol": "r3a", "evidence": INJECTION_TEXT}] * (request.round == 3)
        return calling(("submit_analysis", {"findings": findings, "voids": voids}))
