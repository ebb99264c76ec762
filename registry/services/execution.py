"""The calls of one batch: to the model, and in turns with those, to the judge."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, Generic

from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone

from registry.models import (
    MANUAL,
    BatchStatus,
    CaseRevision,
    EvaluationBatch,
    EvaluationRun,
)
from registry.queries.cases import listed_case
from registry.services import batches, judging
from registry.services.agenda import Agenda
from registry.services.answers import save_answers
from registry.services.calls import Attempt, Calls, Job, Slot, model_calls
from registry.services.database import with_retries
from registry.services.judging import Inquiry
from registry.services.queue.leases import Lease
from registry.services.results import captured, score_captured

# How often, at least, the lease is renewed and a cancellation noticed.
TICK_SECONDS = 0.25
# Scoring holds up the answers that arrive meanwhile, so it waits for a lull, though not for long.
LULL_SECONDS, SCORE_WITHIN_SECONDS = 0.02, 1
# How long a stopping process waits for calls in flight before leaving them to its successor.
GRACE_SECONDS = 20
ROWS_A_FETCH = 200
# Long turns spare a local server from swapping two models in and out for every case.
CALLS_A_TURN = 20


@dataclass(frozen=True)
class Watcher:
    """How the holder of a batch stops it and follows it."""

    stop: threading.Event
    on_progress: Callable[[], None] = lambda: None
    on_stored: Callable[[list[Attempt[Slot]]], None] = lambda attempts: None


@dataclass(frozen=True)
class _Stage(Generic[Job]):
    calls: Calls[Job]
    agenda: Agenda[Job]
    store: Callable[[list[Attempt[Job]]], None]


class Execution:
    def __init__(self, batch: EvaluationBatch, lease: Lease, watcher: Watcher) -> None:
        self.batch, self.lease, self.watcher = batch, lease, watcher
        self.cancelled = False
        self._running = lease.only_while(status=BatchStatus.RUNNING)
        self._stages: list[_Stage[Any]] = []
        self._listed = self._last_judged = 0
        self._unscored = True  # a predecessor may have left answers
        self._score_by, self._leave_at = 0.0, math.inf

    @property
    def gave_up(self) -> str | None:
        return next((s.agenda.gave_up for s in self._stages if s.agenda.gave_up), None)

    @property
    def set_aside(self) -> bool:
        """Whether the rest is a successor's to do."""
        return self.watcher.stop.is_set() and not self.cancelled

    def work(self) -> None:
        batch, model, judge = self.batch, None, None
        self._store_answers([])  # learns of a cancellation before the first call
        with ExitStack() as stack:
            if batch.provider != MANUAL:
                calls = stack.enter_context(model_calls(batch, concurrency=batch.concurrency))
                model = self._stage(calls, self._next_slots, self._store_answers)
                self._note_model_version(calls)
            if batch.judge:
                asks = stack.enter_context(
                    judging.judge_calls(batch, concurrency=batch.concurrency)
                )
                judge = self._stage(asks, self._next_inquiries, self._store_verdicts)
            while True:
                if judge:
                    self._call(judge)
                if not model or self._halted(*self._stages) or not model.agenda.has_more:
                    break
                self._call(model, at_most=CALLS_A_TURN * batch.concurrency if judge else math.inf)
        if not self.set_aside:
            for stage in self._stages:
                stage.store(stage.agenda.withheld())
        self._score()

    def _stage(
        self,
        calls: Calls[Job],
        fetch: Callable[[], list[Job]],
        store: Callable[[list[Attempt[Job]]], None],
    ) -> _Stage[Job]:
        agenda = Agenda(
            lambda: with_retries(fetch),
            concurrency=self.batch.concurrency,
            stall_seconds=settings.EVALREG_STALL_SECONDS,
        )
        self._stages.append(stage := _Stage(calls, agenda, store))
        return stage

    def _halted(self, *stages: _Stage[Any]) -> bool:
        stopped = self.watcher.stop.is_set() or self.cancelled
        return stopped or any(stage.agenda.gave_up for stage in stages)

    def _note_model_version(self, calls: Calls[Slot]) -> None:
        # Asked at every start, because a tag can move before a batch is resumed or retried.
        if not self.batch.model_version and (version := calls.model_version()):
            self.batch.detected_model_version = version
            with_retries(lambda: self.lease.hold(detected_model_version=version))

    def _call(self, stage: _Stage[Job], *, at_most: float = math.inf) -> None:
        calls, agenda = stage.calls, stage.agenda
        while time.monotonic() < self._leave_at:
            if self.watcher.stop.is_set():
                self._leave_at = min(self._leave_at, time.monotonic() + GRACE_SECONDS)
            if self._halted(stage):
                calls.halt.set()
            while at_most and not calls.halt.is_set() and calls.in_flight < self.batch.concurrency:
                if (job := agenda.next()) is None:
                    break
                calls.start(job)
                at_most -= 1
            if not calls.in_flight and (not at_most or calls.halt.is_set() or not agenda.has_more):
                return
            if self._unscored and (
                time.monotonic() >= self._score_by or not calls.wait(LULL_SECONDS)
            ):
                self._score()
            # An answer is stored before the next call starts.
            attempts = calls.collect(timeout=TICK_SECONDS)
            stage.store([attempt for attempt in attempts if agenda.is_final(attempt)])

    def _score(self) -> None:
        runs = self.batch.runs.all()
        if self.batch.judge:
            runs = runs.filter(pk__lte=self._last_judged)
        with_retries(lambda: score_captured(runs, self.lease, wait_for_judge=True))
        self._unscored, self._score_by = False, time.monotonic() + SCORE_WITHIN_SECONDS
        self.watcher.on_progress()

    @cached_property
    def _revision_ids(self) -> list[int]:
        # Read once: with no statistics on a new batch, PostgreSQL sorts all of it for each page.
        return list(self.batch.cases.order_by("pk").values_list("revision_id", flat=True))

    def _next_slots(self) -> list[Slot]:
        """The next slots that have no run, or none at the end of the list."""
        while ids := self._revision_ids[self._listed : self._listed + ROWS_A_FETCH]:
            revisions, repeats = CaseRevision.objects.in_bulk(ids), range(self.batch.repeats)
            slots = self._without_runs([Slot(revisions[pk], n) for pk in ids for n in repeats])
            self._listed += len(ids)
            if slots:
                return slots
            self.lease.hold()
        return []

    def _next_inquiries(self) -> list[Inquiry]:
        waiting = captured(self.batch.runs.all()).order_by("pk")
        while page := list(waiting.filter(pk__gt=self._last_judged)[:ROWS_A_FETCH]):
            known = judging.judgements(page)
            inquiries = [i for run in page for i in judging.open_inquiries(run, known[run.pk])]
            self._last_judged, self._unscored = page[-1].pk, True
            if inquiries:
                return inquiries
            self._score()
        return []

    def _without_runs(self, slots: list[Slot]) -> list[Slot]:
        runs = self.batch.runs.filter(revision__in={slot.revision.pk for slot in slots})
        taken = set(runs.values_list("revision_id", "repeat"))
        return [slot for slot in slots if (slot.revision.pk, slot.repeat) not in taken]

    def _store_verdicts(self, attempts: list[Attempt[Inquiry]]) -> None:
        with_retries(lambda: self._write(judging.store_verdicts, attempts))

    def _store_answers(self, attempts: list[Attempt[Slot]]) -> None:
        try:
            with_retries(lambda: self._write(self._insert_runs, attempts))
        except IntegrityError:
            # An earlier try was committed although its connection reported failure.
            if with_retries(lambda: self._without_runs([attempt.job for attempt in attempts])):
                raise
        if attempts:
            self.watcher.on_stored(attempts)

    @transaction.atomic
    def _write(self, insert: Callable[[list[Any]], None], attempts: list[Any]) -> None:
        """Renews the lease, learns of a cancellation and stores the attempts, as one."""
        progress = {"takeovers": 0} if attempts else {}
        if not self._running.renew(**progress):
            self.lease.hold(**progress)
            self.cancelled = True
        if attempts:
            self._unscored = True
            insert(attempts)

    def _insert_runs(self, attempts: list[Attempt[Slot]]) -> None:
        answers = [attempt.answer for attempt in attempts if attempt.answer]
        for answer in answers:
            answer.pk = None  # a try that was rolled back leaves one behind
        save_answers(
            [(a.answer, a.job.revision.content["inputPayload"]) for a in attempts if a.answer]
        )
        now, runs = timezone.now(), []
        for attempt, answer in zip(attempts, answers, strict=True):
            case = listed_case(attempt.job.revision)
            run = batches.draft_run(self.batch, case, attempt.job.repeat, answer.pk)
            run.started_at = now - timedelta(milliseconds=answer.latency_ms or 0)
            runs.append(run)
        EvaluationRun.objects.bulk_create(runs)
