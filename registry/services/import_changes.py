"""What an import does to one case, and the choices that its author has."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from evaluation.casefiles import CaseEntry
from evaluation.casefiles.reconciling import Lacking
from registry.models import CaseRevision, EvaluationCase
from registry.services.cases import draft_revision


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
