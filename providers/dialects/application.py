"""The HTTP provider: the user's own application, which gets the case's input and no prompt."""

import json
import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import asdict

from providers.attachments import Attachment, AttachmentError
from providers.contract import Failure, ProviderError, Reply, Request
from providers.conversation import with_each_file
from providers.dialects.base import Provider
from providers.dialects.failures import Advice
from providers.tool_reports import reported_calls
from providers.usage_reports import reported_usage
from providers.vendors import vendor_of_closed
from providers.wire.bodies import Rejection, Unreadable, parse_json

_ERRORS = {"error", "errors", "errormessage", "exception", "traceback"}
# The keys that go around an error, and are no answer beside one.
_ENVELOPE = re.compile(
    r"err.*|message|msg|details?|description|reason|cause|exception|(stack)?trace(back)?|stack"
    r"|status(code)?|code|type|ok|success|time(stamp)?|path|(request|trace|correlation)?id"
    r"|jsonrpc|(latency|duration|elapsed|retryafter).*"
    r"|title|instance|httpstatus|state"
)
_FAILED = re.compile(r"(?i)err(or)?|fail(ed|ure)?|timeout|unavailable|[45]\d\d")
_STATUS_KEYS = ("status", "statuscode", "httpstatus", "code", "type", "state")
# What servers and proxies call their failures.
_FAILURE = (
    r"(?:internal )?server error|bad gateway|gateway time-?out|service (?:temporarily )?unavailable"
    r"|too many requests|request time(?:d )?-?out|upstream (?:connect error|request timeout).*"
    r"|no healthy upstream|application error|proxy error"
)
_FAILURE_ALONE = re.compile(rf"(?is)(?:error:? )?(?:[45]\d\d\W{{1,3}})?(?:{_FAILURE})\W*")
# What a handler returns when it catches an exception.
_CAUGHT = re.compile(
    r"(?:Error|ERROR): .{1,300}|Traceback \(most recent call last\):(?:\n .*)++\n.+"
)
_PAGE = re.compile(r"(?is)\s*+(?:<(?:\?xml|!--)[^>]*+>\s*+)*+<(?:!doctype html|html|head|body|h1)")
_HEADING = re.compile(r"(?is)<(?:title|h1)\b[^<>]*+>(.{0,300}?)</(?:title|h1)")
_FAILURE_HEADING = re.compile(
    rf"(?i){_FAILURE}|\b(?:40[0-9]|429|5[0-3][0-9]|error|forbidden|unauthori[sz]ed|not found"
    r"|access denied|unavailable|maintenance|went wrong|just a moment|attention required)\b"
)


class Application(Provider):
    label = "The application"
    sends = ("answerPath",)

    def path(self) -> str:
        return self.address.path or "/"

    def body(self, request: Request) -> Mapping[str, Any]:
        return application_input(request)

    def read(self, body: bytes) -> Reply:
        return self.reply_to(Request(""), body)

    def reply_to(self, request: Request, body: bytes) -> Reply:
        return read_answer(request, body, self.config.get("answerPath"))

    def show_path(self) -> None:
        return None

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
    given = dict(request.input_payload)
    try:
        if request.messages:
            given["messages"] = with_each_file(
                request.messages, lambda each: Attachment.of(each, request.files).data_url()
            )
        if request.attachments:
            given["attachments"] = [
                {"name": each.neutral_name, "mediaType": each.media_type, "data": each.encoded()}
                for each in request.attachments
            ]
    except AttachmentError as error:
        raise ProviderError(str(error), Failure.REQUEST) from None
    return given


def read_answer(request: Request, body: bytes, path: str | None) -> Reply:
    """Reads the answer at `path` in a JSON body, or else the whole body."""
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Unreadable("is not UTF-8 text") from None
    said = _said(text)
    if _names_an_error(said) and _is_envelope(said):
        is_wanted = _has_answer(body, path) if path else request.may_expect_error
        if not is_wanted:
            raise Rejection(200, body)
    calls, failed = reported_calls(text, request.messages), reports_error(text)
    total, model, steps = reported_usage(text, calls)
    if path:
        value = _follow(parse_json(body), path)
        if value is None or isinstance(value, str):
            text = value or ""  # the word "null" could pass its checks
        else:
            text = json.dumps(value, ensure_ascii=False)
        # A path into the error says that errors are what the suite tests.
        failed = (failed and not path.lower().startswith("error")) or reports_error(text)
    figures: dict[str, Any] = asdict(total) | {"latency_ms": 0}
    figures |= {"model": model, "vendor": vendor_of_closed(model), "steps": steps}
    return Reply(text, tool_calls=calls, reports_error=failed, **figures)


def reports_error(reply: str) -> bool:
    """Whether a reply says that the application failed, whatever else it holds."""
    said = _said(reply)
    has_status = any(str(said.get(key)).lower() == "error" for key in ("status", "type"))
    has_code = any(re.fullmatch(r"5\d\d", str(said.get(k))) for k in ("statuscode", "httpstatus"))
    return has_status or has_code or _is_only_an_error(reply, said)


def is_only_an_error(reply: str) -> bool:
    """Whether a reply is an error's JSON, a server's error page or the like, and nothing else."""
    return _is_only_an_error(reply, _said(reply))


def _is_only_an_error(reply: str, said: Mapping[str, Any]) -> bool:
    if _PAGE.match(reply):
        return any(map(_FAILURE_HEADING.search, _HEADING.findall(reply[:100_000])))
    if not said:
        return any(form.fullmatch(reply.strip()) for form in (_FAILURE_ALONE, _CAUGHT))
    return _is_envelope(said) and (
        _names_an_error(said)
        or any(said.get(key) is False for key in ("ok", "success"))
        or any(_FAILED.fullmatch(str(said[key])) for key in _STATUS_KEYS if key in said)
        or any(_FAILURE_ALONE.fullmatch(v) for v in said.values() if isinstance(v, str))
    )


def _said(reply: str) -> dict[str, Any]:
    """The keys of a JSON object that hold something, in small letters and without _ or -."""
    try:
        fields = json.loads(reply) if reply.lstrip().startswith("{") else {}
    except (ValueError, RecursionError):
        return {}
    plain = ((key.lower().replace("_", "").replace("-", ""), v) for key, v in fields.items())
    return {key: value for key, value in plain if not _is_empty(value)}


def _names_an_error(said: Mapping[str, Any]) -> bool:
    return any(map(said.get, _ERRORS))


def _is_envelope(said: Mapping[str, Any]) -> bool:
    return all(map(_ENVELOPE.fullmatch, said))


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
