"""Calls to one model on background threads, which leaves the engine free to record and score."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from evaluation.cases.case import Case
from evaluation.cases.tools import result_for
from evaluation.checks import Undecided
from evaluation.common.text import clean_text
from evaluation.common.values import MISSING
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import Prompt
from evaluation.scoring.answer import Answer
from evaluation.scoring.demands import call_fault
from evaluation.scoring.non_answers import may_expect_error
from evaluation.scoring.transcript import as_output, without_ids
from providers import (
    Caller,
    Failure,
    Message,
    ProviderError,
    Reply,
    Request,
    Step,
    Stopped,
    ToolResult,
    with_ids,
)


class Answered(NamedTuple):
    answer: Answer
    unredacted: str | None = None
    continuation: Sequence[Message] = ()
    """What the model's last request had after its prompt, from which a conversation goes on."""


def ask_once(client: Caller, request: Request, halt: threading.Event) -> Answered:
    reply = client.complete(request, halt)
    return _answered([reply], Answer(reply.text, steps=(_step(reply),)))


def answer_case(
    experiment: Experiment, case: Case, client: Caller, request: Request, halt: threading.Event
) -> Answered:
    """Only the first call heeds `halt`, since later ones finish what is already paid for."""
    if experiment.calls_application:
        reply = client.complete(replace(request, may_expect_error=may_expect_error(case)), halt)
        if reply.steps:
            return _answered([reply], Answer.of_inner_steps(reply))
        answer = Answer.reported(
            reply.text,
            reply.tool_calls,
            reply.usage,
            failed=reply.reports_error,
            model=reply.model,
            vendor=reply.vendor,
        )
        return _answered([reply], answer)
    prompt = experiment.prompt.for_case(case)
    earlier = len(request.messages) + len(request.continuation)
    replies, steps = [reply := client.complete(request, halt)], list[Step]()
    while reply.tool_calls:
        calls = with_ids(reply.tool_calls, earlier + len(replies))
        results = [result_for(case.tool_results or {}, c.name, c.arguments) for c in calls]
        if any(result is MISSING for result in results) or _must_end(prompt, replies):
            break
        returned = list(zip(calls, results, strict=True))
        steps.append(_step(reply, [ToolResult(call.name, value) for call, value in returned]))
        # What goes back to the model has ids and signatures, which the step does not keep.
        sent = [Message.of("assistant", reply.text, calls, reply.verbatim)]
        sent += [Message("tool", (ToolResult(c.name, value, c.id),)) for c, value in returned]
        request = replace(request, continuation=[*request.continuation, *sent])
        replies.append(reply := client.complete(request))
    last = _step(reply)
    text = as_output(last.messages[0]) if reply.tool_calls else reply.text
    answer, unredacted, _ = _answered(replies, Answer(text, steps=(*steps, last)))
    return Answered(answer, unredacted, request.continuation)


def _must_end(prompt: Prompt, replies: Sequence[Reply]) -> bool:
    """Whether the last reply's calls get no results. Scoring finds the cause again by itself."""
    reply = replies[-1]
    with suppress(Undecided):
        if not (reply.cut_off or reply.refused or len(replies) >= prompt.most_steps):
            return any(call_fault(prompt, call) for call in reply.tool_calls or ())
    return True


def _step(reply: Reply, results: Sequence[ToolResult] = ()) -> Step:
    said = Message.of("assistant", reply.text, without_ids(reply.tool_calls or ()))
    messages = (said, *(Message("tool", (result,)) for result in results))
    known = reply.tool_calls is not None
    return Step(messages, reply.usage, reply.model, known, vendor=reply.vendor)


def _answered(replies: Sequence[Reply], answer: Answer) -> Answered:
    last, text = replies[-1], answer.raw_output
    # The checks get one look at a secret in the answer's text, and none at one elsewhere.
    unseen = any(r.calls_redacted or (r.unredacted and r.text != text) for r in replies)
    if unseen or last.cut_off or last.refused:
        held: dict[str, bool] | None = {} if unseen else None
        answer = replace(answer, cut_off=last.cut_off, refused=last.refused, before_redaction=held)
    if calls := tuple(call for reply in replies for call in reply.model_calls):
        answer = replace(answer, model_calls=calls)
    return Answered(answer, None if unseen else last.unredacted)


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
    """Each thread builds a request and sends it. None keeps a stopping process alive.

    Waking the engine's thread for every answer costs as much as a call to a fast server. So while
    that thread waits here, an attempt is first offered to `relay`, on the thread that made it.
    `relay` either does the engine's work for that attempt, or returns False.
    """

    def __init__(
        self,
        client: Caller,
        build: Callable[[Job], Request],
        ask: Callable[[Job, Caller, Request, threading.Event], Answered],
        relay: Callable[[Attempt[Job]], bool] = lambda _: False,
    ) -> None:
        self.client = client
        self.in_flight = 0
        self.halt = threading.Event()
        """Once set, calls that are waiting for another attempt give up."""
        self._build, self._ask, self._relay = build, ask, relay
        self._turn = threading.Lock()
        """Whoever does the engine's work holds this. Its own thread lets go only while it waits."""
        self._turn.acquire()
        self._relayed = 0
        self._relay_error: Exception | None = None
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
        relayed = self._relayed
        if not self._ended:
            self._turn.release()
            try:
                with suppress(queue.Empty):
                    self._ended.append(self._done.get(timeout=timeout))
            finally:
                self._turn.acquire()
        if self._relay_error:
            raise self._relay_error
        return bool(self._ended) or self._relayed > relayed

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
            if not self._was_relayed(attempt := self._attempt(job)):
                self._done.put(attempt)

    def _was_relayed(self, attempt: Attempt[Job]) -> bool:
        if not self._turn.acquire(blocking=False):
            return False
        self.in_flight -= 1
        try:
            is_next = not self._ended and self._done.empty()
            taken = is_next and not self.halt.is_set() and self._relay(attempt)
        except Exception as error:
            self._relay_error, taken = error, False
            self.halt.set()
        if taken:
            self._relayed += 1
        else:
            self.in_flight += 1
        self._turn.release()
        return taken

    def _attempt(self, job: Job) -> Attempt[Job]:
        request = None
        try:
            request = self._build(job)
            answer, unredacted, _ = self._ask(job, self.client, request, self.halt)
        except Stopped:
            return Attempt(job, request, None)
        except ProviderError as error:
            return Attempt(job, request, Answer(error=clean_text(str(error))), error.kind)
        except Exception as error:
            log.exception("A model call broke")
            cause = f"The call broke inside evalreg ({type(error).__name__}). See its log."
            return Attempt(job, request, Answer(error=cause), Failure.REQUEST)
        return Attempt(job, request, answer, unredacted=unredacted)
