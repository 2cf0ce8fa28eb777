"""One small request that checks whether a model supports tool calls."""

from threading import Event

from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.core.settings import ModelSettings
from inforsi.pipeline.providers.contract import Completion, Message
from inforsi.pipeline.providers.factory import open_provider
from inforsi.pipeline.providers.finish_reasons import explain_finish_reason
from inforsi.pipeline.providers.wire import is_strict_object

_TOOL_NAME = "report_ready"
_TOOL: Message = {
    "type": "function",
    "function": {
        "name": _TOOL_NAME,
        "description": "Reports that you are ready.",
        "parameters": {
            "type": "object",
            "properties": {"word": {"type": "string", "description": "Any one word."}},
            "required": ["word"],
        },
    },
}
# The prompt omits the tool's name, so a model can call it only if the server passed `tools` on.
_REQUEST: Message = {"role": "user", "content": "Call the one tool you have, once. Say nothing."}
# Low limits, as the probe runs interactively.
_MAX_RETRIES = 1
_MAX_TIMEOUT_SECONDS = 180


def probe_model(settings: ModelSettings, stop: Event) -> Completion:
    """Raise Stopped unless the model calls the tool."""
    limits = {
        "retries": min(settings.retries, _MAX_RETRIES),
        "timeout": min(settings.timeout, _MAX_TIMEOUT_SECONDS),
    }
    provider = open_provider(settings.model_copy(update=limits))
    completion = provider.complete([_REQUEST], [_TOOL], stop, lambda notice: None)
    calls = [call["function"] for call in completion.message.get("tool_calls", ())]
    if any(call["name"] == _TOOL_NAME and is_strict_object(call["arguments"]) for call in calls):
        return completion
    if completion.incomplete_reason:
        raise Stopped(explain_finish_reason(completion.incomplete_reason, settings))
    if calls:
        problem = "made a malformed tool call. Choose a stronger model with model.name."
    else:
        problem = (
            "was asked to call a tool and called none. The server drops `tools`, or the model "
            "cannot use them. Enable tool calls in the server, with a chat template that "
            "supports them, or change model.name."
        )
    raise Stopped(f"{settings.name} {problem}")
