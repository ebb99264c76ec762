"""Stopping a process at a chosen moment."""

import signal
import time
from collections.abc import Callable
from typing import Any

from benchmarks.drill.waiting import Missed
from tests.processes import pause


def freeze_when(process: Any, moment: Callable[[], bool]) -> None:
    """Asks again once the process is stopped, so the moment is sure to hold when this returns."""
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline and process.poll() is None:
        if moment():
            pause(process)
            time.sleep(0.1)  # for a statement that it had already sent
            if moment():
                return
            process.send_signal(signal.SIGCONT)
        time.sleep(0.002)
    raise Missed("The process was never caught at the right moment.")
