"""A conversation, in the one form that all the code shares: messages of typed parts.

Other forms are read and written at the edges. This module reads a case's `messages`, which users
write in OpenAI's chat form, and the calls in an application's reply, which may have the form of any
provider or framework. Each dialect writes what its servers take.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from msgspec import Struct

ROLES = ("system", "developer", "user", "assistant", "tool")
_MOST_DEPTH = 32

# The keys and types below are spelt as `_plain` gives them, so that toolCalls is also tool_calls.
_NAME_KEYS = ("name", "toolname", "tool", "functionname", "function")
_ARGUMENT_KEYS = (
    *("arguments", "input", "args", "parameters", "inputparameters", "params", "kwargs"),
    *("toolinput", "toolargs", "toolarguments", "payload"),
)
_ONE_CALL_KEYS = ("functioncall", "tooluse", "toolcall", "toolinvocation")
_CALL_KEYS = {
    *(*_ONE_CALL_KEYS, "toolcalls", "invalidtoolcalls", "functioncalls", "tooluses"),
    *("toolinvocations", "toolscalled", "intermediatesteps"),
}
_CALL_TYPES = {
    *(*_ONE_CALL_KEYS, "servertooluse", "mcptooluse", "mcpcall", "customtoolcall", "dynamictool"),
    *("builtintoolcall", "invalidtoolcall"),
}
# The Responses API names its own tools, and Vercel's UI messages any tool, in the item's type.
_NAMING_TYPE = re.compile(
    r"(web_search|file_search|computer|code_interpreter|image_generation|(?:local_)?shell"
    r"|apply_patch)_call|tool-(?!(?:call|result|error|invocation)$|approval-|input-|output-)(.+)"
)
_ASSISTANTS = {"assistant", "model", "ai", "aimessage", "aimessagechunk"}
_USERS = {"user", "human", "humanmessage", "userprompt"}
_RESULTS = {"tool", "toolmessage", "toolresult", "toolreturn", "functionresponse"}
# What stands under these keys describes tools or came from one, so it is no call of this answer.
_NOT_SAID = {"tools", "toolconfig", "usage", "toolresults", "toolresult", "functionresponse"}
_MAY_REPORT = re.compile(r'tool|function|_call|assistant|intermediate|"(?:model|ai)"', re.I)


class Text(Struct, frozen=True):
    text: str


class ToolCall(Struct, frozen=True):
    name: str
    arguments: dict[str, Any] | str
    """The arguments stay text when they are not a JSON object."""
    id: str = ""

    @classmethod
    def of(cls, item: Any) -> "ToolCall":
        """Reads any dialect's spelling. An unreadable call has no name, or text as arguments."""
        if not isinstance(item, Mapping):
            return cls(item if isinstance(item, str) else "", {})
        outer = _fields(item)
        wrapped = (outer.get(key) for key in ("function", "custom", *_ONE_CALL_KEYS))
        inner = next((_fields(each) for each in wrapped if isinstance(each, Mapping)), outer)
        name = next((inner[key] for key in _NAME_KEYS if inner.get(key)), "")
        if not name and (typed := _NAMING_TYPE.fullmatch(str(outer.get("type")))):
            name, inner = typed[1] or typed[2], {"input": inner.get("action")} | inner
        given = next((inner[key] for key in _ARGUMENT_KEYS if inner.get(key) is not None), None)
        call_id = outer.get("callid") or outer.get("id") or ""
        return cls(str(name), _arguments(given), str(call_id))

    @property
    def arguments_text(self) -> str:
        return _as_text(self.arguments)


class ToolResult(Struct, frozen=True):
    name: str
    content: Any
    """Any JSON value."""
    call_id: str = ""

    @property
    def text(self) -> str:
        return _as_text(self.content)


Part = Text | ToolCall | ToolResult


class Message(Struct, frozen=True):
    """What one speaker said. A message of the role `tool` holds one result and nothing else."""

    role: str
    parts: tuple[Part, ...] = ()
    verbatim: Any = None
    """The message in the form it came in, if it must go back in that form with more than its parts
    hold: a model's signatures, or the extra keys of a stored transcript."""

    @classmethod
    def of(
        cls, role: str, text: str, calls: Sequence[ToolCall] = (), verbatim: Any = None
    ) -> "Message":
        return cls(role, (Text(text), *calls) if text else tuple(calls), verbatim)

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if not isinstance(part, ToolCall))

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def result(self) -> ToolResult | None:
        return next((part for part in self.parts if isinstance(part, ToolResult)), None)


