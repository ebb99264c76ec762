"""Model calls on background threads, so that the caller is free to keep its lease."""

import logging
import queue
import threading
from dataclasses import dataclass
from typing import Any, Self

from django.conf import settings

import providers
from evaluation.jsontext import clean_text
from evaluation.prompt import render_prompt
from providers import Failure, ProviderError, Request, Stopped
from registry.models import Answer, CaseRevision, Experiment, PromptVersion

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Slot:
    """One repeat of one revision: the place of one run."""

    revision: CaseRevision
    repeat: int = 0


@dataclass(frozen=True)
class Attempt:
    slot: Slot
    answer: Answer | None
    """Unsaved. None when the call was stopped before it began."""
    failure: Failure | None = None


def build_request(prompt: PromptVersion, slot: Slot) -> Request:
    payload = slot.revision.content["inputPayload"]
    return Request(
        render_prompt(prompt.prompt_text, payload), input_payload=payload, repeat=slot.repeat
    )


class Calls:
    """The threads never touch the database, and never keep a stopping process alive."""

    def __init__(self, experiment: Experiment, *, concurrency: int = 1) -> None:
        self.in_flight = 0
        self.halt = threading.Event()
        self._prompt = experiment.prompt_version
        self._client = providers.connect(
            experiment.model_settings, settings.EVALREG_ENVIRONMENT, concurrency=concurrency
        )
        self._waiting: queue.SimpleQueue[Slot | None] = queue.SimpleQueue()
        self._done: queue.SimpleQueue[Attempt] = queue.SimpleQueue()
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
        version = self._client.model_version()
        return clean_text(version)[:120] if version else None

    def start(self, slot: Slot) -> None:
        self.in_flight += 1
        self._waiting.put(slot)

    def collect(self, *, timeout: float) -> list[Attempt]:
        """Waits for one attempt to end, and returns all that have."""
        try:
            attempts = [self._done.get(timeout=timeout)]
        except queue.Empty:
            return []
        while not self._done.empty():
            attempts.append(self._done.get())
        self.in_flight -= len(attempts)
        return attempts

    def _serve(self) -> None:
        while slot := self._waiting.get():
            self._done.put(self._attempt(slot))

    def _attempt(self, slot: Slot) -> Attempt:
        answer = Answer()
        try:
            request = build_request(self._prompt, slot)
            answer.rendered_prompt = request.prompt
            reply = self._client.complete(request, self.halt)
        except Stopped:
            return Attempt(slot, None)
        except ProviderError as error:
            answer.error = clean_text(str(error))
            return Attempt(slot, answer, error.kind)
        except Exception as error:
            log.exception("The call for case=%s broke", slot.revision.case_id)
            answer.error = f"The call broke inside evalreg ({type(error).__name__}). See its log."
            return Attempt(slot, answer, Failure.REQUEST)
        answer.raw_output = clean_text(reply.text)
        answer.cut_off, answer.refused = reply.cut_off, reply.refused
        answer.latency_ms = reply.latency_ms
        answer.input_tokens, answer.output_tokens = reply.input_tokens, reply.output_tokens
        return Attempt(slot, answer)
