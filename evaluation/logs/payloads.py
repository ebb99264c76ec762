"""Reads what a log holds as a call's input and output, which keep their application's shape.

A framework's message is respelt as a turn of a chat, and the dialects' readers do the rest.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from evaluation.common.values import as_text
from providers import Dialect, Message
from providers.wire import Asked, Rejection, Unreadable, fold, read_request, read_turns, said_in
from providers.wire.turns import text_in

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "gpt", "model", "bot", "function_call"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "observation"), "tool"),
}
_QUESTION_KEYS = ("input", "question", "query", "message", "prompt", "text")
_ANSWER_KEYS = ("output", "answer", "response", "result", "completion", "content", "text")
_IMAGE_TYPES = ("image", "input_image", "image_url", "computer_screenshot")
_MEDIA_TYPES = (
    *(*_IMAGE_TYPES, "document", "file", "input_file"),
    *("audio", "input_audio", "blob", "uri", "binary"),
)
MEDIA = "\uffff"
"""This stands in a turn's text for an image, a sound or a file, which is never collected."""


def decoded(value: Any) -> Any:
    """Exports hold JSON as text, and some encode it twice."""
    for _ in range(2):
        if isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
            with suppress(ValueError, RecursionError):
                value = json.loads(value, parse_constant=lambda _: None)
    return value


def asked_in(given: Any) -> Asked:
    """Reads a request of any dialect, a list of messages, or an application's own input."""
    value = decoded(given)
    if isinstance(value, dict):
        if "messages" in value or ("model" in value and "prompt" in value):
            turns = _as_chat(decoded(value.get("messages")))
            if any(value.get(key) for key in ("images", "audios", "videos")):
                turns = [{"role": "user", "content": MEDIA}]
            return read_request(Dialect.CHAT, value | {"messages": turns})
        if "input" in value and ("model" in value or isinstance(value["input"], list)):
            return read_request(Dialect.RESPONSES, value | {"input": _as_chat(value["input"])})
    turns = _turns_in(value) or read_turns(_text_under(_QUESTION_KEYS, value, given))
    return Asked(tuple(turns), (), None, {})


def said_by(given: Any) -> list[Message]:
    """Reads a reply of any dialect, some messages, or an application's own output."""
    value = decoded(given)
    if (said := model_reply(value)) is not None:
        return said
    if isinstance(value, dict) and value.get("error"):
        return []
    if isinstance(value, dict) and isinstance(choices := value.get("generations"), list):
        first = (_flat(choices) or [{}])[0]
        return said_by(first.get("message") or first.get("text"))
    inner = value.get("messages", value.get("output")) if isinstance(value, dict) else None
    if turns := _turns_in(value) or _turns_in(inner):
        # An agent's state holds the whole conversation.
        asked = max((n for n, turn in enumerate(turns) if turn.role == "user"), default=-1)
        return turns[asked + 1 :]
    text = _text_under(_ANSWER_KEYS, value, given)
    return [Message.of("assistant", text)] if text else []


def model_reply(body: Any) -> list[Message] | None:
    """What a reply's first choice says, or None if this is no whole reply in any dialect."""
    if not isinstance(body, dict):
        return None
    with suppress(Unreadable):
        if "choices" in body:
            return said_in(Dialect.CHAT, body)[:1]
        if "done" in body:
            return said_in(Dialect.OLLAMA, body)
        if "stop_reason" in body or body.get("type") == "message":
            return said_in(Dialect.ANTHROPIC, body)
        if "output" in body:
            return said_in(Dialect.RESPONSES, body) or None
    return [] if "choices" in body or "done" in body else None


def reply_body(given: Any) -> Any:
    """A gateway may have logged the text of a stream in place of the body."""
    body = decoded(given)
    for dialect in Dialect if isinstance(body, str) else ():
        with suppress(Unreadable, Rejection):
            return fold(dialect, body.encode(errors="replace"))
    return body


def _text_under(keys: tuple[str, ...], value: Any, given: Any) -> str | None:
    """JSON that was text stays that text, unless it only wraps the text."""
    if isinstance(value, dict) and len(value) == 1 and value.keys() & {*keys}:
        (given,) = (value,) = value.values()
    if value in (None, "", [], {}):
        return None
    return value if isinstance(value, str) else as_text(given)


def _turns_in(value: Any) -> list[Message]:
    return read_turns(_as_chat(value if isinstance(value, list) else [value]))


def _flat(items: list[Any]) -> list[Any]:
    """LangChain lists the prompts of a batch, which almost always has one."""
    return items[0] if items and isinstance(items[0], list) and not _is_pair(items[0]) else items


def _is_pair(item: Any) -> bool:
    return isinstance(item, list) and len(item) == 2 and str(item[0]) in _ROLES


def _as_chat(items: Any) -> Any:
    if not isinstance(items, list):
        return items
    pairs = ({"role": i[0], "content": i[1]} if _is_pair(i) else i for i in _flat(items))
    return [_turn(item) for item in pairs if isinstance(item, dict)]


def _turn(item: Mapping[str, Any]) -> Mapping[str, Any]:
    kind = item.get("role") or item.get("from") or item.get("type")
    if "lc" in item and isinstance(item.get("id"), list):
        kind = str(item["id"][-1]).removesuffix("Chunk").removesuffix("Message")
    inner = item.get("kwargs") or item.get("data")
    fields = dict(inner if isinstance(inner, dict) else item)
    role = _ROLES.get(str(fields.get("role") or kind).lower())
    if _holds_an_image(item.get("output")) or (
        role == "tool" and _holds_an_image(fields.get("content"))
    ):
        return {"role": "user", "content": MEDIA}
    if role is None or item.get("type") in ("function", "function_call"):
        return item
    content = fields.get("content", fields.get("parts", fields.get("value")))
    if kind == "function_call":
        fields["tool_calls"], content = decoded(content), None
    elif isinstance(content, list) and role != "tool":
        content = list(map(_part, content))
        if fields.get("tool_calls"):  # LangChain lists Anthropic's calls in both places
            content = text_in(content)
    if fields.get("images"):
        content = [content, MEDIA]
    return fields | {"role": role, "content": content}


def _holds_an_image(result: Any) -> bool:
    """A tool's own data may have parts of the other types, such as the files in a folder."""
    parts = result if isinstance(result, list) else [result]
    return any(isinstance(part, dict) and part.get("type") in _IMAGE_TYPES for part in parts)


def _part(part: Any) -> Any:
    """Respells a part as OpenTelemetry writes it."""
    kind = part.get("type") if isinstance(part, dict) else "text"
    if kind in _MEDIA_TYPES or (kind == "tool_result" and _holds_an_image(part.get("content"))):
        return MEDIA
    if kind == "tool_call_response":
        returned = part.get("response", part.get("result"))
        return {"type": "tool_result", "tool_use_id": part.get("id"), "content": returned}
    if kind in ("text", None) and isinstance(part, dict):
        return part.get("text") or part.get("content")
    return part
