"""What a provider must say about its dialect. Providers do no I/O: the client does."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from providers.contract import ModelSettings, Reply, Request
from providers.conversation import Message, read_messages
from providers.dialects.failures import Advice, withholds_answer
from providers.http.address import Address, Variables
from providers.run_config import effective_config
from providers.vendors import at_tier, vendor_at
from providers.wire.bodies import Rejection


class Provider(ABC):
    label: ClassVar[str]  # the subject of error messages
    variables: ClassVar[Variables | None] = None  # None: a named endpoint is required
    sends: ClassVar[tuple[str, ...]]  # the keys of runConfig that it uses

    def __init__(self, settings: ModelSettings, address: Address) -> None:
        self.settings = settings
        self.address = address
        self.config = effective_config(settings.run_config)
        self.vendor = vendor_at(address.origin, address.variables.url)

    @abstractmethod
    def path(self) -> str:
        """The path to post to."""

    @abstractmethod
    def body(self, request: Request) -> Mapping[str, Any]:
        """The JSON to post."""

    @abstractmethod
    def read(self, body: bytes) -> Reply:
        """Read a successful reply, or raise `Unreadable` or `Rejection`."""

    def full_body(self, request: Request) -> Mapping[str, Any]:
        """The JSON to post, with the user's `extraBody` merged into it."""
        body, extra = self.body(request), self.config.get("extraBody")
        return _merged(body, extra) if extra and "extraBody" in self.sends else body

    def reply_to(self, request: Request, body: bytes) -> Reply:
        """Reads a 200. Only an application's reply cannot be read without its request."""
        reply = self.read(body)
        return replace(reply, vendor=at_tier(self.vendor, reply.tier)) if self.vendor else reply

    def withholds_answer(self, rejection: Rejection) -> bool:
        return withholds_answer(rejection)

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.address.key}"} if self.address.key else {}

    def advise(self, rejection: Rejection) -> Advice | None:
        """Advice for a failure that only this provider understands."""
        return None

    def adapt(self, rejection: Rejection) -> None:  # noqa: B027
        """Learn from a rejection. If `body` then differs, the request is sent again."""

    def model_version(self, get_json: Callable[[str], Any]) -> str | None:
        """What identifies the weights behind the model's name, if the server tells."""
        return None

    def show_path(self) -> str | None:
        """Where the server describes the model, if it may be Ollama, which speaks every dialect."""
        root, *route = re.split(r"/v1/[a-z/]+$|/api/chat$", self.path())
        return f"{root}/api/show" if route and not self.vendor else None


def _merged(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> dict[str, Any]:
    """Objects are merged, so that one more option does not drop the others."""
    merged = dict(ours)
    for name, value in theirs.items():
        both = isinstance(value, Mapping) and isinstance(ours.get(name), Mapping)
        merged[name] = _merged(ours[name], value) if both else value
    return merged


def given(**fields: Any) -> dict[str, Any]:
    """The fields that have a value. 0 and false are values, and some models reject a null."""
    return {name: value for name, value in fields.items() if value is not None}


def conversation(request: Request) -> list[Message]:
    messages = [Message.of("system", request.system)] if request.system else []
    messages += read_messages(request.messages, request.files)
    if request.prompt or not request.messages:
        messages.append(Message.of("user", request.prompt))
    if request.attachments:
        if messages[-1].role != "user":
            messages.append(Message("user"))
        # Models read a file best when it comes before the question.
        messages[-1] = Message("user", (*request.attachments, *messages[-1].parts))
    return [*messages, *request.continuation]


def nested_tools(request: Request) -> list[dict[str, Any]] | None:
    return [{"type": "function", "function": tool} for tool in request.tools] or None
