"""Calls to one model on background threads, which leaves the engine free to record and score."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

from evaluation.common.text import clean_text
from evaluation.engine.answering import Answered
from evaluation.scoring.answer import Answer
from providers import Caller, Failure, ProviderError, Request, Stopped

log = logging.getLogger(__name__)
Job = TypeVar("Job")

VERSION_SECONDS = 5


class Attempt(NamedTuple, Generic[Job]):
    job: Job
    request: Request | None
    answer: Answer | None
    """None when the call was stopped before it began."""
    failure: Failure | None = None
    unredacted: str | None = None


class Calls(Generic[Job]):
    """The threads only build requests and send them. They never keep a stopping process alive."""

    def __init__(
        self,
        client: Caller,
        build: Callable[[Job], Request],
        ask: Callable[[Job, Caller, Request, threading.Event], Answered],
    ) -> None:
        self.client = client
        self.in_flight = 0
        self.halt = threading.Event()
        """Once set, calls that are waiting for another attempt give up."""
        self._build, self._ask = build, ask
        self._waiting: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._done: queue.SimpleQueue[Attempt[Job]] = queue.SimpleQueue()
        self._ended: list[Attempt[Job]] = []
        self._threads = 0
        self._jobs: dict[int, Job] = {}
        self.version = client.model_version()
        """The version of the weights that the server last said it has under the model's name."""
        self._version_until = time.monotonic() + VERSION_SECONDS

    def check_version(self, *, now: bool) -> None:
        """Asks again every few seconds, because a tag can move in the middle of a run."""
        if self.version and (now or time.monotonic() >= self._version_until):
            self.version = self.client.model_version() or self.version
            self._version_until = time.monotonic() + VERSION_SECONDS

    @property
    def retrying(self) -> dict[Job, str]:
        """The calls in flight whose last attempt failed, with its error."""
        errors = self.client.retrying.copy()
        return {self._jobs[thread]: clean_text(error) for thread, error in errors.items()}

    def close(self) -> None:
        self.halt.set()
        for _ in range(self._threads):
            self._waiting.put(None)
        self.client.close()

    def start(self, job: Job) -> None:
        self.in_flight += 1
        self._waiting.put(job)
        if self._threads < self.in_flight:
            self._threads += 1
            threading.Thread(target=self._serve, daemon=True).start()

    def wait(self, timeout: float) -> bool:
        """Whether an attempt is there to collect, or ends in time."""
        if not self._ended:
            with suppress(queue.Empty):
                self._ended.append(self._done.get(timeout=timeout))
        return bool(self._ended)

    def collect(self, *, timeout: float) -> list[Attempt[Job]]:
        """Waits for one attempt to end, and returns all that have."""
        self.wait(timeout)
        attempts, self._ended = self._ended, []
        while not self._done.empty():
            attempts.append(self._done.get())
        self.in_flight -= len(attempts)
        return attempts

    def _serve(self) -> None:
        while (job := self._waiting.get()) is not None:
            self._jobs[threading.get_ident()] = job
            self._done.put(self._attempt(job))

    def _attempt(self, job: Job) -> Attempt[Job]:
        request = None
        try:
            request = self._build(job)
            answer, unredacted = self._ask(job, self.client, request, self.halt)
        except Stopped:
            return Attempt(job, request, None)
        except ProviderError as error:
            return Attempt(job, request, Answer(error=clean_text(str(error))), error.kind)
        except Exception as error:
            log.exception("A model call broke")
            cause = f"The call broke inside evalreg ({type(error).__name__}). See its log."
            return Attempt(job, request, Answer(error=cause), Failure.REQUEST)
        return Attempt(job, request, answer, unredacted=unredacted)
