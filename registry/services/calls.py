"""Model calls on background threads, so that the caller is free to keep its lease."""

import logging
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Self, TypeVar

from django.conf import settings

import providers
from evaluation.common.text import clean_text
from evaluation.experiments.prompt import OutputFormat
from providers import Failure, ModelSettings, ProviderError, Request, Stopped
from registry.models import Answer, CaseRevision, Experiment, PromptVersion

log = logging.getLogger(__name__)
Job = TypeVar("Job")


@dataclass(frozen=True)
class Slot:
    """One repeat of one revision: the place of one run."""

    revision: CaseRevision
    repeat: int = 0

    def __post_init__(self) -> None:
        _ = self.revision.content  # fetches its large texts, which a call's thread may not do


@dataclass(frozen=True)
class Attempt(Generic[Job]):
    job: Job
    answer: Answer | None
    """Unsaved. None when the call was stopped before it began."""
    failure: Failure | None = None


def build_request(version: PromptVersion, slot: Slot) -> Request:
    payload = slot.revision.content["inputPayload"]
    rendered = version.prompt.render(payload)
    return Request(
        rendered.prompt,
        system=rendered.system,
        json_output=version.output_format == OutputFormat.JSON,
        input_payload=payload,
        repeat=slot.repeat,
    )


def model_calls(experiment: Experiment, *, concurrency: int = 1) -> "Calls[Slot]":
    build = partial(build_request, experiment.prompt_version)
    return Calls(experiment.model_settings, build, concurrency=concurrency)


class Calls(Generic[Job]):
    """The threads never touch the database, and never keep a stopping process alive."""

    def __init__(
        self, model: ModelSettings, build: Callable[[Job], Request], *, concurrency: int
    ) -> None:
        self.in_flight = 0
        self.halt = threading.Event()
        self._build = build
        self._client = providers.connect(
            model, settings.EVALREG_ENVIRONMENT, concurrency=concurrency
        )
        self._waiting: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._done: queue.SimpleQueue[Attempt[Job]] = queue.SimpleQueue()
        self._ended: list[Attempt[Job]] = []
        self._threads = [
            threading.Thread(target=self._serve, daemon=True) for _ in range(concurrency)
        ]

    def __enter__(self) -> Self:
        self._client.__enter__()
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: Any) -> None:
        self.halt.set()
        for _ in self._threads:
            self._waiting.put(None)
        self._client.__exit__(*exception)

    def model_version(self) -> str | None:
        return self._client.model_version()

    def start(self, job: Job) -> None:
        self.in_flight += 1
        self._waiting.put(job)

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
        while job := self._waiting.get():
            self._done.put(self._attempt(job))

    def _attempt(self, job: Job) -> Attempt[Job]:
        answer = Answer()
        try:
            request = self._build(job)
            answer.rendered_prompt = request.prompt
            reply = self._client.complete(request, self.halt)
        except Stopped:
            return Attempt(job, None)
        except ProviderError as error:
            answer.error = clean_text(str(error))
            return Attempt(job, answer, error.kind)
        except Exception as error:
            log.exception("A model call broke")
            answer.error = f"The call broke inside evalreg ({type(error).__name__}). See its log."
            return Attempt(job, answer, Failure.REQUEST)
        answer.raw_output = reply.text
        answer.cut_off, answer.refused = reply.cut_off, reply.refused
        answer.latency_ms = reply.latency_ms
        answer.input_tokens, answer.output_tokens = reply.input_tokens, reply.output_tokens
        return Attempt(job, answer)
