"""Chat Completions, as vLLM, llama.cpp and most gateways speak it."""

import json
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from providers.contract import Reply, Request
from providers.conversation import Message
from providers.dialects.base import Provider, conversation, given, nested_tools
from providers.dialects.openai import json_mode, versioned_path
from providers.dialects.replies import (
    Rejection,
    Unreadable,
    calls_in,
    dig,
    ending,
    joined,
    model_of,
    objects_of,
    parse_model_reply,
    text_of,
    token_count,
)
from providers.dialects.schemas import for_openai, unwrapped, with_object_root
from providers.run_config import seed_for

# Gemini 3 refuses a call that it did not sign, unless the call has this in its place.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class OpenAICompatible(Provider):
    label = "The model server"

    sends = ("numPredict", "topP", "seed", "reasoningEffort", "extraBody")
    # Many servers silently ignore the newer name, while OpenAI rejects the older one aloud.
    _limit_name = "max_tokens"
    _has_json_mode = True
    _needs_object_root = False
    _needs_signatures = False

    def path(self) -> str:
        return versioned_path(self.address.path, "/chat/completions")

    def body(self, request: Request) -> dict[str, Any]:
        signs = self._needs_signatures or "gemini" in self.settings.model_name.lower()
        return given(
            model=self.settings.model_name,
            messages=[_message(turn, signs) for turn in conversation(request)],
            tools=nested_tools(request),
            stream=False,
            store=False if self._is_openai else None,  # other servers reject the key
            response_format=self._response_format(request),
            temperature=self.settings.temperature,
            top_p=self.config.get("topP"),
            seed=seed_for(self.config.get("seed"), request.repeat),
            reasoning_effort=self.config.get("reasoningEffort"),
            **{self._limit_name: self.config.get("numPredict")},
        )

    def _response_format(self, request: Request) -> dict[str, Any] | None:
        if request.tools and not self._is_openai:
            return None  # vLLM calls no tool under a format, and does not say so
        if schema := request.output_schema:
            if self._is_openai or self._needs_object_root:
                schema = with_object_root(schema)
            return {"type": "json_schema", "json_schema": for_openai(schema)}
        return {"type": "json_object"} if self._has_json_mode and json_mode(request) else None

    @cached_property
    def _is_openai(self) -> bool:
        return f".{urlsplit(self.address.origin).hostname}".endswith(".api.openai.com")

    def adapt(self, rejection: Rejection) -> None:
        if rejection.status != 400:
            return
        if rejection.mentions("use 'max_completion_tokens'"):
            self._limit_name = "max_completion_tokens"
        if rejection.mentions("response_format"):
            self._has_json_mode = False
        if rejection.mentions('type: "object"', "type 'object'"):
            self._needs_object_root = True
        if rejection.mentions("thought_signature", "thought signature"):
            self._needs_signatures = True

    def read(self, body: bytes) -> Reply:
        reply = parse_model_reply(body)
        choices = objects_of(dig(reply, "choices"), "choices")
        choice = choices[0] if choices else {}
        if choice.get("error"):
            raise Rejection(200, json.dumps(choice).encode())
        calls = calls_in(choice.get("message"))
        cut_off, filtered = ending(choice.get("finish_reason"), called=bool(calls))
        message = choice.get("message") or ({} if filtered or cut_off else choice.get("message"))
        if not isinstance(message, dict):
            raise Unreadable("has no message in choices")
        refusal, usage = _text(message.get("refusal")), dig(reply, "usage")
        sent, written, total = (
            token_count(dig(usage, f"{kind}_tokens")) for kind in ("prompt", "completion", "total")
        )
        if sent and total and total - sent > (written or 0):
            written = total - sent  # Gemini counts its thinking only in the total
        details = dig(usage, "prompt_tokens_details")
        return Reply(
            unwrapped(_text(message.get("content"))) or refusal,
            cut_off=cut_off,
            refused=bool(refusal) or filtered,
            input_tokens=sent,
            output_tokens=written,
            cached_input_tokens=token_count(dig(details, "cached_tokens")),
            cache_write_tokens=token_count(dig(details, "cache_write_tokens")),
            tool_calls=tuple(calls),
            model=model_of(reply),
            verbatim=message if all(call.id for call in calls) else None,
        )


def _text(content: Any) -> str:
    if isinstance(content, list):
        return joined(objects_of(content, "the message"), "text")
    return "" if content is None else text_of(content, "the message")


def _message(turn: Message, signs: bool) -> Any:
    if result := turn.result:
        return {"role": "tool", "tool_call_id": result.call_id, "content": turn.text}
    calls = [
        given(
            id=c.id,
            type="function",
            function={"name": c.name, "arguments": c.arguments_text},
            extra_content=_UNSIGNED if signs else None,
        )
        for c in turn.calls
    ]
    return turn.verbatim or given(role=turn.role, content=turn.text, tool_calls=calls or None)
