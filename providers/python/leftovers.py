"""Tells whether an observed function left work running, whose calls the next case would get.

It runs in the child, so it needs only the standard library of Python 3.9. Telling idle from busy
errs towards busy, which costs only the start of another process.
"""

from __future__ import annotations

import os
import queue
import sys
import threading
import time
import traceback
from types import FrameType
from typing import Any

_STARTS = ("subprocess.Popen", "os.fork", "os.posix_spawn", "os.spawn", "os.system")
_STANDARD = os.path.dirname(os.__file__)
_TRIES = 5


class Leftovers:
    def __init__(self) -> None:
        self._started_process = False
        sys.addaudithook(self._on_event)

    def begin(self) -> None:
        self._started_process = False

    def exist(self, function: str, loop: Any) -> bool:
        """`loop` is the one that async functions run on, if any has."""
        package = function.partition(":")[0].partition(".")[0]
        for attempt in range(_TRIES):
            # Each turn lets a thread or a task that is only tidying up come to its end.
            if threading.active_count() > 1 or attempt:
                time.sleep(0.0001 + 0.002 * attempt)
            if loop:
                loop.call_soon(loop.stop)
                loop.run_forever()
            frames = sys._current_frames()
            others = (t for t in threading.enumerate() if t is not threading.current_thread())
            busy = any(_is_busy(each, frames.get(each.ident or 0), package) for each in others)
            if not (busy or (loop and _has_work(loop))):
                return self._started_process and _has_children()
        return True

    def _on_event(self, event: str, _: tuple[Any, ...]) -> None:
        if event in _STARTS:
            self._started_process = True


def _is_busy(thread: threading.Thread, top: FrameType | None, package: str) -> bool:
    """A library's daemon, such as one that sends telemetry, does nothing for any one case."""
    if top is None:
        return False
    frames = [frame for frame, _ in traceback.walk_stack(top)]
    for frame in frames:
        place = frame.f_globals.get("__name__"), frame.f_code.co_name
        if place == ("concurrent.futures.thread", "_worker"):
            return frame is not top or not frame.f_locals["work_queue"].empty()
        if place == ("asyncio.base_events", "run_forever"):
            return _has_work(frame.f_locals["self"])
    for frame in frames:
        if frame.f_code is queue.Queue.get.__code__:
            return bool(frame.f_locals["self"].queue)
    is_own = any(_is_own(frame, package) for frame in frames)
    return is_own or isinstance(thread, threading.Timer) or not thread.daemon


def _is_own(frame: FrameType, package: str) -> bool:
    file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
    is_library = file.startswith((_STANDARD, "<frozen")) or "-packages" in file
    return not is_library or module.partition(".")[0] == package


def _has_work(loop: Any) -> bool:
    import asyncio

    timers = getattr(loop, "_scheduled", ())
    return bool(asyncio.all_tasks(loop)) or any(not timer.cancelled() for timer in list(timers))


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    except AttributeError:  # this platform cannot tell
        pass
    return True