class CallUsage(Struct, frozen=True):
    """The time and the tokens that calls took. None means that a figure is not known."""

    latency_ms: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_input_tokens: int | None = None
    """How many of `input_tokens` the server read from its cache."""
    cache_write_tokens: int | None = None
    """How many of `input_tokens` the server wrote to its cache."""
    hour_cache_write_tokens: int | None = None
    """How many of `cache_write_tokens` it keeps for an hour, which costs more."""

    @classmethod
    def total(cls, usages: Sequence["CallUsage"]) -> "CallUsage":
        """A sum is unknown if any of its terms is, but servers mention a cache only on a hit."""
        if len(usages) == 1:
            return usages[0]
        return cls(
            _sum([usage.latency_ms for usage in usages]),
            _sum([usage.input_tokens for usage in usages]),
            _sum([usage.output_tokens for usage in usages]),
            sum(usage.cached_input_tokens or 0 for usage in usages) or None,
            sum(usage.cache_write_tokens or 0 for usage in usages) or None,
            sum(usage.hour_cache_write_tokens or 0 for usage in usages) or None,
        )


class Step(Struct, frozen=True):
    """One call to a model or an application: what it said, and what its tool calls returned."""

    messages: tuple[Message, ...] = ()
    usage: CallUsage = CallUsage()
    model: str | None = None
    """The model that the reply named, which may be a snapshot of the one that was asked for."""
    calls_known: bool = False
    """False when nothing says whether tools were called, as with an application that is silent."""
    reports_error: bool = False
    """Whether an application's reply said that it failed, which its answer alone may not show."""

    @property
    def call_count(self) -> int | None:
        return sum(len(message.calls) for message in self.messages) if self.calls_known else None


def read_messages(messages: Sequence[Mapping[str, Any]]) -> Iterator[Message]:
    """Reads a case's messages, once `message_faults` has accepted them."""
    waiting: list[ToolCall] = []
    for number, message in enumerate(messages):
        role, text = message["role"], _text(message.get("content")) or ""
        if role == "tool":
            waiting.remove(call := _answered(message, waiting) or waiting[0])
            yield Message(role, (ToolResult(call.name, text, call.id),))
        else:
            waiting = with_ids(list(map(ToolCall.of, message.get("tool_calls") or ())), number)
            yield Message.of("system" if role == "developer" else role, text, waiting)


def reported_calls(
    reply: str, history: Sequence[Mapping[str, Any]] = ()
) -> tuple[ToolCall, ...] | None:
    """Finds the calls anywhere in a JSON reply, but for those that it echoes from `history`.

    `history` is the case's messages. An empty list of calls, or an assistant's message without
    any, says that none was made. None means that the reply does not say.
    """
    if not _MAY_REPORT.search(reply):
        return None
    try:
        calls = _calls_in(json.loads(reply.removeprefix("\ufeff")), list(read_messages(history)))
    except ValueError:
        return None
    except RecursionError:
        calls = [ToolCall("", {})]  # A call with no name fails every check of calls.
    return None if calls is None else tuple(calls)


def _calls_in(value: Any, history: Sequence[Message]) -> list[ToolCall] | None:
    if isinstance(value, list):
        return _calls_in_turns(value, history)
    if not isinstance(value, dict):
        return None
    fields = _fields(value)
    kind = _kind(fields)
    if kind in _CALL_TYPES or _NAMING_TYPE.fullmatch(str(fields.get("type"))):
        return [ToolCall.of(value)]
    if kind in _RESULTS or ("role" in fields and kind in _USERS):
        return None
    reports = [
        _listed_calls(inner) if _plain(key) in _CALL_KEYS else _calls_in(inner, history)
        for key, inner in value.items()
        if _plain(key) not in _NOT_SAID
    ]
    known = [calls for calls in reports if calls is not None]
    is_message = kind in _ASSISTANTS and fields.keys() & {"content", "parts", "data", "toolcalls"}
    return _each_once(known) if known or is_message else None


def _listed_calls(value: Any) -> list[ToolCall] | None:
    """Reads what stands under a key such as `tool_calls`."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, list):
        # LangChain pairs each call with its result.
        return [ToolCall.of(each[0] if each and type(each) is list else each) for each in value]
    if not value or value in ("auto", "none") or isinstance(value, int | float):
        return None  # This is a setting or a count, which does not say what was called.
    return [ToolCall.of(value if isinstance(value, dict) else {})]


def _each_once(reports: Sequence[list[ToolCall]]) -> list[ToolCall]:
    """Joins the reports of one object's keys, which often tell of the same calls twice."""
    calls: list[ToolCall] = []
    for report in sorted(reports, key=len, reverse=True):
        calls += _without(report, calls)
    return calls


def _calls_in_turns(items: list[Any], history: Sequence[Message]) -> list[ToolCall] | None:
    """A call is an echo only on the side of the user's last turn where the history has it."""
    reports = [_calls_in(item, history) for item in items]
    asked = [n for n, item in enumerate(items) if _is_users_turn(item)] if history else []
    if not asked:
        return _joined(reports)
    last = max((n for n, message in enumerate(history) if message.role == "user"), default=0)
    before, after = (
        [c for m in part for c in m.calls] for part in (history[:last], history[last:])
    )
    earlier, later = _joined(reports[: asked[-1]]) or [], _joined(reports[asked[-1] :])
    new = _without(earlier, [*before, *after])
    if later is None:
        return new or None
    return new + _without(later, _without(after, earlier))


