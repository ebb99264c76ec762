"""Scoring stored answers, and the one place where a result is written."""

import logging
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from django.db import transaction
from django.db.models import F, OuterRef, QuerySet, Subquery
from django.utils import timezone

from evaluation.scoring.score import RULESET_VERSION, score_answer
from registry.models import EvaluationBatch, EvaluationRun, Result, ResultSource, RunStatus
from registry.queries.batches import COUNTERS
from registry.queries.paging import pages
from registry.services.judging import Judgements, judgements, open_inquiries
from registry.services.queue.leases import Lease

log = logging.getLogger(__name__)


def captured(runs: QuerySet[EvaluationRun]) -> QuerySet[EvaluationRun]:
    """Those that have an answer and await a result, with just what scoring reads."""
    waiting = runs.filter(status=RunStatus.OUTPUT_CAPTURED)
    return waiting.select_related("answer", "revision", "result", "prompt_version").only(
        *("batch", "judge", "result__status", "result__score", "prompt_version__output_format"),
        *("answer__raw_output", "answer__error", "answer__cut_off", "answer__refused"),
        *("revision__name", "revision__content", "revision__needs_judge"),
    )


def score_captured(
    runs: QuerySet[EvaluationRun], lease: Lease | None = None, *, wait_for_judge: bool = False
) -> None:
    """Gives a result to each captured run. One that lacks a verdict waits, or is an ERROR.

    Without a lease, the caller's transaction must hold the lock on the runs' batch.
    """
    for page in pages(captured(runs), size=200):
        known = judgements(page)
        results = [
            check(run, known[run.pk])
            for run in page
            if not (wait_for_judge and open_inquiries(run, known[run.pk]))
        ]
        with transaction.atomic():
            if lease:
                lease.hold()
                results = _still_due(results)
            if results:
                record(results)


def _still_due(results: list[Result]) -> list[Result]:
    """A commit whose connection broke may land after its repeat has read the runs."""
    runs = EvaluationRun.objects.filter(pk__in=[result.run_id for result in results])
    statuses = dict(runs.values_list("pk", "status"))
    return [result for result in results if statuses[result.run_id] == RunStatus.OUTPUT_CAPTURED]


def check(run: EvaluationRun, verdicts: Judgements | None = None) -> Result:
    """The checks' verdict on the run's answer, unsaved."""
    answer = run.answer
    assert answer is not None
    result = Result(
        run=run,
        answer=answer,
        source=ResultSource.CHECKS,
        ruleset_version=RULESET_VERSION,
        status=RunStatus.ERROR,
        score=Decimal(0),
        failure_reasons=[answer.error],
    )
    if answer.raw_output is None:
        log.warning("batch=%s run=%s errored: %s", run.batch_id, run.pk, answer.error)
        return result
    try:
        scored = score_answer(
            run.revision.definition,
            answer.raw_output,
            cut_off=answer.cut_off,
            refused=answer.refused,
            output_format=run.prompt_version.output_format,
            judgements=verdicts,
        )
    except Exception as error:
        log.exception("batch=%s run=%s could not be scored", run.batch_id, run.pk)
        result.failure_reasons = [
            f"Scoring broke inside evalreg ({type(error).__name__}). The answer is kept."
        ]
        return result
    if scored.errored:
        reasons = " ".join(scored.failure_reasons)
        log.warning("batch=%s run=%s errored: %r", run.batch_id, run.pk, reasons)
    else:
        result.status = RunStatus.PASSED if scored.passed else RunStatus.FAILED
    result.score = scored.score
    result.critical_failure = scored.critical_failure
    result.parsed_output = scored.parsed_output
    result.failure_reasons = scored.failure_reasons
    result.check_results = scored.check_results
    return result


def record(results: Sequence[Result]) -> None:
    """Appends results from one source to runs of one batch, and moves its totals to match.

    The caller's transaction holds the lock on the batch, or on a run that has none.
    """
    changes: Counter[str] = Counter()
    for result in results:
        for counted, sign in ((result, 1), (result.run.result, -1)):
            if counted:
                changes[COUNTERS[counted.status]] += sign
                changes["score_sum"] += sign * int(counted.score * 100)
    Result.objects.bulk_create(results)

    now = timezone.now()
    latest = Result.objects.filter(run=OuterRef("pk")).order_by("-pk")[:1]
    shown = {"result": "pk", "status": "status", "answer": "answer"}
    if results[0].source == ResultSource.CHECKS:
        shown["checks_result"] = "pk"
    EvaluationRun.objects.filter(pk__in=[result.run_id for result in results]).update(
        **{field: Subquery(latest.values(column)) for field, column in shown.items()},
        completed_at=now,
        updated_at=now,
        lease_token=None,
        lease_expires_at=None,
    )
    if batch_id := results[0].run.batch_id:
        EvaluationBatch.objects.filter(pk=batch_id).update(
            **{field: F(field) + change for field, change in changes.items()}, updated_at=now
        )
