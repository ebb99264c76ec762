"""Turns and tool calls, in one form for every dialect. Users write them in OpenAI's chat form."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

ROLES = ("system", "developer", "user", "assistant", "tool")
_MOST_DEPTH = 32


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict[str, Any] | str
    """Text when they are not a JSON object."""
    id: str = ""

    @classmethod
    def of(cls, item: Any) -> "ToolCall":
        """From any dialect's spelling. What cannot be read gives no name, or text as arguments."""
        if not isinstance(item, Mapping):
            return cls(item if isinstance(item, str) else "", {})
        inner = item["function"] if isinstance(item.get("function"), Mapping) else item
        given = next((inner[key] for key in ("arguments", "input", "args") if key in inner), None)
        call_id = item.get("call_id") or item.get("id") or ""
        return cls(str(inner.get("name") or ""), _arguments(given), str(call_id))

    @property
    def arguments_text(self) -> str:
        given = self.arguments
        return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)


@dataclass(frozen=True)
class Turn:
    role: str
    text: str = ""
    calls: Sequence[ToolCall] = ()
    """An assistant's calls, or the one call that a tool answers."""
    raw: Any = None
    """An assistant's turn as its server sent it, with the signatures that it wants back."""


def turns_of(messages: Sequence[Mapping[str, Any]]) -> Iterator[Turn]:
    """From messages that `message_faults` accepted."""
    waiting: list[ToolCall] = []
    for number, message in enumerate(messages):
        role, text = message["role"], _text(message.get("content")) or ""
        if role == "tool":
            waiting.remove(call := _answered(message, waiting) or waiting[0])
            yield Turn(role, text, [call])
        else:
            waiting = with_ids(list(map(ToolCall.of, message.get("tool_calls") or ())), number)
            yield Turn("system" if role == "developer" else role, text, tuple(waiting))


def with_ids(calls: Sequence[ToolCall], turn: int) -> list[ToolCall]:
    """Some servers give none, and others need one to pair a result with its call."""
    return [
        ToolCall(call.name, call.arguments, call.id or f"call_{turn}_{number}")
        for number, call in enumerate(calls)
    ]


def message_faults(messages: Any) -> list[str]:
    if not isinstance(messages, list):
        return ['Must be a list of turns, such as [{"role": "user", "content": "Hello"}].']
    waiting: list[ToolCall] = []
    for number, message in enumerate(messages, 1):
        if fault := _fault(message, waiting):
            return [f"Turn {number}: {fault}"]
        if message["role"] == "tool":
            waiting.remove(_answered(message, waiting) or waiting[0])
        else:
            waiting = list(map(ToolCall.of, message.get("tool_calls") or ()))
    return [f"The last call of {waiting[0].name!r:.80} has no tool turn."] if waiting else []


def _fault(message: Any, waiting: Sequence[ToolCall]) -> str | None:
    if not isinstance(message, dict) or message.get("role") not in ROLES:
        return f"It needs a role, which is one of {', '.join(ROLES)}."
    calls, is_result = message.get("tool_calls") or [], message["role"] == "tool"
    if is_result != bool(waiting):
        return "A tool turn must follow each of an assistant's tool_calls, and nothing else."
    names_its_call = is_result and message.get("tool_call_id") and waiting[0].id
    if names_its_call and not _answered(message, waiting):
        return "Its tool_call_id is not that of a call which awaits its result."
    if "toolCalls" in message:
        return "Write tool_calls, as OpenAI does."
    if not isinstance(calls, list) or (calls and message["role"] != "assistant"):
        return "Only an assistant's turn has tool_calls, which is a list."
    if not all(call.name and isinstance(call.arguments, dict) for call in map(ToolCall.of, calls)):
        return "Each of tool_calls needs a name, and a JSON object as its arguments."
    if _text(message.get("content")) is None and (not calls or message.get("content")):
        return "Its content must be text. Images and audio are not supported."
    return None


def _answered(message: Mapping[str, Any], waiting: Sequence[ToolCall]) -> ToolCall | None:
    return next((call for call in waiting if call.id == message.get("tool_call_id")), None)


def _text(content: Any) -> str | None:
    if not isinstance(content, list):
        return content if isinstance(content, str) else None
    texts: list[Any] = [part.get("text") if isinstance(part, dict) else None for part in content]
    return "".join(texts) if all(isinstance(text, str) for text in texts) else None


def _arguments(given: Any) -> dict[str, Any] | str:
    """Through JSON text, so that what is kept can be stored."""
    if given is None or given == "":
        return {}
    text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    with suppress(ValueError, RecursionError):
        parsed = json.loads(text, parse_constant=_refuse)
        if isinstance(parsed, dict) and _depth(parsed) <= _MOST_DEPTH:
            json.dumps(parsed, allow_nan=False)
            return parsed
    return text


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
