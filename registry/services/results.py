"""Scoring stored answers, and the one place where a result is written."""

import logging
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import F, OuterRef, QuerySet, Subquery
from django.utils import timezone

from evaluation.scoring import result as scoring
from evaluation.scoring.score import RULESET_VERSION
from registry.models import EvaluationBatch, EvaluationRun, Result, ResultSource, RunStatus
from registry.queries.batch_figures import COUNTERS
from registry.queries.engine_runs import answered_runs, captured, is_pairwise, score_row
from registry.queries.paging import pages
from registry.services.queue.leases import Lease
from registry.services.shared_reviews import earlier_reviews

log = logging.getLogger(__name__)


def score_captured(
    runs: QuerySet[EvaluationRun], lease: Lease | None = None, *, wait_for_judge: bool = False
) -> None:
    """Gives a result to each captured run. One that needs the judge waits, or is an ERROR.

    Without a lease, the caller's transaction must hold the lock on the runs' batch.
    """
    for page in pages(captured(runs), size=200):
        results = []
        for row, run in zip(page, answered_runs(page), strict=True):
            prompt = row.prompt_version.demands
            asks = wait_for_judge and row.judge
            if not (
                asks and (run.has_versioned_judgements or run.open_questions(prompt, row.provider))
            ):
                results.append(draft_result(row, score_row(row, run)))
        with transaction.atomic():
            if lease:
                lease.hold()
                results = _still_due(results)
            record(results)
        log_errors(results)


def _still_due(results: list[Result]) -> list[Result]:
    """A commit whose connection broke may land after its repeat has read the runs."""
    runs = EvaluationRun.objects.filter(pk__in=[result.run_id for result in results])
    statuses = dict(runs.values_list("pk", "status"))
    return [result for result in results if statuses[result.run_id] == RunStatus.OUTPUT_CAPTURED]


def draft_result(
    run: EvaluationRun, result: scoring.Result, time: datetime | None = None
) -> Result:
    """The unsaved row for what the checks made of the run's answer."""
    return Result(
        run=run,
        answer_id=run.answer_id,
        source=ResultSource.CHECKS,
        ruleset_version=RULESET_VERSION,
        status=result.status,
        score=result.score,
        critical_failure=result.critical_failure,
        parsed_output=result.parsed_output,
        calls_reported=result.calls_reported,
        failure_reasons=list(result.failure_reasons),
        check_results=[check.as_fields() for check in result.check_results],
        created_at=time or timezone.now(),
    )


def log_errors(results: Sequence[Result]) -> None:
    for result in results:
        if result.status == RunStatus.ERROR:
            reasons = " ".join(result.failure_reasons)
            log.warning("batch=%s run=%s errored: %r", result.run.batch_id, result.run_id, reasons)


def record(results: Sequence[Result]) -> None:
    """Appends the checks' results to runs of one batch, and on top any review of their answers.

    The caller's transaction holds the lock on the batch, or on a run that has none.
    """
    copies = list(earlier_reviews(results)) if results else []
    # A case with no checks can only fail them, so its review stands alone.
    unchecked = (copy.run for _, copy in copies if not copy.run.revision.definition.checks)
    alone = {run.pk for run in unchecked if not is_pairwise(run)}
    append([result for result in results if result.run_id not in alone], as_checks=True)
    for result, copy in copies:
        if copy.run_id not in alone:
            copy.run.result = result
    append([copy for _, copy in copies])


def append(results: Sequence[Result], *, as_checks: bool = False) -> None:
    """Adds results from one source to runs of one batch, and moves its totals to match."""
    if not results:
        return
    changes: Counter[str] = Counter()
    batch = EvaluationBatch.objects.filter(pk__in=[results[0].run.batch_id])
    ruled = batch.filter(stopping_rule__isnull=False)
    first_only = any(result.run.repeat for result in results) and ruled.exists()
    for result in results:
        if result.source == ResultSource.CHECKS or result.run.checks_result_id is None:
            changes["gated_writes"] += 1
        for counted, sign in ((result, 1), (result.run.result, -1)):
            if counted and not (first_only and result.run.repeat):
                changes[COUNTERS[counted.status]] += sign
                changes["score_sum"] += sign * int(counted.score * 100)
    Result.objects.bulk_create(results)

    now = timezone.now()
    latest = Result.objects.filter(run=OuterRef("pk")).order_by("-pk")[:1]
    shown = {"result": "pk", "status": "status", "answer": "answer", "completed_at": "created_at"}
    if as_checks:
        shown["checks_result"] = "pk"
    cleared = ["lease_token", "lease_expires_at"]
    if results[0].source == ResultSource.REVIEWER:
        cleared.append("outdated_review")
    EvaluationRun.objects.filter(pk__in=[result.run_id for result in results]).update(
        **{field: Subquery(latest.values(column)) for field, column in shown.items()},
        **dict.fromkeys(cleared),
        updated_at=now,
    )
    if results[0].run.batch_id:
        totals = {field: F(field) + change for field, change in changes.items()}
        due = EvaluationBatch.VERDICT_DUE if changes["gated_writes"] else {}
        batch.update(**totals, **due, updated_at=now)
