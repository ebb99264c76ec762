"""Making a server's words safe to store: no secrets, and nothing that a database rejects."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from msgspec import structs

from providers.contract import Reply
from providers.conversation import Message, Step, ToolCall, ToolResult

MASK = "[redacted]"
MAX_QUOTE_LENGTH = 300
MAX_MODEL_LENGTH = 200

# Shorter keys are placeholders ("EMPTY", "ollama"). Masking those in answers would change scores.
MIN_SECRET_LENGTH = 8

SHORTEST_GUESSED_SECRET = 16
"""A value that only its place marks as a secret may be an ordinary word if it is shorter."""

_SECRET_NAME = re.compile(r".*(KEY|TOKEN|SECRET|PASSWORD)|EVALREG_WEBHOOK_.*_URL")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_SPACE_OR_CONTROL = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._long: list[str] = []
        self._short: list[str] = []
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        spellings = {spelling for secret in secrets for spelling in _spellings(secret)}
        longest_first = sorted({*spellings, *self._long, *self._short}, key=len, reverse=True)
        self._long = [secret for secret in longest_first if len(secret) >= MIN_SECRET_LENGTH]
        self._short = [secret for secret in longest_first if len(secret) < MIN_SECRET_LENGTH]

    def answer(self, text: str) -> str:
        for secret in self._long:
            text = text.replace(secret, MASK)
        return _UNSTORABLE.sub("\ufffd", text)

    def reply(self, reply: Reply) -> Reply:
        unredacted = reply.text if self.finds_secret(reply.text) else None
        calls = reply.tool_calls
        return replace(
            reply,
            text=self.answer(reply.text),
            unredacted=unredacted,
            model=self._model(reply.model),
            tool_calls=calls and tuple(map(self._call, calls)),
            steps=tuple(map(self._step, reply.steps)),
            calls_redacted=any(self.finds_secret(c.name + c.arguments_text) for c in calls or ()),
        )

    def _model(self, name: str | None) -> str | None:
        return name and self.quote(name)[:MAX_MODEL_LENGTH]

    def _call(self, call: ToolCall) -> ToolCall:
        return ToolCall(self.answer(call.name), self.data(call.arguments), call.id)

    def _step(self, step: Step) -> Step:
        """A step that a reply lists holds only tool calls and their results."""
        messages = tuple(
            Message("tool", (ToolResult(self.answer(result.name), self.data(result.content)),))
            if (result := each.result)
            else Message(each.role, tuple(map(self._call, each.calls)))
            for each in step.messages
        )
        return structs.replace(step, messages=messages, model=self._model(step.model))

    def data(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.answer(key): self.data(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(self.data, value))
        return self.answer(value) if isinstance(value, str) else value

    def finds_secret(self, text: str) -> bool:
        return any(secret in text for secret in self._long)

    def quote(self, text: str) -> str:
        """One short line for an error message. It is cut last, so that no half key is left."""
        text = self.answer(text)
        for secret in self._short:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text)
        text = _SPACE_OR_CONTROL.sub(" ", text).strip()
        return text if len(text) <= MAX_QUOTE_LENGTH else text[:MAX_QUOTE_LENGTH] + "…"


def secrets_in(variables: Mapping[str, str]) -> list[str]:
    return [
        value
        for name, value in variables.items()
        if _SECRET_NAME.fullmatch(name) and len(value) >= SHORTEST_GUESSED_SECRET
    ]


def _spellings(secret: str) -> set[str]:
    """A server that echoes a secret may escape it for JSON or for a URL."""
    in_json = json.dumps(secret)[1:-1]
    return {secret, in_json, in_json.replace("/", r"\/"), quote(secret, safe="", errors="replace")}
