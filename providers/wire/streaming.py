"""Writes an ordinary reply as the stream that a provider's own SDK reads back to the same reply."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from providers.model_calls import Dialect
from providers.wire.bodies import dig
from providers.wire.folding import DONE, Event


def stream_type(dialect: Dialect) -> str:
    return "application/x-ndjson" if dialect is Dialect.OLLAMA else "text/event-stream"


def stream_of(dialect: Dialect, reply: Event, request: Mapping[str, Any]) -> list[bytes]:
    """Gives the bytes of each event. `request` says whether a chat's usage is to be sent."""
    if dialect is Dialect.OLLAMA:
        return [_json(line) + b"\n" for line in _ollama(reply)]
    if dialect is Dialect.CHAT:
        chunks = _chat(reply, bool(dig(request, "stream_options", "include_usage")))
        return [b"data: %s\n\n" % data for data in (*map(_json, chunks), DONE)]
    if dialect is Dialect.RESPONSES:
        events: list[Event] = [
            event | {"sequence_number": n} for n, event in enumerate(_responses(reply))
        ]
    else:
        events = list(_anthropic(reply))
    return [b"event: %s\ndata: %s\n\n" % (event["type"].encode(), _json(event)) for event in events]


def _json(event: Event) -> bytes:
    return json.dumps(event).encode()


def _without(event: Event, *keys: str) -> Event:
    return {key: value for key, value in event.items() if key not in keys}


def _chat(reply: Event, with_usage: bool) -> Iterator[Event]:
    chunk = _without(reply, "choices", "usage") | {"object": "chat.completion.chunk"}
    for index, choice in enumerate(reply["choices"]):
        message = choice.get("message") or {}
        deltas = [{"role": "assistant"}, _without(message, "role", "tool_calls")]
        for number, call in enumerate(message.get("tool_calls") or ()):
            deltas.append({"tool_calls": [call | {"index": number}]})
        for delta in deltas:
            yield chunk | {"choices": [{"index": index, "delta": delta, "finish_reason": None}]}
        end: Event = {
            "index": index,
            "delta": {},
            "finish_reason": choice.get("finish_reason") or "stop",
        }
        yield chunk | {"choices": [_without(choice, "message") | end]}
    if with_usage and reply.get("usage"):
        yield chunk | {"choices": [], "usage": reply["usage"]}


def _responses(reply: Event) -> Iterator[Event]:
    begun: Event = reply | {"status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": begun}
    yield {"type": "response.in_progress", "response": begun}
    for index, item in enumerate(reply["output"]):
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"])
        place = {"output_index": index}
        yield {"type": "response.output_item.added", **place, "item": item | (empty or {})}
        for event in _item_events(item):
            yield event | place | {"item_id": item.get("id")}
        yield {"type": "response.output_item.done", **place, "item": item}
    ending = "incomplete" if reply.get("status") == "incomplete" else "completed"
    yield {"type": f"response.{ending}", "response": reply}


def _item_events(item: Event) -> Iterator[Event]:
    if item["type"] == "function_call":
        yield {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
        named = {"name": item["name"], "arguments": item["arguments"]}
        yield {"type": "response.function_call_arguments.done", **named}
    for index, part in enumerate(item["content"] if item["type"] == "message" else ()):
        kind, place = part["type"], {"content_index": index}
        key = "refusal" if kind == "refusal" else "text"
        yield {"type": "response.content_part.added", **place, "part": part | {key: ""}}
        yield {"type": f"response.{kind}.delta", **place, "delta": part[key], "logprobs": []}
        yield {"type": f"response.{kind}.done", **place, key: part[key], "logprobs": []}
        yield {"type": "response.content_part.done", **place, "part": part}


def _anthropic(reply: Event) -> Iterator[Event]:
    stop = {key: reply[key] for key in ("stop_reason", "stop_sequence") if key in reply}
    yield {"type": "message_start", "message": reply | dict.fromkeys(stop) | {"content": []}}
    for index, block in enumerate(reply["content"]):
        empty: Event = {key: "" for key in ("text", "thinking", "signature") if key in block}
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in empty]
        if "input" in block:
            given, empty["input"] = block["input"], {}
            text = given if isinstance(given, str) else json.dumps(given)
            deltas.append({"type": "input_json_delta", "partial_json": text})
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop["stop_reason"] = reply.get("stop_reason") or "end_turn"
    yield {"type": "message_delta", "delta": stop, "usage": reply.get("usage") or {}}
    yield {"type": "message_stop"}


def _ollama(reply: Event) -> Iterator[Event]:
    """Clients take the text from the lines before the last, and the counts from the last."""
    kept = ("model", "created_at", "message", "response", "thinking")
    yield {key: reply[key] for key in kept if key in reply} | {"done": False}
    chat = "message" in reply
    blank: Event = {"message": {"role": "assistant", "content": ""}} if chat else {"response": ""}
    yield _without(reply, "thinking") | blank
