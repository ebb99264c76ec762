"""One request to its answer, through any tool calls that the case has results for."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from evaluation.cases.case import Case
from evaluation.cases.tool_results import result_for
from evaluation.checks import Undecided
from evaluation.common.values import MISSING, as_text
from evaluation.experiments.experiment import Experiment
from evaluation.scoring.answer import Answer
from evaluation.scoring.contract import call_fault
from evaluation.scoring.transcript import Transcript, as_output, call_turn, reported, result_turn
from providers import Caller, Reply, Request, Turn, with_ids


class Answered(NamedTuple):
    answer: Answer
    unredacted: str | None = None


def ask_once(client: Caller, request: Request, halt: threading.Event) -> Answered:
    reply = client.complete(request, halt)
    return _answered([reply], reply.text, None)


def answer_case(
    experiment: Experiment, case: Case, client: Caller, request: Request, halt: threading.Event
) -> Answered:
    """Only the first call heeds `halt`, since later ones finish what is already paid for."""
    replies, transcript = [client.complete(request, halt)], Transcript()
    if experiment.calls_application:
        return _answered(replies, *reported(replies[0].text, replies[0].tool_calls))
    while (reply := replies[-1]).tool_calls:
        calls = with_ids(reply.tool_calls, len(request.messages) + len(replies))
        transcript.append(call_turn(reply.text, calls))
        results = [result_for(case.tool_results or {}, c.name, c.arguments) for c in calls]
        if any(result is MISSING for result in results) or _must_end(experiment, replies):
            return _answered(replies, as_output(transcript[-1]), transcript)
        transcript += map(result_turn, calls, results)
        steps = [Turn("assistant", reply.text, calls, reply.raw_turn)]
        steps += [Turn("tool", as_text(r), [call]) for call, r in zip(calls, results, strict=True)]
        request = replace(request, steps=[*request.steps, *steps])
        replies.append(client.complete(request))
    return _answered(replies, reply.text, transcript or None)


def _must_end(experiment: Experiment, replies: Sequence[Reply]) -> bool:
    """Scoring finds the cause again, from the transcript."""
    reply, prompt = replies[-1], experiment.prompt
    with suppress(Undecided):
        if not (reply.cut_off or reply.refused or len(replies) >= prompt.most_steps):
            return any(call_fault(prompt, call) for call in reply.tool_calls)
    return True


def _answered(
    replies: Sequence[Reply], text: str | None, transcript: Transcript | None
) -> Answered:
    last = replies[-1]
    # The checks get one look at a secret in the answer's text, and none at one elsewhere.
    unseen = any(r.calls_redacted or (r.unredacted and r.text != text) for r in replies)
    answer = Answer(
        raw_output=text,
        cut_off=last.cut_off,
        refused=last.refused,
        latency_ms=sum(reply.latency_ms for reply in replies),
        input_tokens=_total([reply.input_tokens for reply in replies]),
        output_tokens=_total([reply.output_tokens for reply in replies]),
        cached_input_tokens=sum(reply.cached_input_tokens or 0 for reply in replies) or None,
        before_redaction={} if unseen else None,
        transcript=transcript,
    )
    return Answered(answer, None if unseen else last.unredacted)


def _total(counts: Sequence[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))
