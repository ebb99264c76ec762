"""How many calls `concurrency: auto` makes at a time. It has no clock, threads or I/O."""

import math
from statistics import fmean
from typing import NamedTuple

# The limit does not rise if a queue would then bring a usual call this close to its timeout.
SHARE_OF_TIMEOUT = 0.5
# Strains that differ by less than this are alike.
ALIKE = 0.05
# A round with this much more strain than those before it ends a rest.
QUEUE_GROWS = math.log(1.5)
# How much strains are taken to vary while only one is known.
FIRST_VARIANCE = 0.03
# A careful try takes this many rounds, since the quick answers come first, and this many answers.
CAREFUL_ROUNDS, CAREFUL_ANSWERS = 2, 8
REST_AT_THE_TOP, LONGEST_REST = 16, 64


class Ticket(NamedTuple):
    """What was so when a call began."""

    period: int
    load: int
    """The calls in flight, with this one."""


class Limit:
    """Rests at one limit, tries a higher or a lower one, and keeps the one with less strain.

    An answer's strain is its time over the square root of its load. That falls with the load while
    the server keeps up, and rises with it in a queue, so it is least where the queue begins.
    Strains are kept as logarithms, so that one slow case counts for little.

    The limit starts at 1, and doubles for as long as the strain falls. Each try that fails makes
    the next rest longer. Rests are counted in rounds, of one answer for each call that is allowed.
    """

    def __init__(self, most: int, timeout: float) -> None:
        self.value = 1
        self.most = most
        """Its owner may lower this at any time."""
        self._timeout = timeout
        self._settled = 1
        """The limit to go back to. While `value` differs, that one is being tried."""
        self._period = 0
        self._strains: list[float] = []
        self._settled_strains: list[float] = []
        self._rising, self._step, self._met_queue = True, most, False
        self._rest, self._rested = 1, 0

    def ticket(self, load: int) -> Ticket:
        return Ticket(self._period, load)

    def answered(self, ticket: Ticket, seconds: float) -> None:
        if self.value > self.most:
            self._settle(self.most, rest=1)
        # A call that began under another limit, or with few others, says nothing of this one.
        if ticket.period != self._period or 2 * ticket.load <= self.value:
            return
        self._strains.append(math.log(max(seconds, 0.001) / math.sqrt(ticket.load)))
        if self.value != self._settled:
            self._judge()
        elif len(self._strains) >= self.value:
            self._end_round()

    def refused(self, others: int) -> None:
        """A call was turned away, while the server still had `others` of ours."""
        allowed = max(min(others, self.value), 1)
        if allowed < self._settled or self.value == 1:
            self._settle(allowed, rest=1)
        elif self.value > self._settled:
            self._settle(allowed, rest=4 * self._rest)
        else:
            self._settle(allowed, rest=self._rest)
        self._rising, self._step = True, 1

    def _end_round(self) -> None:
        strains, before = self._strains, self._settled_strains
        self._strains, self._settled_strains = [], (before + strains)[-max(4 * self.value, 32) :]
        self._rested += 1
        if before and fmean(strains) - fmean(before) > QUEUE_GROWS + 3 * _doubt(before, strains):
            # Or the cases have become longer. A try of a lower limit will tell.
            self._rising = False
            self._settle(self.value, rest=1)
        elif self._rested >= self._rest:
            self._try()

    def _judge(self) -> None:
        strains, before = self._strains, self._settled_strains
        rise, doubt = fmean(strains) - fmean(before), _doubt(before, strains)
        higher = self.value > self._settled
        # Until a queue is met, the doubt goes to the higher limit, so that short runs are quick.
        if (
            higher
            and not self._met_queue
            and 2 * len(strains) >= self.value
            and rise < doubt - ALIKE
        ):
            self._keep()
        elif len(strains) >= max(CAREFUL_ROUNDS * self.value, CAREFUL_ANSWERS):
            if rise < (ALIKE if higher else -ALIKE - doubt):
                self._met_queue |= not higher
                self._keep()
            else:
                self._rising = not self._rising
                self._settle(self._settled, rest=2 * self._rest)

    def _keep(self) -> None:
        strains = self._strains
        self._settle(self.value, rest=REST_AT_THE_TOP if self.value == self.most else 1)
        self._settled_strains, self._step = strains, 2 * self._step
        if self._next() != self.value:
            self._try()

    def _try(self) -> None:
        if self._next() == self.value:
            self._rising = not self._rising
        self._change_to(self._next())

    def _next(self) -> int:
        if not self._rising:
            return math.ceil(self.value / 2)
        higher = min(self.value + min(self._step, self.value), self.most)
        queued = math.exp(fmean(self._settled_strains)) * higher / math.sqrt(self.value)
        return higher if queued < SHARE_OF_TIMEOUT * self._timeout else self.value

    def _settle(self, value: int, *, rest: int) -> None:
        self._settled, self._rest, self._settled_strains = value, min(rest, LONGEST_REST), []
        self._change_to(value)

    def _change_to(self, value: int) -> None:
        self.value, self._strains, self._rested = value, [], 0
        self._period += 1


def _doubt(known: list[float], new: list[float]) -> float:
    """The standard error of the difference of their means, by how much the known strains vary."""
    mean = fmean(known)
    variance = (FIRST_VARIANCE + sum((strain - mean) ** 2 for strain in known)) / len(known)
    return math.sqrt(variance * (1 / len(known) + 1 / len(new)))
