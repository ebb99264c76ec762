"""A conversation and an answer's tool calls, as turns for a template."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from evaluation.checks import Check, ToolCalls
from evaluation.common.jsontext import dumps
from evaluation.common.values import as_text, canonical
from evaluation.scoring.transcript import Transcript, calls_of
from providers import ToolCall, turns_of


class Line(NamedTuple):
    speaker: str
    text: str
    tool: str = ""
    differs: bool = False


def conversation_lines(messages: Sequence[Mapping[str, Any]]) -> Iterator[Line]:
    for turn in turns_of(messages):
        if turn.role == "tool":
            yield Line("returned", turn.text, turn.calls[0].name)
            continue
        yield from [Line(turn.role, turn.text)] * bool(turn.text)
        yield from (Line("called", call.arguments_text, call.name) for call in turn.calls)


def transcript_lines(transcript: Transcript, marked: int | None) -> Iterator[Line]:
    """`marked` counts calls from 0. Just past the last, it marks where one is missing."""
    number = 0
    for turn in transcript:
        if "toolCalls" not in turn:
            yield Line("returned", as_text(turn["content"]), turn["name"])
            continue
        yield from [Line("assistant", as_text(turn["content"]))] * bool(turn["content"])
        for call in turn["toolCalls"]:
            yield Line("called", dumps(call["arguments"]), call["name"], number == marked)
            number += 1
    if marked == number:
        yield Line("called", "nothing more" if number else "nothing", differs=True)


def first_difference(ours: Transcript | None, theirs: Transcript | None) -> int | None:
    pairs = enumerate(zip_longest(calls_of(ours), calls_of(theirs)))
    return next((number for number, (a, b) in pairs if canonical(a) != canonical(b)), None)


def first_unexpected(transcript: Transcript | None, checks: Sequence[Check]) -> int | None:
    calls = list(map(ToolCall.of, calls_of(transcript)))
    found = (c.first_unexpected(calls) for c in checks if isinstance(c, ToolCalls) and not c.path)
    return min((number for number in found if number is not None), default=None)
