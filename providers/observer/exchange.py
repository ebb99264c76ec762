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
from providers.conversation import CallUsage, Step
from providers.dialects.failures import blames_the_account, withholds_answer
from providers.http.redaction import MASK, MAX_MODEL_LENGTH, Redactor
from providers.model_calls import NO_CALL, Dialect, ModelCall
from providers.observer.carried import carried_calls
from providers.observer.side_calls import input_tokens_in
from providers.vendors import at_tier
from providers.wire import Rejection, Unreadable, fold, is_streamed, steps_of
from providers.wire.bodies import model_of, parse_model_reply
from providers.wire.replies import tier_in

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

    dialect: Dialect | None
    """None for a side call, such as an embedding."""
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
        has_begun = self.status == 200 and bool(self.data)
        return has_begun and self.dialect is not None and is_streamed(self.dialect, self.request)

    def has_stalled(self, whole: Iterable["Exchange"]) -> bool:
        """Whether it fell silent, and none of the `whole` calls has been answered since."""
        heard = max(self.started, self.last_heard)
        is_silent = self.status is None or not self.ended.is_set()
        is_last = all(max(each.started, each.last_heard) < self.started for each in whole)
        return is_silent and is_last and time.monotonic() - heard >= STALL_SECONDS

    def call(self) -> ModelCall:
        """Raises Rejection or Unreadable unless a whole reply has come."""
        assert self.dialect is not None
        if self.recalled:
            return ModelCall(self.dialect, self.request, self.recalled.reply, replayed=True)
        data = self._success()
        # Some servers stream whether or not they were asked to, and others never do.
        try:
            reply = parse_model_reply(data)
        except Unreadable:
            # Some servers close a chat's stream without this mark, and SDKs accept that.
            is_closed = self.dialect is Dialect.CHAT and self._has_ended_well
            reply = fold(self.dialect, data + b"\n\ndata: [DONE]" if is_closed else data)
        if not isinstance(reply, dict) or reply.get("done") is False:
            raise Unreadable("was aborted before its end")
        return ModelCall(self.dialect, self.request, reply, self._latency_ms)

    def side_step(self) -> Step:
        """Raises as `call` does. Only embeddings are paid for by their input tokens alone."""
        data = self._success()
        if not self._has_ended_well:
            raise Unreadable("was aborted before its end")
        sent = input_tokens_in(data)
        return self.bare_step(CallUsage(self._latency_ms, sent, 0 if sent else None))

    def bare_step(self, usage: CallUsage) -> Step:
        """The step of a call in which no model spoke."""
        return Step((), usage, model_of(self.request), calls_known=True)

    @property
    def _has_ended_well(self) -> bool:
        return self.ended.is_set() and not (self.fault or self.given_up)

    @property
    def _latency_ms(self) -> int:
        return round(max(self.last_heard - self.started, 0) * 1000)

    def _success(self) -> bytes:
        if self.status is None:
            raise Unreadable("never came")
        if not 200 <= self.status < 300:
            raise Rejection(self.status, bytes(self.data))
        return bytes(self.data)


class Seen(NamedTuple):
    """What the observer saw of one answer. All of it is redacted."""

    calls: Sequence[ModelCall]
    steps: Sequence[Step]
    """One for each call, then those with no conversation, then one if calls may be missing."""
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
    aside: dict[Exchange, Step] = {}
    failed: dict[Exchange, Rejection | Unreadable] = {}
    for exchange in exchanges:
        try:
            if exchange.dialect:
                whole[exchange] = exchange.call()
            else:
                aside[exchange] = exchange.side_step()
        except (Rejection, Unreadable) as error:
            failed[exchange] = error
    outage, is_settled, answered = None, True, [*whole, *aside]
    for exchange, cause in failed.items():
        later = [each for each in answered if each.started > exchange.started]
        retried = any(each.request == exchange.request for each in later)
        if retried and not exchange.may_hold_calls:
            continue
        if isinstance(cause, Rejection) and _refuses_one_request(exchange, cause):
            if any(each.dialect for each in later):
                continue
            if withholds_answer(cause):
                aside[exchange] = exchange.bare_step(CallUsage(None, 0, 0))
            else:
                refusal = _outage(exchange, cause, redactor)
                unseen = unseen or f"The application's last call was refused. {refusal}"
            continue
        is_settled = False
        if isinstance(cause, Unreadable) and (exchange.given_up or not exchange.ended.is_set()):
            if exchange.dialect:
                unseen = unseen or _LEFT_OPEN
            else:
                aside[exchange] = exchange.bare_step(CallUsage())
            if exchange.has_stalled(answered):
                outage = _outage(exchange, Unreadable("stalled"), redactor)
        elif retried:
            unseen = unseen or f"A stream from {exchange.origin} broke before it was asked again."
        else:
            outage = _with_fallback(_outage(exchange, cause, redactor), exchange, later, redactor)
    calls = [_redacted(call, redactor) for call in whole.values()]
    carried = carried_calls(calls, redactor.data(list(history)))
    steps = [
        _observed(replace(step, messages=turns + step.messages), exchange, redactor, call.reply)
        for (exchange, call), turns, step in zip(
            whole.items(), carried, steps_of(calls), strict=True
        )
    ]
    # An embedding that was seen does not show that the application's chat would have been.
    if not (unseen or any(exchange.dialect for exchange in (*whole, *aside))):
        unseen = NO_CALL
    steps += [_observed(step, exchange, redactor) for exchange, step in aside.items()]
    if any(carried) and not is_hooked:
        unseen = unseen or _CARRIED
    if not all(step.calls_known for step in steps):
        unseen = unseen or "A model's reply did not say which tools it called."
    if unseen:
        steps.append(Step(observed=True, unseen=redactor.quote(unseen)))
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


def _refuses_one_request(exchange: Exchange, cause: Rejection) -> bool:
    """Some vendors give a spent account or a bad key the status of a bad request."""
    return exchange.status in _REFUSALS and not blames_the_account(cause)


def _with_fallback(
    outage: ProviderError, failed: Exchange, later: Sequence[Exchange], redactor: Redactor
) -> ProviderError:
    """A pass from a second model would let a change through that breaks the first."""
    first = model_of(failed.request)
    others = (model_of(each.request) for each in later if each.dialect and failed.dialect)
    if not (first and (second := next((name for name in others if name and name != first), None))):
        return outage
    said = f"It went on with '{second}', whose answer does not test '{first}'."
    return ProviderError(f"{outage} {redactor.quote(said)}", outage.kind)


def _observed(step: Step, exchange: Exchange, redactor: Redactor, reply: Any = None) -> Step:
    model = step.model and redactor.quote(step.model)[:MAX_MODEL_LENGTH]
    vendor = at_tier(exchange.vendor, tier_in(reply))
    return replace(step, model=model, vendor=vendor, observed=True)


def _redacted(call: ModelCall, redactor: Redactor) -> ModelCall:
    request = storable(without_files(call.request), redactor)
    return replace(call, request=request, reply=storable(call.reply, redactor))


def storable(body: dict[str, Any], redactor: Redactor) -> Any:
    """Takes out secrets, and the NaN that Python writes and JSON lacks."""
    return redactor.data(json.loads(json.dumps(body), parse_constant=lambda _: None))
