"""Tool calls that a request carries, though no reply that the observer saw had made them.

They come from a cache, from the application itself, or from a call that went round the observer.
The application presents them as made, so they count, or a forbidden one could pass.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from providers.conversation import Message, ToolCall, ToolResult
from providers.model_calls import ModelCall
from providers.wire import Unreadable, read_request, read_turns, said_in
from providers.wire.steps import results_in


def carried_calls(
    calls: Sequence[ModelCall], history: Sequence[Mapping[str, Any]]
) -> list[tuple[Message, ...]]:
    """Gives, for each call, the turns that its request is the first to carry.

    `history` is the case's own messages. Examples in a prompt come before the user's last
    message, so only what follows that is read.
    """
    known = [call for message in read_turns(list(history)) for call in message.calls]
    known += [each for call in calls for each in _made_in(call)]
    carried = []
    for call in calls:
        asked = reversed(read_request(call.dialect, call.request).messages)
        latest = list(takewhile(lambda message: message.role != "user", asked))[::-1]
        turns: list[Message] = []
        for made, result in results_in(latest):
            if made and not any(_is_same(made, other) for other in known):
                known.append(made)
                turns.append(Message("assistant", (ToolCall(made.name, made.arguments),)))
                turns.append(Message("tool", (ToolResult(made.name, result.content),)))
        carried.append(tuple(turns))
    return carried


def _made_in(call: ModelCall) -> Iterator[ToolCall]:
    try:
        yield from (made for message in said_in(call.dialect, call.reply) for made in message.calls)
    except Unreadable:
        return


def _is_same(one: ToolCall, other: ToolCall) -> bool:
    """Libraries respell a call's arguments or replace its id, but seldom both."""
    has_its_id = bool(one.id) and one.id == other.id
    return one.name == other.name and (has_its_id or one.arguments == other.arguments)
