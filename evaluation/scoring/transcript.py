"""The form in which users and judges see the turns that led to an answer.

A transcript has the tool calls and their results:

    {"role": "assistant", "content": "", "toolCalls": [{"name": …, "arguments": {…}}]}
    {"role": "tool", "name": …, "content": any JSON value}

With a simulated user, it also has what the two said to each other:

    {"role": "user" or "assistant", "content": text}

The answer itself is not a turn of it, unless that is a call. Digests cover these turns, so their
form must never change.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct, convert
from msgspec.structs import replace

from evaluation.common.jsontext import dumps
from evaluation.common.values import as_text
from providers import Message, ToolCall, ToolResult, reported_calls

Transcript = list[dict[str, Any]]


class _Call(Struct):
    name: str
    arguments: dict[str, Any] | str


class _CallsTurn(Struct, rename="camel"):
    content: Any
    tool_calls: list[_Call]


class _SpokenTurn(Struct, forbid_unknown_fields=True):
    role: str
    content: str


class _ResultTurn(Struct):
    role: Literal["tool"]
    name: str
    content: Any


def write_transcript(messages: Iterable[Message]) -> Transcript:
    return list(map(_turn, turns_in(messages)))


def turns_in(messages: Iterable[Message]) -> tuple[Message, ...]:
    return tuple(each for each in messages if each.calls or each.result or each.verbatim)


def read_turn(turn: dict[str, Any]) -> Message:
    """Raises ValueError for an unknown shape. A turn that a script wrote its way is kept whole."""
    if "toolCalls" in turn:
        text = as_text(convert(turn, _CallsTurn).content or "")
        message = Message.of("assistant", text, list(map(ToolCall.of, turn["toolCalls"])))
    elif turn.get("role") in ("user", "assistant"):
        return spoken(turn["role"], convert(turn, _SpokenTurn).content)
    else:
        result = convert(turn, _ResultTurn)
        message = Message("tool", (ToolResult(result.name, result.content),))
    is_ours = repr(write_transcript([message])) == repr([turn])  # the order of keys counts too
    return message if is_ours else replace(message, verbatim=turn)


def spoken(role: str, text: str) -> Message:
    """Makes a turn of a dialogue, which a transcript keeps although it has no call."""
    return Message.of(role, text, verbatim={"role": role, "content": text})


def is_spoken(message: Message) -> bool:
    turn = message.verbatim
    return bool(turn) and message.role != "tool" and "toolCalls" not in turn


def as_output(message: Message) -> str:
    """Writes a message of calls as the answer's text, which any check can read."""
    turn = _turn(message)
    return dumps({key: turn[key] for key in ("content", "toolCalls") if turn[key]})


def spells_out_calls(raw_output: str | None, messages: Sequence[Message]) -> bool:
    """Whether the answer's text is only its last message of calls, as `as_output` writes it."""
    return bool(messages and messages[-1].calls) and raw_output == as_output(messages[-1])


def calls_given(listed: list[Any] | None, raw_output: str | None) -> list[Any] | None:
    """The calls of an answer from elsewhere: those listed beside it, or else those inside it."""
    if listed:
        return listed
    inside = reported_calls(raw_output or "")
    if inside is None:
        return [] if listed == [] else None
    return _listed(inside)


def without_ids(calls: Sequence[ToolCall]) -> tuple[ToolCall, ...]:
    """An answer keeps no call's id, which differs each time and is not searched for secrets."""
    return tuple(ToolCall(call.name, call.arguments) for call in calls)


def _turn(message: Message) -> dict[str, Any]:
    if result := message.result:
        turn = {"role": "tool", "name": result.name, "content": result.content}
    else:
        turn = {"role": "assistant", "content": message.text, "toolCalls": _listed(message.calls)}
    return message.verbatim or turn


def _listed(calls: Iterable[ToolCall]) -> list[dict[str, Any]]:
    return [{"name": call.name, "arguments": call.arguments} for call in calls]
