"""Reading JSON from a server that may send anything."""

import json
import re
from typing import Any

from providers.conversation import ToolCall


class Unreadable(Exception):
    """A reply holds no answer. The argument completes "the reply ..."."""


class Rejection(Exception):
    """The server's own account of a failure, in an error status or in the body of a 200."""

    def __init__(self, status: int, body: bytes) -> None:
        self.text = body.decode(errors="replace")
        try:
            document = _unwrapped(parse_json(body))
        except Unreadable:
            document = None
        error = dig(document, "error")
        messages = (error, dig(error, "message"), dig(document, "message"), dig(document, "detail"))
        self.message = next((text for text in messages if isinstance(text, str)), self.text)
        code = dig(error, "code")
        self.codes = [dig(error, "type"), code, dig(error, "details", "error_code")]
        self.flagged = dig(error, "metadata", "flagged_input") is not None
        # A gateway that has already sent its 200 puts the real status in the body.
        is_status = status == 200 and re.fullmatch(r"[45][0-9][0-9]", str(code))
        self.status = int(code) if is_status else status

    def mentions(self, *phrases: str) -> bool:
        message = self.message.lower()
        return any(phrase in self.codes or phrase in message for phrase in phrases)


def _unwrapped(document: Any) -> Any:
    """Gemini sends its error as the one item of a list."""
    return document[0] if isinstance(document, list) and document else document


def parse_json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise Unreadable("is not JSON") from None


def parse_model_reply(body: bytes) -> Any:
    """Parse a 200 from a model server. Gateways report late failures with that status too."""
    document = parse_json(body)
    if dig(_unwrapped(document), "error"):
        raise Rejection(200, body)
    return document


def dig(value: Any, *names: str) -> Any:
    """The value under nested names, or None where the shape is different."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def text_of(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise Unreadable(f"has no text in {name}")
    return value


def objects_of(value: Any, name: str) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise Unreadable(f"has no list of objects in {name}")
    return value


def calls_in(message: Any) -> list[ToolCall]:
    """Those of a message in the chat form."""
    return list(map(ToolCall.of, objects_of(dig(message, "tool_calls") or [], "tool_calls")))


def joined(parts: list[dict[str, Any]], part_type: str, field: str = "text") -> str:
    """The text of the content parts of one type."""
    return "".join(
        text_of(part.get(field), f"a {part_type} part")
        for part in parts
        if part.get("type") == part_type
    )


def token_count(value: Any) -> int | None:
    """Servers that do not count send 0, which would pass for a free call."""
    return value if type(value) is int and 0 < value < 2**31 else None
