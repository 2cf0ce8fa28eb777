"""A member step's conversation. All calls of the step share it, so no request is repeated."""

import json
from dataclasses import dataclass, field
from typing import Any

from inforsi.ledger.records import CallStarted, Reply, ToolAnswer
from inforsi.pipeline.core.formatting import truncate_middle
from inforsi.pipeline.members import tools
from inforsi.pipeline.members.call import Call
from inforsi.pipeline.members.materials.build import BYTES_PER_TOKEN
from inforsi.pipeline.providers import Message

# The rest of the context is reserved for the tool definitions and the next reply.
CONTEXT_FRACTION = 0.85
# The fraction of the context that the latest tool answers keep, even if earlier turns are dropped.
LATEST_ANSWERS_FRACTION = 0.15
MIN_ANSWER_CHARACTERS = 200
INCOMPLETE_REASON = "incomplete_reason"
"""The field of a stored message that holds its abnormal finish reason. It is never sent back."""
_TURNS_DROPPED_NOTICE = (
    "[Your earliest replies are dropped to fit the context. What they did stands.]"
)
_ANSWER_DROPPED_NOTICE = "[Dropped to fit the context. Call the tool again if you need this.]"


@dataclass
class Turn:
    reply: Reply
    answers: dict[int, ToolAnswer] = field(default_factory=dict)

    @property
    def tool_calls(self) -> list[dict[str, Any]]:
        message: Message = self.reply.message
        return message.get("tool_calls") or []

    @property
    def incomplete_reason(self) -> str | None:
        message: Message = self.reply.message
        return message.get(INCOMPLETE_REASON) or ("length" if self.reply.truncated else None)


def load_turns(call: Call) -> list[Turn]:
    """Return the step's recorded turns, and replay their tool calls to restore the workspace."""
    ledger, step_name = call.team.ledger, call.step.name
    if len(ledger.history.get_for_step(CallStarted, step_name)) == 1:
        return []
    first_seq = ledger.history.get_conversation_start(step_name)
    turns = [
        Turn(reply) for reply in ledger.fetch_records(Reply, step_name) if reply.seq > first_seq
    ]
    for answer in ledger.fetch_records(ToolAnswer, step_name):
        if answer.seq < first_seq:
            continue
        turn = turns[answer.turn]
        turn.answers[answer.index] = answer
        tools.replay_tool_call(call, answer, turn.tool_calls[answer.index]["function"]["arguments"])
    return turns


def get_json_size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode())


def build_messages(call: Call, turns: list[Turn], context_tokens: int) -> list[Message]:
    """Return the request's messages, truncated to fit `context_tokens`.

    A request that is rejected for its length would be rejected on every retry. Earlier tool answers
    are dropped first, then part of the latest ones, then whole turns, oldest first.
    """
    system_prompt, *user_blocks = (block.text for block in call.material.blocks)
    exchanges = [_build_turn_messages(call, turn) for turn in turns]
    context_bytes = context_tokens * BYTES_PER_TOKEN
    excess_bytes = (
        get_json_size([system_prompt, user_blocks, exchanges]) - context_bytes * CONTEXT_FRACTION
    )
    for answer in _get_tool_messages(exchanges[:-1]):
        if excess_bytes > 0 and len(answer["content"]) > len(_ANSWER_DROPPED_NOTICE):
            excess_bytes -= _replace_content(answer, _ANSWER_DROPPED_NOTICE)
    if excess_bytes > 0 and (latest_answers := _get_tool_messages(exchanges[-1:])):
        size = get_json_size(latest_answers)
        kept_fraction = max(size - excess_bytes, context_bytes * LATEST_ANSWERS_FRACTION) / size
        for answer in latest_answers:
            max_characters = max(MIN_ANSWER_CHARACTERS, int(len(answer["content"]) * kept_fraction))
            excess_bytes -= _replace_content(
                answer, truncate_middle(answer["content"], max_characters)
            )
    while excess_bytes > 0 and len(exchanges) > 1:
        excess_bytes -= get_json_size(exchanges.pop(0))
    if len(exchanges) < len(turns):
        user_blocks.append(_TURNS_DROPPED_NOTICE)
    return [
        {"role": "system", "content": system_prompt},
        {"role": "user", "content": "\n\n".join(user_blocks)},
        *(message for exchange in exchanges for message in exchange),
    ]


def _build_turn_messages(call: Call, turn: Turn) -> list[Message]:
    messages: list[Message] = [
        {key: value for key, value in turn.reply.message.items() if key != INCOMPLETE_REASON}
    ]
    messages += [
        {"role": "tool", "tool_call_id": tool_call["id"], "content": turn.answers[index].text}
        for index, tool_call in enumerate(turn.tool_calls)
    ]
    if not turn.tool_calls or turn.reply.truncated:
        tool, truncated = tools.get_submit_tool(call.step.phase), turn.reply.truncated
        reminder = call.team.prompts.render("reminder", tool=tool, truncated=truncated)
        messages.append({"role": "user", "content": reminder})
    return messages


def _get_tool_messages(exchanges: list[list[Message]]) -> list[Message]:
    return [message for exchange in exchanges for message in exchange if message["role"] == "tool"]


def _replace_content(answer: Message, text: str) -> int:
    """Set the content of `answer` to `text`, and return the number of bytes saved."""
    saved_bytes = get_json_size(answer["content"]) - get_json_size(text)
    answer["content"] = text
    return saved_bytes
