"""What each row of a file would do to its case, given what was done to it since the export."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from evaluation.casefiles import CaseEntry, CaseList
from evaluation.casefiles.edited import (
    like_neighbours,
    new_references,
    on_top,
    renamed_inputs,
    with_inputs_renamed,
)
from evaluation.casefiles.expected_answers import refitted_case
from evaluation.casefiles.reconciling import Lacking, changed_fields, completed, lacking
from evaluation.casefiles.respelling import as_exported
from evaluation.cases.case import Case, name_key
from evaluation.common.digests import short_digest
from evaluation.common.errors import InvalidInput
from evaluation.common.sequences import chunks
from evaluation.common.values import canonical
from registry.models import CaseRevision, EvaluationCase, Workflow
from registry.services.cases import draft_revision
from registry.services.import_rows import Inputs, Mark, Rows, marked_id, refusal, stored_entry

NEIGHBOURS = 10
"""How many rows on each side of a new row suggest its check."""


class Side(StrEnum):
    """What a case becomes if both the file and the registry changed it."""

    REGISTRY = "registry"
    BOTH = "both"
    FILE = "file"


class Spelling(StrEnum):
    """Which to store where a person or a spreadsheet may have made 7 of 007."""

    EXPORTED = "exported"
    FILE = "file"


class Conflict(NamedTuple):
    sides: dict[Side, CaseEntry]
    """It has no `BOTH` where that is one of the others, or is no valid case."""
    chosen: Side | None


@dataclass(frozen=True)
class Change:
    """One row of the file."""

    entry: CaseEntry
    """The row as it will be stored."""
    stored: EvaluationCase | None
    lacking: tuple[Lacking, ...] = ()
    same_input: str | None = None
    """For a new case: the name of a stored one with the same input."""
    exported: CaseEntry | None = None
    """What the case was at the export, if that is known and it has changed since."""
    conflict: Conflict | None = None
    was_respelt: bool = False
    was_given_checks: bool = False
    is_earlier: bool = False
    """Whether a row with no id takes its case back to an earlier revision."""
    is_edited_again: bool = False
    """Whether it replaces what its author imported earlier."""
    source: str | None = None
    """Who imports which row of an export, if the case will hold nobody else's edit."""

    @cached_property
    def revision(self) -> CaseRevision:
        return draft_revision(self.entry.case)

    @property
    def fate(self) -> str:
        if (stored := self.stored) is None:
            return "created"
        if self.conflict and not self.conflict.chosen:
            return "undecided"
        is_same = (
            self.revision.digest == stored.current.digest
            and self.entry.task_type in (None, stored.task_type)
            and self.entry.enabled in (None, stored.enabled)
        )
        return "unchanged" if is_same else "updated"


@dataclass(frozen=True)
class Options:
    keep: bool = False
    """Leaves alone what the file has no column for."""
    matches: Mapping[str, str] | None = None
    """Gives ids to rows, by name."""
    choices: Mapping[str, Side] | None = None
    """Settles conflicts by the case's `marked_id`, so a choice lapses when the case is edited."""
    otherwise: Side | None = None
    """Settles the other conflicts."""
    spelling: Spelling | None = None
    """With none, a file that has a respelt value is not imported."""
    author: str = ""
    """Tells those who import apart, so that nobody's row conflicts with their own earlier one."""


