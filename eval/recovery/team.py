"""The model server's responder in a trial: scripted replies and a request log."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from inforsi.eval.loopback import Json
from inforsi.eval.scripted import ParsedRequest, ScriptedTeam


@dataclass(frozen=True)
class RepairingTeam(ScriptedTeam):
    """Covers every kind of step: each round's first candidate crashes and needs a repair."""

    diagnostics: bool = True

    def generate_program(self, parsed_request: ParsedRequest) -> str:
        crashes = parsed_request.duty == f"r{parsed_request.round}a-code"
        return (
            super().generate_program(parsed_request)
            + "time.sleep(0.2)\n"
            + "raise ValueError\n" * crashes
        )


@dataclass
class LoggedRequest:
    duty: str
    turn: int
    body: Json
    response_time: float | None = None
    """From `time.monotonic()`."""


@dataclass
class RequestMeter:
    """A responder that logs each request and delegates it to `team`."""

    before_reply: Callable[[ParsedRequest], object] = lambda parsed_request: None
    """Called before each reply. It may block to simulate latency."""
    team: ScriptedTeam = field(default_factory=RepairingTeam)
    requests: list[LoggedRequest] = field(default_factory=list)

    def __call__(self, body: Json) -> Json:
        parsed_request = ParsedRequest.from_body(body)
        request = LoggedRequest(parsed_request.duty, parsed_request.turn, body)
        self.requests.append(request)
        self.before_reply(parsed_request)
        reply = self.team(body)
        request.response_time = time.monotonic()
        return reply
