"""A case's messages and an answer's steps, as the lines that a template shows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from evaluation.checks import Check, ToolCalls
from evaluation.common.values import canonical
from evaluation.scoring.answer import Answer
from providers import CallUsage, Message, Step, ToolCall, ToolResult


class Line(NamedTuple):
    speaker: str
    text: str = ""
    tool: str = ""
    differs: bool = False
    step: Step | None = None
    """The step that this line heads, in place of a text."""


def message_lines(messages: Iterable[Message]) -> Iterator[Line]:
    for message in messages:
        for part in message.parts:
            if isinstance(part, ToolCall):
                yield Line("called", part.arguments_text, part.name)
            elif isinstance(part, ToolResult):
                yield Line("returned", part.text, part.name)
            else:
                yield Line(message.role, part.text)


def transcript_lines(answer: Answer, marked: int | None) -> Iterator[Line]:
    """`marked` counts calls from 0. Just past the last, it marks where one is missing."""
    calls, headed = 0, bool(answer.transcript)
    for number, step in enumerate(answer.steps, 1):
        if headed and (step.model or step.usage != CallUsage()):
            yield Line(f"step {number}", step=step)
        # The answer's own text has its place below these lines.
        for line in message_lines(each for each in step.messages if each.calls or each.result):
            is_call = line.speaker == "called"
            yield line._replace(differs=is_call and calls == marked)
            calls += is_call
    if marked == calls:
        yield Line("called", "nothing more" if calls else "nothing", differs=True)


def first_difference(ours: Answer, theirs: Answer) -> int | None:
    sides = ([canonical([c.name, c.arguments]) for c in a.calls or ()] for a in (ours, theirs))
    return next((number for number, (a, b) in enumerate(zip_longest(*sides)) if a != b), None)


def first_unexpected(answer: Answer, checks: Sequence[Check]) -> int | None:
    calls = answer.calls or []
    found = (c.first_unexpected(calls) for c in checks if isinstance(c, ToolCalls) and not c.path)
    return min((number for number in found if number is not None), default=None)
