"""Which call comes next, and what a failed call means for the rest."""

import time
from collections import deque
from collections.abc import Callable
from typing import Generic, NamedTuple

from evaluation.engine.calls import Attempt, Job
from providers import Failure

# Failures in a row, beyond the other calls in flight, after which more calls are pointless.
TOLERANCE = {Failure.SETUP: 5, Failure.UNREACHABLE: 5, Failure.TRANSIENT: 20}
WORTH_A_SECOND_TRY = (Failure.UNREACHABLE, Failure.TRANSIENT)
LONGEST_PAUSE_SECONDS = 30


class FailingCalls(NamedTuple):
    """Calls that failed and will be tried again, so that no run shows their errors yet."""

    calls: int
    cause: str
    """The error of the call that failed last."""
    recovered: bool
    """Whether a call that was sent since has been answered."""


class Schedule(Generic[Job]):
    """`fetch` gives a new job, or None. Without `stall_seconds`, no job is tried twice."""

    def __init__(self, fetch: Callable[[], Job | None], *, stall_seconds: float | None) -> None:
        self.gave_up: str | None = None
        """Why no more calls should be made."""
        self._fetch = fetch
        self._stall_seconds = stall_seconds
        self._due: deque[Job] = deque()
        self._second_tries: deque[Job] = deque()
        self._first_failures: dict[Job, Attempt[Job]] = {}
        self._failures_in_a_row = 0
        self._limited_since: float | None = None
        self._limited_once: set[Job] = set()
        self._paused_until = 0.0
        self._failed: dict[Job, str] = {}
        self._sent_since_failure: set[Job] = set()
        self._recovered = False

    def failing(self, in_flight: dict[Job, str]) -> FailingCalls | None:
        """`in_flight` has the errors of the calls that the client itself is trying again."""
        if not (latest := in_flight or self._failed):
            return None
        calls = len(self._failed) + sum(job not in self._failed for job in in_flight)
        cause = next(reversed(latest.values()))
        return FailingCalls(calls, cause, self._recovered and not in_flight)

    @property
    def has_more(self) -> bool:
        if not self._due and (job := self._fetch()) is not None:
            self._due.append(job)
        return bool(self._due or self._second_tries)

    def next(self) -> Job | None:
        if time.monotonic() < self._paused_until or not self.has_more:
            return None
        self._sent_since_failure.add(job := (self._due or self._second_tries).popleft())
        return job

    def is_final(self, attempt: Attempt[Job], at_once: int) -> bool:
        """Takes note of an attempt, and says whether it is the one to record."""
        self._failed.pop(attempt.job, None)
        if attempt.failure:
            self._recovered = False
            self._sent_since_failure.clear()
        elif attempt.job in self._sent_since_failure:
            self._recovered = True
            self._sent_since_failure.remove(attempt.job)
        final = self._is_final(attempt, at_once)
        if not final and attempt.answer:
            self._failed[attempt.job] = attempt.answer.error or ""
        return final

    def _is_final(self, attempt: Attempt[Job], at_once: int) -> bool:
        if attempt.answer is None:
            return False
        if self._stall_seconds is None:
            return True
        if attempt.failure == Failure.RATE_LIMITED:
            self._slow_down(attempt.job, attempt.answer.error, self._stall_seconds)
            return False
        self._limited_since = None
        self._limited_once.discard(attempt.job)
        if attempt.failure == Failure.QUOTA:
            self.gave_up = (
                self.gave_up or f"Stopped, since no call can succeed. {attempt.answer.error}"
            )
        elif attempt.failure in TOLERANCE:
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= TOLERANCE[attempt.failure] + at_once - 1:
                self.gave_up = self.gave_up or (
                    f"Stopped after {self._failures_in_a_row} failures in a row. "
                    f"{attempt.answer.error}"
                )
        else:
            self._failures_in_a_row = 0
        first_try = self._first_failures.pop(attempt.job, None) is None
        if first_try and attempt.failure in WORTH_A_SECOND_TRY:
            self._first_failures[attempt.job] = attempt
            self._second_tries.append(attempt.job)
            return False
        return True

    def unretried(self) -> list[Attempt[Job]]:
        """Returns the failures that never got their second try."""
        return list(self._first_failures.values())

    def _slow_down(self, job: Job, error: str | None, stall_seconds: float) -> None:
        now = time.monotonic()
        self._limited_since = self._limited_since or now
        waited = now - self._limited_since
        if waited >= stall_seconds:
            self.gave_up = f"Rate limited for {stall_seconds:g} s with no answer. {error}"
        # Pausing for as long as the limit has lasted doubles the pause each time.
        pause = min(max(waited, 0.5), LONGEST_PAUSE_SECONDS, stall_seconds - waited)
        self._paused_until = now + pause
        # A request too large for the limit is always refused, and must not hold up the rest.
        if job in self._limited_once:
            self._second_tries.append(job)
        else:
            self._limited_once.add(job)
            self._due.appendleft(job)