def _joined(reports: Sequence[list[ToolCall] | None]) -> list[ToolCall] | None:
    known = [calls for calls in reports if calls is not None]
    return [call for calls in known for call in calls] if known else None


def _without(calls: Sequence[ToolCall], others: Sequence[ToolCall]) -> list[ToolCall]:
    """Takes out one call for each of the others that has the same name and arguments."""
    if not others:
        return list(calls)
    left, kept = Counter(map(_spelling, others)), []
    for call in calls:
        left[spelling := _spelling(call)] -= 1
        if left[spelling] < 0:
            kept.append(call)
    return kept


def _spelling(call: ToolCall) -> str:
    return json.dumps([call.name, call.arguments], sort_keys=True)


def _is_users_turn(item: Any) -> bool:
    """Several providers put the results of tools in a message of the user's role."""
    if not isinstance(item, dict):
        return False
    fields = _fields(item["kwargs"] if isinstance(item.get("kwargs"), dict) else item)
    given = fields.get("content") or fields.get("parts")
    parts = [_fields(p) for p in given if isinstance(p, dict)] if isinstance(given, list) else []
    if any(_kind(part) in _RESULTS or part.keys() & _RESULTS for part in parts):
        return False
    return any(_kind(each) in _USERS for each in (fields, *parts))


def _kind(fields: Mapping[str, Any]) -> str:
    """The role of a message, or the type of one of its parts."""
    kind = fields.get("role") or fields.get("type") or fields.get("partkind")
    return _plain(kind) if isinstance(kind, str) else ""


def _fields(item: Mapping[str, Any]) -> dict[str, Any]:
    return {_plain(str(key)): value for key, value in item.items()}


def _plain(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "")


def with_ids(calls: Sequence[ToolCall], turn: int) -> list[ToolCall]:
    """Gives an id to each call that has none, since servers pair results with calls by it."""
    return [
        ToolCall(call.name, call.arguments, call.id or f"call_{turn}_{number}")
        for number, call in enumerate(calls)
    ]


def message_faults(messages: Any) -> list[str]:
    if not isinstance(messages, list):
        return ['Must be a list of turns, such as [{"role": "user", "content": "Hello"}].']
    waiting: list[ToolCall] = []
    for number, message in enumerate(messages, 1):
        if fault := _fault(message, waiting):
            return [f"Turn {number}: {fault}"]
        if message["role"] == "tool":
            waiting.remove(_answered(message, waiting) or waiting[0])
        else:
            waiting = list(map(ToolCall.of, message.get("tool_calls") or ()))
    return [f"The last call of {waiting[0].name!r:.80} has no tool turn."] if waiting else []


def _fault(message: Any, waiting: Sequence[ToolCall]) -> str | None:
    if not isinstance(message, dict) or message.get("role") not in ROLES:
        return f"It needs a role, which is one of {', '.join(ROLES)}."
    calls, is_result = message.get("tool_calls") or [], message["role"] == "tool"
    if is_result != bool(waiting):
        return "A tool turn must follow each of an assistant's tool_calls, and nothing else."
    names_its_call = is_result and message.get("tool_call_id") and waiting[0].id
    if names_its_call and not _answered(message, waiting):
        return "Its tool_call_id is not that of a call which awaits its result."
    if "toolCalls" in message:
        return "Write tool_calls, as OpenAI does."
    if not isinstance(calls, list) or (calls and message["role"] != "assistant"):
        return "Only an assistant's turn has tool_calls, which is a list."
    if not all(call.name and isinstance(call.arguments, dict) for call in map(ToolCall.of, calls)):
        return "Each of tool_calls needs a name, and a JSON object as its arguments."
    if _text(message.get("content")) is None and (not calls or message.get("content")):
        return "Its content must be text. Images and audio are not supported."
    return None


def _answered(message: Mapping[str, Any], waiting: Sequence[ToolCall]) -> ToolCall | None:
    return next((call for call in waiting if call.id == message.get("tool_call_id")), None)


def _text(content: Any) -> str | None:
    if not isinstance(content, list):
        return content if isinstance(content, str) else None
    texts: list[Any] = [part.get("text") if isinstance(part, dict) else None for part in content]
    return "".join(texts) if all(isinstance(text, str) for text in texts) else None


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _sum(terms: Sequence[int | None]) -> int | None:
    return None if not terms or None in terms else sum(filter(None, terms))


def _arguments(given: Any) -> dict[str, Any] | str:
    """The arguments pass through JSON text, so that what is kept can be stored."""
    if given is None or given == "":
        return {}
    text = _as_text(given)
    with suppress(ValueError, RecursionError):
        parsed = json.loads(text, parse_constant=_refuse)
        if isinstance(parsed, dict) and _depth(parsed) <= _MOST_DEPTH:
            json.dumps(parsed, allow_nan=False)
            return parsed
    return text


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
