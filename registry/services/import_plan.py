"""What each row of a file would do to its case, given what was done to it since the export."""

from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache

from evaluation.casefiles import CaseEntry, CaseList
from evaluation.casefiles.edited import (
    like_neighbours,
    new_references,
    renamed_inputs,
    with_inputs_renamed,
)
from evaluation.casefiles.expected_answers import refitted_case
from evaluation.casefiles.merging import alike, edits_again, filled, merged
from evaluation.casefiles.reconciling import completed, lacking
from evaluation.casefiles.respelling import as_exported
from evaluation.cases.case import Case, name_key
from evaluation.common.digests import short_digest
from evaluation.common.errors import InvalidInput
from evaluation.common.sequences import chunks
from evaluation.common.values import canonical
from registry.models import EvaluationCase, Workflow
from registry.services.import_changes import Change, Conflict, Options, Side, Spelling
from registry.services.import_history import History
from registry.services.import_rows import Inputs, Mark, Rows, marked_id, refusal, stored_entry

NEIGHBOURS = 10
"""How many rows on each side of a new row suggest its check."""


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
        history = History(edited, self.rows, any_row=self._options.keep)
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

    def _spelt(self, row: Change, stored: EvaluationCase, history: History) -> Change:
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

    def _update(self, at: int, row: Change, stored: EvaluationCase, history: History) -> Change:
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
        mine = filled(self._fitted(at, row, origin, origin).entry, exported)
        both = merged(exported, mine, now)
        # An edit of one's own that the row lacks was undone, or made in another copy of the file.
        if both and alike(both, now) and not is_own:
            return Change(now, stored, exported=exported)
        if (reverse := merged(exported, now, mine)) and alike(reverse, mine):
            return change  # The row has the registry's edits too, as after its own first import.
        if is_own and edits_again(exported, mine, now, filled(change.entry, now)):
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
        # A table's columns put the rules in another order, and an editor may sort a check's keys.
        if case.scoring_rules == old.scoring_rules:
            case = case.replace(scoring_rules=old.scoring_rules)
        if case.custom_checks and canonical(case.custom_checks) == canonical(old.custom_checks):
            case = case.replace(custom_checks=old.custom_checks)
        entry = replace(row.entry, case=case)
        return Change(entry, row.stored, lacks, was_given_checks=was_given_checks)

    def _settled(self, change: Change, stored: EvaluationCase, both: CaseEntry | None) -> Change:
        if change.fate == "unchanged":
            return change
        now, options = stored_entry(stored), self._options
        sides = {Side.REGISTRY: now, Side.FILE: filled(change.entry, now)}
        chosen = (options.choices or {}).get(marked_id(stored), options.otherwise)
        twin = next((side for side in sides if both and alike(both, sides[side])), None)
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


def import_digest(source: str, result: Mark) -> str:
    """It no longer matches the case after anyone's edit."""
    return short_digest([source, *result])


def _again(change: Change) -> Change:
    return replace(change, is_edited_again=True)
