"""Storing a pushed run, whole or not at all, and once however often it is sent.

It becomes a journal in an inbox of its own, which is ingested like any other, in one transaction.
"""

import hashlib
import math
import shlex
import tempfile
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from django.db import transaction

from evaluation.casefiles import CaseEntry
from evaluation.cases.case import rubric_version
from evaluation.common.errors import InvalidInput
from evaluation.common.phrases import listing
from evaluation.common.sequences import chunks
from evaluation.comparison.results import baseline_fault
from registry.inbox import events
from registry.inbox.events import Event, read_events
from registry.inbox.folder import Inbox
from registry.inbox.journal import Journal
from registry.models import (
    BatchStatus,
    CaseRevision,
    EvaluationBatch,
    EvaluationCase,
    Snapshot,
    SnapshotCase,
    VerdictState,
)
from registry.queries.case_lists import iter_listed_cases
from registry.queries.comparisons import snapshot_results
from registry.queries.lineage import descendants
from registry.queries.repositories import (
    batch_of_run,
    finished_runs,
    has_all_of,
    parted_cases,
    revisions_past_edits,
)
from registry.services import workflows
from registry.services.batch_status import lock_batch
from registry.services.cases import lock_cases
from registry.services.database import with_retries
from registry.services.imports import store_suite_cases
from registry.services.ingest.journals import SuiteIngest
from registry.services.ingest.untrusted import checked_events, refusing

KEEPS_ITS_OWN = "The batch already has another baseline, which it keeps."


@dataclass(frozen=True)
class Pushed:
    batch: EvaluationBatch
    created: bool
    warnings: list[str]


def receive_push(*, body: IO[bytes], sender: str | None) -> Pushed:
    """Raises InvalidInput for a body that is not a finished run."""
    with tempfile.TemporaryDirectory() as folder:
        received = _Received(Inbox(Path(folder)), checked_events(body), sender)
        return with_retries(received.store)


class _Received:
    """A push, which is read and checked in full before the database is touched."""

    def __init__(self, inbox: Inbox, checked: Iterable[Event], sender: str | None) -> None:
        lines = iter(checked)
        self._header = header = next(lines)
        header["origin"]["pushedBy"] = sender
        self._inbox, self._snapshot = inbox, inbox.path / "snapshot"
        self._counts = Counter[str]()
        fields = {key: value for key, value in header.items() if key not in ("event", "format")}
        with (
            closing(Journal(inbox, "push", "suite", **fields)) as journal,
            self._snapshot.open("wb") as snapshot,
        ):
            for event in lines:
                self._counts[event["event"]] += 1
                if event["event"].startswith("snapshot"):
                    snapshot.write(events.encode([event]))
                else:
                    journal.write([event])
                    self._end = event
            journal.publish()
        self._name = journal.name

    @transaction.atomic
    def store(self) -> Pushed:
        workflow = workflows.ensure_workflow(name=self._header["workflow"])
        lock_cases(workflow.pk)  # so that the same run, sent twice at once, takes turns
        batch = batch_of_run(workflow, self._header["origin"]["run"])
        created = not (batch and has_all_of(batch, self._counts["result"]))
        if created or not batch:
            batch = self._ingest()
        _follow_suite_again(batch)
        warnings = attach_snapshot(batch, self._snapshot)
        return Pushed(batch, created, warnings + _parting(batch))

    def _ingest(self) -> EvaluationBatch:
        SuiteIngest(self._inbox, self._name, complete=True).catch_up(deadline=math.inf, renew=False)
        batch = EvaluationBatch.objects.get(journal=self._name)
        entries = (case.entry(batch) for case in iter_listed_cases(batch.cases.all()))
        if rubric_version(entries) != batch.rubric_version:
            raise InvalidInput({"body": ["Its cases are not those of its rubricVersion."]})
        counts = {self._counts["answer"], self._counts["result"], finished_runs(batch)}
        if len(counts) > 1 or batch.completed_runs > batch.total_runs:
            raise InvalidInput({"body": ["Each run must have one answer, and then one result."]})
        if self._end["status"] not in (batch.status, BatchStatus.ERROR):
            raise InvalidInput({"body": [f"Its results make it {batch.status}, not as it says."]})
        return batch


@transaction.atomic
def attach_snapshot(batch: EvaluationBatch, path: Path) -> list[str]:
    """Gives the batch the snapshot in `path`, if it has none yet, and returns any warning."""
    batch.snapshot_id = lock_batch(batch.pk).snapshot_id
    if not path.stat().st_size:
        return []
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    if batch.snapshot:
        return [] if batch.snapshot.digest == digest else [KEEPS_ITS_OWN]
    lines = (event for event, _ in read_events(path))
    first = next(lines)
    # Locked, or a prune could remove it before this batch refers to it.
    batch.snapshot, created = Snapshot.objects.select_for_update(no_key=True).get_or_create(
        digest=digest, defaults={"header": first["header"], "notes": first["notes"]}
    )
    family = EvaluationBatch.objects.filter(pk__in=[b.pk for b in (batch, *descendants(batch))])
    family.update(snapshot=batch.snapshot)
    family.filter(verdict_state=VerdictState.STORED).update(**EvaluationBatch.VERDICT_DUE)
    if created:
        for chunk in chunks(lines, 200):
            SnapshotCase.objects.bulk_create(
                SnapshotCase(
                    snapshot=batch.snapshot, name=e["line"]["name"], line=e["line"], runs=e["runs"]
                )
                for e in chunk
            )
        _check_snapshot(batch.snapshot)
    return []


def _check_snapshot(snapshot: Snapshot) -> None:
    """One that cannot be read, or be a baseline, is refused while the sender can still be told."""
    with refusing("snapshot"):
        if fault := baseline_fault(snapshot_results(snapshot)):
            raise ValueError(f"The baseline {fault}.")


def _follow_suite_again(batch: EvaluationBatch) -> None:
    """Once a suite has taken in an edit, its later changes to that case are the newer ones."""
    for ids in chunks([*revisions_past_edits(batch).values_list("pk", flat=True)]):
        revisions = [*CaseRevision.objects.filter(pk__in=ids)]
        cases = EvaluationCase.objects.filter(pk__in=[each.case_id for each in revisions])
        cases.update(follows_suite=True)
        entries = [CaseEntry(each.definition) for each in revisions]
        store_suite_cases(workflow=batch.workflow, entries=entries)


def _parting(batch: EvaluationBatch) -> list[str]:
    pull = shlex.join(["evalreg", "pull", "--workflow", batch.workflow.name, "FILE"])
    return [
        f"The suite and the registry have parted. {cases} `{pull}` brings them to the case file."
        for cases in listing("added or changed in the registry", parted_cases(batch))
    ]
