"""Which stored case each row of a file stands for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from django.db.models import QuerySet

from evaluation.casefiles import CaseEntry, CaseFileError, CaseList, Problem
from evaluation.casefiles.problems import quote
from evaluation.cases.case import Case, name_key
from evaluation.common.digests import digest
from registry.models import CaseRevision, EvaluationCase, Workflow
from registry.models.cases import export_id

ORDERS_SAMPLED, ORDERS_TRIED = 200, 20
_MARK = re.compile(r"(.*)-r([0-9a-f]{10})([0-9a-f]{4})([yn])")
_GENERATED = re.compile(r".*-([0-9a-f]{8})(-[0-9]{1,5})?")


class Mark(NamedTuple):
    """What a case was when it was exported. It follows the case's id in `evalregId`."""

    revision: str
    task_type: str
    enabled: bool

    @classmethod
    def of(cls, case: EvaluationCase, revision: CaseRevision | None = None) -> "Mark":
        return cls((revision or case.current).digest[:10], _short(case.task_type), case.enabled)

    @classmethod
    def read(cls, text: str) -> tuple[str, "Mark | None"]:
        """Splits an `evalregId`. One that 0.2 wrote has no mark."""
        if found := _MARK.fullmatch(text.lower()):
            return found[1], cls(found[2], found[3], found[4] == "y")
        return text.lower(), None

    def task_type_among(self, *candidates: str | None) -> str:
        return next((each for each in candidates if each and _short(each) == self.task_type), "")


def marked_id(case: EvaluationCase) -> str:
    """It has a letter at each end, so a spreadsheet neither reads a number in it nor counts on."""
    mark = Mark.of(case)
    return f"{case.export_id}-r{mark.revision}{mark.task_type}{'y' if mark.enabled else 'n'}"


def _short(task_type: str) -> str:
    return digest(task_type)[:4]


class Rows:
    """A row is the case that its `evalregId` names, or else the one that has its name.

    A row whose name was made from its input is also the case with those values under other keys.
    `matches` gives ids to rows, by name.
    """

    def __init__(self, workflow: Workflow, entries: CaseList, matches: Mapping[str, str]) -> None:
        self._cases, self._entries = workflow.cases.all(), entries
        self.ids = ids_by_name(workflow)
        """The ids of the stored cases, by the keys of the names that they have now."""
        entries.spell_out_names(kept=self.ids)
        self.by_id: dict[str, int] = {}
        """The case of each row whose own id names one, by the row's name."""
        self.moved: dict[str, int] = {}
        """The case of each row that was matched in spite of its name."""
        self._follow(matches)
        self._taken = set(self.moved.values())
        self._follow_inputs()

    def case_of(self, name: str) -> int | None:
        if pk := self.moved.get(name):
            return pk
        pk = self.ids.get(name_key(name))
        return None if pk in self._taken else pk

    def mark_of(self, name: str) -> Mark | None:
        return Mark.read(self._entries.case_ids[name])[1] if name in self.by_id else None

    def is_added(self, name: str) -> bool:
        """Whether the row was typed into an export of this workflow, or copied in it."""
        is_foreign = name in self._entries.case_ids and name not in self._copies
        return bool(self.by_id) and name not in self.by_id and not is_foreign

    def left_out(self) -> list[int]:
        """The ids of the cases that no row stands for."""
        named = set(map(self.case_of, self._entries.names))
        return [pk for pk in self.ids.values() if pk not in named]

    def _follow(self, matches: Mapping[str, str]) -> None:
        """An id of another workflow or registry names no case here, and is passed over."""
        self._copies: set[str] = set()
        ticked = {name: matches[name] for name in self._entries.names if name in matches}
        if not (ticked or self._entries.case_ids):
            return
        rows = self._cases.values_list("pk", "created_at").iterator()
        known = {export_id(pk, created): pk for pk, created in rows}
        owners: dict[int, str] = {}
        shared: dict[int, list[str]] = defaultdict(list)
        for name, text in self._entries.case_ids.items():
            if (pk := known.get(Mark.read(text)[0])) and owners.setdefault(pk, name) != name:
                shared[pk].append(name)
        for pk, others in shared.items():
            names = [owners[pk], *others]
            owners[pk] = self._original(pk, names)
            self._copies.update(name for name in names if name != owners[pk])
        self.by_id = {name: pk for pk, name in owners.items()}
        for name, text in ticked.items():
            if (pk := known.get(text)) and owners.setdefault(pk, name) != name:
                raise refusal(name, f"{quote(owners[pk])} updates the same case. Choose one.")
        self.moved = {name: pk for pk, name in owners.items() if self.ids.get(name_key(name)) != pk}

    def _original(self, pk: int, names: list[str]) -> str:
        """Of the rows that have one id, the one that kept its name. The others are its copies."""
        if same := [name for name in names if self.ids.get(name_key(name)) == pk]:
            return same[0]
        earlier = {*CaseRevision.objects.filter(case=pk).values_list("name", flat=True)}
        if len(same := [name for name in names if name in earlier]) == 1:
            return same[0]
        advice = "Clear it in the copy, which then becomes a new case."
        raise refusal(names[1], f"It has the same evalregId as {quote(names[0])}. {advice}")

    def _follow_inputs(self) -> None:
        new = [at for at, name in enumerate(self._entries.names) if not self.case_of(name)]
        new = [at for at in new if _GENERATED.fullmatch(self._entries.names[at])]
        if not (new and (left_out := set(self.left_out()))):
            return
        spare = {}
        for pk, name, of_input in self._cases.values_list(
            "pk", "name", "revision__input_digest"
        ).iterator():
            if pk in left_out and (number := _copy_number(name, of_input)) is not None:
                spare[of_input + number] = pk
        orders = key_orders(self._cases)
        for case in (self._entries[at].case for at in new if spare):
            if (number := _copy_number(case.name, case.input_digest)) is not None:
                keys = (each.input_digest + number for each in _under_other_keys(case, orders))
                if key := next((key for key in keys if key in spare), None):
                    self.moved[case.name] = spare.pop(key)
        self._taken.update(self.moved.values())


