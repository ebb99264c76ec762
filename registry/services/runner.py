"""Runs one batch under a lease. The worker and `evalreg run` both come here."""

import logging
import math
import threading
import time
from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Case, F, Q, QuerySet, Value, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from evaluation.scoring import RULESET_VERSION
from registry.models import Answer, BatchStatus, EvaluationBatch, EvaluationRun
from registry.services import batches
from registry.services.agenda import Agenda
from registry.services.calls import Attempt, Calls, Slot
from registry.services.database import patiently
from registry.services.leases import Lease, LeaseLost
from registry.services.results import score_captured

log = logging.getLogger(__name__)

# How often the lease is renewed, a cancellation noticed and new answers scored.
TICK_SECONDS = 0.25
# How long a stopping process waits for calls in flight before leaving them to its successor.
GRACE_SECONDS = 20
MOST_TAKEOVERS = 5
CASES_A_FETCH = 200


def take_batch(candidates: QuerySet[EvaluationBatch], batch_id: int) -> Lease | None:
    now = timezone.now()
    return Lease.take(
        candidates.filter(status__in=EvaluationBatch.OPEN),
        batch_id,
        status=Case(
            When(status=BatchStatus.QUEUED, then=Value(BatchStatus.RUNNING)), default="status"
        ),
        # A holder that steps aside clears its token; one that dies leaves it.
        takeovers=F("takeovers") + Case(When(lease_token=None, then=0), default=1),
        started_at=Coalesce("started_at", Value(now)),
        updated_at=now,
    )


def close_batch(lease: Lease, *, reason: str) -> None:
    """Scores what is stored and ends the batch. `reason` is used if it ends in ERROR."""
    score_captured(EvaluationRun.objects.filter(batch=lease.pk), lease)
    with transaction.atomic():
        lease.hold()
        batch = lease.row.get()
        if batch.status == BatchStatus.CANCEL_REQUESTED:
            batches.end(batch, BatchStatus.CANCELLED)
        elif batch.completed_runs == batch.total_runs:
            batches.complete(batch)
        else:
            batches.end(batch, BatchStatus.ERROR, [reason])
    log.info("batch=%s ended %s", batch.pk, " ".join([batch.status, *batch.failure_reasons]))


def run_batch(
    lease: Lease,
    *,
    stop: threading.Event,
    on_progress: Callable[[], None] = lambda: None,
    on_stored: Callable[[list[Attempt]], None] = lambda attempts: None,
) -> None:
    """Works until the batch ends, or steps aside once `stop` is set."""
    try:
        try:
            reason = _Execution(lease, stop, on_progress, on_stored).work()
        except LeaseLost:
            raise
        except Exception as error:
            log.exception("batch=%s broke", lease.pk)
            reason = f"The batch broke inside evalreg ({type(error).__name__}). See its log."
        if reason is None:
            patiently(lease.release)
            log.info("batch=%s set aside", lease.pk)
        else:
            patiently(lambda: close_batch(lease, reason=reason))
    except LeaseLost:
        log.warning("batch=%s was taken over; leaving it", lease.pk)