class ImportPlan:
    def __init__(self, workflow: Workflow, entries: CaseList, options: Options) -> None:
        self._workflow, self._entries, self._options = workflow, entries, options
        self.rows = Rows(workflow, entries, options.matches or {})
        self.renamed_inputs: dict[str, str] = {}
        """The new key of each input whose column was renamed, as far as the rows were read."""
        self._case_at = lru_cache(4 * NEIGHBOURS)(lambda at: entries[at].case)
        self.renamed = self._renamed()
        """The ids of the cases that give up their names."""

    def __iter__(self) -> Iterator[list[Change]]:
        """The file's rows, some at a time."""
        has_new = not all(map(self.rows.case_of, self._entries.names))
        inputs = Inputs(self._workflow.cases.all() if has_new else self._workflow.cases.none())
        self.renamed_inputs = {}
        for places in chunks(range(len(self._entries))):
            yield [
                change
                if change.stored or not (twin := inputs.name_of(change.entry.case))
                else replace(change, same_input=twin)
                for change in self._changes(places)
            ]

    def _renamed(self) -> set[int]:
        """A row that differs from its case in name renames it, unless the registry's name stays."""
        rows, names = self.rows, self._entries.names
        renames = dict(rows.moved)
        doubtful = (at for at, name in enumerate(names) if name in renames and name in rows.by_id)
        for places in chunks(doubtful):
            for at, change in zip(places, self._changes(places), strict=True):
                if change.entry.case.name != names[at]:
                    del renames[names[at]]
        renamed = set(renames.values())
        for name in names if rows.moved else ():
            takes_name = name in renames or not rows.case_of(name)
            if takes_name and (holder := rows.ids.get(name_key(name))) and holder not in renamed:
                raise refusal(name, "Another case has this name. Choose a different one.")
        return renamed

    def _changes(self, places: list[int]) -> list[Change]:
        entries = [self._entries[at] for at in places]
        ids = [self.rows.case_of(entry.case.name) for entry in entries]
        stored = EvaluationCase.objects.select_related("revision").in_bulk(filter(None, ids))
        changes = [Change(e, stored.get(pk or 0)) for e, pk in zip(entries, ids, strict=True)]
        edited = [(c.stored, c.entry.case) for c in changes if c.stored and c.fate == "updated"]
        history = _History(edited, self.rows, any_row=self._options.keep)
        pairs = [(history.origin(case, row), row) for case, row in edited]
        if ("inputPayload", None) not in self._entries.columns:
            found = renamed_inputs(pairs, self._entries.columns)
            self.renamed_inputs = found | self.renamed_inputs
        for index, (at, change) in enumerate(zip(places, changes, strict=True)):
            if change.stored is None:
                changes[index] = self._signed(self._added(at, change), change)
            elif change.fate == "updated":
                row = self._spelt(change, change.stored, history)
                made = self._signed(self._update(at, row, change.stored, history), change)
                changes[index] = made if row is change else replace(made, was_respelt=True)
        return changes

    def _source(self, row: Change) -> str:
        return f"{self._options.author} {self._entries.case_ids.get(row.entry.case.name)}"

    def _signed(self, change: Change, row: Change) -> Change:
        is_mixed = change.conflict and change.conflict.chosen != Side.FILE
        if is_mixed or not self.rows.by_id:
            return change
        return replace(change, source=self._source(row))

    def _spelt(self, row: Change, stored: EvaluationCase, history: "_History") -> Change:
        """Returns `row` itself unless a spreadsheet may have respelt it."""
        case = row.entry.case
        if not (self._entries.may_be_respelt and case.name in self.rows.by_id):
            return row
        versions = history.origin(stored, case), stored.current.definition
        origin, now = (with_inputs_renamed(each, self.renamed_inputs) for each in versions)
        if (restored := as_exported(case, origin, now)) is case:
            return row
        chosen = restored if self._options.spelling == Spelling.EXPORTED else case
        return Change(replace(row.entry, case=chosen), stored)

    def _added(self, at: int, change: Change) -> Change:
        row = change.entry.case
        if not (self.rows.is_added(row.name) and row.reference):
            return change
        case = like_neighbours(row, None, self._neighbours(at))
        return replace(change, entry=replace(change.entry, case=case), was_given_checks=case != row)

    def _update(self, at: int, row: Change, stored: EvaluationCase, history: "_History") -> Change:
        name, now = row.entry.case.name, stored_entry(stored)
        is_own = stored.last_import == import_digest(self._source(row), Mark.of(stored))
        if self.rows.is_added(name):
            # Its author did not see this case, which someone has made or changed since.
            change = self._fitted(at, self._added(at, row), now.case, now.case)
            if name in self.rows.moved:  # Its author has ticked it.
                return change
            return _again(change) if is_own else self._settled(change, stored, None)
        exported = history.exported(stored, row.entry)
        origin = history.origin(stored, row.entry.case)
        change = self._fitted(at, row, origin, now.case)
        if change.fate == "unchanged" or self.rows.mark_of(name) == Mark.of(stored):
            return change
        if name not in self.rows.by_id:
            digests = history.digests[stored.pk].keys() - {stored.current.digest}
            return replace(change, is_earlier=change.revision.digest in digests)
        if exported is None:
            if is_own:
                return _again(change)
            as_stored = replace(change, entry=replace(change.entry, case=now.case))
            is_untouched = len(history.digests[stored.pk]) == 1 and as_stored.fate == "unchanged"
            return change if is_untouched else self._settled(change, stored, None)
        mine = _filled(self._fitted(at, row, origin, origin).entry, exported)
        both = _merged(exported, mine, now)
        # An edit of one's own that the row lacks was undone, or made in another copy of the file.
        if both and _same(both, now) and not is_own:
            return Change(now, stored, exported=exported)
        if (reverse := _merged(exported, now, mine)) and _same(reverse, mine):
            return change  # The row has the registry's edits too, as after its own first import.
        if is_own and _edits_again(exported, mine, now, _filled(change.entry, now)):
            return _again(change)
        return self._settled(replace(change, exported=exported), stored, both)

    def _fitted(self, at: int, row: Change, origin: Case, old: Case) -> Change:
        """The row as its author meant it. It was made from `origin`, and is to replace `old`."""
        case, keep = row.entry.case, self._options.keep
        has_id = case.name in self.rows.by_id
        origin, old = (with_inputs_renamed(each, self.renamed_inputs) for each in (origin, old))
        lacks = tuple(lacking(old, self._entries.columns))
        try:
            if keep and lacks:
                case = refitted_case(completed(case, old, lacks), old)
            if keep or has_id:
                case = refitted_case(case, origin)
        except InvalidInput as error:
            cause = f"It does not fit with what the file has no column for. {error}"
            raise refusal(case.name, cause) from None
        was_given_checks = row.was_given_checks
        if has_id and new_references(case, origin):
            checked = like_neighbours(case, origin, self._neighbours(at))
            was_given_checks, case = checked is not case, checked
        if case.scoring_rules == old.scoring_rules:  # a table's columns put them in another order
            case = case.replace(scoring_rules=old.scoring_rules)
        if case.custom_checks and canonical(case.custom_checks) == canonical(old.custom_checks):
            case = case.replace(custom_checks=old.custom_checks)  # an editor may sort their keys
        entry = replace(row.entry, case=case)
        return Change(entry, row.stored, lacks, was_given_checks=was_given_checks)

    def _settled(self, change: Change, stored: EvaluationCase, both: CaseEntry | None) -> Change:
        if change.fate == "unchanged":
            return change
        now, options = stored_entry(stored), self._options
        sides = {Side.REGISTRY: now, Side.FILE: _filled(change.entry, now)}
        chosen = (options.choices or {}).get(marked_id(stored), options.otherwise)
        twin = next((side for side in sides if both and _same(both, sides[side])), None)
        if both and not twin:
            sides = {Side.REGISTRY: now, Side.BOTH: both} | sides
        elif chosen == Side.BOTH:
            chosen = twin
        conflict = Conflict(sides, chosen)
        if chosen == Side.FILE:
            return replace(change, conflict=conflict)
        entry = sides[chosen] if chosen else both or change.entry
        return Change(entry, stored, exported=change.exported, conflict=conflict)

    @cached_property
    def _exported_places(self) -> list[int]:
        return [at for at, name in enumerate(self._entries.names) if name in self.rows.by_id]

    def _neighbours(self, at: int) -> list[Case]:
        """They are the file's own rows, so a second import finds the same ones."""
        middle = bisect(self._exported_places, at)
        places = self._exported_places[max(middle - NEIGHBOURS, 0) : middle + NEIGHBOURS]
        return [self._case_at(place) for place in places if place != at]


