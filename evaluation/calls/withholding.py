"""Takes the results of real tools out of an answer, since they may be a customer's data."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from evaluation.calls.passed_on import SHORTEST_SOUGHT, PassedOn
from evaluation.checks import CheckResult
from evaluation.common.digests import short_digest
from evaluation.common.withheld import is_withheld, withheld
from evaluation.scoring.answer import Answer
from evaluation.scoring.result import Result
from providers import Message, ModelCall

_PROMPTS = ("messages", "input", "system", "instructions", "prompt")
_HOLDERS = ("messages", "input", "output", "content")
_JUDGES_REASON = re.compile(r"(?s)(The judge found that it does(?: not)?): .*")


def request_digest(call: ModelCall) -> str:
    """Digests the request as it was sent, even if parts of it have been withheld since."""
    return call.request_digest or short_digest(call.request)


def withheld_answer(answer: Answer) -> Answer:
    steps = tuple(replace(s, messages=tuple(map(_message, s.messages))) for s in answer.steps)
    return dataclasses.replace(answer, steps=steps, model_calls=withheld_calls(answer.model_calls))


def withheld_reasons(result: Result) -> Result:
    """A judge that saw the results may put them in its own words, so only its verdict is kept."""

    def bare(text: Any) -> Any:
        return _JUDGES_REASON.sub(r"\1.", text) if isinstance(text, str) else text

    def cut(check: CheckResult) -> CheckResult:
        words = {name: bare(getattr(check, name)) for name in ("reason", "detail", "actual")}
        return replace(check, judge_reason=None, **words) if check.judge_saw_results else check

    if not any(check.judge_saw_results for check in result.check_results):
        return result
    reasons, checks = map(bare, result.failure_reasons), map(cut, result.check_results)
    return dataclasses.replace(result, failure_reasons=[*reasons], check_results=[*checks])


def withheld_calls(calls: Sequence[ModelCall]) -> tuple[ModelCall, ...]:
    """A result is also sought in the prompts, where an application may have pasted it."""
    found: list[list[Any]] = [[] for _ in calls]
    bodies = [
        (_marked(call.request, results), _marked(call.reply, results))
        for call, results in zip(calls, found, strict=True)
    ]
    texts = {text for results in found for text in _texts(results) if len(text) >= SHORTEST_SOUGHT}
    pasted, passed_on = sorted(texts, key=lambda text: (-len(text), text)), PassedOn()

    def clean(body: dict[str, Any]) -> dict[str, Any]:
        return body | {key: _without(body[key], pasted) for key in _PROMPTS if key in body}

    return tuple(
        replace(
            call,
            request=passed_on.masked(clean(sent), _texts(results)),
            reply=clean(said),
            request_digest=request_digest(call),
        )
        for call, (sent, said), results in zip(calls, bodies, found, strict=True)
    )


def _message(message: Message) -> Message:
    if result := message.result:
        return Message(message.role, (replace(result, content=withheld(result.content)),))
    return message


def _marked(value: Any, found: list[Any]) -> Any:
    """Puts a mark in place of each result in a body, and adds the result to `found`."""
    if isinstance(value, list):
        return [_marked(item, found) for item in value]
    if not isinstance(value, dict):
        return value
    results = {key: value[key] for key in _result_keys(value) if value.get(key) is not None}
    found += [result for result in results.values() if not is_withheld(result)]
    inner = {key: _marked(value[key], found) for key in _HOLDERS if key in value.keys() - results}
    return value | inner | {key: withheld(result) for key, result in results.items()}


def _result_keys(item: dict[str, Any]) -> tuple[str, ...]:
    kind = str(item.get("type"))
    if item.get("role") in ("tool", "function") or kind.endswith(("_output", "tool_result")):
        return "content", "output"
    # A tool that the provider runs has its result beside its call.
    return ("output", "outputs", "results") if kind.endswith("_call") else ()


def _texts(results: list[Any]) -> Iterator[str]:
    for result in results:
        for block in result if isinstance(result, list) else [result]:
            if isinstance(text := block.get("text") if isinstance(block, dict) else block, str):
                yield text


def _without(value: Any, texts: Sequence[str]) -> Any:
    if not texts:
        return value
    if isinstance(value, list):
        return [_without(item, texts) for item in value]
    if isinstance(value, dict):
        return {key: _without(inner, texts) for key, inner in value.items()}
    for text in texts if isinstance(value, str) else ():
        value = value.replace(text, withheld(text))
    return value
