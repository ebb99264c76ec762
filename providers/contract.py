"""What goes into a call and what comes out, the same for every provider."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol

from providers.attachments import Attachment, Files
from providers.conversation import CallUsage, Message, Step, ToolCall, attachments_in
from providers.model_calls import Interceptor, ModelCall


@dataclass(frozen=True)
class Environment:
    """The variables that hold addresses and keys.

    The shell's are kept apart from the `.env` file's, because the file may be someone else's.
    """

    shell: Mapping[str, str] = field(repr=False)
    dotenv: Mapping[str, str] = field(repr=False)

    def get(self, name: str) -> str | None:
        """The shell's value, or else the file's. A blank value counts as unset."""
        return _value(self.shell, name) or _value(self.dotenv, name)

    def in_shell(self, name: str) -> bool:
        return _value(self.shell, name) is not None


def _value(variables: Mapping[str, str], name: str) -> str | None:
    return (variables.get(name) or "").strip() or None


@dataclass(frozen=True)
class ModelSettings:
    """Which model to call, and how. `endpoint` is a name: only the operator chooses addresses."""

    provider: str
    model_name: str
    temperature: float | None = None
    run_config: Mapping[str, Any] = field(default_factory=dict)
    endpoint: str | None = None


@dataclass(frozen=True)
class Request:
    """One question. Models get `prompt` and `system`; an application gets `input_payload`."""

    prompt: str
    """The prompt is blank when the last of `messages` is the question."""
    system: str | None = None
    json_output: bool = True
    input_payload: Mapping[str, Any] | None = None
    repeat: int = 0
    messages: Sequence[Mapping[str, Any]] = ()
    """The messages before `prompt`, as their author wrote them. An application gets them so."""
    tools: Sequence[Mapping[str, Any]] = ()
    """Each has a `name` and `parameters`, and may have a `description` and `strict`."""
    output_schema: Mapping[str, Any] | None = None
    continuation: Sequence[Message] = ()
    """The messages after `prompt`: the model's calls so far, and their results."""
    may_expect_error: bool = False
    """Whether an application's reply that holds only an error goes to the checks, with no retry."""
    interceptor: Interceptor | None = field(default=None, repr=False, compare=False)
    """The observer gives it each call that an application makes for this request."""
    gives_way: Callable[[], bool] | None = field(default=None, repr=False, compare=False)
    """It is asked after a failure that may pass. If it says yes, its owner does the retrying."""
    attachments: Sequence[Attachment] = ()
    """They go with `prompt`, or else with the last of the user's messages."""
    files: Files | None = field(default=None, repr=False, compare=False)
    """Has the bytes of the files in `messages`."""

    @property
    def all_attachments(self) -> Sequence[Attachment]:
        in_messages = attachments_in(self.messages, self.files) if self.messages else None
        return [*in_messages, *self.attachments] if in_messages else self.attachments

    @property
    def json_mode(self) -> bool:
        """Some servers cannot call a tool while they are held to JSON."""
        return self.json_output and not self.tools


@dataclass(frozen=True)
class Reply:
    """An answer, however bad: judging a blank, cut-off or refused one is the caller's job."""

    text: str
    cut_off: bool = False
    refused: bool = False
    latency_ms: int = 0
    """A dialect leaves this to the client."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_input_tokens: int | None = None
    """How many of `input_tokens` the server read from its cache."""
    cache_write_tokens: int | None = None
    """How many of `input_tokens` the server wrote to its cache."""
    hour_cache_write_tokens: int | None = None
    """How many of `cache_write_tokens` it keeps for an hour, which costs more."""
    unredacted: str | None = field(default=None, repr=False)
    """The text with its secrets, if it had any. It is for checks alone, and never to be stored."""
    model: str | None = None
    """The model that the reply named."""
    vendor: str | None = None
    """Whose list of prices applies."""
    tier: str | None = None
    """The tier of service that the reply named, if it has prices of its own."""
    tool_calls: Sequence[ToolCall] | None = ()
    """This is None when an application did not say whether it called any."""
    calls_redacted: bool = False
    reports_error: bool = False
    """Whether an application's reply said that it failed."""
    verbatim: Any = field(default=None, repr=False, compare=False)
    """The message as the server wants it back with the calls' results. It is not redacted."""
    model_calls: Sequence[ModelCall] = field(default=(), repr=False, compare=False)
    """The calls to models that led to it, in the order in which they began. They are redacted."""
    steps: Sequence[Step] = field(default=(), repr=False, compare=False)
    """What the observer saw of those calls, or else what the application's reply lists of them."""

    @property
    def usage(self) -> CallUsage:
        return CallUsage(*(getattr(self, name) for name in CallUsage.__struct_fields__))


class Caller(Protocol):
    """A client that gives replies, from a server or from a Python function."""

    retrying: dict[int, str]
    """The error of each call that is being tried again, by the id of its thread."""

    def complete(self, request: Request, stop: threading.Event | None = None) -> Reply: ...

    def model_version(self) -> str | None: ...

    def close(self) -> None: ...


class Failure(StrEnum):
    """Why no answer was had, in the terms that a batch needs to decide whether to go on."""

    SETUP = "SETUP"  # every call will fail until someone changes a setting
    QUOTA = "QUOTA"  # every call will fail until someone pays, or for hours
    UNREACHABLE = "UNREACHABLE"
    RATE_LIMITED = "RATE_LIMITED"
    TRANSIENT = "TRANSIENT"
    REQUEST = "REQUEST"  # this request is unacceptable, and others may be fine


class ProviderError(Exception):
    """No answer was had. The message says what to do, and is safe to store and to show."""

    def __init__(self, message: str, kind: Failure) -> None:
        super().__init__(message, kind)
        self.kind = kind

    def __str__(self) -> str:
        return str(self.args[0])

    @property
    def permanent(self) -> bool:
        """Whether sending the same request again is pointless."""
        return self.kind in (Failure.SETUP, Failure.QUOTA, Failure.REQUEST)


class Stopped(Exception):
    """The caller asked to stop, and no attempt was in flight."""
