"""What one record tells of a conversation, and how the pieces of one trace are put together."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from providers import Message
from providers.wire import Asked

Feedback = tuple[str, Any]
BATCH = "batch "
"""A request of a batch and its reply share a trace whose name begins so."""
HAS_MEDIA = "an image, a sound or a file"


class Unusable(Exception):
    """A record or a conversation is skipped. The argument says what it is or has."""


class Piece(Struct, frozen=True):
    trace: str | None = None
    """Pieces with the same trace are one conversation. With None, the piece is a whole one."""
    id: str | None = None
    asked: Asked | None = None
    said: Sequence[Message] = ()
    tools: Sequence[dict[str, Any]] = ()
    """Those that the log keeps apart from the request."""
    model: str | None = None
    feedback: Sequence[Feedback] = ()
    began: str = ""
    """A time, in a form that sorts within its trace."""
    is_call: bool = True
    """False for the input and output of a whole application."""
    reply_id: str | None = None
    follows: str | None = None
    """The id of the reply after which this request goes on, with turns that it does not repeat."""
    place: str = ""
    """Its file and line."""


def answering_piece(pieces: Sequence[Piece]) -> Piece:
    """Picks the call that gave a trace's answer, since its request holds all that came before."""
    asking = [piece for piece in pieces if piece.asked and piece.asked.messages]
    if not asking:
        is_reply = any(piece.said for piece in pieces)
        raise Unusable("a reply without its request" if is_reply else "no messages")
    if (pieces[0].trace or "").startswith(BATCH):
        return _with_its_reply(asking, [piece for piece in pieces if piece.said])
    # A guard or a title may be asked for after the answer, which the trace's own output shows.
    outputs = {piece.said[-1].text for piece in asking if piece.said and not piece.is_call} - {""}

    def merit(piece: Piece) -> tuple[Any, ...]:
        is_output = bool(piece.said) and piece.said[-1].text in outputs
        return bool(piece.said), piece.is_call, is_output, piece.began

    best = max(reversed(asking), key=merit)
    # The messages may be in a log record, and the model's name only in its span.
    models = {piece.model for piece in pieces if piece.model}
    return replace(best, model=models.pop()) if len(models) == 1 and not best.model else best


def _with_its_reply(requests: Sequence[Piece], replies: Sequence[Piece]) -> Piece:
    if any(each.asked != requests[0].asked for each in requests):
        raise Unusable("a custom_id that two batches use, so collect each batch alone")
    if not replies:
        return requests[0]
    return replace(requests[0], said=replies[-1].said, model=replies[-1].model)
