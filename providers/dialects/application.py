"""The HTTP provider: the user's own application, which gets the case's input and no prompt."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from providers.contract import Failure, ProviderError, Reply, Request
from providers.conversation import ToolCall
from providers.dialects.base import Provider
from providers.dialects.failures import Advice
from providers.dialects.replies import Rejection, Unreadable, dig, parse_json

_ERRORS = {"error", "errors", "errormessage"}
# The keys that go around an error, and are no answer beside one.
_ENVELOPE = re.compile(
    r"err.*|message|msg|details?|description|reason|cause|exception|(stack)?trace(back)?|stack"
    r"|status(code)?|code|type|ok|success|time(stamp)?|path|(request|trace|correlation)?id"
    r"|jsonrpc|(latency|duration|elapsed|retryafter).*"
)


class Application(Provider):
    label = "The application"
    sends = ("answerPath",)

    def path(self) -> str:
        return self.address.path or "/"

    def body(self, request: Request) -> Mapping[str, Any]:
        return application_input(request)

    def read(self, body: bytes) -> Reply:
        return read_answer(body, self.config.get("answerPath"))

    def withholds_answer(self, rejection: Rejection) -> bool:
        return False

    def advise(self, rejection: Rejection) -> Advice | None:
        """An application's messages are its own, so the words of model servers do not apply."""
        if rejection.status in (400, 413, 422):
            return Advice(Failure.REQUEST, "Check this case's input.")
        if rejection.status in (404, 405):
            variable = self.address.variables.url
            return Advice(Failure.SETUP, f"Set {variable} to a full address that takes a POST.")
        return None


def application_input(request: Request) -> dict[str, Any]:
    if request.input_payload is None:
        raise ProviderError(
            "The HTTP provider posts a case's input, and this request has none. "
            "Use a model provider here.",
            Failure.REQUEST,
        )
    return {**request.input_payload, **({"messages": request.messages} if request.messages else {})}


def read_answer(body: bytes, path: str | None) -> Reply:
    """Reads the answer at `path` in a JSON body, or else the whole body."""
    if _is_only_an_error(body) and not (path and _has_answer(body, path)):
        raise Rejection(200, body)
    calls = reported_calls(body, path)
    if path:
        value = _follow(parse_json(body), path)
        if value is None or isinstance(value, str):
            return Reply(value or "", tool_calls=calls)  # the word "null" could pass its checks
        return Reply(json.dumps(value, ensure_ascii=False), tool_calls=calls)
    try:
        return Reply(body.decode("utf-8-sig"), tool_calls=calls)
    except UnicodeDecodeError:
        raise Unreadable("is not UTF-8 text") from None


def reported_calls(body: bytes, path: str | None = None) -> tuple[ToolCall, ...] | None:
    """Finds the calls beside the answer at `path`, at the top, or where Chat Completions has them.

    An empty list says that no call was made. None means that the reply does not say.
    """
    if b'"toolCalls"' not in body and b'"tool_calls"' not in body:
        return None
    says_none = False
    for parent in ((path or "").rpartition(".")[0], "", "message", "choices.0.message"):
        with suppress(Unreadable, ProviderError):
            place = _follow(parse_json(body), parent) if parent else parse_json(body)
            found = [dig(place, "toolCalls"), dig(place, "tool_calls")]
            if calls := found[0] or found[1]:
                # Anything but a list or a call gives one with no name, which fails its check.
                items = (
                    calls if isinstance(calls, list) else [calls if isinstance(calls, dict) else {}]
                )
                return tuple(map(ToolCall.of, items))
            says_none = says_none or [] in found
    return () if says_none else None


def _is_only_an_error(body: bytes) -> bool:
    try:
        reply = parse_json(body) if b'"error' in body or b'"Error' in body else None
    except Unreadable:
        return False
    if not isinstance(reply, dict):
        return False
    said = {re.sub(r"[_-]", "", k.lower()): v for k, v in reply.items() if not _is_empty(v)}
    return any(map(said.get, _ERRORS)) and all(map(_ENVELOPE.fullmatch, said))


def _is_empty(value: Any) -> bool:
    """GraphQL sends `{"data": {"ask": null}}` beside its errors."""
    inner = value.values() if isinstance(value, dict) else [value]
    return all(each in (None, "", [], {}) for each in inner)


def _has_answer(body: bytes, path: str) -> bool:
    try:
        return _follow(parse_json(body), path) not in (None, "")
    except ProviderError:
        return False


def _follow(value: Any, path: str) -> Any:
    for step in re.sub(r"\[(\d+)\]", r".\1", path).removeprefix(".").split("."):
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            raise ProviderError(
                f"The application's reply has nothing at {path!r:.100}: {step!r:.50} is missing. "
                "Check runConfig.answerPath.",
                Failure.REQUEST,
            )
    return value
