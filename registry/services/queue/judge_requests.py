"""Putting labelled answers to today's judge. A request is queued, and a worker makes the calls."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from evaluation.calibration.judging import Decider, Decision
from evaluation.calibration.rate import Stratum
from evaluation.checks.judge import judged_checks_digest
from evaluation.common.sequences import chunks
from evaluation.engine.engine import EngineOptions
from evaluation.engine.run import Judged, Run
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.settings import judge_version
from registry.models import (
    Answer,
    CaseRevision,
    EvaluationRun,
    JudgeRequest,
    JudgeVerdict,
    PromptVersion,
)
from registry.queries.calibration import Calibrating, decisions_from
from registry.queries.engine_runs import answered_runs
from registry.queries.labels import Origin
from registry.services.database import UNAVAILABLE, with_retries
from registry.services.queue.leases import Lease, LeaseLost, free_ids

log = logging.getLogger(__name__)

RENEW_SECONDS = 1
_SETTINGS = ("modelName", "judge", "concurrency")


class _Wanted(msgspec.Struct):
    key: str
    revision_id: int
    checks_digest: str
    origin: Origin
    answer: dict[str, Any] | None
    """An answer that has no row, which is forgotten once it is decided."""


def request_judging(calibrating: Calibrating, *, retry: bool) -> None:
    """Queues the answers that today's judge has yet to decide, unless it is at work already."""
    row, wanted = calibrating.judged_by, []
    for key in calibrating.to_ask(retry=retry):
        assert row is not None
        labelled, origin = calibrating.placed.answers[key], calibrating.origin_of(key)
        case = calibrating.case_of(labelled.case_name)
        answer = None if origin else labelled.label.answer.as_dict()
        origin = origin or Origin(None, None, row.prompt_version_id, row.provider)
        wanted.append(_Wanted(key, case.revision_id, case.checks_digest, origin, answer))
    if row and wanted and not calibrating.is_judging:
        calibrating.is_judging = True
        fields = row.experiment.as_fields()
        request = {
            "settings": {key: fields.get(key) for key in _SETTINGS},
            "answers": msgspec.to_builtins(wanted),
            "decisions": msgspec.to_builtins(calibrating.decisions),
        }
        JudgeRequest.objects.get_or_create(
            workflow=calibrating.workflow, completed_at=None, defaults=request
        )


def answer_requests(stop: threading.Event) -> None:
    waiting = JudgeRequest.objects.filter(completed_at=None)
    for pk in free_ids(waiting):
        if not stop.is_set() and (lease := Lease.take(waiting, pk)):
            try:
                _Answering(with_retries(lease.target.get), lease).work(stop)
            except LeaseLost:
                log.warning("judge request=%s was taken over; leaving it", pk)


class _Answering(Decider):
    """Stores each judgement with its answer, so neither a later try nor a rescore pays again."""

    def __init__(self, request: JudgeRequest, lease: Lease) -> None:
        super().__init__()
        self._request, self._lease, self._renew_at = request, lease, 0.0
        self._version = judge_version(request.settings["judge"])
        self._wanted = {each.key: each for each in msgspec.convert(request.answers, list[_Wanted])}

    def work(self, stop: threading.Event) -> None:
        reason = "The answer has been pruned."
        try:
            self._ask(stop)
        except (LeaseLost, *UNAVAILABLE):
            raise
        except Exception as error:
            log.exception("judge request=%s broke", self._request.pk)
            reason = f"Judging broke inside evalreg ({type(error).__name__}). See its log."
        if not stop.is_set():
            decisions = decisions_from(self._request.decisions)
            for key, each in self._wanted.items():
                checks = judged_checks_digest(each.checks_digest, self._version)
                undecided = Decision(Stratum.UNDECIDED, checks, "", (), reason, "")
                decisions[key] = self.decisions.get(key, undecided)
            stored, now = msgspec.to_builtins(decisions), timezone.now()
            with_retries(lambda: self._lease.hold(decisions=stored, answers=None, completed_at=now))
        with_retries(self._lease.release)

    def _ask(self, stop: threading.Event) -> None:
        options = EngineOptions(settings.EVALREG_ENVIRONMENT, settings.EVALREG_STALL_SECONDS, stop)
        alike = defaultdict(list)
        for each in self._wanted.values():
            alike[each.origin.prompt_version_id, each.origin.provider].append(each)
        for (prompt_id, provider), wanted in alike.items():
            fields = PromptVersion.objects.get(pk=prompt_id).as_fields() | self._request.settings
            self.decide(Experiment.of(fields | {"provider": provider}), self._runs(wanted), options)

    def _runs(self, wanted: Sequence[_Wanted]) -> Iterator[Run]:
        for some in chunks(wanted, 100):
            revisions = CaseRevision.objects.in_bulk([each.revision_id for each in some])
            answers = Answer.objects.in_bulk([each.origin.answer_id for each in some])
            # These rows are never saved. Their ids only tell them apart, and match no stored run.
            rows = {
                each.key: EvaluationRun(
                    pk=-number,
                    revision=revisions[each.revision_id],
                    judge=self._request.settings["judge"],
                    answer=Answer(**each.answer) if each.answer else answers[each.origin.answer_id],
                )
                for number, each in enumerate(some, 1)
                if each.answer or each.origin.answer_id in answers
            }
            for key, run in zip(rows, answered_runs(list(rows.values())), strict=True):
                yield replace(run, key=key)

    def record_judgements(self, judged: Sequence[Judged]) -> None:
        @transaction.atomic
        def store() -> None:
            self._lease.hold()
            JudgeVerdict.objects.bulk_create(
                JudgeVerdict(
                    answer_id=answer_id, judge_version=self._version, question_key=key, **vars(said)
                )
                for run, key, said in judged
                if (answer_id := self._wanted[run.key].origin.answer_id) and said.holds is not None
            )

        with_retries(store)

    def is_cancelled(self) -> bool:
        if time.monotonic() >= self._renew_at:
            with_retries(self._lease.hold)
            self._renew_at = time.monotonic() + RENEW_SECONDS
        return False
