"""One request to its answer, through any tool calls that the case has results for."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from evaluation.cases.case import Case
from evaluation.cases.tool_results import result_for
from evaluation.checks import Undecided
from evaluation.common.values import MISSING
from evaluation.experiments.experiment import Experiment
from evaluation.scoring.answer import Answer, without_ids
from evaluation.scoring.demands import call_fault
from evaluation.scoring.transcript import as_output
from providers import Caller, CallUsage, Message, Reply, Request, Step, ToolResult, with_ids


class Answered(NamedTuple):
    answer: Answer
    unredacted: str | None = None


def ask_once(client: Caller, request: Request, halt: threading.Event) -> Answered:
    reply = client.complete(request, halt)
    return _answered([reply], Answer(reply.text, steps=(_step(reply),)))


def answer_case(
    experiment: Experiment, case: Case, client: Caller, request: Request, halt: threading.Event
) -> Answered:
    """Only the first call heeds `halt`, since later ones finish what is already paid for."""
    replies, steps = [reply := client.complete(request, halt)], list[Step]()
    if experiment.calls_application:
        return _answered(replies, Answer.reported(reply.text, reply.tool_calls, _usage(reply)))
    while reply.tool_calls:
        calls = with_ids(reply.tool_calls, len(request.messages) + len(replies))
        results = [result_for(case.tool_results or {}, c.name, c.arguments) for c in calls]
        if any(result is MISSING for result in results) or _must_end(experiment, replies):
            break
        returned = list(zip(calls, results, strict=True))
        steps.append(_step(reply, [ToolResult(call.name, value) for call, value in returned]))
        # What goes back to the model has ids and signatures, which the step does not keep.
        sent = [Message.of("assistant", reply.text, calls, reply.verbatim)]
        sent += [Message("tool", (ToolResult(c.name, value, c.id),)) for c, value in returned]
        request = replace(request, continuation=[*request.continuation, *sent])
        replies.append(reply := client.complete(request))
    last = _step(reply)
    text = as_output(last.messages[0]) if reply.tool_calls else reply.text
    return _answered(replies, Answer(text, steps=(*steps, last)))


def _must_end(experiment: Experiment, replies: Sequence[Reply]) -> bool:
    """Whether the last reply's calls get no results. Scoring finds the cause again by itself."""
    reply, prompt = replies[-1], experiment.prompt
    with suppress(Undecided):
        if not (reply.cut_off or reply.refused or len(replies) >= prompt.most_steps):
            return any(call_fault(prompt, call) for call in reply.tool_calls or ())
    return True


def _step(reply: Reply, results: Sequence[ToolResult] = ()) -> Step:
    said = Message.of("assistant", reply.text, without_ids(reply.tool_calls or ()))
    messages = (said, *(Message("tool", (result,)) for result in results))
    return Step(messages, _usage(reply), reply.model, reply.tool_calls is not None)


def _usage(reply: Reply) -> CallUsage:
    return CallUsage(
        reply.latency_ms, reply.input_tokens, reply.output_tokens, reply.cached_input_tokens
    )


def _answered(replies: Sequence[Reply], answer: Answer) -> Answered:
    last, text = replies[-1], answer.raw_output
    # The checks get one look at a secret in the answer's text, and none at one elsewhere.
    unseen = any(r.calls_redacted or (r.unredacted and r.text != text) for r in replies)
    if unseen or last.cut_off or last.refused:
        held: dict[str, bool] | None = {} if unseen else None
        answer = replace(answer, cut_off=last.cut_off, refused=last.refused, before_redaction=held)
    return Answered(answer, None if unseen else last.unredacted)
