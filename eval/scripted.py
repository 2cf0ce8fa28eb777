"""A scripted team that responds as a model endpoint, for kill trials, benchmarks and tests.

Each reply depends only on the request, so identical studies get identical replies.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from inforsi.eval.loopback import Json, calling

PLANTED_TASK = Path(__file__).with_name("planted")

Effects = Mapping[str, str]
"""Maps a factor's name to a Python expression for its effect on the planted task's score."""


@dataclass(frozen=True)
class ParsedRequest:
    """The member, step and turn that a chat completion request belongs to."""

    member: str
    duty: str
    round: int
    phase: str
    turn: int
    material: str
    omitted_parts: tuple[str, ...] = ()
    """The parts to leave out of the program that is being generated."""

    @classmethod
    def from_body(cls, body: Json) -> Self:
        material = body["messages"][1]["content"]
        member, duty = re.findall(r"^You are ([\w-]+), in step ([\w-]+)\.", material, re.M)[-1]
        ((round_number, phase_name),) = re.findall(r"^r(\d+)[a-z]?-([a-z]+)", duty)
        phase = {"code": "implement", "diagnosis": "diagnose"}.get(phase_name, phase_name)
        turn = sum(message["role"] == "assistant" for message in body["messages"])
        return cls(member, duty, int(round_number), phase, turn, material)

    def find_matches(self, pattern: str) -> list[str]:
        """Return the unique matches of `pattern`, in order, in the current step's material."""
        return list(dict.fromkeys(re.findall(pattern, self.material.rpartition("# Now: ")[2])))

    @property
    def parts(self) -> list[str]:
        """The parts that an experimenter is to commit."""
        return self.find_matches(r"for each part, in this order: ([\w, ]+)\.")[-1].split(", ")


def get_increasing_effects(round_number: int, member: str) -> Effects:
    return {"large": f"{round_number} + 0.{member[-1]}", "small": "0.25"}


@dataclass(frozen=True)
class ScriptedTeam:
    """A responder for ModelServer. Override `handle_<phase>` to change the reply in one phase."""

    effects: Callable[[int, str], Effects] = get_increasing_effects
    """Returns the effects to propose for a round and a member. If empty, nothing is proposed."""
    diagnostics: bool = False

    def __call__(self, body: Json) -> Json:
        request = ParsedRequest.from_body(body)
        reply: Json = getattr(self, f"handle_{request.phase}")(request)
        return reply

    def handle_draft(self, request: ParsedRequest) -> Json:
        entries = [
            {"name": f"Route {number} of {request.member}", "body": "Start here."}
            for number in (1, 2)
        ]
        note = {"text": f"Private to {request.member}."}
        return calling(("note", note), ("submit_draft", {"entries": entries}))

    def handle_discussion(self, request: ParsedRequest) -> Json:
        return calling(("submit_discussion", {"body": f"The view of {request.duty}."}))

    def handle_claim(self, request: ParsedRequest) -> Json:
        return calling(("submit_claim", {"choices": request.find_matches(r"e-researcher-\d+-\d+")}))

    def handle_propose(self, request: ParsedRequest) -> Json:
        if not (effects := self.effects(request.round, request.member)):
            return calling(("submit_proposals", {"proposals": [], "remark": "Nothing to add."}))
        proposal = {
            "title": f"The idea of {request.duty}",
            "hypothesis": "The score rises.",
            "mechanism": "Each factor adds an amount.",
            "factors": [
                {"name": name, "change": f"Add {amount}.", "when_off": "Add nothing."}
                for name, amount in effects.items()
            ],
            "predicted_low": 0,
            "predicted_high": 100,
            "compute": "Next to none.",
        }
        diagnostics = [{"question": "What if?", "change": "Double it."}] * self.diagnostics
        return calling(("submit_proposals", {"proposals": [proposal], "diagnostics": diagnostics}))

    def handle_review(self, request: ParsedRequest) -> Json:
        item_ids = request.find_matches(r"r\d+-researcher-\d+-(?:proposal|diagnostic)\d+")
        reviews = [
            {"id": item_id, "score": 5, "criticism": f"Says {request.duty}."}
            for item_id in item_ids
        ]
        return calling(("submit_reviews", {"reviews": reviews}))

    def generate_program(self, request: ParsedRequest) -> str:
        """Return the entry file. It replaces the parent's, so effects must grow each round."""
        amounts = self.effects(request.round, request.find_matches(r"researcher-\d+")[0]).values()
        terms = (
            f" + ({amount})"
            for number, amount in enumerate(amounts, 1)
            if f"p{number}" not in request.omitted_parts
        )
        return f"import random, time\ndef solve():\n    return 1.0{''.join(terms)}\n"

    def handle_implement(self, request: ParsedRequest) -> Json:
        parts = request.parts
        factors = [part for part in parts if part != "groundwork"]
        # Two turns, so that a kill can interrupt a conversation.
        if request.turn:
            return calling(_build_submit_call(factors))

        def build_write_call(omitted_parts: list[str]) -> tuple[str, Json]:
            program = self.generate_program(replace(request, omitted_parts=tuple(omitted_parts)))
            return "write_file", {"path": "initial.py", "content": program}

        calls = []
        for index, part in enumerate(parts):
            # A repair starts with every part committed, so it needs one more commit.
            if request.phase != "repair" or part == parts[-1]:
                calls += [build_write_call(parts[index + 1 :]), ("commit", {"part": part})]
        for factor in factors if len(parts) > 1 else ():
            calls += [("checkout", {"cell": factor}), build_write_call([factor])]
        return calling(*calls)

    def handle_repair(self, request: ParsedRequest) -> Json:
        return self.handle_implement(request)

    def handle_diagnose(self, request: ParsedRequest) -> Json:
        program = (
            "import json\n"
            "def run_experiment(experiment_id, baseline_dir):\n"
            "    return 2 * json.load(open(baseline_dir + '/solution.json'))\n"
        )
        return self._submit_program(
            request, program, request.find_matches(r"r\d+-researcher-\d+-diagnostic\d+")
        )

    def handle_analyse(self, request: ParsedRequest) -> Json:
        runs = re.findall(rf"[Rr]un (r{request.round}\D[\w-]*)", request.material)[:1]
        finding = {"statement": f"The finding of {request.duty}.", "runs": runs}
        return calling(("submit_analysis", {"findings": [finding]}))

    def _submit_program(self, request: ParsedRequest, program: str, item_ids: list[str]) -> Json:
        if request.turn == 0:
            return calling(("write_file", {"path": "initial.py", "content": program}))
        return calling(_build_submit_call(item_ids))


def _build_submit_call(item_ids: list[str]) -> tuple[str, Json]:
    locations = [
        {"id": item_id, "file": "initial.py", "where": "the function"} for item_id in item_ids
    ]
    return "submit_code", {"summary": "As proposed.", "locations": locations}
