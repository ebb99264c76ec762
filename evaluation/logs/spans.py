"""Reads OTLP JSON, in the GenAI conventions, old and new, and in OpenInference's."""

import base64
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from evaluation.logs.payloads import asked_in, decoded, said_by
from evaluation.logs.pieces import Feedback, Piece
from providers.wire.requests import read_tools

Attributes = dict[str, Any]

_MODEL_KEYS = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name")


def read_spans(record: Mapping[str, Any]) -> Iterator[Piece]:
    resources = ("resourceSpans", "batches", "resourceLogs")
    for resource in _under(record, *resources):
        for scope in _under(resource, "scopeSpans", "instrumentationLibrarySpans", "scopeLogs"):
            yield from map(_piece, _under(scope, "spans", "logRecords"))


def _piece(span: Mapping[str, Any]) -> Piece:
    """A log record, or an event of a span, may hold the content in place of the span itself."""
    events = [_attributes(event) for event in _under(span, "events")]
    held = {key: value for each in (*events, _attributes(span)) for key, value in each.items()}
    trace = _hex(span.get("traceId"))
    feedback = [each for source in (*events, held) for each in _feedback(source)]
    turns, reply = _turns(held, "input", "prompt"), _turns(held, "output", "completion")
    is_call = bool(turns) and held.get("gen_ai.operation.name") != "invoke_agent"
    if not turns and not span.get("parentSpanId"):
        turns, reply = held.get("input.value"), held.get("output.value")
    model = next((str(held[key]) for key in _MODEL_KEYS if held.get(key)), None)
    if not turns or (span.get("status") or {}).get("code") in (2, "STATUS_CODE_ERROR"):
        return Piece(trace, trace, model=model, feedback=feedback)
    if system := decoded(held.get("gen_ai.system_instructions")):
        turns = {"messages": [{"role": "system", "parts": system}, *turns]}
    return Piece(
        trace,
        trace,
        asked=asked_in(turns),
        said=said_by(reply[:1] if isinstance(reply, list) and is_call else reply),
        tools=read_tools(_tools(held)),
        model=model,
        feedback=feedback,
        began=str(span.get("startTimeUnixNano") or span.get("timeUnixNano") or "").zfill(20),
        is_call=is_call,
    )


def _turns(held: Attributes, side: str, older_word: str) -> Any:
    if current := decoded(held.get(f"gen_ai.{side}.messages")):
        return current
    indexed = _listed(held, f"gen_ai.{older_word}.") or _listed(
        held, f"llm.{side}_messages.", "message."
    )
    role = "user" if side == "input" else "assistant"
    return [_turn(each, role) for each in indexed] or decoded(held.get(f"gen_ai.{older_word}"))


def _turn(flat: Attributes, role: str) -> dict[str, Any]:
    calls = [
        {key.removeprefix("function."): value for key, value in call.items()}
        for call in _listed(flat, "tool_calls.", "tool_call.")
    ]
    content = flat.get("content") or _listed(flat, "contents.", "message_content.")
    parts = decoded(content)
    # Some write a list of parts as JSON text.
    if isinstance(parts, list) and all(isinstance(p, dict) and "type" in p for p in parts):
        content = content if flat.get("role") == "tool" else parts
    return {"role": role, **flat, "content": content, "tool_calls": calls}


def _tools(held: Attributes) -> Any:
    inferred = [decoded(each.get("json_schema")) for each in _listed(held, "llm.tools.", "tool.")]
    indexed = [
        each | {"parameters": decoded(each.get("parameters") or each.get("input_schema"))}
        for each in _listed(held, "llm.request.functions.")
    ]
    return decoded(held.get("gen_ai.tool.definitions")) or inferred or indexed


def _feedback(held: Attributes) -> Iterator[Feedback]:
    if name := held.get("gen_ai.evaluation.name"):
        label = held.get("gen_ai.evaluation.score.label")
        yield str(name), held.get("gen_ai.evaluation.score.value", label)
    for word in ("annotation", "evaluation"):
        for each in _listed(held, f"{word}s.", f"{word}."):
            yield str(each.get("name")), each.get("score", each.get("label"))


def _listed(flat: Attributes, prefix: str, inner: str = "") -> list[Attributes]:
    """Gathers the keys `prefix.N.inner.key` into an object for each N."""
    items: dict[int, Attributes] = defaultdict(dict)
    for key, value in flat.items():
        if key.startswith(prefix):
            number, _, rest = key.removeprefix(prefix).partition(".")
            if number.isdecimal():
                items[int(number)][rest.removeprefix(inner)] = value
    return [items[number] for number in sorted(items)]


def _attributes(holder: Mapping[str, Any], key: str = "attributes") -> Attributes:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in _under(holder, key)}


def _value(typed: Mapping[str, Any]) -> Any:
    if "arrayValue" in typed:
        return list(map(_value, _under(typed["arrayValue"], "values")))
    if "kvlistValue" in typed:
        return _attributes(typed["kvlistValue"], "values")
    return int(typed["intValue"]) if "intValue" in typed else next(iter(typed.values()), None)


def _under(holder: Mapping[str, Any], *keys: str) -> list[Any]:
    return [item for key in keys for item in holder.get(key) or ()]


def _hex(trace: str | None) -> str | None:
    """Some exports write an id in base64, but people search for it in hex."""
    return base64.b64decode(trace).hex() if trace and trace.endswith("==") else trace or None
