"""OpenAI's Responses API."""

import re
from dataclasses import replace
from typing import Any

from providers.attachments import Attachment
from providers.contract import Reply, Request
from providers.conversation import Message, Part, Text
from providers.dialects.base import Provider, conversation, given
from providers.dialects.schemas import for_openai, unwrapped, with_object_root
from providers.http.address import Variables
from providers.model_calls import Dialect
from providers.wire import read_reply
from providers.wire.bodies import (
    Rejection,
    parse_model_reply,
)

MIN_OUTPUT_TOKENS = 16  # the API rejects a lower limit
_DOES_NOT_REASON = re.compile(r"(ft:)?(chat)?gpt-[34]")


class OpenAI(Provider):
    label = "OpenAI"
    variables = Variables(
        "OPENAI_BASE_URL", "OPENAI_API_KEY", "https://api.openai.com", key_required=True
    )
    sends = ("numPredict", "topP", "reasoningEffort", "extraBody")
    _encrypts_reasoning = True

    def path(self) -> str:
        return versioned_path(self.address.path, "/responses")

    def body(self, request: Request) -> dict[str, Any]:
        effort = self.config.get("reasoningEffort")
        reasons = self._encrypts_reasoning and not _DOES_NOT_REASON.match(self.settings.model_name)
        return given(
            model=self.settings.model_name,
            input=[item for turn in conversation(request) for item in _items(turn)],
            # Left out, strict may be turned on, which makes optional arguments required.
            tools=[{"type": "function", "strict": False, **t} for t in request.tools] or None,
            store=False,  # by default, OpenAI keeps the data
            # Reasoning goes back with the results of calls, and the server has not stored it.
            include=["reasoning.encrypted_content"] if request.tools and reasons else None,
            text=_text_format(request),
            temperature=self.settings.temperature,
            max_output_tokens=self._output_limit(),
            top_p=self.config.get("topP"),
            reasoning={"effort": effort} if effort else None,
        )

    def adapt(self, rejection: Rejection) -> None:
        phrases = "encrypted content is not supported", "reasoning.encrypted_content", "'include'"
        if rejection.status == 400 and rejection.mentions(*phrases):
            self._encrypts_reasoning = False

    def read(self, body: bytes) -> Reply:
        reply = read_reply(Dialect.RESPONSES, parse_model_reply(body))
        # Ollama's version of this API says "completed" even then.
        used_up = reply.output_tokens is not None and reply.output_tokens == self._output_limit()
        return replace(reply, text=unwrapped(reply.text), cut_off=reply.cut_off or used_up)

    def _output_limit(self) -> int | None:
        limit = self.config.get("numPredict")
        return None if limit is None else max(limit, MIN_OUTPUT_TOKENS)


def versioned_path(base: str, route: str) -> str:
    """OpenAI's SDKs expect the version in the base address, and people also leave it out."""
    base = base.rstrip("/")
    if base.endswith(route):
        return base
    return base + route if re.search(r"/v\d", base) else f"{base}/v1{route}"


def json_mode(request: Request) -> bool:
    """OpenAI rejects JSON mode unless the prompt says "JSON", and prompts are not ours to edit."""
    return request.json_mode and any("json" in turn.text.lower() for turn in conversation(request))


def _text_format(request: Request) -> dict[str, Any] | None:
    if request.output_schema:
        schema = with_object_root(request.output_schema)
        return {"format": {"type": "json_schema", **for_openai(schema)}}
    return {"format": {"type": "json_object"}} if json_mode(request) else None


def _items(turn: Message) -> list[Any]:
    if result := turn.result:
        return [{"type": "function_call_output", "call_id": result.call_id, "output": turn.text}]
    if turn.attachments:
        return [{"role": turn.role, "content": list(map(_part, turn.parts))}]
    calls = [
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments_text}
        for c in turn.calls
    ]
    said = [{"role": turn.role, "content": turn.text}] if turn.text or not calls else []
    return turn.verbatim or [*said, *calls]


def _part(part: Part) -> dict[str, Any]:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    assert isinstance(part, Attachment)
    if part.is_pdf:
        return {"type": "input_file", **file_fields(part)}
    detail = part.options.get("detail", "auto")
    return {"type": "input_image", "image_url": part.data_url(), "detail": detail}


def file_fields(pdf: Attachment) -> dict[str, Any]:
    return {"filename": pdf.options.get("filename", pdf.neutral_name), "file_data": pdf.data_url()}
