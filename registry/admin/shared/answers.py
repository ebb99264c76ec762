"""An answer as the pages show it: its tool calls, its fields and the phrases that checks found.

Text is cut into spans, so that templates can mark it and still escape all of it.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

import regex
from django.template.loader import render_to_string
from django.utils.html import escape

from evaluation.checks import Check, ForbiddenClaim, PhraseCheck, ToolCalls
from evaluation.checks.matching import Passage, normalise, passages
from evaluation.checks.parsing import ParseError, parse_output
from evaluation.common.values import canonical, nfc
from evaluation.scoring.answer import Answer
from providers import Attachment, CallUsage, Message, ModelCall, Step, ToolCall, ToolResult
from providers.wire import read_request, steps_of
from registry.admin.shared.markdown import rendered_markdown
from registry.models import Result, ResultSource

LONGEST_SHOWN = 50_000
FOLDED_BEYOND = 160
_CONTEXT = 3  # as far as matching looks around a phrase, for the edge of a word or a number


class Line(NamedTuple):
    speaker: str
    text: str = ""
    tool: str = ""
    differs: bool = False
    step: Step | None = None
    """The step that this line heads, in place of a text."""
    folded: bool = False
    """Whether it is a prompt, of which only the start is shown until it is opened."""
    file: Attachment | None = None


class Span(NamedTuple):
    text: str
    mark: str = ""  # required, forbidden or none
    edge: str = ""  # start or end, around a text of its own direction


_START, _END = Span("", edge="start"), Span("", edge="end")


class Field(NamedTuple):
    spans: list[Span]
    differs: bool


@dataclass(frozen=True)
class Output:
    result: Result
    checked: Result | None
    """The checks' result for this same answer, if they gave one."""
    fields: list[Field]
    """The fields of a JSON object. Any other output has none, and is shown by `text`."""
    text: list[Span]
    clipped: bool
    turns: list[Line]
    is_call: bool
    """Whether the last turn is the answer."""
    markdown: str | None = None
    """`text` as safe HTML, if it has any formatting."""


def shown_output(result: Result, other: Result | None = None) -> Output:
    """Marks the phrases that the checks found, and the fields that differ from `other`'s."""
    checked = _checked(result)
    found = {
        (each["type"], each["target"])
        for each in (checked.check_results if checked else ())
        if each.get("actual") is not None
    }
    phrases = [
        check
        for check in result.run.revision.definition.checks
        if isinstance(check, PhraseCheck) and (check.type, check.target) in found
    ]
    raw, answer = result.answer.raw_output or "", result.answer.value
    if other and other.answer.raw_output is not None:
        marked = _first_difference(answer, other.answer.value)
    else:
        marked = _first_unexpected(answer, result.run.revision.definition.checks)
    turns = list(_transcript_lines(answer, marked, result.answer.calls))
    is_call, clipped = answer.ends_in_call, len(raw) > LONGEST_SHOWN
    if clipped or not (parsed := _object_of(result)):
        text = list(_text(raw[:LONGEST_SHOWN], phrases))
        is_prose = not (clipped or raw.lstrip().startswith(("{", "[{")))
        markdown = rendered_markdown(raw, partial(_marked, phrases)) if is_prose else None
        return Output(result, checked, [], text, clipped, turns, is_call, markdown)

    theirs = _object_of(other) if other else None
    others = {nfc(key): canonical(value) for key, value in (theirs or {}).items()}
    fields = [
        Field(
            list(_key_value(key, value, phrases, "")),
            differs=theirs is not None and others.get(nfc(key)) != canonical(value),
        )
        for key, value in parsed.items()
    ]
    return Output(result, checked, fields, [], False, turns, is_call)


def _checked(result: Result) -> Result | None:
    """Finds the checks' result for this answer, which may be one that a reviewer pasted."""
    if result.source == ResultSource.CHECKS:
        return result
    if (own := result.run.checks_result) and own.answer_id == result.answer_id:
        return own
    results = Result.objects.filter(answer=result.answer_id, source=ResultSource.CHECKS)
    return results.filter(run__revision=result.run.revision_id, earlier_revision=None).last()


def _marked(phrases: Sequence[PhraseCheck], text: str) -> str:
    spans = list(_text(text, phrases))
    if not any(span.mark for span in spans):
        return escape(text)
    return render_to_string("registry/parts/spans.html", {"spans": spans})


def _object_of(result: Result) -> dict[str, Any] | None:
    """An application's object is shown by its fields too, though it was scored as text."""
    raw = result.answer.raw_output or ""
    with suppress(ParseError):
        if not result.parsed_output and raw.startswith("{") and len(raw) <= LONGEST_SHOWN:
            return parse_output(raw, strict=True)
    return result.parsed_output


def _key_value(key: str, value: Any, phrases: Sequence[PhraseCheck], indent: str) -> Iterator[Span]:
    yield from (_START, Span(key, _mark(next(passages({key: value}), None), phrases)), _END)
    yield Span(": ")
    yield from _value(value, phrases, indent)


