"""Cases in bulk: imports, exports and the cases of a suite."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from django.db import transaction
from django.db.models import CharField, OuterRef, Subquery, Value
from django.db.models.functions import Cast, Concat
from django.utils import timezone

from evaluation.casefiles import CaseEntry, CaseList
from evaluation.casefiles.naming import readable_name
from evaluation.cases.case import DEFAULT_TASK_TYPE, name_key
from evaluation.common.phrases import listing
from evaluation.common.sequences import chunks
from registry.errors import InvalidState
from registry.models import CaseRevision, EvaluationCase, Workflow
from registry.models.cases import SEARCH_FIELDS
from registry.queries.case_lists import ListedCase, listed_case
from registry.queries.paging import pages
from registry.services.attachments import store_files
from registry.services.cases import lock_cases, save_revisions
from registry.services.import_changes import Change, Options
from registry.services.import_outcome import WORDS, Imported, Note
from registry.services.import_plan import ImportPlan, import_digest
from registry.services.import_rows import Mark, ids_by_name, marked_id, stored_entry

MOST_NAMED = 1000

IMPORTED_FIELDS = (
    *("name", "name_key", "task_type", "enabled", "revision", "follows_suite", "updated_at"),
    *("last_import", *SEARCH_FIELDS),
)


class Conflicts(InvalidState):
    """Both the file and the registry changed these cases, and nobody has said which to keep."""

    def __init__(self, names: Sequence[str]) -> None:
        (cases,) = listing("changed both in the file and in the registry", names)
        super().__init__(f"{cases} Nothing was imported.")
        self.names = names

    def advising(self, option: str) -> InvalidState:
        """The refusal for an entrance at which `option` lets the file win."""
        error = InvalidState(
            f"{self} To keep the registry's edits, remove those rows or edit a new export. To "
            f"replace them, add {option}. The admin's import shows both sides."
        )
        error.fields = {"conflicts": list(self.names[:MOST_NAMED])}
        return error


class Respelt(InvalidState):
    """Only its author knows whether these values of a table were edited."""

    def __init__(self, names: Sequence[str]) -> None:
        (cases,) = listing(WORDS[Note.RESPELT], names)
        super().__init__(f"{cases} Nothing was imported.")
        self.names = names

    def advising(self, option: str) -> InvalidState:
        error = InvalidState(
            f"{self} If you made those changes, add {option}file. If a spreadsheet did, add "
            f"{option}exported. The admin's import shows the values."
        )
        error.fields = {"respelt": list(self.names[:MOST_NAMED])}
        return error


@transaction.atomic
def import_cases(
    *,
    workflow: Workflow,
    entries: CaseList,
    dry_run: bool = False,
    options: Options = Options(),  # noqa: B008
) -> Imported:
    """Carries out an `ImportPlan`, all or nothing. Cases that the file leaves out stay."""
    lock_cases(workflow.pk)
    imported, plan = Imported(workflow, options), ImportPlan(workflow, entries, options)
    store_files(entries.files.named.values())
    for ids in chunks(plan.renamed):
        # Frees their names, which other rows may take. No real name starts with a space.
        unused = Concat(Value(" "), Cast("pk", CharField()))
        EvaluationCase.objects.filter(pk__in=ids).update(name_key=unused)
    for changes in plan:
        for change in changes:
            imported.add(change)
        if not (imported.undecided or imported.in_doubt):
            store_changes(workflow, [change for change in changes if change.fate != "unchanged"])
    if imported.in_doubt:
        raise Respelt(imported.in_doubt)
    if imported.undecided:
        raise Conflicts(imported.undecided)
    imported.renamed_inputs = plan.renamed_inputs
    transaction.set_rollback(dry_run)
    return imported


@transaction.atomic
def store_suite_cases(*, workflow: Workflow, entries: Iterable[CaseEntry]) -> list[ListedCase]:
    """Returns the suite's own revisions, without displacing an edit made in the registry."""
    lock_cases(workflow.pk)
    ids, listed = ids_by_name(workflow), list[ListedCase]()
    for chunk in chunks(entries):
        # An import of the suite's own file may have given a case its readable name.
        pks = [
            ids.get(name_key(entry.case.name)) or ids.get(name_key(readable_name(entry.case)), 0)
            for entry in chunk
        ]
        stored = EvaluationCase.objects.in_bulk(filter(None, pks))
        changes = [Change(entry, stored.get(pk)) for entry, pk in zip(chunk, pks, strict=True)]
        store_changes(workflow, changes, from_suite=True)
        listed += (listed_case(change.revision) for change in changes)
    return listed


def export_cases(*, workflow: Workflow) -> Iterator[CaseEntry]:
    for page in pages(workflow.cases.select_related("revision")):
        for case in page:
            yield replace(stored_entry(case), case_id=marked_id(case))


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
        if change.source:
            case.last_import = import_digest(change.source, Mark.of(case, change.revision))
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
