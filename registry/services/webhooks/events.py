"""Which verdicts are news. An event names no receiver, so any process can write one."""

from django.db import connection
from django.db.models import Q

from evaluation.comparison.gate import Verdict
from registry.models import EvaluationBatch, VerdictState, WebhookEvent
from registry.models.findings import Mark
from registry.queries.branches import Branch, branch_of, on_branch
from registry.queries.findings import CaseList, Stored
from registry.queries.standings import State, standing_of
from registry.services.webhooks.messages import NAMES_SHOWN, message_of

BAD_NEWS = ("REGRESSED", "NO_VERDICT")
ANNOUNCING_LOCK = 0x686F6F6B
_DUE = Q(verdict_state=VerdictState.DUE)


def announce(batch: EvaluationBatch) -> None:
    """Call it in the transaction that has just stored the batch's verdict."""
    _take_turn()
    branch = branch_of(batch.workflow, batch.branch, batch.commit)
    told = WebhookEvent.objects.filter(workflow=batch.workflow, branch=branch or "").order_by("pk")
    # A verdict is worked out again when a result or a snapshot comes late.
    said = told.filter(batch_id=batch.pk).values_list("verdict", flat=True).last()
    is_news, last = batch.verdict in BAD_NEWS and batch.verdict != said, told.last()
    alarm = batch.pk if is_news else last.batch_id if last and last.verdict in BAD_NEWS else None
    if alarm is None:
        return
    holding = _holding(batch)
    if is_news:
        _write(batch, branch, is_outdated=bool(holding and batch.is_experiment))
    if holding and _is_next(holding, branch, after=alarm):
        _write(holding, branch)


def _is_next(holding: EvaluationBatch, branch: Branch, *, after: int) -> bool:
    """Whether it ended after the bad news, and no verdict in between is still to come.

    A page can have a later batch's verdict stored first. The earlier one then announces both.
    """
    if holding.ended_at is None:
        return False
    later_alarm = Q(pk=after, ended_at__gt=holding.ended_at)
    earlier_due = _DUE & Q(ended_at__lt=holding.ended_at)
    batches = EvaluationBatch.objects.filter(on_branch(holding.workflow, branch))
    return not batches.filter(later_alarm | earlier_due).exists()


def _take_turn() -> None:
    """Each event depends on those before it. On SQLite, all writers take turns anyway."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [ANNOUNCING_LOCK])


def _holding(batch: EvaluationBatch) -> EvaluationBatch | None:
    """The batch by which this one's branch holds, apart from those whose verdicts will follow."""
    standing = standing_of(batch, among=~_DUE)
    if not standing or standing.state not in (State.HOLDS, State.APPROVED):
        return None
    return EvaluationBatch.objects.filter(pk=standing.batch_id, verdict="HOLDS").first()


def _write(batch: EvaluationBatch, branch: Branch, *, is_outdated: bool = False) -> None:
    worst = next(iter(batch.stored_comparisons), None)
    # `reverse` would make a worker import every page, while it holds SQLite's one write lock.
    page = f"/admin/registry/evaluationbatch/{batch.pk}/change/"
    worse, count = batch.worse_cases, len(batch.worse_cases)
    # The verdict may be owed to something else, such as a threshold, which the batch's page shows.
    if worst and worst.verdict == batch.verdict:
        page = f"/admin/compare/?candidateBatchId={batch.pk}"
        if batch.verdict == Verdict.REGRESSED:
            cases = CaseList(Stored(worst), Mark.REGRESSED)
            worse, count = [case.name for case in cases[:NAMES_SHOWN]], len(cases)
    WebhookEvent.objects.create(
        workflow=batch.workflow,
        branch=branch or "",
        batch_id=batch.pk,
        verdict=batch.verdict,
        message=message_of(batch, page=page, worse=worse, count=count, is_outdated=is_outdated),
    )
