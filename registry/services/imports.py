"""Cases in bulk: imports, exports and the cases of a suite."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from django.db import transaction
from django.db.models import CharField, OuterRef, QuerySet, Subquery, Value
from django.db.models.functions import Cast, Concat
from django.utils import timezone

from evaluation.casefiles import CaseEntry, CaseFileError, CaseList, Problem
from evaluation.casefiles.expected_answers import refitted
from evaluation.casefiles.problems import quote
from evaluation.casefiles.reconciling import Lacking, completed, lacking
from evaluation.cases.case import DEFAULT_TASK_TYPE, Case, name_key
from evaluation.common.errors import InvalidInput
from evaluation.common.sequences import chunks
from registry.models import CaseRevision, EvaluationCase, Workflow
from registry.models.cases import SEARCH_FIELDS, export_id
from registry.queries.case_lists import ListedCase, listed_case
from registry.queries.paging import pages
from registry.services.attachments import store_files
from registry.services.cases import draft_revision, lock_cases, save_revisions

ORDERS_SAMPLED = 50

IMPORTED_FIELDS = (
    *("name", "name_key", "task_type", "enabled", "revision", "follows_suite", "updated_at"),
    *SEARCH_FIELDS,
)


@dataclass(frozen=True)
class Change:
    """One row of the file."""

    entry: CaseEntry
    """The row as it will be stored."""
    stored: EvaluationCase | None
    lacking: tuple[Lacking, ...] = ()
    same_input: str | None = None
    """For a new case: the name of a stored one with the same input."""

    @cached_property
    def revision(self) -> CaseRevision:
        return draft_revision(self.entry.case)

    @property
    def fate(self) -> str:
        if (stored := self.stored) is None:
            return "created"
        is_same = (
            self.revision.digest == stored.current.digest
            and self.entry.task_type in (None, stored.task_type)
            and self.entry.enabled in (None, stored.enabled)
        )
        return "unchanged" if is_same else "updated"


class ImportPlan:
    """A row is the case that its `evalregId` names, or else the one that has its name.

    `keep` leaves alone what the file has no column for, and fits an expected answer's check to its
    new text. `matches` gives ids to rows, by name.
    """

    def __init__(
        self,
        workflow: Workflow,
        entries: CaseList,
        *,
        keep: bool = False,
        matches: Mapping[str, str] | None = None,
    ) -> None:
        self._workflow, self._entries, self._keep = workflow, entries, keep
        self.ids = _ids_by_name(workflow)
        """The ids of the stored cases, by the key of the name that each will have."""
        self.renamed: list[int] = []
        given = {name: matches[name] for name in entries.names if matches and name in matches}
        if claims := entries.case_ids | given:
            self._follow(claims)

    def __iter__(self) -> Iterator[list[Change]]:
        """The file's rows, some at a time."""
        has_new = any(name_key(name) not in self.ids for name in self._entries.names)
        inputs = _Inputs(self._workflow.cases.all() if has_new else self._workflow.cases.none())
        for entries in chunks(self._entries):
            ids = [self.ids.get(name_key(entry.case.name)) for entry in entries]
            stored = EvaluationCase.objects.select_related("revision").in_bulk(filter(None, ids))
            yield [
                self._update(entry, stored[pk])
                if pk
                else Change(entry, None, same_input=inputs.name_of(entry.case))
                for entry, pk in zip(entries, ids, strict=True)
            ]

    def left_out(self) -> list[int]:
        """The ids of the cases that no row stands for."""
        named = set(map(name_key, self._entries.names))
        return [pk for key, pk in self.ids.items() if key not in named]

    def _follow(self, claims: Mapping[str, str]) -> None:
        """An id of another workflow or registry names no case here, and is passed over."""
        rows = self._workflow.cases.values_list("pk", "created_at", "name_key").iterator()
        known = {export_id(pk, created): (pk, key) for pk, created, key in rows}
        claimed: dict[int, str] = {}
        for name, case_id in claims.items():
            if case_id in known:
                pk, key = known[case_id]
                if claimed.setdefault(pk, name) != name:
                    raise _refusal(name, f"{quote(claimed[pk])} updates the same case. Choose one.")
                if key != name_key(name):
                    self.renamed.append(self.ids.pop(key))
        for pk in self.renamed:
            if self.ids.setdefault(name_key(claimed[pk]), pk) != pk:
                raise _refusal(claimed[pk], "Another case has this name. Choose a different one.")

    def _update(self, entry: CaseEntry, stored: EvaluationCase) -> Change:
        case, old = entry.case, stored.current.definition
        lacks = tuple(lacking(old, self._entries.columns))
        if self._keep:
            try:
                case = refitted(completed(case, old, lacks) if lacks else case, old)
            except InvalidInput as error:
                cause = f"It does not fit with what the file has no column for. {error}"
                raise _refusal(case.name, cause) from None
        if case.scoring_rules == old.scoring_rules:  # a table's columns put them in another order
            case = case.replace(scoring_rules=old.scoring_rules)
        return Change(replace(entry, case=case), stored, lacks)


@dataclass
class Imported:
    """The names of the file's cases, by what became of them."""

    created: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    missing_columns: Counter[str] = field(default_factory=Counter)
    """For each column that the file lacks, how many of its cases had a value there."""
    critical_columns: set[str] = field(default_factory=set)
    """The missing columns that held a critical check."""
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
    store_files(entries.files.named.values())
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
    ids, listed = _ids_by_name(workflow), list[ListedCase]()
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


class _Inputs:
    """Finds a case by its input. Key order counts in the digest, so the orders in use are tried."""

    def __init__(self, cases: QuerySet[EvaluationCase]) -> None:
        newest = cases.order_by("-pk")
        self._names = dict(newest.values_list("revision__input_digest", "name").iterator())
        sample = newest.select_related("revision")[:ORDERS_SAMPLED]
        self._orders = dict.fromkeys(
            tuple(each.current.definition.input_payload) for each in sample
        )

    def name_of(self, case: Case) -> str | None:
        payload = case.input_payload
        reordered = (
            case.replace(input_payload={key: payload[key] for key in order})
            for order in self._orders
            if order != tuple(payload) and payload.keys() == set(order)
        )
        digests = (each.input_digest for each in (case, *reordered) if self._names)
        return next(filter(None, map(self._names.get, digests)), None)


def _ids_by_name(workflow: Workflow) -> dict[str, int]:
    """Reads them all at once, since PostgreSQL would scan a new workflow for each chunk."""
    return dict(workflow.cases.values_list("name_key", "pk").iterator())


def _refusal(name: str, message: str) -> CaseFileError:
    return CaseFileError("The file", [Problem(None, None, f"Case {quote(name)}: {message}")])


def _state(case: EvaluationCase) -> tuple[object, ...]:
    return case.revision_id, case.task_type, case.enabled


def _store_revisions(cases: list[EvaluationCase], revisions: list[CaseRevision]) -> None:
    stored = CaseRevision.objects.filter(case__in=[case.pk for case in cases if case.revision_id])
    ids = {(case, digest): pk for case, digest, pk in stored.values_list("case", "digest", "pk")}
    for case, revision in zip(cases, revisions, strict=True):
        revision.case_id = case.pk
        revision.pk = ids.get((case.pk, revision.digest))
    save_revisions([revision for revision in revisions if revision.pk is None])
