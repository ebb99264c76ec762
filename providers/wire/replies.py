"""Reads the body of a model's reply, in each dialect."""

import json
from typing import Any

from msgspec.structs import asdict

from providers.contract import Reply
from providers.conversation import CallUsage, Message, ToolCall
from providers.model_calls import Dialect
from providers.wire.bodies import (
    Rejection,
    Unreadable,
    calls_in,
    dig,
    ending,
    joined,
    model_of,
    objects_of,
    text_of,
    token_count,
)
from providers.wire.turns import read_turns


def read_reply(dialect: Dialect, body: Any) -> Reply:
    """Reads a whole answer with the calls that its caller is to run, or raises."""
    common: dict[str, Any] = asdict(usage_in(dialect, body))
    common |= {"latency_ms": 0, "model": model_of(body), "tier": tier_in(body)}
    return _READERS[dialect](body, common)


def said_in(dialect: Dialect, body: Any) -> list[Message]:
    """All that a reply says, however it ended: each choice, and the tools that the provider ran.

    Raises `Unreadable` if the body does not say, like the receipt of a call in the background.
    """
    if dialect is Dialect.RESPONSES:
        return read_turns(_output(body))
    if dialect is Dialect.ANTHROPIC:
        messages = [{"content": objects_of(dig(body, "content"), "content")}]
    elif dialect is Dialect.OLLAMA:
        messages = [_ollama_message(body)]
    else:
        choices = objects_of(dig(body, "choices") or None, "choices")
        messages = objects_of([choice.get("message") for choice in choices], "choices")
    return read_turns([message | {"role": "assistant"} for message in messages])


def usage_in(dialect: Dialect, body: Any) -> CallUsage:
    def count(*names: str) -> int | None:
        return token_count(dig(body, "usage", *names))

    if dialect is Dialect.OLLAMA:
        counts = (token_count(dig(body, key)) for key in ("prompt_eval_count", "eval_count"))
        return CallUsage(None, *counts)
    if dialect is Dialect.ANTHROPIC:
        # `input_tokens` leaves out what went into the cache or came from it.
        fresh, cached, stored = (
            count(f"{kind}input_tokens") for kind in ("", "cache_read_", "cache_creation_")
        )
        sent = token_count((fresh or 0) + (cached or 0) + (stored or 0))
        for_an_hour = count("cache_creation", "ephemeral_1h_input_tokens")
        return CallUsage(None, sent, count("output_tokens"), cached, stored, for_an_hour)
    given, made = ("prompt", "completion") if dialect is Dialect.CHAT else ("input", "output")
    sent, written, total = (count(f"{kind}_tokens") for kind in (given, made, "total"))
    if dialect is Dialect.CHAT and sent and total and total - sent > (written or 0):
        written = total - sent  # Gemini counts its thinking only in the total
    details = f"{given}_tokens_details"
    return CallUsage(
        None, sent, written, count(details, "cached_tokens"), count(details, "cache_write_tokens")
    )


def tier_in(body: Any) -> str | None:
    """The tier that served a reply, if its tokens have other prices than usual."""
    tier = dig(body, "service_tier") or dig(body, "usage", "speed")
    return tier if tier in ("priority", "fast", "ultrafast", "flex") else None


def searches_in(dialect: Dialect, body: Any) -> int:
    """How often the provider searched the web, for which it charges a fee."""
    if dialect is Dialect.RESPONSES and isinstance(output := dig(body, "output"), list):
        made = (item for item in output if dig(item, "type") == "web_search_call")
        return sum(dig(item, "action", "type") in ("search", None) for item in made)
    return token_count(dig(body, "usage", "server_tool_use", "web_search_requests")) or 0


def _chat(body: Any, common: dict[str, Any]) -> Reply:
    choices = objects_of(dig(body, "choices"), "choices")
    choice = choices[0] if choices else {}
    if choice.get("error"):
        raise Rejection(200, json.dumps(choice).encode())
    calls = calls_in(choice.get("message"))
    cut_off, filtered = ending(choice.get("finish_reason"), called=bool(calls))
    message = choice.get("message") or ({} if filtered or cut_off else choice.get("message"))
    if not isinstance(message, dict):
        raise Unreadable("has no message in choices")
    refusal = _chat_text(message.get("refusal"))
    return Reply(
        _chat_text(message.get("content")) or refusal,
        cut_off=cut_off,
        refused=bool(refusal) or filtered,
        tool_calls=tuple(calls),
        verbatim=message if all(call.id for call in calls) else None,
        **common,
    )


def _chat_text(content: Any) -> str:
    if isinstance(content, list):
        return joined(objects_of(content, "the message"), "text")
    return "" if content is None else text_of(content, "the message")


def _responses(body: Any, common: dict[str, Any]) -> Reply:
    output = _output(body)
    messages = [
        item
        for item in output
        if item.get("type") == "message" and item.get("phase") != "commentary"
    ]
    parts = [p for m in messages for p in objects_of(m.get("content"), "a message's content")]
    incomplete = any(each.get("status") == "incomplete" for each in (body, *messages))
    filtered = dig(body, "incomplete_details", "reason") == "content_filter"
    return Reply(
        joined(parts, "output_text") or joined(parts, "refusal", "refusal"),
        cut_off=incomplete and not filtered,
        refused=filtered or any(part.get("type") == "refusal" for part in parts),
        tool_calls=tuple(ToolCall.of(i) for i in output if i.get("type") == "function_call"),
        verbatim=output,
        **common,
    )


def _output(body: Any) -> list[dict[str, Any]]:
    if dig(body, "status") not in ("completed", "incomplete", None):
        raise Unreadable("was aborted before its end")
    return objects_of(dig(body, "output"), "output")


def _anthropic(body: Any, common: dict[str, Any]) -> Reply:
    blocks = objects_of(dig(body, "content"), "content")
    calls = tuple(ToolCall.of(block) for block in blocks if block.get("type") == "tool_use")
    return Reply(
        joined(blocks, "text"),
        *ending(body.get("stop_reason"), called=bool(calls)),
        tool_calls=calls,
        verbatim=blocks,
        **common,
    )


def _ollama(body: Any, common: dict[str, Any]) -> Reply:
    message = _ollama_message(body)
    return Reply(
        message["content"],
        *ending(body.get("done_reason")),
        tool_calls=tuple(calls_in(message)),
        verbatim=message,
        **common,
    )


def _ollama_message(body: Any) -> dict[str, Any]:
    """/api/generate has its text in `response`."""
    message: dict[str, Any] = dig(body, "message") or {"content": dig(body, "response")}
    text_of(dig(message, "content"), "message.content")
    if body.get("done") is not True:
        raise Unreadable("was aborted before its end")
    return message


_READERS = {
    Dialect.CHAT: _chat,
    Dialect.RESPONSES: _responses,
    Dialect.ANTHROPIC: _anthropic,
    Dialect.OLLAMA: _ollama,
}
