"""Waiting for a sign, and failing the trial without one."""

import time
from collections.abc import Callable

# Many deployments share the processors, so the longer a wait lasts, the rarer its looks.
LONGEST_PAUSE_SECONDS = 0.2


class Missed(Exception):
    """Something that the drill waited for never came."""


def expect(what: str, probe: Callable[[], object], *, seconds: float = 60) -> None:
    started = time.monotonic()
    while not probe():
        if (waited := time.monotonic() - started) > seconds:
            raise Missed(f"Never seen: {what}.")
        time.sleep(min(0.02 + waited / 10, LONGEST_PAUSE_SECONDS))
