"""Anthropic's Messages API. It has no plain JSON mode, so the prompt alone asks for JSON."""

from typing import Any

from providers.contract import Reply, Request
from providers.dialects.base import Provider, given
from providers.dialects.replies import (
    dig,
    joined,
    objects_of,
    parse_model_reply,
    token_count,
)
from providers.http.address import Variables

DEFAULT_MAX_TOKENS = 4096  # the API requires a limit, and every model allows this one


class Anthropic(Provider):
    label = "Anthropic"
    variables = Variables(
        "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "https://api.anthropic.com", key_required=True
    )

    def path(self) -> str:
        return self.address.path.rstrip("/").removesuffix("/v1") + "/v1/messages"

    def headers(self) -> dict[str, str]:
        return given(**{"x-api-key": self.address.key, "anthropic-version": "2023-06-01"})

    def body(self, request: Request) -> dict[str, Any]:
        return given(
            model=self.settings.model_name,
            system=request.system or None,
            messages=[{"role": "user", "content": request.prompt}],
            max_tokens=self.config.get("numPredict", DEFAULT_MAX_TOKENS),
            temperature=self.settings.temperature,
            top_p=self.config.get("topP"),
            top_k=self.config.get("topK"),
        )

    def read(self, body: bytes) -> Reply:
        reply = parse_model_reply(body)
        stop_reason = dig(reply, "stop_reason")
        return Reply(
            joined(objects_of(dig(reply, "content"), "content"), "text"),
            cut_off=stop_reason in ("max_tokens", "model_context_window_exceeded"),
            refused=stop_reason == "refusal",
            input_tokens=token_count(dig(reply, "usage", "input_tokens")),
            output_tokens=token_count(dig(reply, "usage", "output_tokens")),
        )