class _History:
    """The earlier revisions of some cases, of which only those that a row needs are read."""

    def __init__(
        self, edited: Sequence[tuple[EvaluationCase, Case]], rows: Rows, *, any_row: bool
    ) -> None:
        self._rows = rows
        self.digests: dict[int, dict[str, int]] = defaultdict(dict)
        """The id of each revision of a case, by its digest, with the newest first."""
        moved_on = [case.pk for case, row in edited if rows.mark_of(row.name) != Mark.of(case)]
        revisions = CaseRevision.objects.filter(case__in=moved_on).order_by("-pk")
        for case_id, digest, pk in revisions.values_list("case", "digest", "pk"):
            self.digests[case_id][digest] = pk
        wanted: list[int] = []
        for case, row in edited:
            may_be_refitted = any_row or row.name in rows.by_id
            if marked := self._marked(case, row):
                wanted.append(marked)
            elif may_be_refitted and row.custom_checks != case.current.definition.custom_checks:
                wanted += (pk for pk in self.digests[case.pk].values() if pk != case.revision_id)
        self._revisions = CaseRevision.objects.in_bulk(wanted)

    def exported(self, case: EvaluationCase, row: CaseEntry) -> CaseEntry | None:
        """What a case was at its export, if it has changed since and the row says so."""
        mark, pk = self._rows.mark_of(row.case.name), self._marked(case, row.case)
        if not (mark and pk):
            return None
        task_type = mark.task_type_among(case.task_type, row.task_type)
        return CaseEntry(self._revisions[pk].definition, task_type, mark.enabled)

    def origin(self, case: EvaluationCase, row: Case) -> Case:
        """What a row was made from. With no mark, it is the newest revision with its checks."""
        if pk := self._marked(case, row):
            return self._revisions[pk].definition
        earlier = (self._revisions.get(pk) for pk in self.digests[case.pk].values())
        alike = (r for r in earlier if r and r.definition.custom_checks == row.custom_checks)
        return next(alike, case.current).definition

    def _marked(self, case: EvaluationCase, row: Case) -> int | None:
        digests = self.digests[case.pk]
        mark = digests and self._rows.mark_of(row.name)
        found = (pk for digest, pk in digests.items() if mark and digest.startswith(mark.revision))
        return next(found, None)


