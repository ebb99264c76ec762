"""`concurrency: auto`: a caller that keeps to a `Limit`, and tells it what became of each call."""

import math
import threading
from dataclasses import dataclass, field, replace

from evaluation.engine.limit import Limit, Ticket
from providers import Caller, ProviderError, Reply, Request, Stopped
from providers.http.pacing import backoff

# The most text that the calls in flight may hold, and the answers that wait for a judge.
MOST_CHARACTERS = 16_000_000
# Text is held several times over, and a file only once, so its bytes count for less.
BYTES_A_CHARACTER = 5
# A call that keeps failing while later ones are answered is at fault itself.
MOST_OVERTAKEN = 2


@dataclass
class _Call:
    ticket: Ticket = field(init=False)
    number: int = 0
    """Its latest start's place among all starts."""
    refusals: int = 0
    refused_after: float = math.inf
    """How many starts there had been when it was last refused."""
    overtaken: int = 0
    """How often it was refused again although a call that began since had been answered."""
    gave_way: bool = False


class Throttle:
    """A call that fails among others gives up its place, and starts afresh when there is room.

    One that fails alone keeps its place through the client's own attempts. So an outage brings the
    limit down to 1, and from there ends a run just as it does with `concurrency: 1`.
    """

    def __init__(self, client: Caller, limit: Limit) -> None:
        self.limit = limit
        self.retrying = client.retrying
        self.fitting = MOST_CHARACTERS
        """How many requests like the largest so far may be held in memory."""
        self._client = client
        self._room = threading.Condition()
        self._in_flight = self._started = self._latest_answered = 0
        self._given_up = False

    def model_version(self) -> str | None:
        return self._client.model_version()

    def give_up(self) -> None:
        """Ends the calls that wait for room, even in the middle of a conversation."""
        self._given_up = True

    def close(self) -> None:
        self.give_up()
        self._client.close()

    def complete(self, request: Request, stop: threading.Event | None = None) -> Reply:
        call, size = _Call(), _size(request)
        request = replace(request, gives_way=lambda: self._gives_way(call))
        while True:
            if call.refusals > 1:
                (stop or threading.Event()).wait(backoff(call.refusals - 1))
            self._enter(call, size, stop)
            reply = None
            try:
                reply = self._client.complete(request, stop)
            except ProviderError:
                if not call.gave_way:
                    raise
            else:
                return reply
            finally:
                if not call.gave_way:
                    self._leave(call, reply)

    def _enter(self, call: _Call, size: int, stop: threading.Event | None) -> None:
        with self._room:
            self.fitting = min(self.fitting, max(MOST_CHARACTERS // size, 1))
            self.limit.most = min(self.limit.most, self.fitting)
            self._room.wait_for(lambda: self._in_flight < self.limit.value)
            if self._given_up or (stop and stop.is_set()):
                raise Stopped
            self._in_flight += 1
            self._started += 1
            call.ticket, call.number = self.limit.ticket(self._in_flight), self._started
            call.gave_way = False

    def _leave(self, call: _Call, reply: Reply | None) -> None:
        with self._room:
            self._in_flight -= 1
            if reply and not any(each.replayed for each in reply.model_calls):
                self._latest_answered = max(self._latest_answered, call.number)
                self.limit.answered(call.ticket, reply.latency_ms / 1000)
            self._room.notify_all()

    def _gives_way(self, call: _Call) -> bool:
        with self._room:
            others = self._in_flight - 1
            call.overtaken += self._latest_answered > call.refused_after
            call.refusals, call.refused_after = call.refusals + 1, self._started
            among_others = others > 0 or call.ticket.load > 1
            call.gave_way = among_others and call.overtaken < MOST_OVERTAKEN
            if call.gave_way or not others:
                self.limit.refused(others)
            if call.gave_way:
                # At once, or each of the calls that are refused together would count the others.
                self._leave(call, None)
            return call.gave_way


def _size(request: Request) -> int:
    text = sum(len(str(part)) for part in (request.prompt, request.system, request.messages))
    return 1 + text + sum(each.size for each in request.all_attachments) // BYTES_A_CHARACTER
