"""Tells a request's dialect from its path, and reads its body."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from msgspec import Struct

from providers.conversation import Message
from providers.model_calls import Dialect
from providers.wire.turns import read_turns

_ROUTES = {
    "/chat/completions": Dialect.CHAT,
    "/responses": Dialect.RESPONSES,
    "/messages": Dialect.ANTHROPIC,
    "/api/chat": Dialect.OLLAMA,
    "/api/generate": Dialect.OLLAMA,
}
_NOT_SETTINGS = {
    *("model", "messages", "input", "prompt", "images", "system", "instructions"),
    *("tools", "functions", "stream", "stream_options", "previous_response_id"),
}


class Asked(Struct, frozen=True):
    """What one request asks of a model."""

    messages: tuple[Message, ...]
    """The system text comes first, as messages, wherever the dialect puts it."""
    tools: tuple[dict[str, Any], ...]
    """Each has a `name`. A function has `parameters`, and a provider's own tool has its `type`."""
    model: str | None
    settings: dict[str, Any]
    """The body's other keys, as the dialect spells them."""

    @property
    def system(self) -> str:
        leading = takewhile(lambda message: message.role == "system", self.messages)
        return "\n\n".join(message.text for message in leading)


def dialect_of(path: str) -> Dialect | None:
    """The dialect of a POST to this path, or None if it asks no model for an answer."""
    route = path.partition("?")[0].rstrip("/")
    if "/threads/" in route:  # OpenAI's Assistants API stores messages here
        return None
    return next((dialect for end, dialect in _ROUTES.items() if route.endswith(end)), None)


def is_streamed(dialect: Dialect, request: Mapping[str, Any]) -> bool:
    """Ollama streams unless it is told not to."""
    stream = request.get("stream")
    return dialect is Dialect.OLLAMA if stream is None else bool(stream)


def read_request(dialect: Dialect, request: Mapping[str, Any]) -> Asked:
    system = request.get("instructions" if dialect is Dialect.RESPONSES else "system")
    blocks = system if isinstance(system, list) else [system]
    messages = read_turns([{"role": "system", "content": block} for block in blocks if block])
    if dialect is Dialect.RESPONSES:
        messages += read_turns(request.get("input"))
    else:
        messages += read_turns(request.get("messages") or request.get("prompt"))
    model = request.get("model")
    return Asked(
        tuple(messages),
        read_tools(request.get("tools") or request.get("functions")),
        model if isinstance(model, str) else None,
        {key: value for key, value in request.items() if key not in _NOT_SETTINGS},
    )


def read_tools(tools: Any) -> tuple[dict[str, Any], ...]:
    listed = tools if isinstance(tools, list) else []
    return tuple(_tool(tool) for tool in listed if isinstance(tool, dict))


def _tool(tool: Mapping[str, Any]) -> dict[str, Any]:
    inner = tool.get("function") or tool.get("custom")
    fields = dict(inner if isinstance(inner, dict) else tool)
    if "input_schema" in fields:
        fields["parameters"] = fields.pop("input_schema")
    if fields.get("type") == "function" or "parameters" in fields:
        fields.pop("type", None)
    name = fields.get("name") or fields.get("server_label") or fields.get("type") or ""
    return {key: value for key, value in fields.items() if value is not None} | {"name": str(name)}
