"""Folds a streamed reply into the body that it would have had without streaming."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from providers.model_calls import Dialect
from providers.wire.bodies import Rejection, Unreadable, dig, parse_model_reply

Event = dict[str, Any]
DONE = b"[DONE]"
_ABORTED = "was aborted before its end"
# Some servers repeat these in every piece, where any other text goes on from the piece before.
_SAID_WHOLE = ("role", "id", "type", "name", "format")


def fold(dialect: Dialect, data: bytes) -> dict[str, Any]:
    """Raises `Rejection` if the stream reports an error, and `Unreadable` if it has no end."""
    lines = data.removeprefix(b"\xef\xbb\xbf").splitlines()
    texts = list(filter(bytes.strip, lines) if dialect is Dialect.OLLAMA else _data(lines))
    try:
        events = [_event(text) for text in texts if text != DONE]
        if dialect is Dialect.CHAT and DONE not in texts:
            raise Unreadable(_ABORTED)
        return _FOLDERS[dialect](events)
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        raise Unreadable("is a stream whose events do not fit together") from None


def _data(lines: list[bytes]) -> Iterator[bytes]:
    """The data of each server-sent event."""
    held: list[bytes] = []
    for line in (*lines, b""):
        if line.startswith(b"data:"):
            held.append(line[5:].strip())
        elif not line:
            if any(held):
                yield b"\n".join(held)
            held = []


def _event(text: bytes) -> Event:
    try:
        event: Event = parse_model_reply(text)
    except Unreadable:
        raise Unreadable(_ABORTED) from None
    if event.get("type") == "error":
        raise Rejection(200, json.dumps({"error": event}).encode())
    return event


def _add(whole: Event, piece: Event) -> None:
    for key, value in piece.items():
        held = whole.get(key)
        if isinstance(value, dict) and isinstance(held, dict):
            _add(held, value)
        elif isinstance(value, str | list) and held and key not in _SAID_WHOLE:
            whole[key] = held + value
        elif value or held is None:
            whole[key] = value


def _chat(events: list[Event]) -> Event:
    body: Event = {}
    choices: dict[int, Event] = {}
    for event in events:
        for piece in event.pop("choices", None) or ():
            if piece.get("error"):
                raise Rejection(200, json.dumps(piece).encode())
            index = piece.pop("index", None) or 0
            message = {"role": "assistant", "content": None}
            choice = choices.setdefault(index, {"index": index, "message": message})
            _add(choice["message"], piece.pop("delta", None) or {})
            _add(choice, {"logprobs": logprobs} if (logprobs := piece.pop("logprobs", 0)) else {})
            choice |= {key: value for key, value in piece.items() if value}
        body |= {key: value for key, value in event.items() if value and key != "obfuscation"}
    if not choices or not all(choice.get("finish_reason") for choice in choices.values()):
        raise Unreadable(_ABORTED)
    for choice in choices.values():
        if pieces := choice["message"].pop("tool_calls", None):
            choice["message"]["tool_calls"] = _chat_calls(pieces)
    return body | {"object": "chat.completion", "choices": [choices[n] for n in sorted(choices)]}


def _chat_calls(pieces: list[Event]) -> list[Event]:
    """Gemini gives every call one index, so another id or name begins another call too."""
    calls: list[Event] = []
    latest: dict[int | None, Event] = {}
    for piece in pieces:
        call = latest.get(index := piece.pop("index", None))
        if call is None or _is_another(call, piece):
            calls.append(call := {})
            latest[index] = call
        before, named = dig(call, "function", "name"), dig(piece, "function", "name")
        _add(call, piece)
        if before and named and named != before:
            call["function"]["name"] = before + named
    return calls


def _is_another(call: Event, piece: Event) -> bool:
    old, new = (each.get("function") or {} for each in (call, piece))
    if not (old.get("name") and new.get("name")):
        return False
    if piece.get("id") not in (None, "", call.get("id")):
        return True
    # Until the arguments begin, the name itself may come in pieces.
    return bool(old.get("arguments") and old["name"] != new["name"])


def _responses(events: list[Event]) -> Event:
    for event in events:
        if event.get("type") == "response.failed":
            raise Rejection(200, json.dumps(event["response"]).encode())
        if event.get("type") in ("response.completed", "response.incomplete"):
            body: Event = event["response"]
            # Some gateways do not repeat the items at the end.
            items = [e["item"] for e in events if e.get("type") == "response.output_item.done"]
            return body | {"output": body.get("output") or items}
    raise Unreadable(_ABORTED)


def _anthropic(events: list[Event]) -> Event:
    body: Event = {}
    blocks: dict[int, Event] = {}
    for event in events:
        match event.get("type"):
            case "message_start":
                body = event["message"]
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                piece = {key: value for key, value in event["delta"].items() if key != "type"}
                cited = {"citations": [piece["citation"]]} if "citation" in piece else None
                _add(blocks[event["index"]], cited or piece)
            case "message_delta":
                body |= event["delta"]
                counts = {k: v for k, v in (event.get("usage") or {}).items() if v is not None}
                # The count of output tokens at the start is only a beginning.
                begun = {k: v for k, v in (body.get("usage") or {}).items() if k != "output_tokens"}
                body["usage"] = begun | counts
            case "message_stop" if body.get("stop_reason"):
                content = [_with_input(blocks[index]) for index in sorted(blocks)]
                return body | {"content": [*(body.get("content") or ()), *content]}
    raise Unreadable(_ABORTED)


def _with_input(block: Event) -> Event:
    """Arguments that were cut off stay text, so that they cannot pass for none."""
    if text := block.pop("partial_json", None):
        block["input"] = text
        with suppress(ValueError):
            block["input"] = json.loads(text)
    return block


def _ollama(events: list[Event]) -> Event:
    if not events or events[-1].get("done") is not True:
        raise Unreadable(_ABORTED)
    said: Event = {}
    for event in events:
        _add(said, {k: event[k] for k in ("message", "response", "thinking") if k in event})
    return events[-1] | said


_FOLDERS = {
    Dialect.CHAT: _chat,
    Dialect.RESPONSES: _responses,
    Dialect.ANTHROPIC: _anthropic,
    Dialect.OLLAMA: _ollama,
}
