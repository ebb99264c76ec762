"""An answer as the pages show it: its tool calls, its fields and the phrases that checks found."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from evaluation.checks import CheckResult, PhraseCheck, ToolCalls
from evaluation.common.values import canonical
from evaluation.scoring.answer import Answer
from providers import Attachment, CallUsage, Message, ModelCall, Step, ToolCall, ToolResult
from providers.wire import read_request, steps_of
from registry.admin.shared.expected_calls import ExpectedCalls
from registry.admin.shared.json_layout import Field, Layout
from registry.admin.shared.markdown import Markdown, rendered_markdown
from registry.admin.shared.spans import Span, marked_html, spans_of
from registry.models import Result, ResultSource

LONGEST_SHOWN = 50_000
FOLDED_BEYOND = 160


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


@dataclass(frozen=True)
class Output:
    result: Result
    checked: Result | None
    """The checks' result for this same answer, if they gave one."""
    text: list[Span]
    """The answer exactly as it was written."""
    fields: list[Field]
    """The same laid out, if it is a JSON object or array."""
    markdown: Markdown | None
    """The same rendered, if it is not JSON and has any formatting."""
    clipped: bool
    turns: list[Line]
    is_call: bool
    """Whether the last turn is the answer."""
    expected_calls: dict[str, ExpectedCalls]
    """By the target of each `toolCalls` check that has a result."""


def shown_output(result: Result, other: Result | None = None) -> Output:
    """Marks what the checks found, and the fields and the first call that differ from `other`'s."""
    checked, case = _checked(result), result.run.revision.definition
    outcomes = map(CheckResult.of, checked.check_results if checked else ())
    by_target = {(each.type, each.target): each for each in outcomes}
    ran = [(c, found) for c in case.checks if (found := by_target.get((c.type, c.target)))]
    phrases = [c for c, found in ran if isinstance(c, PhraseCheck) and found.actual is not None]

    answer = _as_scored(result)
    expected = {
        check.target: ExpectedCalls.in_answer(check, found, case, answer)
        for check, found in ran
        if isinstance(check, ToolCalls)
    }
    if other and other.answer.raw_output is not None:
        marked = _first_difference(answer, _as_scored(other))
    else:
        marked = {place for each in expected.values() for place in each.places}

    raw, layout = answer.raw_output or "", _layout(result)
    clipped = len(raw) > LONGEST_SHOWN
    is_prose = not (clipped or layout or raw.lstrip().startswith(("{", "[{")))
    return Output(
        result,
        checked,
        text=list(spans_of(raw[:LONGEST_SHOWN], phrases)),
        fields=layout.fields(phrases, _layout(other) if other else None) if layout else [],
        markdown=rendered_markdown(raw, partial(marked_html, phrases)) if is_prose else None,
        clipped=clipped,
        turns=list(_transcript_lines(answer, marked, result.answer.calls)),
        is_call=answer.ends_in_call,
        expected_calls=expected,
    )


def _checked(result: Result) -> Result | None:
    """Finds the checks' result for this answer, which may be one that a reviewer pasted."""
    if result.source == ResultSource.CHECKS:
        return result
    if (own := result.run.checks_result) and own.answer_id == result.answer_id:
        return own
    results = Result.objects.filter(answer=result.answer_id, source=ResultSource.CHECKS)
    return results.filter(run__revision=result.run.revision_id, earlier_revision=None).last()


def _as_scored(result: Result) -> Answer:
    run = result.run
    return result.answer.value.given_by(run.provider, run.revision.definition.messages or ())


def _layout(result: Result) -> Layout | None:
    if len(raw := result.answer.raw_output or "") > LONGEST_SHOWN:
        return None
    return Layout.of(raw, scored_as_json=bool(result.parsed_output))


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
    answer: Answer, marked: Container[int], recorded: Sequence[ModelCall]
) -> Iterator[Line]:
    """Lists the steps and calls, and marks the calls whose numbers are `marked`, counted from 0.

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
            yield line._replace(differs=is_call and calls in marked)
            if is_call:
                calls += 1
        if step.unseen and not step.calls_known:
            yield Line("unknown", step.unseen)
    if calls in marked and not answer.unseen:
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


def _first_difference(ours: Answer, theirs: Answer) -> set[int]:
    sides = ([canonical([c.name, c.arguments]) for c in a.calls or ()] for a in (ours, theirs))
    return next(({number} for number, (a, b) in enumerate(zip_longest(*sides)) if a != b), set())
