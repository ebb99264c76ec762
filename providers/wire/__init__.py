"""Reads and writes what crosses the wire to a model, in each dialect. Nothing here does I/O."""

from providers.wire.bodies import Rejection, Unreadable
from providers.wire.folding import fold
from providers.wire.replies import read_reply, said_in, usage_in
from providers.wire.requests import Asked, dialect_of, is_streamed, read_request
from providers.wire.steps import steps_of
from providers.wire.streaming import stream_of, stream_type
from providers.wire.turns import read_turns

__all__ = [
    "Asked",
    "Rejection",
    "Unreadable",
    "dialect_of",
    "fold",
    "is_streamed",
    "read_reply",
    "read_request",
    "read_turns",
    "said_in",
    "steps_of",
    "stream_of",
    "stream_type",
    "usage_in",
]