class _Execution:
    def __init__(
        self,
        lease: Lease,
        stop: threading.Event,
        on_progress: Callable[[], None],
        on_stored: Callable[[list[Attempt]], None],
    ) -> None:
        self.lease, self.stop = lease, stop
        self.on_progress, self.on_stored = on_progress, on_stored
        self.batch = patiently(
            lambda: EvaluationBatch.objects.select_related("prompt_version").get(pk=lease.pk)
        )
        self.cancelled = self.batch.status == BatchStatus.CANCEL_REQUESTED
        self.last_entry = 0
        self.agenda = Agenda(
            lambda: patiently(self._next_slots),
            concurrency=self.batch.concurrency,
            stall_seconds=settings.EVALREG_STALL_SECONDS,
        )

    def work(self) -> str | None:
        """Returns why any runs are missing, or None when the batch is left for a successor."""
        batch = self.batch
        log.info("batch=%s started at %s of %s", batch.pk, batch.completed_runs, batch.total_runs)
        if batch.takeovers >= MOST_TAKEOVERS:
            return f"{batch.takeovers} workers in a row died on this batch with no progress."
        if batch.ruleset_version != RULESET_VERSION:
            return "evalreg's scoring changed after this batch was created. Retry the batch."
        with Calls(batch, concurrency=batch.concurrency) as calls:
            self._note_model_version(calls)
            self._call(calls)
        if self.stop.is_set() and not self.cancelled and not self._score_and_see_if_done():
            return None
        self._store(self.agenda.withheld())
        return self.agenda.gave_up or "The batch stopped before every case had run."

    def _note_model_version(self, calls: Calls) -> None:
        # Asked at every start, because a tag can move before a batch is resumed or retried.
        if not self.batch.model_version and (version := calls.model_version()):
            self.batch.detected_model_version = version
            patiently(lambda: self.lease.hold(detected_model_version=version))

    def _call(self, calls: Calls) -> None:
        leave_at, score_at = math.inf, 0.0
        self._store([])
        while time.monotonic() < leave_at:
            if self.stop.is_set():
                leave_at = min(leave_at, time.monotonic() + GRACE_SECONDS)
            if self.stop.is_set() or self.cancelled or self.agenda.gave_up:
                calls.halt.set()
            while not calls.halt.is_set() and calls.in_flight < self.batch.concurrency:
                if (slot := self.agenda.next()) is None:
                    break
                calls.start(slot)
            if not calls.in_flight and (calls.halt.is_set() or not self.agenda.has_more):
                return
            # An answer is stored before the next call starts; scoring can wait for company.
            if time.monotonic() >= score_at:
                self._score()
                score_at = time.monotonic() + TICK_SECONDS
            attempts = calls.collect(timeout=TICK_SECONDS)
            self._store([attempt for attempt in attempts if self.agenda.is_final(attempt)])

    def _score(self) -> None:
        patiently(lambda: score_captured(self.batch.runs.all(), self.lease))
        self.on_progress()

    def _score_and_see_if_done(self) -> bool:
        self._score()
        patiently(self.batch.refresh_from_db)
        return self.batch.completed_runs == self.batch.total_runs

    def _next_slots(self) -> list[Slot]:
        """The next slots that have no run, or none at the end of the list."""
        entries = self.batch.cases.select_related("revision").order_by("pk")
        while page := list(entries.filter(pk__gt=self.last_entry)[:CASES_A_FETCH]):
            repeats = range(self.batch.repeats)
            slots = self._without_runs([Slot(e.revision, n) for e in page for n in repeats])
            self.last_entry = page[-1].pk
            if slots:
                return slots
            self.lease.hold()
        return []

    def _without_runs(self, slots: list[Slot]) -> list[Slot]:
        runs = self.batch.runs.filter(revision__in={slot.revision.pk for slot in slots})
        taken = set(runs.values_list("revision_id", "repeat"))
        return [slot for slot in slots if (slot.revision.pk, slot.repeat) not in taken]

    def _store(self, attempts: list[Attempt]) -> None:
        try:
            patiently(lambda: self._write(attempts))
        except IntegrityError:
            # An earlier try was committed although its connection reported failure.
            if patiently(lambda: self._without_runs([attempt.slot for attempt in attempts])):
                raise
        if attempts:
            self.on_stored(attempts)

    @transaction.atomic
    def _write(self, attempts: list[Attempt]) -> None:
        """Renews the lease, learns of a cancellation and stores the answers, as one."""
        progress = {"takeovers": 0} if attempts else {}
        if not self.lease.renew(Q(status=BatchStatus.RUNNING), **progress):
            self.lease.hold(**progress)
            self.cancelled = True
        answers = [attempt.answer for attempt in attempts if attempt.answer]
        for answer in answers:
            answer.pk = None  # a try that was rolled back leaves one behind
        Answer.objects.bulk_create(answers)
        now, runs = timezone.now(), []
        for attempt, answer in zip(attempts, answers, strict=True):
            case = batches.member(attempt.slot.revision)
            run = batches.draft_run(self.batch, case, attempt.slot.repeat, answer.pk)
            run.started_at = now - timedelta(milliseconds=answer.latency_ms or 0)
            runs.append(run)
        EvaluationRun.objects.bulk_create(runs)
