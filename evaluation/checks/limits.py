"""The time that one check may take."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

TIME_LIMIT_SECONDS = 1.0

_deadline: ContextVar[float] = ContextVar("deadline")


class Undecided(Exception):
    """Nobody knows whether the check holds, so the run is an error and not a result."""


@contextmanager
def time_limit() -> Iterator[None]:
    """Gives all of a check's searches one allowance, in processor time so load cannot use it up."""
    token = _deadline.set(time.thread_time() + TIME_LIMIT_SECONDS)
    try:
        yield
    except TimeoutError:
        raise Undecided(f"It took over {TIME_LIMIT_SECONDS:g} s. Simplify it.") from None
    except (MemoryError, RecursionError):
        raise Undecided("It refers to itself too deeply. Simplify it.") from None
    finally:
        _deadline.reset(token)


def time_left() -> float:
    left = _deadline.get() - time.thread_time()
    if left <= 0:
        raise TimeoutError
    return left
