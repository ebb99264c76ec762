"""One call to a model as it passes the observer, and what an answer's calls add up to."""

import json
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import replace

from providers.attachments import without_files
from providers.contract import Failure, ProviderError
from providers.conversation import Step
from providers.http.redaction import MASK, MAX_MODEL_LENGTH, Redactor
from providers.model_calls import NO_CALL, Dialect, ModelCall
from providers.observer.carried import carried_calls
from providers.wire import Rejection, Unreadable, fold, is_streamed, steps_of
from providers.wire.bodies import parse_model_reply

# These refuse what was asked, which an application may handle. Other statuses are outages.
_REFUSALS = (400, 413, 422)
STALL_SECONDS = 2
"""An application that leaves a call after this much silence has timed out, not lost interest."""
_CARRIED = (
    "A request holds a tool call that no observed reply made, so a call to a model may have gone "
    "round the observer."
)
_LEFT_OPEN = "The application answered without waiting for the end of a call to its model."


@dataclass(eq=False)
class Exchange:
    """The server's thread fills this in, always before the application hears of it."""

    dialect: Dialect
    request: dict[str, Any]
    vendor: str | None
    origin: str = ""
    started: float = field(default_factory=time.monotonic)
    last_heard: float = 0
    status: int | None = None
    """None while nothing of a reply has been passed on."""
    data: bytearray = field(default_factory=bytearray)
    recalled: ModelCall | None = None
    fault: ProviderError | None = None
    given_up: bool = False
    """Whether the application hung up."""
    ended: threading.Event = field(default_factory=threading.Event)

    @property
    def may_hold_calls(self) -> bool:
        """Whether the application got part of a stream, on which it may have acted."""
        return self.status == 200 and bool(self.data) and is_streamed(self.dialect, self.request)

    def has_stalled(self, whole: Iterable["Exchange"]) -> bool:
        """Whether it fell silent, and none of the `whole` calls has been answered since."""
        heard = max(self.started, self.last_heard)
        is_silent = self.status is None or not self.ended.is_set()
        is_last = all(max(each.started, each.last_heard) < self.started for each in whole)
        return is_silent and is_last and time.monotonic() - heard >= STALL_SECONDS

    def call(self) -> ModelCall:
        """Raises Rejection or Unreadable unless a whole reply has come."""
        if self.recalled:
            return ModelCall(self.dialect, self.request, self.recalled.reply, replayed=True)
        data = bytes(self.data)
        if self.status is None:
            raise Unreadable("never came")
        if not 200 <= self.status < 300:
            raise Rejection(self.status, data)
        # Some servers stream whether or not they were asked to, and others never do.
        try:
            reply = parse_model_reply(data)
        except Unreadable:
            reply = fold(self.dialect, data)
        if not isinstance(reply, dict) or reply.get("done") is False:
            raise Unreadable("was aborted before its end")
        latency_ms = round((self.last_heard - self.started) * 1000)
        return ModelCall(self.dialect, self.request, reply, latency_ms)


class Seen(NamedTuple):
    """What the observer saw of one answer. All of it is redacted."""

    calls: Sequence[ModelCall]
    steps: Sequence[Step]
    """One for each call, and then one that says why, if there may have been other calls."""
    outage: ProviderError | None
    """A failure of the model that the application did not get over. Its answer shows nothing."""
    calls_redacted: bool
    is_settled: bool
    """False when the child may have left something behind that its next answer would inherit."""


def sum_up(
    exchanges: Sequence[Exchange],
    history: Sequence[Mapping[str, Any]],
    redactor: Redactor,
    unseen: str | None,
    *,
    is_hooked: bool,
) -> Seen:
    """`unseen` says why calls were missed, if that is known already.

    `is_hooked` says that the application is one whose escapes would have been noted.
    """
    whole: dict[Exchange, ModelCall] = {}
    failed: dict[Exchange, Rejection | Unreadable] = {}
    for exchange in exchanges:
        try:
            whole[exchange] = exchange.call()
        except (Rejection, Unreadable) as error:
            failed[exchange] = error
    outage, is_settled = None, True
    for exchange, cause in failed.items():
        later = (each for each in whole if each.started > exchange.started)
        retried = any(each.request == exchange.request for each in later)
        if exchange.status in _REFUSALS or (retried and not exchange.may_hold_calls):
            continue
        is_settled = False
        if isinstance(cause, Unreadable) and (exchange.given_up or not exchange.ended.is_set()):
            unseen = unseen or _LEFT_OPEN
            if exchange.has_stalled(whole):
                outage = _outage(exchange, Unreadable("stalled"), redactor)
        elif retried:
            unseen = unseen or f"A stream from {exchange.origin} broke before it was asked again."
        else:
            outage = _outage(exchange, cause, redactor)
    calls = [_redacted(call, redactor) for call in whole.values()]
    carried = carried_calls(calls, redactor.data(list(history)))
    steps = [
        replace(
            step,
            messages=turns + step.messages,
            model=_model(step, redactor),
            vendor=exchange.vendor,
            observed=True,
        )
        for exchange, turns, step in zip(whole, carried, steps_of(calls), strict=True)
    ]
    if any(carried) and not is_hooked:
        unseen = unseen or _CARRIED
    if not all(step.calls_known for step in steps):
        unseen = unseen or "A model's reply did not say which tools it called."
    if unseen or not steps:
        steps.append(Step(observed=True, unseen=redactor.quote(unseen or NO_CALL)))
    made = (call for step in steps for message in step.messages for call in message.calls)
    calls_redacted = any(MASK in call.name + call.arguments_text for call in made)
    return Seen(calls, steps, outage, calls_redacted, is_settled)


def _outage(exchange: Exchange, cause: Rejection | Unreadable, redactor: Redactor) -> ProviderError:
    if exchange.fault:
        is_setup = exchange.fault.kind is Failure.SETUP
        # No other kind is tried again, since the application's work may have effects.
        return ProviderError(str(exchange.fault), Failure.SETUP if is_setup else Failure.REQUEST)
    if isinstance(cause, Rejection):
        what = "reported a failure" if cause.status == 200 else f"answered {cause.status}"
        words = redactor.quote(cause.message).rstrip(".")
        return ProviderError(f"{exchange.origin} {what}: {words}.", Failure.REQUEST)
    return ProviderError(f"The reply from {exchange.origin} {cause}.", Failure.REQUEST)


def _model(step: Step, redactor: Redactor) -> str | None:
    return step.model and redactor.quote(step.model)[:MAX_MODEL_LENGTH]


def _redacted(call: ModelCall, redactor: Redactor) -> ModelCall:
    request = storable(without_files(call.request), redactor)
    return replace(call, request=request, reply=storable(call.reply, redactor))


def storable(body: dict[str, Any], redactor: Redactor) -> Any:
    """Takes out secrets, and the NaN that Python writes and JSON lacks."""
    return redactor.data(json.loads(json.dumps(body), parse_constant=lambda _: None))
