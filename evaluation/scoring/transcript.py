"""An answer's transcript: the tool calls that led to it, with their results.

    {"role": "assistant", "content": "", "toolCalls": [{"name": …, "arguments": {…}}]}
    {"role": "tool", "name": …, "content": any JSON value}

The answer itself is not a turn of it, unless that is a call.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from evaluation.common.jsontext import dumps
from evaluation.common.text import clean_text
from providers import ToolCall, reported_calls

Transcript = list[dict[str, Any]]


def call_turn(text: str, calls: Iterable[ToolCall]) -> dict[str, Any]:
    listed = [{"name": call.name, "arguments": call.arguments} for call in calls]
    return {"role": "assistant", "content": text, "toolCalls": listed}


def result_turn(call: ToolCall, result: Any) -> dict[str, Any]:
    return {"role": "tool", "name": call.name, "content": result}


def as_output(turn: dict[str, Any]) -> str:
    """A call as the answer's text, which any check can read."""
    return dumps({key: turn[key] for key in ("content", "toolCalls") if turn[key]})


def reported(text: str | None, calls: Sequence[Any]) -> tuple[str | None, Transcript | None]:
    """The output and the transcript of an answer whose calls were made elsewhere."""
    if not calls:
        return text, None
    turn = call_turn("", (c if isinstance(c, ToolCall) else ToolCall.of(c) for c in calls))
    return (text if text and text.strip() else clean_text(as_output(turn))), [turn]


def calls_inside(raw_output: str | None) -> list[dict[str, Any]]:
    """Of an application's reply that was recorded whole."""
    calls = reported_calls((raw_output or "").encode(errors="replace"))
    return call_turn("", calls)["toolCalls"]


def calls_of(transcript: Transcript | None) -> list[dict[str, Any]]:
    return [call for turn in transcript or () for call in turn.get("toolCalls", ())]


def ends_in_call(raw_output: str | None, transcript: Transcript | None) -> bool:
    last = transcript[-1] if transcript else {}
    return "toolCalls" in last and raw_output == as_output(last)


def is_turn(item: Any) -> bool:
    """Whether a value from a file has one of the two shapes."""
    if not isinstance(item, dict) or "content" not in item:
        return False
    if "toolCalls" not in item:
        return item.get("role") == "tool" and isinstance(item.get("name"), str)
    return isinstance(item["toolCalls"], list) and all(
        isinstance(call, dict)
        and isinstance(call.get("name"), str)
        and isinstance(call.get("arguments"), dict | str)
        for call in item["toolCalls"]
    )
