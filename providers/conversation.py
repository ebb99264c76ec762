"""A conversation, in the one form that all the code shares: messages of typed parts.

Other forms are read and written at the edges. This module reads a case's `messages`, which users
write in OpenAI's chat form, and one tool call in the spelling of any provider or framework. Each
dialect writes what its servers take.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from msgspec import Struct

from providers.attachments import Attachment, Files

ROLES = ("system", "developer", "user", "assistant", "tool")
_MOST_DEPTH = 32
# The types of OpenAI's parts that hold a file, each with the key that has the file itself.
_FILE_KEYS = {"image_url": "url", "file": "file_data"}
_CONTENT_RULE = (
    "Its content must be text. A user's may also be a list of parts, with "
    '{"type": "image_url", "image_url": {"url": …}} for an image and '
    '{"type": "file", "file": {"file_data": …}} for a PDF.'
)

# The keys and types below are spelt as `plain_word` gives them.
_NAME_KEYS = ("name", "toolname", "tool", "functionname", "function")
_ARGUMENT_KEYS = (
    *("arguments", "input", "args", "parameters", "inputparameters", "params", "kwargs"),
    *("toolinput", "toolargs", "toolarguments", "payload"),
)
ONE_CALL_KEYS = ("functioncall", "tooluse", "toolcall", "toolinvocation")
# The Responses API names its own tools, and Vercel's UI messages any tool, in the item's type.
NAMING_TYPE = re.compile(
    r"(web_search|file_search|computer|code_interpreter|image_generation|(?:local_)?shell"
    r"|apply_patch)_call|tool-(?!(?:call|result|error|invocation)$|approval-|input-|output-)(.+)"
)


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
        outer = plain_keys(item)
        wrapped = (outer.get(key) for key in ("function", "custom", *ONE_CALL_KEYS))
        inner = next((plain_keys(each) for each in wrapped if isinstance(each, Mapping)), outer)
        name = next((inner[key] for key in _NAME_KEYS if inner.get(key)), "")
        if not name and (typed := NAMING_TYPE.fullmatch(str(outer.get("type")))):
            name, inner = typed[1] or typed[2], {"input": inner.get("action")} | inner
        given = next((inner[key] for key in _ARGUMENT_KEYS if inner.get(key) is not None), None)
        call_id = outer.get("callid") or outer.get("toolcallid") or outer.get("id") or ""
        return cls(str(name), _arguments(given), str(call_id))

    @property
    def arguments_text(self) -> str:
        return _as_text(self.arguments)


class ToolResult(Struct, frozen=True):
    name: str
    content: Any
    """Any JSON value."""
    call_id: str = ""

    @classmethod
    def of(cls, name: str, content: Any) -> "ToolResult":
        """Content that could not be stored as JSON becomes text, as a call's arguments do."""
        kept = _arguments({"content": content})
        return cls(name, kept["content"] if isinstance(kept, dict) else _as_text(content))

    @property
    def text(self) -> str:
        return _as_text(self.content)


Part = Text | Attachment | ToolCall | ToolResult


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
        return "".join(part.text for part in self.parts if isinstance(part, Text | ToolResult))

    @property
    def attachments(self) -> list[Attachment]:
        return [part for part in self.parts if isinstance(part, Attachment)]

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
            known_sum([usage.latency_ms for usage in usages]),
            known_sum([usage.input_tokens for usage in usages]),
            known_sum([usage.output_tokens for usage in usages]),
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
    vendor: str | None = None
    """Whose list of prices applies, such as `openai`. None for a server that no list covers."""
    replayed: bool = False
    """Whether its reply came from a baseline. It has the tokens that it had then, and no time."""
    observed: bool = False
    """Whether the observer saw it, inside an application."""
    unseen: str | None = None
    """Why the observer may have missed calls. Such a step stands for those, and has no figures."""
    listed: bool = False
    """Whether an application's own reply listed it, as one of its calls to a model."""
    searches: int = 0
    """How often the provider searched the web for it, at a fee."""

    @property
    def is_inner(self) -> bool:
        """Whether it lies inside an application, and is not the application's answer as a whole."""
        return self.observed or self.listed

    @property
    def call_count(self) -> int | None:
        return sum(len(message.calls) for message in self.messages) if self.calls_known else None


def read_messages(
    messages: Sequence[Mapping[str, Any]], files: Files | None = None
) -> Iterator[Message]:
    """Reads a case's messages, once `message_faults` has accepted them."""
    waiting: list[ToolCall] = []
    for number, message in enumerate(messages):
        role, text = message["role"], _text(message.get("content")) or ""
        if role == "tool":
            waiting.remove(call := _answered(message, waiting) or waiting[0])
            yield Message(role, (ToolResult(call.name, text, call.id),))
        elif _has_files(message):
            parts = (_file(part, files) or Text(part["text"]) for part in message["content"])
            yield Message(role, tuple(part for part in parts if part != Text("")))
        else:
            waiting = with_ids(list(map(ToolCall.of, message.get("tool_calls") or ())), number)
            yield Message.of("system" if role == "developer" else role, text, waiting)


def attachments_in(
    messages: Sequence[Mapping[str, Any]], files: Files | None = None
) -> list[Attachment]:
    parts = (part for message in filter(_has_files, messages) for part in message["content"])
    return [file for part in parts if (file := _file(part, files))]


def with_each_file(
    messages: Sequence[Mapping[str, Any]], change: Callable[[str], str]
) -> list[Any]:
    """Copies a case's messages, with what `change` makes of the text that stands for each file."""

    def changed(part: dict[str, Any]) -> dict[str, Any]:
        if not _file(part):
            return part
        kind, key = part["type"], _FILE_KEYS[part["type"]]
        return part | {kind: part[kind] | {key: change(part[kind][key])}}

    return [
        {**message, "content": [*map(changed, message["content"])]}
        if _has_files(message)
        else message
        for message in messages
    ]


def plain_keys(item: Mapping[str, Any]) -> dict[str, Any]:
    return {plain_word(str(key)): value for key, value in item.items()}


def plain_word(word: str) -> str:
    """Gives `toolCalls`, `tool_calls` and `tool-calls` one spelling."""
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
    content = message.get("content")
    if _has_files(message):
        content = [part for part in message["content"] if not _file(part)]
    return _CONTENT_RULE if _text(content) is None and (not calls or content) else None


def _has_files(message: Mapping[str, Any]) -> bool:
    parts = message.get("content")
    return isinstance(parts, list) and message["role"] == "user" and any(map(_file, parts))


def _file(part: Any, files: Files | None = None) -> Attachment | None:
    kind = str(part.get("type")) if isinstance(part, dict) else ""
    if not (kind in _FILE_KEYS and isinstance(part.get(kind), dict)):
        return None
    options = dict(part[kind])
    reference = options.pop(_FILE_KEYS[kind], None)
    return Attachment.of(reference, files, options) if isinstance(reference, str) else None


def _answered(message: Mapping[str, Any], waiting: Sequence[ToolCall]) -> ToolCall | None:
    return next((call for call in waiting if call.id == message.get("tool_call_id")), None)


def _text(content: Any) -> str | None:
    if not isinstance(content, list):
        return content if isinstance(content, str) else None
    texts: list[Any] = [part.get("text") if isinstance(part, dict) else None for part in content]
    return "".join(texts) if all(isinstance(text, str) for text in texts) else None


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def known_sum(terms: Sequence[int | None]) -> int | None:
    """The sum is unknown if any term is, or if there is none."""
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
