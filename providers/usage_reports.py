"""Finds what an application's reply says of its calls to models, in the usual frameworks' forms."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from providers.conversation import CallUsage, Message, Step, ToolCall, ToolResult, plain_keys
from providers.model_calls import Dialect
from providers.tool_reports import is_assistants_turn, is_users_turn, reported_calls
from providers.vendors import vendor_of_closed
from providers.wire import usage_in
from providers.wire.bodies import token_count

MOST_STEPS = 1000

# These keys are spelt as `plain_word` gives them.
_USAGE = ("totalusage", "usage", "usagemetadata", "tokenusage")
_WRAPPERS = ("kwargs", "data", "response", "responsemetadata", "metadata", "meta")
_MODEL = ("model", "modelname", "modelid", "modelversion")
_INPUT = ("inputtokens", "prompttokens", "prompttokencount", "requesttokens")
_OUTPUT = ("outputtokens", "completiontokens", "candidatestokencount", "responsetokens")
_CACHED = (
    *("cachedinputtokens", "cachedtokens", "cachereadtokens", "cacheread"),
    "cachedcontenttokencount",
)
_WRITTEN = ("cachewritetokens", "cachecreation")
_CALL_IDS = ("toolcallid", "tooluseid", "callid")
_MAY_REPORT = re.compile("usage|eval_count", re.I)
_UNKNOWN = CallUsage()


class Reported(NamedTuple):
    total: CallUsage = _UNKNOWN
    model: str | None = None
    steps: Sequence[Step] = ()
    """One for each call to a model, if the reply tells how many there were."""


def reported_usage(reply: str, calls: Sequence[ToolCall] | None) -> Reported:
    """`calls` are all the tool calls that the reply reports, which its steps then share out."""
    try:
        return _read(json.loads(reply), calls) if _MAY_REPORT.search(reply) else Reported()
    except (ValueError, RecursionError):
        return Reported()


def _read(body: Any, calls: Sequence[ToolCall] | None) -> Reported:
    fields = _unwrapped(body)
    total, model = _usage(fields), _model(fields)
    lists = [value for value in (body, *fields.values()) if isinstance(value, list)]
    items = max(map(_model_calls, lists), key=len, default=[])
    if not 0 < len(items) <= MOST_STEPS:
        requests = token_count(_counts(fields).get("requests")) or 0
        items = [{}] * requests if requests <= MOST_STEPS else []
    steps = list(_steps(items, model, calls, _results_by_id(body) if items and calls else {}))
    added = CallUsage.total([step.usage for step in steps])
    if added.input_tokens is None:
        return Reported(total, model, steps) if steps or total != _UNKNOWN else Reported()
    if (total.input_tokens or 0) > added.input_tokens:  # so the list leaves some calls out
        return Reported(total, model)
    return Reported(added, model, steps)  # Vercel's `usage` is that of the last step alone.


def _model_calls(items: list[Any]) -> list[Any]:
    """A turn of the assistant's that gives no tokens is a call too, unless it is history."""
    counted = [_usage(_unwrapped(item)) != _UNKNOWN for item in items]
    if not any(counted):
        return []
    asked = max((n for n, item in enumerate(items) if is_users_turn(item)), default=-1)
    return [
        item
        for n, item in enumerate(items)
        if counted[n] or (n > asked and (is_assistants_turn(item) or _model(_unwrapped(item))))
    ]


def _steps(
    items: Sequence[Any],
    model: str | None,
    calls: Sequence[ToolCall] | None,
    results: Mapping[str, deque[Any]],
) -> Iterator[Step]:
    waiting = deque(calls or ())
    for number, item in enumerate(items, 1):
        own = [(c.name, c.arguments) for c in reported_calls(json.dumps(item)) or ()]
        made = []
        while waiting and (number == len(items) or (waiting[0].name, waiting[0].arguments) in own):
            made.append(call := waiting.popleft())
            if (call.name, call.arguments) in own:
                own.remove((call.name, call.arguments))
        messages = [Message("assistant", tuple(ToolCall(c.name, c.arguments) for c in made))]
        messages += [
            Message("tool", (ToolResult.of(call.name, results[call.id].popleft()),))
            for call in made
            if results.get(call.id)
        ]
        fields = _unwrapped(item)
        named = _model(fields) or model
        yield Step(
            tuple(messages) if made else (),
            _usage(fields),
            named,
            calls_known=calls is not None,
            vendor=vendor_of_closed(named),
            listed=True,
        )


def _results_by_id(body: Any) -> dict[str, deque[Any]]:
    results: dict[str, deque[Any]] = defaultdict(deque)

    def search(value: Any) -> None:
        fields = plain_keys(value) if isinstance(value, dict) else {}
        call_id = next(filter(None, map(fields.get, _CALL_IDS)), None)
        key = next((key for key in ("output", "result", "content") if key in fields), None)
        if call_id and key:
            results[str(call_id)].append(fields[key])
        else:
            for inner in value if isinstance(value, list) else fields.values():
                search(inner)

    search(body)
    return results


def _unwrapped(value: Any, depth: int = 2) -> dict[str, Any]:
    """An object's keys, and under them the keys of what frameworks wrap a message's details in."""
    fields = plain_keys(value) if isinstance(value, dict) else {}
    for key in _WRAPPERS if depth else ():
        if isinstance(fields.get(key), dict):
            fields = _unwrapped(fields[key], depth - 1) | fields
    return fields


def _model(fields: Mapping[str, Any]) -> str | None:
    return next((name for name in map(fields.get, _MODEL) if name and isinstance(name, str)), None)


def _counts(fields: Mapping[str, Any]) -> dict[str, Any]:
    return next((each for each in map(fields.get, _USAGE) if isinstance(each, dict)), {})


def _usage(fields: Mapping[str, Any]) -> CallUsage:
    if not (given := _counts(fields)):
        counts = (token_count(fields.get(key)) for key in ("promptevalcount", "evalcount"))
        return CallUsage(None, *counts)
    if "prompt_tokens" in given:
        return usage_in(Dialect.CHAT, {"usage": given})
    if given.keys() & {"cache_read_input_tokens", "cache_creation_input_tokens"}:
        return usage_in(Dialect.ANTHROPIC, {"usage": given})
    plain = plain_keys(given)
    for key in ("inputtokensdetails", "inputtokendetails"):
        plain = _unwrapped(plain.get(key), 0) | plain
    sent, made, cached, written = (
        next(filter(None, (token_count(plain.get(key)) for key in keys)), None)
        for keys in (_INPUT, _OUTPUT, _CACHED, _WRITTEN)
    )
    made = made and token_count(made + (token_count(plain.get("thoughtstokencount")) or 0))
    return CallUsage(None, sent, made, cached, written)
