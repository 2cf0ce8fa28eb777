"""Scripted teams, replies and overrides that the study tests share."""

from inforsi.eval.scripted import ParsedRequest, ScriptedTeam

ONE_RUN_OVERRIDES = ("researchers=1", "runs=2", "confirm_runs=0")
SINGLE_FACTOR_TEAM = ScriptedTeam(lambda *_: {"gain": "1"})
PROGRAM = "def solve():\n    return 2.0\n"
SUBMIT_CALL = (
    "submit_code",
    {"summary": "s", "locations": [{"id": "p1", "file": "initial.py", "where": "solve"}]},
)


def build_write_call(content, path="initial.py"):
    return "write_file", {"path": path, "content": content}


def override_replies(replies_by_step, team=SINGLE_FACTOR_TEAM):
    """Return a handler that serves each step's scripted replies, then delegates to `team`."""

    def handle_request(body):
        request = ParsedRequest.from_body(body)
        replies = replies_by_step.get(request.duty, [])
        return replies[request.turn] if request.turn < len(replies) else team(body)

    return handle_request


class OddRoundCrashTeam(ScriptedTeam):
    def handle_implement(self, request):
        crashes = request.phase == "implement" and request.round % 2
        return (CrashingTeam() if crashes else ScriptedTeam()).handle_implement(request)


class CrashingTeam(ScriptedTeam):
    def generate_program(self, request):
        return super().generate_program(request) + "1 / 0\n"
