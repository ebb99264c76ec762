"""Cases in bulk: imports, exports and the cases of a suite."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import CharField, OuterRef, Subquery, Value
from django.db.models.functions import Cast, Concat
from django.utils import timezone

from evaluation.casefiles import CaseEntry, CaseList
from evaluation.cases.case import DEFAULT_TASK_TYPE, name_key
from evaluation.common.chunks import chunks
from registry.models import CaseRevision, EvaluationCase, Workflow
from registry.models.cases import SEARCH_FIELDS
from registry.queries.cases import ListedCase, listed_case
from registry.queries.paging import pages
from registry.services.cases import lock_cases, save_revisions
from registry.services.import_plan import Change, ImportPlan, ids_by_name

IMPORTED_FIELDS = (
    *("name", "name_key", "task_type", "enabled", "revision", "follows_suite", "updated_at"),
    *SEARCH_FIELDS,
)


@dataclass
class Imported:
    """The names of the file's cases, by what became of them."""

    created: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    missing_columns: Counter[str] = field(default_factory=Counter)
    """For each column that the file lacks, how many of its cases had a value there."""
    critical_columns: set[str] = field(default_factory=set)
    """Those of them that held a critical check."""
    same_input: dict[str, str] = field(default_factory=dict)
    """For a new case, the older one that has its input."""

    @property
    def counts(self) -> dict[str, int]:
        return {fate: len(getattr(self, fate)) for fate in ("created", "updated", "unchanged")}

    def add(self, change: Change) -> None:
        getattr(self, change.fate).append(change.entry.case.name)
        if change.same_input:
            self.same_input[change.entry.case.name] = change.same_input
        for column, _, critical in change.lacking:
            self.missing_columns[column.name] += 1
            if critical:
                self.critical_columns.add(column.name)


@transaction.atomic
def import_cases(
    *,
    workflow: Workflow,
    entries: CaseList,
    dry_run: bool = False,
    keep: bool = False,
    matches: Mapping[str, str] | None = None,
) -> Imported:
    """Carries out an `ImportPlan`, all or nothing. Cases that the file leaves out stay."""
    lock_cases(workflow.pk)
    imported, plan = Imported(), ImportPlan(workflow, entries, keep=keep, matches=matches)
    for ids in chunks(plan.renamed):
        # Frees their names, which other rows may take. No real name starts with a space.
        unused = Concat(Value(" "), Cast("pk", CharField()))
        EvaluationCase.objects.filter(pk__in=ids).update(name_key=unused)
    for changes in plan:
        for change in changes:
            imported.add(change)
        store_changes(workflow, [change for change in changes if change.fate != "unchanged"])
    transaction.set_rollback(dry_run)
    return imported


@transaction.atomic
def store_suite_cases(*, workflow: Workflow, entries: Iterable[CaseEntry]) -> list[ListedCase]:
    """Returns the suite's own revisions, without displacing an edit made in the registry."""
    lock_cases(workflow.pk)
    ids, listed = ids_by_name(workflow), list[ListedCase]()
    for chunk in chunks(entries):
        pks = [ids.get(name_key(entry.case.name), 0) for entry in chunk]
        stored = EvaluationCase.objects.in_bulk(filter(None, pks))
        changes = [Change(entry, stored.get(pk)) for entry, pk in zip(chunk, pks, strict=True)]
        store_changes(workflow, changes, from_suite=True)
        listed += (listed_case(change.revision) for change in changes)
    return listed


def export_cases(*, workflow: Workflow, with_ids: bool = False) -> Iterator[CaseEntry]:
    for page in pages(workflow.cases.select_related("revision")):
        for case in page:
            case_id = case.export_id if with_ids else None
            yield CaseEntry(case.current.definition, case.task_type, case.enabled, case_id)


def store_changes(
    workflow: Workflow, changes: Sequence[Change], *, from_suite: bool = False
) -> None:
    """The caller's transaction holds the lock on the workflow's cases."""
    cases = [
        change.stored or EvaluationCase(workflow=workflow, follows_suite=from_suite)
        for change in changes
    ]
    before = [_state(case) for case in cases]
    for case, change in zip(cases, changes, strict=True):
        entry = change.entry
        case.name, case.name_key = entry.case.name, name_key(entry.case.name)
        case.task_type = entry.task_type or case.task_type or DEFAULT_TASK_TYPE
        case.enabled = case.enabled if entry.enabled is None else entry.enabled
        if change.stored is None:
            case.index(entry.case)
    new = EvaluationCase.objects.bulk_create([case for case in cases if case.pk is None])
    _store_revisions(cases, [change.revision for change in changes])

    changed = []
    for case, change, old in zip(cases, changes, before, strict=True):
        case.revision_id = change.revision.pk
        if change.stored and _state(case) != old and (case.follows_suite or not from_suite):
            case.follows_suite, case.updated_at = from_suite, timezone.now()
            case.index(change.entry.case)
            changed.append(case)
    # An upsert, because `bulk_update` builds an expression for each field of each row.
    EvaluationCase.objects.bulk_create(
        changed, update_conflicts=True, unique_fields=["id"], update_fields=IMPORTED_FIELDS
    )
    only_revision = CaseRevision.objects.filter(case=OuterRef("pk")).values("pk")
    EvaluationCase.objects.filter(pk__in=[case.pk for case in new]).update(
        revision=Subquery(only_revision)
    )


def _state(case: EvaluationCase) -> tuple[object, ...]:
    return case.revision_id, case.task_type, case.enabled


def _store_revisions(cases: list[EvaluationCase], revisions: list[CaseRevision]) -> None:
    stored = CaseRevision.objects.filter(case__in=[case.pk for case in cases if case.revision_id])
    ids = {(case, digest): pk for case, digest, pk in stored.values_list("case", "digest", "pk")}
    for case, revision in zip(cases, revisions, strict=True):
        revision.case_id = case.pk
        revision.pk = ids.get((case.pk, revision.digest))
    save_revisions([revision for revision in revisions if revision.pk is None])
