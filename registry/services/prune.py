"""The only code that deletes: old batches, and the answers, texts and files that nothing uses."""

import shutil
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from evaluation.common.sequences import chunks
from registry.models import (
    Answer,
    Baseline,
    BatchReading,
    CaseRevision,
    ComparisonPart,
    EvaluationBatch,
    EvaluationRun,
    JudgeVerdict,
    Result,
    ResultSource,
    Snapshot,
    SnapshotCase,
    StoredFile,
    Text,
    WebhookDelivery,
    WebhookEvent,
    Workflow,
)
from registry.queries.lineage import Lineage
from registry.queries.standings import needed_for_standings
from registry.queries.workers import count_workers
from registry.services.ingest.inbox import current_inbox
from registry.services.verdicts import ensure_verdict

# Longer than a waiting SQLite writer sleeps between its tries.
LONGEST_PAUSE_SECONDS = 0.15
# A file is stored just before the case that names it.
FILES_ARE_NEW_FOR = timedelta(days=1)


@dataclass(frozen=True)
class OldBatches:
    removable: list[EvaluationBatch]
    """The oldest experiment is first, so that no interruption leaves a regression without the
    batch that cleared it. Within one, a retry or a rescore comes before its parent."""
    kept: int


def old_batches(*, finished_before: datetime) -> OldBatches:
    old = EvaluationBatch.objects.filter(completed_at__lt=finished_before)
    old = old.exclude(status__in=EvaluationBatch.OPEN)
    candidates = _without_baseline_or_review(old).select_related("workflow")
    removable = {batch.pk: batch for batch in candidates.order_by("-pk")}
    for batch in reversed(removable.values()):
        ensure_verdict(batch)
    for workflow in {batch.workflow for batch in removable.values()}:
        while needed := _needed(workflow, removable) & removable.keys():
            removable = {pk: batch for pk, batch in removable.items() if pk not in needed}
    lineage = Lineage({batch.workflow_id for batch in removable.values()})
    in_order = sorted(removable.values(), key=lambda each: (lineage.original(each.pk), -each.pk))
    return OldBatches(in_order, kept=old.count() - len(removable))


def _needed(workflow: Workflow, removable: Container[int]) -> set[int]:
    """The batches that the workflow's other batches were made from, or that its branches need."""
    parents = EvaluationBatch.objects.filter(workflow=workflow).values_list("pk", "parent")
    kept = {pk: parent for pk, parent in parents if pk not in removable}
    return {*filter(None, kept.values()), *needed_for_standings(workflow, kept)}


def _without_baseline_or_review(batches: QuerySet[EvaluationBatch]) -> QuerySet[EvaluationBatch]:
    """Approvals and reviews that were replaced count too, because they are shown as history."""
    approvals = Baseline.objects.filter(batch=OuterRef("pk"))
    reviews = Result.objects.filter(run__batch=OuterRef("pk"), source=ResultSource.REVIEWER)
    return batches.filter(~Exists(approvals), ~Exists(reviews))


def remove_batch(batch_id: int) -> bool:
    """Removes the whole of a finished batch, or returns False if something depends on it."""
    with _short_transaction():
        batch = EvaluationBatch.objects.filter(pk=batch_id)
        # Reviews, approvals and retries take this lock too, so the check below sees them all.
        if not (locked := batch.select_for_update().first()) or locked.is_open:
            return False
        if not _without_baseline_or_review(batch).filter(children=None).exists():
            return False
        runs = locked.runs.all()
        results = Result.objects.filter(run__in=runs)
        answer_ids = set(runs.exclude(answer=None).values_list("answer", flat=True))
        answer_ids.update(results.values_list("answer", flat=True))
        # A kept batch may share the answer, and with it what the judge said about it.
        JudgeVerdict.objects.filter(run__in=runs).update(run=None)
        comparisons = locked.comparisons.order_by()
        parts = ComparisonPart.objects.filter(comparison__batch=locked)
        trend = locked.figures.all(), BatchReading.objects.filter(batch=locked)
        for rows in (*trend, parts, comparisons, results, runs, locked.cases.all(), batch):
            _delete(rows)
        for ids in chunks(sorted(answer_ids)):
            _remove_unused_answers(ids)
        if locked.snapshot_id:
            _remove_unused_snapshot(locked.snapshot_id)
    return True


