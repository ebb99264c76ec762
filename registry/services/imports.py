"""Cases in bulk: imports, exports and the cases of a suite."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import OuterRef, Subquery
from django.utils import timezone

from evaluation.casefiles import CaseEntry
from evaluation.cases.case import name_key
from evaluation.common.chunks import chunks
from registry.models import CaseRevision, EvaluationCase, Workflow
from registry.queries.cases import ListedCase, listed_case
from registry.queries.paging import pages
from registry.services.cases import draft_revision, lock_cases, save_revisions

DEFAULT_TASK_TYPE = "general"
IMPORTED_FIELDS = ("name", "task_type", "enabled", "revision", "follows_suite", "updated_at")


@dataclass
class Imported:
    """The names of the file's cases, by what became of them."""

    created: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)


@transaction.atomic
def import_cases(
    *, workflow: Workflow, entries: Iterable[CaseEntry], dry_run: bool = False
) -> Imported:
    """Matches by name, all or nothing. Cases that the file leaves out stay as they are."""
    imported, ids = Imported(), _locked_ids(workflow)
    for chunk in chunks(entries):
        _merge(workflow, chunk, ids, imported, from_suite=False)
    transaction.set_rollback(dry_run)
    return imported


@transaction.atomic
def store_suite_cases(*, workflow: Workflow, entries: Iterable[CaseEntry]) -> list[ListedCase]:
    """Returns the suite's own revisions, without displacing an edit made in the registry."""
    ids = _locked_ids(workflow)
    return [
        listed_case(revision)
        for chunk in chunks(entries)
        for revision in _merge(workflow, chunk, ids, Imported(), from_suite=True)
    ]


def export_cases(*, workflow: Workflow) -> Iterator[CaseEntry]:
    for page in pages(workflow.cases.select_related("revision")):
        for case in page:
            yield CaseEntry(case.current.definition, case.task_type, case.enabled)


def _locked_ids(workflow: Workflow) -> dict[str, int]:
    """Locks the workflow's cases, and returns their ids by name key.

    They are read at once, because PostgreSQL has no statistics for a new workflow and would scan
    all of its cases to look up each chunk's names.
    """
    lock_cases(workflow.pk)
    return dict(workflow.cases.values_list("name_key", "pk").iterator())


def _merge(
    workflow: Workflow,
    entries: list[CaseEntry],
    ids: dict[str, int],
    imported: Imported,
    *,
    from_suite: bool,
) -> list[CaseRevision]:
    keys = [name_key(entry.case.name) for entry in entries]
    stored = EvaluationCase.objects.filter(pk__in=[ids[key] for key in keys if key in ids])
    known = {case.name_key: case for case in stored}
    cases = [
        known.get(key) or EvaluationCase(workflow=workflow, name_key=key, follows_suite=from_suite)
        for key in keys
    ]
    before = [_state(case) for case in cases]
    for case, entry in zip(cases, entries, strict=True):
        case.name = entry.case.name
        case.task_type = entry.task_type or case.task_type or DEFAULT_TASK_TYPE
        case.enabled = case.enabled if entry.enabled is None else entry.enabled
    new = EvaluationCase.objects.bulk_create([case for case in cases if case.pk is None])
    revisions = _store_revisions(cases, entries)

    changed = []
    for case, revision, old in zip(cases, revisions, before, strict=True):
        case.revision_id = revision.pk
        if case.name_key not in known:
            imported.created.append(case.name)
        elif _state(case) == old or (from_suite and not case.follows_suite):
            imported.unchanged.append(case.name)
        else:
            imported.updated.append(case.name)
            case.follows_suite, case.updated_at = from_suite, timezone.now()
            changed.append(case)
    EvaluationCase.objects.bulk_update(changed, IMPORTED_FIELDS, batch_size=100)
    only_revision = CaseRevision.objects.filter(case=OuterRef("pk")).values("pk")
    EvaluationCase.objects.filter(pk__in=[case.pk for case in new]).update(
        revision=Subquery(only_revision)
    )
    return revisions


def _state(case: EvaluationCase) -> tuple[object, ...]:
    return case.revision_id, case.task_type, case.enabled


def _store_revisions(cases: list[EvaluationCase], entries: list[CaseEntry]) -> list[CaseRevision]:
    stored = CaseRevision.objects.filter(case__in=[case.pk for case in cases if case.revision_id])
    ids = {(case, digest): pk for case, digest, pk in stored.values_list("case", "digest", "pk")}
    revisions = [draft_revision(entry.case) for entry in entries]
    for case, revision in zip(cases, revisions, strict=True):
        revision.case_id = case.pk
        revision.pk = ids.get((case.pk, revision.digest))
    save_revisions([revision for revision in revisions if revision.pk is None])
    return revisions
