"""Ollama's chat API. On /api/generate, thinking models can put the whole answer in `thinking`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from providers.contract import Failure, Reply, Request
from providers.conversation import Message
from providers.dialects.base import Provider, conversation, given, nested_tools
from providers.dialects.failures import Advice, is_overflow
from providers.dialects.schemas import for_ollama_tool
from providers.http.address import Variables
from providers.model_calls import Dialect
from providers.run_config import seed_for
from providers.wire import read_reply
from providers.wire.bodies import (
    Rejection,
    dig,
    objects_of,
    parse_model_reply,
    text_of,
)


class Ollama(Provider):
    label = "Ollama"
    variables = Variables(
        "OLLAMA_BASE_URL", "OLLAMA_API_KEY", "http://localhost:11434", server_url="OLLAMA_HOST"
    )
    sends = ("numPredict", "contextWindow", "topP", "topK", "seed", "think", "extraBody")
    _family: Any = None

    def path(self) -> str:
        return f"{self._root()}/api/chat"

    def body(self, request: Request) -> dict[str, Any]:
        return given(
            model=self.settings.model_name,
            messages=list(map(_message, conversation(request))),
            tools=nested_tools(replace(request, tools=list(map(_tool, request.tools)))),
            stream=False,
            format=_format(request),
            think=self.config.get("think") or ("low" if self._always_thinks() else False),
            # Without these two, a prompt that overflows is silently cut and then answered.
            truncate=False,
            shift=False,
            options=given(
                temperature=self.settings.temperature,
                num_predict=self.config.get("numPredict"),
                num_ctx=self.config.get("contextWindow"),
                top_p=self.config.get("topP"),
                top_k=self.config.get("topK"),
                seed=seed_for(self.config.get("seed"), request.repeat),
            ),
        )

    def read(self, body: bytes) -> Reply:
        return read_reply(Dialect.OLLAMA, parse_model_reply(body))

    def advise(self, rejection: Rejection) -> Advice | None:
        if rejection.status == 404 and not rejection.mentions("page not found"):
            return Advice(Failure.SETUP, f"Run `ollama pull {self.settings.model_name}`.")
        if rejection.status == 400 and is_overflow(rejection):
            return Advice(Failure.REQUEST, "Raise runConfig.contextWindow or shorten the input.")
        if rejection.status == 400 and rejection.mentions("think"):
            return Advice(Failure.SETUP, "Remove runConfig.think for this model.")
        if rejection.status == 400 and rejection.mentions("does not support tools"):
            return Advice(Failure.SETUP, "Use a model whose template takes tools.")
        if rejection.status == 400 and rejection.mentions("does not support", "invalid model"):
            return Advice(Failure.SETUP, "Check the model name.")
        return None

    def model_version(self, get_json: Callable[[str], Any]) -> str | None:
        name = self.settings.model_name.lower()
        for model in objects_of(dig(get_json(f"{self._root()}/api/tags"), "models"), "models"):
            if str(model.get("name")).lower() in (name, f"{name}:latest"):
                self._family = dig(model, "details", "family")
                return text_of(model.get("digest"), "digest")
        return None

    def _always_thinks(self) -> bool:
        """gpt-oss takes only a level. With false and a format, its answer is blank."""
        return self._family == "gptoss" or "gpt-oss" in self.settings.model_name.lower()

    def _root(self) -> str:
        """People copy the address from an OpenAI client's settings, or from an API example."""
        return self.address.path.rstrip("/").removesuffix("/v1").removesuffix("/api")


def _tool(tool: Mapping[str, Any]) -> dict[str, Any]:
    return {**tool, "parameters": for_ollama_tool(tool["parameters"])}


def _format(request: Request) -> Any:
    """A format binds every token, so with one the model could not call a tool."""
    if request.tools:
        return None
    return request.output_schema or ("json" if request.json_output else None)


def _message(turn: Message) -> Any:
    message = {"role": turn.role, "content": turn.text}
    if result := turn.result:
        return message | {"tool_name": result.name, "tool_call_id": result.call_id}
    calls = [
        {"id": c.id, "function": {"name": c.name, "arguments": c.arguments}} for c in turn.calls
    ]
    images = [each.encoded() for each in turn.attachments]
    return turn.verbatim or given(**message, images=images or None, tool_calls=calls or None)