def _copy_number(name: str, input_digest: str) -> str | None:
    """What follows the digest in a name that was made from this input, or None for another name."""
    found = _GENERATED.fullmatch(name)
    return (found[2] or "") if found and input_digest.endswith(found[1]) else None


def key_orders(cases: QuerySet[EvaluationCase]) -> list[tuple[str, ...]]:
    """The keys of the inputs that are in use, in their orders."""
    sample = cases.order_by("-pk").select_related("revision")[:ORDERS_SAMPLED]
    return list(dict.fromkeys(tuple(each.current.definition.input_payload) for each in sample))


def _under_other_keys(case: Case, orders: list[tuple[str, ...]]) -> Iterator[Case]:
    yield case
    payload = case.input_payload
    alike = (order for order in orders if len(order) == len(payload) and order != tuple(payload))
    for order in islice(alike, ORDERS_TRIED):
        others = (value for key, value in payload.items() if key not in order)
        values = {key: payload[key] if key in payload else next(others) for key in order}
        yield case.replace(input_payload=values)


class Inputs:
    """Finds a case by its input. Key order counts in the digest, so the orders in use are tried."""

    def __init__(self, cases: QuerySet[EvaluationCase]) -> None:
        newest = cases.order_by("-pk")
        self._names = dict(newest.values_list("revision__input_digest", "name").iterator())
        self._orders = key_orders(cases)

    def name_of(self, case: Case) -> str | None:
        """Other keys are tried too, since a renamed column leaves a case what it was."""
        digests = (each.input_digest for each in _under_other_keys(case, self._orders))
        return next(filter(None, map(self._names.get, digests)), None) if self._names else None


def ids_by_name(workflow: Workflow) -> dict[str, int]:
    """Reads them all at once, since PostgreSQL would scan a new workflow for each chunk."""
    return dict(workflow.cases.values_list("name_key", "pk").iterator())


def stored_entry(case: EvaluationCase) -> CaseEntry:
    return CaseEntry(case.current.definition, case.task_type, case.enabled)


def refusal(name: str, message: str) -> CaseFileError:
    return CaseFileError("The file", [Problem(None, None, f"Case {quote(name)}: {message}")])