def import_digest(source: str, result: Mark) -> str:
    """It no longer matches the case after anyone's edit."""
    return short_digest([source, *result])


def _again(change: Change) -> Change:
    return replace(change, is_edited_again=True)


def _edits_again(base: CaseEntry, mine: CaseEntry, earlier: CaseEntry, whole: CaseEntry) -> bool:
    """Whether `mine` edits each cell of `base` that `earlier` did, and so merges into `whole`."""
    as_typed = earlier.case.replace(custom_checks=base.case.custom_checks)
    if refitted_case(as_typed, base.case).custom_checks == earlier.case.custom_checks:
        earlier = replace(earlier, case=as_typed)  # Its checks only followed its answer.
    both = _merged(base, mine, earlier)
    return both is not None and _same(both, whole)


def _filled(entry: CaseEntry, old: CaseEntry) -> CaseEntry:
    """A blank `taskType` or `enabled` leaves the old one."""
    enabled = old.enabled if entry.enabled is None else entry.enabled
    return CaseEntry(entry.case, entry.task_type or old.task_type, enabled)


def _merged(base: CaseEntry, mine: CaseEntry, theirs: CaseEntry) -> CaseEntry | None:
    fields = on_top(*map(_fields, (base, mine, theirs)))
    task_type, enabled = fields.pop("taskType"), fields.pop("enabled")
    try:
        return CaseEntry(Case.from_fields(fields, may_name_code=True), task_type, enabled)
    except InvalidInput:
        return None


def _fields(entry: CaseEntry) -> dict[str, Any]:
    fields = {key: value for key, value in entry.case.as_fields().items() if value}
    return fields | {"taskType": entry.task_type, "enabled": entry.enabled}


def _same(first: CaseEntry, second: CaseEntry) -> bool:
    """The order of the scoring rules means nothing."""
    if first.case.scoring_rules == second.case.scoring_rules:
        first = replace(first, case=first.case.replace(scoring_rules=second.case.scoring_rules))
    return not any(changed_fields(first, second))