def _value(value: Any, phrases: Sequence[PhraseCheck], indent: str) -> Iterator[Span]:
    deeper = f"{indent}  "
    if isinstance(value, str):
        yield from (_START, Span('"'), *_text(value, phrases), Span('"'), _END)
    elif isinstance(value, dict) and value:
        yield Span("{")
        for key, child in value.items():
            yield from (Span(f"\n{deeper}"), *_key_value(key, child, phrases, deeper))
        yield Span(f"\n{indent}}}")
    elif isinstance(value, list) and value:
        yield Span("[")
        for child in value:
            yield from (Span(f"\n{deeper}"), *_value(child, phrases, deeper))
        yield Span(f"\n{indent}]")
    else:
        yield Span(json.dumps(value), _mark(next(passages(value), None), phrases))


def _mark(passage: Passage | None, phrases: Sequence[PhraseCheck]) -> str:
    kinds = {_kind(check) for check in phrases if passage and check.phrase.find([passage])}
    return min(kinds, default="")


def _kind(check: PhraseCheck) -> str:
    return "forbidden" if isinstance(check, ForbiddenClaim) else "required"


def _text(text: str, phrases: Sequence[PhraseCheck]) -> Iterator[Span]:
    marks = [""] * len(text)
    for check in sorted(phrases, key=_kind, reverse=True):  # forbidden last, so that it shows
        if check.phrase.find(passages(text)):
            for start, end in list(_places(text, check)) or [(0, len(text))]:
                marks[start:end] = [_kind(check)] * (end - start)
    start = 0
    for end in range(1, len(text) + 1):
        if end == len(text) or marks[end] != marks[start]:
            yield Span(text[start:end], marks[start])
            start = end


def _places(text: str, check: PhraseCheck) -> Iterator[tuple[int, int]]:
    """The phrase's positions in the original text. The check matches only normalised text."""
    folded, origins = [], []
    for letter in regex.finditer(r"\s+|\X", text):
        normalised = normalise(letter[0]) or " "
        folded.append(normalised)
        origins += [letter.span()] * len(normalised)
    for hit in regex.finditer(regex.escape(check.phrase.text), "".join(folded)):
        start, end = origins[hit.start()][0], origins[hit.end() - 1][1]
        if check.phrase.find(passages(text[max(start - _CONTEXT, 0) : end + _CONTEXT])):
            yield start, end


def message_lines(messages: Iterable[Message]) -> Iterator[Line]:
    for message in messages:
        for part in message.parts:
            if isinstance(part, ToolCall):
                yield Line("called", part.arguments_text, part.name)
            elif isinstance(part, ToolResult):
                yield Line("returned", part.text, part.name)
            elif isinstance(part, Attachment):
                yield Line(message.role, file=part)
            else:
                yield Line(message.role, part.text)


def _transcript_lines(
    answer: Answer, marked: int | None, recorded: Sequence[ModelCall]
) -> Iterator[Line]:
    """Lists the steps and calls, and marks call number `marked`, counted from 0.

    A number just past the last call marks the place where a call is missing.
    """
    calls, dialogue = 0, answer.dialogue
    headed = bool(recorded) or len(answer.transcript or ()) > len(dialogue)
    told = {turn.text for turn in dialogue} | {answer.raw_output}
    prompts, replies = _new_prompts(recorded), iter(recorded)
    for number, step in enumerate(answer.steps, 1):
        opening = [each for each in step.messages[:1] if each.role == "user"]
        yield from message_lines(opening)
        if headed and (step.model or step.usage != CallUsage()):
            yield Line(f"step {number}", step=step)
        call = None if step.unseen else next(replies, None)
        if call:
            yield from (line for line in next(prompts) if line.text not in told)
        # The answer's own text has its place below these lines.
        own = step.messages[len(opening) :]
        said = [each for each in own if each.calls or each.result or each in dialogue]
        if call and not any(each.calls or each.result for each in own):
            said[:0] = [each for each in _reply(call) if each.text not in told]
        for line in message_lines(said):
            is_call = line.speaker == "called"
            yield line._replace(differs=is_call and calls == marked)
            if is_call:
                calls += 1
        if step.unseen and not step.calls_known:
            yield Line("unknown", step.unseen)
    if marked == calls and not answer.unseen:
        yield Line("called", "nothing more" if calls else "nothing", differs=True)


def _new_prompts(calls: Sequence[ModelCall]) -> Iterator[list[Line]]:
    """For each call, the texts and tools that it sent and the call before it did not."""
    before: list[Line] = []
    for call in calls:
        asked = read_request(call.dialect, call.request)
        texts = [(m.role, m.text) for m in asked.messages if m.role in ("system", "user")]
        texts += [("tools", ", ".join(tool["name"] for tool in asked.tools))]
        lines = [Line(who, text, folded=len(text) > FOLDED_BEYOND) for who, text in texts if text]
        yield [line for line in lines if line not in before]
        before = lines


def _reply(call: ModelCall) -> Sequence[Message]:
    return steps_of([call])[0].messages


def _first_difference(ours: Answer, theirs: Answer) -> int | None:
    sides = ([canonical([c.name, c.arguments]) for c in a.calls or ()] for a in (ours, theirs))
    return next((number for number, (a, b) in enumerate(zip_longest(*sides)) if a != b), None)


def _first_unexpected(answer: Answer, checks: Sequence[Check]) -> int | None:
    calls = answer.calls or []
    found = (c.first_unexpected(calls) for c in checks if isinstance(c, ToolCalls) and not c.path)
    return min((number for number in found if number is not None), default=None)
