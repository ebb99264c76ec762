"""What importing a file would do to a workflow's cases. Nothing here writes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from django.db.models import QuerySet

from evaluation.casefiles import CaseEntry, CaseFileError, CaseList, Problem
from evaluation.casefiles.expected_answers import refitted
from evaluation.casefiles.lacking import Lacking, completed, lacking
from evaluation.casefiles.problems import quote
from evaluation.cases.case import Case, name_key
from evaluation.common.chunks import chunks
from evaluation.common.errors import InvalidInput
from registry.models import CaseRevision, EvaluationCase, Workflow
from registry.models.cases import export_id
from registry.services.cases import draft_revision

ORDERS_SAMPLED = 50


@dataclass(frozen=True)
class Change:
    """One row of the file."""

    entry: CaseEntry
    """As it will be stored."""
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
        self.ids = ids_by_name(workflow)
        """By the name that each case will have."""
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


def ids_by_name(workflow: Workflow) -> dict[str, int]:
    """Read at once, because PostgreSQL has no statistics for a new workflow and would scan all of
    its cases to look up each chunk's names.
    """
    return dict(workflow.cases.values_list("name_key", "pk").iterator())


def _refusal(name: str, message: str) -> CaseFileError:
    return CaseFileError("The file", [Problem(None, None, f"Case {quote(name)}: {message}")])
