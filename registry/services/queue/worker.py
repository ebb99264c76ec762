"""What a worker process does, with or without a message from the broker."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import cache, partial, update_wrapper

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Case, F, Q, QuerySet, Value, When
from django.db.models.functions import Coalesce, Now
from django.utils import timezone

from evaluation.engine.engine import GRACE_SECONDS, UNFINISHED, Engine, EngineOptions
from registry.models import MANUAL, BatchStatus, EvaluationBatch, EvaluationRun, Runner, Worker
from registry.queries.comparisons import Rounds
from registry.queries.engine_runs import captured
from registry.services.batch_status import RULES_CHANGED, adopt_ruleset, close, settle
from registry.services.database import (
    MOST_WAIT_WHILE_STOPPING_SECONDS,
    UNAVAILABLE,
    short_waits,
    stopping,
    with_retries,
)
from registry.services.ingest.inbox import ingest_held_answers, ingest_inbox
from registry.services.ingest.journals import COMMAND_DIED
from registry.services.queue.judge_requests import answer_requests
from registry.services.queue.leases import Lease, LeaseLost, free_ids
from registry.services.recording.recorder import DatabaseRecorder
from registry.services.reruns import moved_model_fault
from registry.services.results import score_captured
from registry.services.runs import free_abandoned_runs
from registry.services.verdicts import store_due_verdicts
from registry.services.webhooks.deliveries import address_events, deliver, register
from registry.services.webhooks.receivers import Receiver

log = logging.getLogger(__name__)

MOST_TAKEOVERS = 5

SWEEP_SECONDS = 2
MOST_WAIT_FOR_RECEIVERS_SECONDS = 3
_busy = threading.Lock()
_senders: list[threading.Thread] = []


def start_sweeping(receivers: Sequence[Receiver]) -> None:
    """Each duty has its own thread, so that a long batch or a slow receiver delays no other."""
    register_once = cache(partial(register, receivers))

    def address() -> None:
        register_once()  # An event goes only to the receivers that the database knows by then.
        address_events()

    for duty in (beat, ingest_inbox, tidy, run_queued_batches, store_due_verdicts, address):
        _start(duty)
    _senders.extend(_start(update_wrapper(partial(deliver, each), deliver)) for each in receivers)


def _start(duty: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=_repeat, args=[duty], name=duty.__name__, daemon=True)
    thread.start()
    return thread


def finish() -> None:
    """Once `stopping` is set, waits for the batch in hand to be set aside.

    A webhook in flight gets a moment too, since one whose reply is missed must be sent again.
    """
    deadline = time.monotonic() + MOST_WAIT_FOR_RECEIVERS_SECONDS
    if _busy.acquire(timeout=GRACE_SECONDS + 2 * MOST_WAIT_WHILE_STOPPING_SECONDS + 2):
        attempt(ingest_held_answers)
        attempt(beat)
    for sender in _senders:
        sender.join(max(deadline - time.monotonic(), 0))


def attempt(duty: Callable[[], object]) -> None:
    try:
        with short_waits():
            duty()
    except Exception as error:
        log.warning("%s failed and will be tried again: %r", duty.__name__, error)
        connection.close()


def _repeat(duty: Callable[[], object]) -> None:
    while not stopping.is_set():
        attempt(duty)
        stopping.wait(SWEEP_SECONDS)


def run_queued_batches() -> None:
    """Runs the worker's batches oldest first, unless this process is at it already.

    Requests to a judge are short, and someone waits for them, so they go before the next batch.
    """
    if not _busy.acquire(blocking=False):
        return
    try:
        answer_requests(stopping)
        while not stopping.is_set() and (lease := _take_oldest()):
            run_batch(lease, stopping)
            answer_requests(stopping)
    finally:
        _busy.release()


def _take_oldest() -> Lease | None:
    ours = EvaluationBatch.objects.filter(runner=Runner.WORKER, status__in=EvaluationBatch.OPEN)
    for batch_id in free_ids(ours):
        if lease := take_batch(ours, batch_id):
            return lease
    return None


def tidy() -> None:
    """Ends what nobody will come back to: dead commands, cancellations and executions."""
    orphans = EvaluationBatch.objects.filter(
        Q(status=BatchStatus.CANCEL_REQUESTED) | Q(runner=Runner.COMMAND),
        status__in=EvaluationBatch.OPEN,
    )
    for batch_id in free_ids(orphans):
        if lease := take_batch(orphans, batch_id):
            close_batch(lease, reason=COMMAND_DIED)
    free_abandoned_runs(EvaluationRun.objects.all())


def beat() -> None:
    name = f"{socket.gethostname()}:{os.getpid()}"
    state = {"seen_at": Now(), "stopped": stopping.is_set()}
    if not Worker.objects.filter(name=name).update(**state):
        Worker.objects.filter(seen_at__lt=Now() - timedelta(days=1)).delete()
        Worker.objects.create(name=name, **state)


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
        failing_calls=None,
    )


def close_batch(lease: Lease, *, reason: str) -> None:
    """Scores what is stored and ends the batch. `reason` is used if it ends in ERROR."""
    score_captured(EvaluationRun.objects.filter(batch=lease.pk), lease)
    with transaction.atomic():
        lease.hold()
        batch = close(lease.row.get(), reason=reason)
    log.info("batch=%s ended %s", batch.pk, " ".join([batch.status, *batch.failure_reasons]))


def run_batch(lease: Lease, stop: threading.Event) -> None:
    """Works until the batch ends, or steps aside once `stop` is set."""
    try:
        try:
            reason = _work(lease, stop)
        except (LeaseLost, *UNAVAILABLE):
            raise
        except Exception as error:
            log.exception("batch=%s broke", lease.pk)
            reason = f"The batch broke inside evalreg ({type(error).__name__}). See its log."
        if reason is None:
            with_retries(lambda: _set_aside(lease))
        else:
            with_retries(lambda: close_batch(lease, reason=reason))
    except LeaseLost:
        log.warning("batch=%s was taken over; leaving it", lease.pk)


def _work(lease: Lease, stop: threading.Event) -> str | None:
    """Returns why any runs are missing, or None when the batch is left for someone else."""
    batch = with_retries(
        EvaluationBatch.objects.select_related("prompt_version").filter(pk=lease.pk).get
    )
    log.info("batch=%s started at %s of %s", batch.pk, batch.completed_runs, batch.total_runs)
    if batch.takeovers >= MOST_TAKEOVERS:
        return f"{batch.takeovers} workers in a row died on this batch with no progress."
    if not with_retries(lambda: adopt_ruleset(batch)):
        return f"{RULES_CHANGED} Retry the batch."
    if fault := with_retries(lambda: moved_model_fault(batch)):
        return fault
    manual, rounds = batch.provider == MANUAL, Rounds(batch)
    asks_again = batch.stopping_rule and batch.baseline_id
    with DatabaseRecorder(batch, lease) as recorder:
        engine = Engine(
            batch.experiment,
            recorder,
            EngineOptions(
                settings.EVALREG_ENVIRONMENT,
                settings.EVALREG_STALL_SECONDS,
                stop,
                on_failing=recorder.record_failing,
            ),
            answered=recorder.answered(),
            unanswered=() if manual else recorder.unanswered(batch),
            next_round=partial(recorder.next_round, batch, rounds) if asks_again else None,
            more_questions=recorder.pairing(batch),
        )
        engine.run()
    if rounds.ended:
        return ""
    awaits_people = manual and not (engine.cancelled or engine.gave_up)
    return None if engine.stopped or awaits_people else engine.gave_up or UNFINISHED


@transaction.atomic
def _set_aside(lease: Lease) -> None:
    lease.hold()
    batch = lease.row.get()
    waiting = captured(batch.runs.all()).exists()
    if batch.provider == MANUAL and batch.status == BatchStatus.RUNNING and not waiting:
        lease.hold(runner=Runner.NOBODY)
    lease.release()
    log.info("batch=%s set aside as %s", batch.pk, settle(batch.pk).status)
