"""Reading the reply of a server that may send anything: its JSON, and why its model stopped."""

import json
import re
from typing import Any, NamedTuple

from providers.conversation import ToolCall

_CLEAN = {
    *("", "stop", "stopped", "stop_sequence", "stop_word", "end_turn", "end", "eos", "eos_token"),
    *("end_of_text", "complete", "completed", "finished", "done", "normal"),
    *("end_of_sequence", "endoftext", "stop_token"),
}
_CUT_OFF = re.compile(r"length|max_\w*tokens?|token_limit|context_window")
_WITHHELD = re.compile(
    r"filter|refus|safety|recitation|guardrail|prohibited|block|sensitive|spii|policy"
    r"|schema_enforcement_failed"
)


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
    """Reads the tool calls of a message in the chat form."""
    return list(map(ToolCall.of, objects_of(dig(message, "tool_calls") or [], "tool_calls")))


def joined(parts: list[dict[str, Any]], part_type: str, field: str = "text") -> str:
    """The text of the content parts of one type."""
    return "".join(
        text_of(part.get(field), f"a {part_type} part")
        for part in parts
        if part.get("type") == part_type
    )


def model_of(reply: Any) -> str | None:
    model = dig(reply, "model")
    return model if isinstance(model, str) and model.strip() else None


class Ending(NamedTuple):
    cut_off: bool = False
    refused: bool = False


def ending(reason: Any, *, called: bool = False) -> Ending:
    """Only a known clean stop is a whole answer. An unknown reason raises Unreadable."""
    word = "" if reason is None else str(reason).strip().lower().removeprefix("finish_reason_")
    if word in _CLEAN or (called and word in ("tool_calls", "tool_call", "tool_use")):
        return Ending()
    if _WITHHELD.search(word):
        return Ending(refused=True)
    if _CUT_OFF.search(word):
        return Ending(cut_off=True)
    named = f" ({word})" if re.fullmatch(r"[a-z_]{1,40}", word) else ""
    raise Unreadable(f"was aborted before its end{named}")


def token_count(value: Any) -> int | None:
    """Servers that do not count send 0, which would pass for a free call."""
    return value if type(value) is int and 0 < value < 2**31 else None
