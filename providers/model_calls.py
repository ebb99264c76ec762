"""A call to a model as it crossed the wire, and the hook that may edit or answer one."""

from enum import StrEnum
from typing import Any, Protocol

from msgspec import Struct

NO_CALL = (
    "No call to a model was observed. If the application made one, its address may be set in the "
    "code: let it come from OPENAI_BASE_URL or ANTHROPIC_BASE_URL."
)


class Dialect(StrEnum):
    """The wire formats that evalreg speaks and reads."""

    CHAT = "chat"  # OpenAI's Chat Completions, which many other servers speak too
    RESPONSES = "responses"
    ANTHROPIC = "anthropic"
    OLLAMA = "ollama"


class ModelCall(Struct, frozen=True, rename="camel", omit_defaults=True):
    """One request and its successful reply. It holds no key and no header."""

    dialect: Dialect
    request: dict[str, Any]
    reply: dict[str, Any]
    """A streamed reply is folded into the body that it would have had without streaming."""
    latency_ms: int | None = None
    replayed: bool = False
    """Whether the reply came from a recording, and not from the model."""
    request_digest: str | None = None
    """The digest of the request as it was sent, if parts of `request` have been withheld."""


class Interceptor(Protocol):
    """Sees each call that one answer makes to a model, before the call is sent.

    An application may make several calls at once, so these methods run on any thread.
    """

    def rewrite(self, dialect: Dialect, request: dict[str, Any]) -> dict[str, Any] | None:
        """Gives the request to send in its place, or None to send it as it is."""

    def recall(self, dialect: Dialect, request: dict[str, Any]) -> ModelCall | None:
        """Gives the recorded call that answers this request, or None to ask the model."""
