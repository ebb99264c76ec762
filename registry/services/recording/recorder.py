"""The recorder of a batch or a single run that is held under a lease."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, Self, TypeVar

from django.conf import settings
from django.db import Error, connection, transaction

from evaluation.checks.judge import Question
from evaluation.common.sequences import chunks
from evaluation.engine.run import Judged, Run, Scored
from evaluation.engine.schedule import FailingCalls
from registry.inbox.events import answer_event, judgement_event
from registry.inbox.folder import Inbox
from registry.inbox.held import HeldAnswers
from registry.models import BatchStatus, EvaluationBatch
from registry.queries.comparisons import Rounds
from registry.queries.engine_runs import answered_runs, captured, unanswered_runs
from registry.queries.pairwise import pairing_of
from registry.services.database import UNAVAILABLE, short_waits, with_retries
from registry.services.queue.leases import Lease
from registry.services.recording import store
from registry.services.results import log_errors

T = TypeVar("T")

# With nothing to write, the lease is renewed and a cancellation noticed this often.
RENEW_SECONDS = 0.2
ROWS_A_READ = 200


class DatabaseRecorder:
    """Every write renews the lease, and raises LeaseLost if someone else has taken it.

    When the database cannot be waited for, no more calls start. The answers that are paid for
    go to a journal, which the next ingest stores, and the error is raised on leaving the `with`.
    """

    def __init__(self, owner: store.Owner, lease: Lease) -> None:
        self._owner, self._lease = owner, lease
        self._is_batch = isinstance(owner, EvaluationBatch)
        self._running = lease.only_while(status=BatchStatus.RUNNING) if self._is_batch else lease
        self._cancelled, self._renew_at = False, 0.0
        self._fault: Error | None = None
        self._held: HeldAnswers | None = None
        self._failing: FailingCalls | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._held:
            self._held.close()
        if self._fault:
            raise self._fault

    def answered(self) -> Iterator[Run]:
        """The runs that were stored with an answer, and have no result."""
        waiting, last = captured(store.runs_of(self._owner)).order_by("pk"), 0

        def read() -> list[Run]:
            nonlocal last
            rows = list(waiting.filter(pk__gt=last)[:ROWS_A_READ])
            runs, last = answered_runs(rows), rows[-1].pk if rows else last
            return runs

        while runs := self._read(read):
            yield from runs

    def unanswered(self, batch: EvaluationBatch) -> Iterator[Run]:
        # Read once: with no statistics on a new batch, PostgreSQL sorts all of it for each page.
        listed = batch.cases.order_by("pk").values_list("revision_id", flat=True)
        ids = self._read(lambda: list(listed.all())) or ()
        yield from self._runs_at(batch, product(ids, range(batch.repeats)))

    def next_round(self, batch: EvaluationBatch, rounds: Rounds) -> Iterator[Run]:
        return self._runs_at(batch, self._read(rounds.wanted) or ())

    def pairing(self, batch: EvaluationBatch) -> Callable[[Run], tuple[Run, list[Question]]] | None:
        if not (batch.pairwise and (pairing := self._read(partial(pairing_of, batch)))):
            return None
        return lambda run: self._read(partial(pairing, run)) or (run, [])

    def _runs_at(self, batch: EvaluationBatch, places: Iterable[tuple[int, int]]) -> Iterator[Run]:
        for some in chunks(places, ROWS_A_READ * batch.repeats):
            yield from self._read(partial(unanswered_runs, batch, some)) or ()
            if self.is_cancelled():
                return

    def record_model_version(self, version: str) -> None:
        self._owner.detected_model_version = version
        self._write(lambda: None, detected_model_version=version)

    def record_answers(self, runs: Sequence[Run]) -> None:
        self._write(lambda: store.store_answers(self._owner, runs), **self._progress)
        if self._fault:
            paid = [run for run in runs if run.answer and run.answer.raw_output is not None]
            self._unsaved().add(answer_event(_numbered(run)) for run in paid)

    def record_judgements(self, judged: Sequence[Judged]) -> None:
        self._write(lambda: store.store_judgements(self._owner, judged), **self._progress)
        if self._fault:
            paid = [each for each in judged if each.judgement.is_decided]
            self._unsaved().add(judgement_event(j._replace(run=_numbered(j.run))) for j in paid)

    def record_results(self, scored: Sequence[Scored]) -> None:
        log_errors(self._write(lambda: store.store_results(self._owner, scored)) or ())

    def record_failing(self, failing: FailingCalls | None) -> None:
        if failing != self._failing:
            self._failing = failing
            self._write(lambda: None, failing_calls=failing and failing._asdict())

    def is_cancelled(self) -> bool:
        if self._fault:
            self._try_to_renew()
        elif time.monotonic() >= self._renew_at:
            self._write(lambda: None)
        return self._cancelled or self._fault is not None

    @property
    def _progress(self) -> dict[str, int]:
        return {"takeovers": 0} if self._is_batch else {}

    def _write(self, write: Callable[[], T], **changes: Any) -> T | None:
        """Renews the lease, learns of a cancellation and writes, in one transaction."""

        @transaction.atomic
        def under_lease() -> T:
            if not self._running.renew(**changes):
                self._lease.hold(**changes)
                self._cancelled = True
            return write()

        written = self._attempt(under_lease)
        self._renew_at = time.monotonic() + RENEW_SECONDS
        return written

    def _read(self, read: Callable[[], T]) -> T | None:
        """Each try renews the lease, because a locked table holds up only those who read it."""

        def under_lease() -> T:
            self._lease.hold()
            return read()

        return self._attempt(under_lease)

    def _try_to_renew(self) -> None:
        """The database may come back while calls are in flight, whose answers need the lease."""
        if time.monotonic() >= self._renew_at:
            try:
                with short_waits():
                    self._lease.renew()
            except UNAVAILABLE:
                connection.close()
            self._renew_at = time.monotonic() + RENEW_SECONDS

    def _attempt(self, act: Callable[[], T]) -> T | None:
        try:
            return None if self._fault else with_retries(act)
        except UNAVAILABLE as error:
            self._fault = error
            return None

    def _unsaved(self) -> HeldAnswers:
        self._held = self._held or HeldAnswers(
            Inbox(settings.EVALREG_INBOX),
            self._lease.token,
            **{"batch" if self._is_batch else "run": self._owner.pk},
            modelVersion=self._owner.detected_model_version,
        )
        return self._held


def _numbered(run: Run) -> Run:
    return replace(run, key=run.key.pk)