def _remove_unused_snapshot(snapshot_id: int) -> None:
    snapshot = Snapshot.objects.filter(pk=snapshot_id)
    # A push locks a snapshot that it is about to refer to.
    if (locked := snapshot.select_for_update().first()) and not locked.batches.exists():
        _delete(SnapshotCase.objects.filter(snapshot=locked))
        _delete(snapshot)


def _remove_unused_answers(ids: list[int]) -> None:
    unused = Answer.objects.filter(
        ~Exists(EvaluationRun.objects.filter(answer=OuterRef("pk"))),
        ~Exists(Result.objects.filter(answer=OuterRef("pk"))),
        pk__in=ids,
    )
    ids = list(unused.values_list("pk", flat=True))
    if ids:
        _delete(JudgeVerdict.objects.filter(answer__in=ids))
        _delete(Answer.texts.through.objects.filter(answer__in=ids))
        _delete(Answer.objects.filter(pk__in=ids))


def remove_unused_texts() -> int:
    """Removes the texts that no revision or answer refers to, and returns how many."""
    unused = Text.objects.filter(
        ~Exists(Answer.texts.through.objects.filter(text=OuterRef("pk"))),
        ~Exists(CaseRevision.texts.through.objects.filter(text=OuterRef("pk"))),
    )
    removed = 0
    for ids in chunks(list(unused.values_list("pk", flat=True))):
        with _short_transaction():
            # A writer locks a text that it is about to refer to.
            free = Text.objects.filter(pk__in=ids).select_for_update(skip_locked=True)
            if held := list(free.values_list("pk", flat=True)):
                removed += _delete(unused.filter(pk__in=held))
    return removed


def remove_sent_events() -> None:
    """Removes the webhooks of pruned batches. A branch's last says if a recovery is news."""
    later = WebhookEvent.objects.filter(
        workflow=OuterRef("workflow"), branch=OuterRef("branch"), pk__gt=OuterRef("pk")
    )
    sent = WebhookEvent.objects.filter(
        Exists(later), ~Exists(EvaluationBatch.objects.filter(pk=OuterRef("batch_id")))
    ).exclude(deliveries__status__in=WebhookDelivery.OWED)
    for ids in chunks(list(sent.filter(is_addressed=True).values_list("pk", flat=True))):
        with _short_transaction():
            WebhookEvent.objects.filter(pk__in=ids).delete()


def remove_unused_files() -> int:
    """Removes the uploads that no revision names, and returns how many."""
    unused = StoredFile.objects.filter(
        ~Exists(CaseRevision.files.through.objects.filter(storedfile=OuterRef("pk"))),
        sent_at__lt=timezone.now() - FILES_ARE_NEW_FOR,
    )
    removed = 0
    for ids in chunks(list(unused.values_list("pk", flat=True)), 20):
        with _short_transaction():
            removed += _delete(unused.filter(pk__in=ids))
    return removed


@contextmanager
def _short_transaction() -> Iterator[None]:
    """Pauses afterwards, because SQLite has no queue for writers and they would never get in."""
    started = time.monotonic()
    with transaction.atomic():
        yield
    time.sleep(min(time.monotonic() - started, LONGEST_PAUSE_SECONDS))


def _delete(rows: QuerySet[Any]) -> int:
    """Deletes with SQL, because Django refuses runs and results, which protect each other.

    The database still checks every foreign key at the commit.
    """
    ids, parameters = rows.values("pk").query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {rows.model._meta.db_table} WHERE id IN ({ids})", parameters)
        return cursor.rowcount


def shrink_database() -> str | None:
    """Gives SQLite's free pages back to the disk, or returns why it did not."""
    if connection.vendor != "sqlite" or not _pragma("freelist_count"):
        return None
    # VACUUM locks out every writer while it copies the database, once aside and once to the log.
    if _is_in_use():
        return "a worker or a run is using it"
    used = (_pragma("page_count") - _pragma("freelist_count")) * _pragma("page_size")
    if shutil.disk_usage(Path(connection.settings_dict["NAME"]).parent).free < 2 * used:
        return f"that needs {2 * used / 1e6:,.0f} MB of free disk"
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return None


def _is_in_use() -> bool:
    workers = count_workers()
    if workers is None or workers.alive or current_inbox().names():
        return True
    now = timezone.now()
    batches = EvaluationBatch.objects.filter(lease_expires_at__gt=now)
    return (
        batches.exists()
        or EvaluationRun.objects.filter(batch=None, lease_expires_at__gt=now).exists()
    )


def _pragma(name: str) -> int:
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA {name}")
        return cursor.fetchone()[0]
