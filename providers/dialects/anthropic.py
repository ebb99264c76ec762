"""Anthropic's Messages API. It has no plain JSON mode, so the prompt alone asks for JSON."""

from typing import Any

from providers.contract import Reply, Request
from providers.dialects.base import Provider, given
from providers.dialects.endings import ending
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
    sends = ("numPredict", "topP", "topK", "reasoningEffort", "extraBody")

    def path(self) -> str:
        return self.address.path.rstrip("/").removesuffix("/v1") + "/v1/messages"

    def headers(self) -> dict[str, str]:
        return given(**{"x-api-key": self.address.key, "anthropic-version": "2023-06-01"})

    def body(self, request: Request) -> dict[str, Any]:
        effort = self.config.get("reasoningEffort")
        return given(
            model=self.settings.model_name,
            system=request.system or None,
            messages=[{"role": "user", "content": request.prompt}],
            max_tokens=self.config.get("numPredict", DEFAULT_MAX_TOKENS),
            temperature=self.settings.temperature,
            top_p=self.config.get("topP"),
            top_k=self.config.get("topK"),
            output_config={"effort": effort} if effort else None,
        )

    def read(self, body: bytes) -> Reply:
        reply = parse_model_reply(body)
        # `input_tokens` leaves out what went into the cache or came from it.
        fresh, written, cached = (
            token_count(dig(reply, "usage", f"{kind}input_tokens")) or 0
            for kind in ("", "cache_creation_", "cache_read_")
        )
        return Reply(
            joined(objects_of(dig(reply, "content"), "content"), "text"),
            *ending(dig(reply, "stop_reason")),
            input_tokens=token_count(fresh + written + cached),
            output_tokens=token_count(dig(reply, "usage", "output_tokens")),
            cached_input_tokens=cached or None,
        )
