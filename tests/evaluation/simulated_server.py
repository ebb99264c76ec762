"""A run of `concurrency: auto` against a model server, on a clock that only events move."""

import heapq
import itertools
import math
import random
from collections import deque
from dataclasses import dataclass, field

from evaluation.engine.limit import Limit


@dataclass
class Server:
    seconds: object = lambda chance, number: 1.0
    """How long it works on an answer."""
    slots: object = lambda now: math.inf
    """How many calls it works on at once. The others wait in line, unless it `refuses` them."""
    refuses: bool = False
    admits: object = lambda chance, now: None
    """Gives None, or the wait that it names as it refuses a call."""
    retry_after: float = 0


@dataclass
class Outcome:
    seconds: float = 0
    work: float = 0
    refusals: int = 0
    latencies: list = field(default_factory=list)
    limits: list = field(default_factory=list)
    """The limit after each answer."""


def simulate(server, *, cases=1000, seed=0, timeout=300):
    chance, limit, outcome = random.Random(seed), Limit(64, timeout), Outcome()
    events, line, order, numbers = [], deque(), itertools.count(), itertools.count()
    left, flying, working, now, paused_until = cases, 0, 0, 0.0, 0.0

    def at(time, *event):
        heapq.heappush(events, (time, next(order), *event))

    while len(outcome.latencies) < cases:
        while left and flying < limit.value:
            left, flying = left - 1, flying + 1
            at(max(now, paused_until) + 0.001, "arrives", limit.ticket(flying), None)
        now, _, what, ticket, detail = heapq.heappop(events)
        if what == "arrives":
            full = server.refuses and working >= server.slots(now)
            wait = server.retry_after if full else server.admits(chance, now)
            if wait is None:
                line.append((ticket, now))
            else:
                at(now + 0.005, "refused", ticket, wait)
        elif what == "refused":
            left, flying, outcome.refusals = left + 1, flying - 1, outcome.refusals + 1
            paused_until = max(paused_until, now + (detail or (0 if flying else 0.25)))
            limit.refused(flying)
        else:
            flying, working = flying - 1, working - 1
            limit.answered(ticket, now - detail)
            outcome.latencies.append(now - detail)
            outcome.limits.append(limit.value)
        while line and working < server.slots(now):
            (ticket, arrived), working = line.popleft(), working + 1
            seconds = server.seconds(chance, next(numbers))
            outcome.work += seconds
            at(now + seconds, "answered", ticket, arrived)
    outcome.seconds = now
    return outcome


def varied(spread):
    """With a spread of 1, the slowest twentieth takes over 25 times as long as the quickest."""
    return lambda chance, number: chance.lognormvariate(0, spread)


def bucket(a_second, size):
    """A limit on requests or tokens that fills again steadily, and says when to come back."""
    level, then = size, 0.0

    def admits(chance, now):
        nonlocal level, then
        level, then = min(size, level + (now - then) * a_second), now
        if level < 1:
            return math.ceil((1 - level) / a_second)
        level -= 1
        return None

    return admits


def window(a_minute):
    """A limit that starts afresh each minute."""
    counts = {}

    def admits(chance, now):
        counts[now // 60] = counts.get(now // 60, 0) + 1
        return 60 - now % 60 if counts[now // 60] > a_minute else None

    return admits
