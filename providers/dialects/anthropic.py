"""Anthropic's Messages API. It has no plain JSON mode, so the prompt alone asks for JSON."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby, takewhile
from typing import Any

from providers.attachments import Attachment
from providers.contract import Reply, Request
from providers.conversation import Message, Part, ToolCall, ToolResult
from providers.dialects.base import Provider, conversation, given
from providers.dialects.schemas import for_anthropic
from providers.http.address import Variables
from providers.model_calls import Dialect
from providers.wire import read_reply
from providers.wire.bodies import (
    Rejection,
    parse_model_reply,
)

DEFAULT_MAX_TOKENS = 4096  # the API requires a limit, and every model allows this one


class Anthropic(Provider):
    label = "Anthropic"
    variables = Variables(
        "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "https://api.anthropic.com", key_required=True
    )
    sends = ("numPredict", "topP", "topK", "reasoningEffort", "extraBody")
    _takes_system_turns = True

    def path(self) -> str:
        return self.address.path.rstrip("/").removesuffix("/v1") + "/v1/messages"

    def headers(self) -> dict[str, str]:
        return given(**{"x-api-key": self.address.key, "anthropic-version": "2023-06-01"})

    def body(self, request: Request) -> dict[str, Any]:
        turns, schema = conversation(request), request.output_schema
        system = list(takewhile(lambda turn: turn.role == "system", turns))
        output = given(
            effort=self.config.get("reasoningEffort"),
            format=schema and {"type": "json_schema", "schema": for_anthropic(schema)},
        )
        return given(
            model=self.settings.model_name,
            system="\n\n".join(turn.text for turn in system) or None,
            messages=_messages(turns[len(system) :], self._takes_system_turns),
            tools=list(map(_tool, request.tools)) or None,
            max_tokens=self.config.get("numPredict", DEFAULT_MAX_TOKENS),
            temperature=self.settings.temperature,
            top_p=self.config.get("topP"),
            top_k=self.config.get("topK"),
            output_config=output or None,
        )

    def adapt(self, rejection: Rejection) -> None:
        if rejection.status == 400 and re.search(r"role\W+system", rejection.message):
            self._takes_system_turns = False

    def read(self, body: bytes) -> Reply:
        return read_reply(Dialect.ANTHROPIC, parse_model_reply(body))


def _tool(tool: Mapping[str, Any]) -> dict[str, Any]:
    return {"input_schema" if key == "parameters" else key: value for key, value in tool.items()}


def _messages(turns: Sequence[Message], takes_system_turns: bool) -> list[dict[str, Any]]:
    """The results of one message's calls go together, in a message from the user.

    A later system turn keeps its place. Only some models take that role, and only between the
    user's turn and the assistant's, so elsewhere it is sent as the user's, in tags.
    """
    messages: list[dict[str, Any]] = []
    groups = [(role, list(group)) for role, group in groupby(turns, lambda turn: turn.role)]
    next_roles = [*(role for role, _ in groups), "assistant"][1:]
    for (role, group), next_role in zip(groups, next_roles, strict=True):
        if role == "tool":
            blocks = [_block(part) for turn in group for part in turn.parts]
            messages.append({"role": "user", "content": blocks})
        elif role == "system":
            text = "\n\n".join(turn.text for turn in group)
            if takes_system_turns and (messages[-1]["role"], next_role) == ("user", "assistant"):
                messages.append({"role": "system", "content": text})
            else:
                messages.append({"role": "user", "content": f"<system>{text}</system>"})
        else:
            messages += [{"role": role, "content": _content(turn)} for turn in group]
    return messages


def _content(turn: Message) -> Any:
    in_blocks = turn.calls or turn.attachments
    return turn.verbatim or (list(map(_block, turn.parts)) if in_blocks else turn.text)


def _block(part: Part) -> dict[str, Any]:
    if isinstance(part, ToolCall):
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.arguments}
    if isinstance(part, ToolResult):
        return {"type": "tool_result", "tool_use_id": part.call_id, "content": part.text}
    if isinstance(part, Attachment):
        source = {"type": "base64", "media_type": part.media_type, "data": part.encoded()}
        return {"type": "document" if part.is_pdf else "image", "source": source}
    return {"type": "text", "text": part.text}
