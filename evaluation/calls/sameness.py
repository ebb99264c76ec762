"""Whether two recordings of an answer are the same but for what a provider makes up each time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from evaluation.common.digests import digest
from providers import ModelCall

# These hold ids, and the reasoning that a model's next request sends back to it.
_MADE_UP = {
    *("id", "call_id", "signature", "thought_signature", "encrypted_content", "data"),
    *("thinking", "reasoning", "reasoning_content", "reasoning_details", "summary"),
}


def essence(calls: Sequence[ModelCall]) -> list[str]:
    """If two lists of calls agree in this, the older can be replayed in place of the newer."""
    made_up = {"", *(text for call in calls for text in _made_up(call.reply))}
    return sorted(digest([_blanked(call.request, made_up), _said(call)]) for call in calls)


def _said(call: ModelCall) -> Any:
    from providers.wire import Unreadable, said_in

    with suppress(Unreadable):
        turns = said_in(call.dialect, call.reply)
        said = [(turn.text, [(c.name, c.arguments) for c in turn.calls]) for turn in turns]
        return call.reply.get("model"), said
    return call.reply


def _made_up(value: Any, inside: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key in value.keys() - {"input", "arguments", "tools"}:
            yield from _made_up(value[key], inside or key in _MADE_UP)
    elif isinstance(value, list):
        for item in value:
            yield from _made_up(item, inside)
    elif inside and isinstance(value, str):
        yield value


def _blanked(value: Any, made_up: set[str]) -> Any:
    if isinstance(value, dict):
        return {key: _blanked(inner, made_up) for key, inner in value.items()}
    if isinstance(value, list):
        return [_blanked(item, made_up) for item in value]
    return None if isinstance(value, str) and value in made_up else value
