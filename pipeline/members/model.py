"""A model-backed member: request a reply, execute its tool calls, and repeat."""

from dataclasses import dataclass

from inforsi.ledger.records import Notice, Reply, Returned, Usage
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.core.settings import ModelSettings
from inforsi.pipeline.members import tools
from inforsi.pipeline.members.call import Call
from inforsi.pipeline.members.conversation import (
    INCOMPLETE_REASON,
    Turn,
    build_messages,
    get_json_size,
    load_turns,
)
from inforsi.pipeline.providers import Provider
from inforsi.pipeline.providers.finish_reasons import explain_finish_reason
from inforsi.pipeline.state.budget import get_cap_reason
from inforsi.pipeline.workflow.conditions import get_calls_without_submission

MAX_IDLE_TURNS = 2
MAX_TOOL_CALLS_PER_REPLY = 64


@dataclass(frozen=True)
class ModelMember:
    provider: Provider
    settings: ModelSettings

    def run_call(self, call: Call) -> str | None:
        turns = load_turns(call)
        # After a call that ended without a submission, the turn limits start again from zero.
        failed_calls = get_calls_without_submission(call.team.history, call.step)
        previous_turn_count = (
            sum(turn.reply.seq < failed_calls[-1].seq for turn in turns) if failed_calls else 0
        )
        recorded_count = len(turns)
        while True:
            if turns:
                _execute_tool_calls(call, turns[-1])
            if call.is_submitted:
                return None
            if finish_reason := _find_blocking_finish_reason(turns[recorded_count:]):
                cause = explain_finish_reason(finish_reason, self.settings)
                raise _build_stop_error(call, f"{call.step.member}: {cause}")
            if reason := _find_no_submission_reason(call, turns[previous_turn_count:]):
                return reason
            turns.append(self._request_reply(call, turns))

    def _request_reply(self, call: Call, turns: list[Turn]) -> Turn:
        team, member = call.team, call.step.member
        if reason := get_cap_reason(team.history, team.config):
            raise Stopped(reason)
        messages = build_messages(call, turns, self.settings.context_tokens)
        tool_definitions = tools.get_tool_definitions(
            smoke_runs=bool(team.task.config.smoke_seconds)
        )

        def record_notice(text: str) -> None:
            team.ledger.append(Notice(round=call.step.round, text=f"{member}: {text}"))

        try:
            completion = self.provider.complete(
                messages, tool_definitions, team.stop, record_notice
            )
        except Stopped as error:
            raise _build_stop_error(call, str(error)) from error
        message = completion.message
        if completion.incomplete_reason:
            message = message | {INCOMPLETE_REASON: completion.incomplete_reason}
        key = f"{call.id}/{len(turns)}"
        reply = call.create_record(
            Reply, key=key, turn=len(turns), message=message, truncated=completion.truncated
        )
        usage = call.create_record(
            Usage,
            key=key,
            model=self.settings.name,
            input_tokens=completion.input_tokens,
            cached_tokens=completion.cached_tokens,
            output_tokens=completion.output_tokens,
            cost=completion.cost,
            characters=get_json_size([*tool_definitions, *messages, completion.message]),
        )
        team.ledger.append(reply, usage)
        return Turn(reply)


def _build_stop_error(call: Call, cause: str) -> Stopped:
    member = call.step.member
    has_member_settings = member in call.team.config.members
    hint = f" Its own settings are under members.{member}." if has_member_settings else ""
    return Stopped(f"{cause}{hint} Then run the same command to go on.")


def _find_blocking_finish_reason(turns: list[Turn]) -> str | None:
    """A call tolerates one truncated reply, provided that the next reply calls a tool."""
    incomplete_turns = [turn for turn in turns if turn.incomplete_reason]
    if not incomplete_turns:
        return None
    last_turn = turns[-1]
    if last_turn.incomplete_reason:
        is_tolerated = last_turn.reply.truncated and len(incomplete_turns) == 1
        return None if is_tolerated else last_turn.incomplete_reason
    return None if last_turn.tool_calls else turns[-2].incomplete_reason


def _execute_tool_calls(call: Call, turn: Turn) -> None:
    """Execute the unanswered tool calls, submissions last, as an accepted one ends the call."""
    functions = [tool_call["function"] for tool_call in turn.tool_calls]
    for index in sorted(
        range(len(functions)), key=lambda i: tools.is_submit_tool(functions[i]["name"])
    ):
        if index in turn.answers or call.is_submitted:
            continue
        name, refusal_reason = functions[index]["name"], None
        if index >= MAX_TOOL_CALLS_PER_REPLY:
            refusal_reason = f"A reply may make at most {MAX_TOOL_CALLS_PER_REPLY} tool calls."
        elif name == "submit_code" and any(map(tools.is_failed_change, turn.answers.values())):
            # Otherwise a charged run would be spent on code that lacks the edit.
            refusal_reason = (
                "A change in this reply was refused. Make it, or submit again without it."
            )
        arguments = functions[index]["arguments"]
        turn.answers[index] = tools.call_tool(
            call, name, arguments, turn.reply.turn, index, refusal_reason
        )


def _find_no_submission_reason(call: Call, turns: list[Turn]) -> str | None:
    """Return the reason to end the call, or None. An incomplete reply counts towards no limit."""
    # The provider causes incomplete replies, not the member.
    idle_turns = [
        turn for turn in turns[-MAX_IDLE_TURNS:] if not (turn.tool_calls or turn.incomplete_reason)
    ]
    complete_count = sum(not turn.incomplete_reason for turn in turns)
    if len(idle_turns) == MAX_IDLE_TURNS:
        reason = "It answered without calling a tool."
        if not any(turn.tool_calls for turn in turns):
            reason += " Its server may drop `tools`, which `inforsi doctor` tests."
    elif complete_count >= (limit := call.team.config.turn_limit):
        reason = f"It used all of turn_limit={limit}."
    else:
        return None
    returned_submissions = call.team.history.get_for_step(Returned, call.step.name)
    return (
        f"{reason} Last returned: {returned_submissions[-1].reason}"
        if returned_submissions
        else reason
    )
