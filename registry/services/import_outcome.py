"""What an import did or would do, and what its author must be told."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from evaluation.casefiles.expected_answers import refitted_case
from evaluation.cases.case import Case
from evaluation.common.phrases import listing
from registry.models import Workflow
from registry.queries.tools import Strays
from registry.services.import_changes import Change, Options, Side, Spelling
from registry.services.import_rows import Mark

_SEVERAL_PHRASES = re.compile(r"[^\W\d]\s*[,;|]\s*\w|[,;|]\s*[^\W\d]")


class Note(StrEnum):
    """The gravest come first."""

    WEAKENED = "weakened"
    UNKNOWN_TOOL = "unknownTool"
    UNSUITED = "unsuited"
    JOINED = "joined"
    UNCHECKED = "unchecked"
    REVERTED = "reverted"
    OVERWRITTEN = "overwritten"
    RESPELT = "respelt"
    EDITED_AGAIN = "editedAgain"
    RECHECKED = "rechecked"
    GIVEN_CHECKS = "givenChecks"
    KEPT = "kept"


# Each follows a number of cases, and so holds for one and for many, before the import and after.
WORDS = {
    Note.WEAKENED: "left with fewer checks, or fewer critical ones",
    Note.UNKNOWN_TOOL: "with a check that watches for an unknown tool",
    Note.UNSUITED: "with a new answer that the old check does not suit, so a wrong one could pass",
    Note.JOINED: "with a comma or a semicolon in a forbidden claim, which makes it one phrase. "
    "For several, put each on its own line",
    Note.UNCHECKED: "with no check, which no answer passes without a reviewer",
    Note.REVERTED: "taken back to an earlier revision, which undoes later edits",
    Note.OVERWRITTEN: "in which the file replaces edits made in the registry",
    Note.RESPELT: "with a value that a spreadsheet may have respelt, as it makes 7 of 007",
    Note.EDITED_AGAIN: "in which the file replaces what you imported earlier",
    Note.RECHECKED: "with a check or a rule replaced by another",
    Note.GIVEN_CHECKS: "given a check like those of the rows nearby",
    Note.KEPT: "changed in the registry since the export, and left as the registry has it",
}
_SPELT = {
    Spelling.EXPORTED: "The exported spelling stays.",
    Spelling.FILE: "The file's spelling is taken.",
    None: "",
}


class Notice(NamedTuple):
    kind: Note
    cases: list[str]
    detail: str = ""

    @property
    def message(self) -> str:
        what, _, advice = WORDS[self.kind].partition(". ")
        (said,) = listing(what, self.cases)
        return " ".join(filter(None, (said, advice and f"{advice}.", self.detail)))


@dataclass
class Imported:
    """The names of the file's cases, by what became of them."""

    workflow: Workflow
    options: Options
    created: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)
    """Those that both sides changed, and for which nobody has chosen."""
    missing_columns: Counter[str] = field(default_factory=Counter)
    """For each column that the file lacks, how many of its cases had a value there."""
    critical_columns: set[str] = field(default_factory=set)
    """The missing columns that held a critical check."""
    same_input: dict[str, str] = field(default_factory=dict)
    """For a new case, the older one that has its input."""
    renamed_inputs: dict[str, str] = field(default_factory=dict)
    noted: dict[Note, list[str]] = field(default_factory=lambda: defaultdict(list))
    _touched: Any = field(default_factory=hashlib.sha256)

    @property
    def counts(self) -> dict[str, int]:
        return {fate: len(getattr(self, fate)) for fate in ("created", "updated", "unchanged")}

    @property
    def notices(self) -> list[Notice]:
        details = {
            Note.UNKNOWN_TOOL: " ".join(self._strays.sentences()),
            Note.RESPELT: _SPELT[self.options.spelling],
        }
        notes = (note for note in Note if self.noted.get(note))
        return [Notice(note, self.noted[note], details.get(note, "")) for note in notes]

    @property
    def in_doubt(self) -> list[str]:
        """The cases with a respelt value, until someone says which spelling to store."""
        return [] if self.options.spelling else self.noted[Note.RESPELT]

    @cached_property
    def _strays(self) -> Strays:
        return Strays(self.workflow)

    @property
    def seen(self) -> str:
        """A digest of the cases that the file would change, as they were before."""
        return str(self._touched.hexdigest())

    def add(self, change: Change) -> list[Note]:
        name, fate = change.entry.case.name, change.fate
        getattr(self, fate).append(name)
        if change.stored and (change.conflict or fate != "unchanged"):
            self._touched.update(f"{change.stored.pk} {Mark.of(change.stored)}".encode())
        if change.same_input:
            self.same_input[name] = change.same_input
        for column, _, critical in change.lacking:
            self.missing_columns[column.name] += 1
            if critical:
                self.critical_columns.add(column.name)
        notes = list(_notes(change, fate))
        if fate != "unchanged" and self._strays.add(change.entry.case):
            notes.append(Note.UNKNOWN_TOOL)
        for note in notes:
            self.noted[note].append(name)
        return notes


def _notes(change: Change, fate: str) -> Iterator[Note]:
    if change.was_respelt:
        yield Note.RESPELT
    if fate == "unchanged" and (change.exported or change.conflict):
        yield Note.KEPT
    if fate not in ("created", "updated"):
        return
    new, old = change.entry.case, change.stored.current.definition if change.stored else None
    if old:
        yield from _of_checks(old, new)
    elif not new.checks:
        yield Note.UNCHECKED
    if any(map(_SEVERAL_PHRASES.search, _forbidden(new) - _forbidden(old))):
        yield Note.JOINED
    if change.is_earlier:
        yield Note.REVERTED
    if change.is_edited_again:
        yield Note.EDITED_AGAIN
    if change.conflict and change.conflict.chosen == Side.FILE:
        yield Note.OVERWRITTEN
    if change.was_given_checks:
        yield Note.GIVEN_CHECKS


def _of_checks(old: Case, new: Case) -> Iterator[Note]:
    if loses_a_check(old, new):
        yield Note.WEAKENED
    elif (
        any(spec not in (new.custom_checks or ()) for spec in old.custom_checks or ())
        or Counter(check.type for check in old.checks) - Counter(c.type for c in new.checks)
        or old.rules.match_mode != new.rules.match_mode
        or old.rules.strict_json > new.rules.strict_json
    ):
        yield Note.RECHECKED
    if refitted_case(new, old) is not new:
        yield Note.UNSUITED


def loses_a_check(old: Case, new: Case) -> bool:
    before, after = old.checks, new.checks
    return len(after) < len(before) or sum(c.critical for c in after) < sum(
        c.critical for c in before
    )


def _forbidden(case: Case | None) -> set[str]:
    return (
        {*(case.forbidden_claims or ()), *case.rules.critical_forbidden_claims} if case else set()
    )
