"""Storing the baseline that came with a run, on that run's batch."""

import hashlib
from pathlib import Path

from django.db import transaction

from evaluation.common.chunks import chunks
from evaluation.comparison.results import baseline_fault
from registry.inbox.events import read_events
from registry.models import EvaluationBatch, Snapshot, SnapshotCase
from registry.queries.comparisons import decide_against
from registry.queries.pushes import gate_of_run
from registry.services.batch_status import lock_batch
from registry.services.ingest.untrusted import refusing

KEEPS_ITS_OWN = "The batch already has another baseline, which it keeps."


@transaction.atomic
def attach_snapshot(batch: EvaluationBatch, path: Path) -> list[str]:
    """`path` has the snapshot's events, or none. A batch keeps its first. Returns any warning."""
    batch.snapshot_id = lock_batch(batch.pk).snapshot_id
    if not path.stat().st_size:
        return []
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    if batch.snapshot:
        return [KEEPS_ITS_OWN] * (batch.snapshot.digest != digest)
    lines = (event for event, _ in read_events(path))
    first = next(lines)
    # Locked, or a prune could remove it before this batch refers to it.
    batch.snapshot, created = Snapshot.objects.select_for_update(no_key=True).get_or_create(
        digest=digest, defaults={"header": first["header"], "notes": first["notes"]}
    )
    EvaluationBatch.objects.filter(pk=batch.pk).update(snapshot=batch.snapshot)
    if created:
        for chunk in chunks(lines, 200):
            SnapshotCase.objects.bulk_create(
                SnapshotCase(
                    snapshot=batch.snapshot, name=e["line"]["name"], line=e["line"], runs=e["runs"]
                )
                for e in chunk
            )
        _try_out(batch.snapshot, batch)
    return []


def _try_out(snapshot: Snapshot, batch: EvaluationBatch) -> None:
    """What would break the comparison's page is refused now, while the sender can still be told."""
    with refusing("snapshot"):
        comparison = decide_against(snapshot, batch, **gate_of_run(batch)).compared
        if fault := baseline_fault(comparison.baseline):
            raise ValueError(f"The baseline {fault}.")
