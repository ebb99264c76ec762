"""Rebuilds the steps of an answer from the calls that it made to models.

Only a reply can make a tool call, so the history in a request adds none. A request gives only the
results, and may belong to any of several agents that take turns.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from providers.conversation import Message, Step, ToolCall, ToolResult
from providers.model_calls import Dialect, ModelCall
from providers.wire.bodies import Unreadable, model_of
from providers.wire.replies import said_in, searches_in, usage_in
from providers.wire.requests import read_request


class Returned(NamedTuple):
    call: ToolCall | None
    """This is None when the server holds the call, as under `previous_response_id`."""
    result: ToolResult


def steps_of(calls: Sequence[ModelCall]) -> tuple[Step, ...]:
    """Gives a step for each call, in order. A step holds no ids, which differ from run to run."""
    replies = list(map(_said, calls))
    made = [[call for message in said or () for call in message.calls] for said in replies]
    ids = Counter(call.id for call in chain(*made) if call.id)
    sent = [results_in(read_request(c.dialect, c.request).messages) for c in calls]
    hosted = [results_in(said or ()) for said in replies]
    steps = []
    for n, (call, said) in enumerate(zip(calls, replies, strict=True)):
        # The messages of a chat are other choices, while those of other dialects go on.
        spoken = (said or [])[: 1 if call.dialect is Dialect.CHAT else None]
        text = "".join(message.text for message in spoken if message.role == "assistant")
        plain = [ToolCall(each.name, each.arguments) for each in made[n]]
        messages = [Message.of("assistant", text, plain)]
        later = [hosted[n], *chain(*zip(sent[n + 1 :], hosted[n + 1 :], strict=True))]
        for place, each in enumerate(made[n]):
            if result := _result_of(each, made[n][:place], sent[n], later, ids):
                messages.append(Message("tool", (ToolResult(each.name, result.content),)))
        usage = replace(usage_in(call.dialect, call.reply), latency_ms=call.latency_ms)
        model = model_of(call.reply) or model_of(call.request)
        step = Step(tuple(messages), usage, model, said is not None, replayed=call.replayed)
        steps.append(replace(step, searches=searches_in(call.dialect, call.reply)))
    return tuple(steps)


def results_in(messages: Sequence[Message]) -> list[Returned]:
    """Pairs each result with its call: by id, or else by name, or else by order."""
    calls: list[ToolCall] = []
    waiting: list[int] = []
    returned: dict[int, Returned] = {}
    alone = []
    for message in messages:
        if made := message.calls:
            # The newest calls are answered first, since some servers use an id again.
            waiting[:0] = range(len(calls), len(calls) + len(made))
            calls += made
        elif result := message.result:
            fitting = chain(
                (n for n in waiting if result.call_id and calls[n].id == result.call_id),
                (
                    n
                    for n in waiting
                    if not (result.call_id and calls[n].id) and result.name in ("", calls[n].name)
                ),
            )
            if (place := next(fitting, None)) is None:
                alone.append(Returned(None, result))
            else:
                waiting.remove(place)
                returned[place] = Returned(calls[place], result)
    return [returned[place] for place in sorted(returned)] + alone


def _said(call: ModelCall) -> list[Message] | None:
    try:
        return said_in(call.dialect, call.reply)
    except Unreadable:
        return None


def _result_of(
    call: ToolCall,
    before: Sequence[ToolCall],
    own: Sequence[Returned],
    later: Sequence[Sequence[Returned]],
    ids: Counter[str],
) -> ToolResult | None:
    """`own` is what the call's own request held, so none of that can be its result."""

    def is_same(other: ToolCall | None) -> bool:
        if other is None:
            return False
        if call.id and other.id == call.id and ids[call.id] == 1:
            return other.name == call.name
        # Ollama's clients drop a call's id, or make up another.
        alike = (other.name, other.arguments) == (call.name, call.arguments)
        return alike and (other.id == call.id or other.id not in ids)

    old = _fitting(own, is_same)
    twins = sum((other.name, other.arguments) == (call.name, call.arguments) for other in before)
    for held in later:
        found = _fitting(held, is_same)
        if found and found != old:
            return found[min(len(old) + twins, len(found) - 1)]
        for other, result in held:
            if other is None and call.id and result.call_id == call.id:
                return result
    return None


def _fitting(
    held: Sequence[Returned], is_same: Callable[[ToolCall | None], bool]
) -> list[ToolResult]:
    return [result for call, result in held if is_same(call)]
