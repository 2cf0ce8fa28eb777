"""The interface that every provider implements."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Any, Protocol

from inforsi.pipeline.providers.finish_reasons import is_truncated

Message = dict[str, Any]
"""One message in the chat completions format."""


@dataclass(frozen=True)
class Completion:
    message: Message
    """Safe to store as JSON and to send back, reasoning fields included. Each tool call has a
    unique id, a name and a string of arguments, which need not be JSON."""
    incomplete_reason: str | None
    """The provider's finish reason, if it truncated, filtered or refused the reply."""
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    cost: float | None
    """In US dollars."""

    @property
    def truncated(self) -> bool:
        """Whether the reply ended at the output limit or the context limit."""
        return is_truncated(self.incomplete_reason)


class Provider(Protocol):
    def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[Message],
        stop: Event,
        on_retry: Callable[[str], None],
    ) -> Completion:
        """Return the model's reply, retrying transient errors and calling `on_retry` for each.

        Raise Stopped on a permanent error, and Interrupted if `stop` is set.
        """
