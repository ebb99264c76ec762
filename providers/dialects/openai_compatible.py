"""Chat Completions, as vLLM, llama.cpp and most gateways speak it."""

from typing import Any

from providers.contract import Reply, Request
from providers.dialects.base import Provider, chat_messages, given
from providers.dialects.openai import json_mode, versioned_path
from providers.dialects.replies import (
    Rejection,
    Unreadable,
    dig,
    joined,
    objects_of,
    parse_model_reply,
    text_of,
    token_count,
)
from providers.run_config import seed_for


class OpenAICompatible(Provider):
    label = "The model server"

    # Many servers silently ignore the newer name, while OpenAI rejects the older one aloud.
    _limit_name = "max_tokens"
    _has_json_mode = True

    def path(self) -> str:
        return versioned_path(self.address.path, "/chat/completions")

    def body(self, request: Request) -> dict[str, Any]:
        wants_json = self._has_json_mode and json_mode(request)
        return given(
            model=self.settings.model_name,
            messages=chat_messages(request),
            stream=False,
            response_format={"type": "json_object"} if wants_json else None,
            temperature=self.settings.temperature,
            top_p=self.config.get("topP"),
            seed=seed_for(self.config.get("seed"), request.repeat),
            reasoning_effort=self.config.get("reasoningEffort"),
            **{self._limit_name: self.config.get("numPredict")},
        )

    def adapt(self, rejection: Rejection) -> None:
        if rejection.status != 400:
            return
        if rejection.mentions("use 'max_completion_tokens'"):
            self._limit_name = "max_completion_tokens"
        if rejection.mentions("response_format"):
            self._has_json_mode = False

    def read(self, body: bytes) -> Reply:
        reply = parse_model_reply(body)
        choices = objects_of(dig(reply, "choices"), "choices")
        if not choices or not isinstance(choices[0].get("message"), dict):
            raise Unreadable("has no message in choices")
        message, finish = choices[0]["message"], choices[0].get("finish_reason")
        if finish in ("error", "abort"):
            raise Unreadable("was aborted before its end")
        refusal = _text(message.get("refusal"))
        return Reply(
            _text(message.get("content")) or refusal,
            cut_off=finish == "length",
            refused=bool(refusal) or finish == "content_filter",
            input_tokens=token_count(dig(reply, "usage", "prompt_tokens")),
            output_tokens=token_count(dig(reply, "usage", "completion_tokens")),
        )


def _text(content: Any) -> str:
    if isinstance(content, list):
        return joined(objects_of(content, "the message"), "text")
    return "" if content is None else text_of(content, "the message")
