"""Chat Completions, as vLLM, llama.cpp and most gateways speak it."""

from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from providers.attachments import Attachment
from providers.contract import Reply, Request
from providers.conversation import Message, Part, Text
from providers.dialects.base import Provider, conversation, given, nested_tools
from providers.dialects.openai import file_fields, json_mode, versioned_path
from providers.dialects.schemas import for_openai, unwrapped, with_object_root
from providers.model_calls import Dialect
from providers.run_config import seed_for
from providers.wire import read_reply
from providers.wire.bodies import (
    Rejection,
    parse_model_reply,
)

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
        reply = read_reply(Dialect.CHAT, parse_model_reply(body))
        return reply if (text := unwrapped(reply.text)) is reply.text else replace(reply, text=text)


def _message(turn: Message, signs: bool) -> Any:
    if result := turn.result:
        return {"role": "tool", "tool_call_id": result.call_id, "content": turn.text}
    if turn.attachments:
        return {"role": turn.role, "content": list(map(_part, turn.parts))}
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


def _part(part: Part) -> dict[str, Any]:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    assert isinstance(part, Attachment)
    if part.is_pdf:
        return {"type": "file", "file": file_fields(part)}
    image = given(url=part.data_url(), detail=part.options.get("detail"))
    return {"type": "image_url", "image_url": image}
