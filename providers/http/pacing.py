"""How long to wait between attempts."""

import random
import threading
import time
from collections.abc import Mapping

from providers.contract import Stopped

FIRST_BACKOFF_SECONDS = 0.25
MAX_BACKOFF_SECONDS = 30.0
MAX_RETRY_AFTER_SECONDS = 120.0


def backoff(failures: int) -> float:
    """Doubles with each failure. The jitter keeps threads from returning all at once."""
    seconds = min(FIRST_BACKOFF_SECONDS * 2 ** min(failures - 1, 16), MAX_BACKOFF_SECONDS)
    return seconds * random.uniform(0.75, 1.25)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that a server asks for, in seconds, if it asks in a way that makes sense."""
    readings = (
        ("retry-after-ms", lambda value: float(value) / 1000),
        ("retry-after", float),
        ("retry-after", _seconds_until),
    )
    for name, read in readings:
        try:
            seconds = read(headers[name])
        except (KeyError, ValueError, OverflowError):
            continue
        if seconds >= 0:
            return min(seconds, MAX_RETRY_AFTER_SECONDS)
    return None


def _seconds_until(date: str) -> float:
    from email.utils import mktime_tz, parsedate_tz  # slow to import, and seldom needed

    parsed = parsedate_tz(date)
    if parsed is None:
        raise ValueError(date)
    return mktime_tz(parsed) - time.time()


class Pace:
    """A not-before time that a client's threads share, so that a rate limit slows them all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._not_before = 0.0
        self._pauses_in_a_row = 0

    def pause(self, seconds: float | None) -> None:
        """Hold every thread back. Unless the server names a time, each pause is longer."""
        with self._lock:
            now = time.monotonic()
            if now >= self._not_before:  # calls rejected together count once
                self._pauses_in_a_row += 1
            if seconds is None:
                seconds = backoff(max(self._pauses_in_a_row, 1))
            self._not_before = max(self._not_before, now + seconds)

    def succeeded(self) -> None:
        self._pauses_in_a_row = 0

    def wait(
        self, stop: threading.Event | None, seconds: float = 0, deadline: float = float("inf")
    ) -> bool:
        """Wait for `seconds` and for any pause. False, at once, if that would pass `deadline`."""
        until = time.monotonic() + seconds
        while not (stop and stop.is_set()):
            now = time.monotonic()
            until = max(until, self._not_before)  # another thread may have extended the pause
            if max(now, until) >= deadline:
                return False
            if now >= until:
                return True
            if stop:
                stop.wait(until - now)
            else:
                time.sleep(until - now)
        raise Stopped
