"""What blame found, for every case that regressed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from evaluation.blame.changes import Edit
from evaluation.blame.odds import Count
from evaluation.blame.search import Cause


@dataclass(frozen=True)
class BlamedCase:
    name: str
    cause: Cause
    reason: str = ""
    """Why the cause is unknown."""
    changes: Sequence[Edit] = ()
    undoing_fixes: bool | None = None
    other_changes: Sequence[Edit] = ()
    """They break the case too, without `changes`."""
    baseline: Count = field(default_factory=Count)
    candidate: Count = field(default_factory=Count)
    """Each side's answers when it was asked again."""


@dataclass(frozen=True)
class Blame:
    cases: Sequence[BlamedCase]
    calls: int = 0
    ran_out: bool = False
    """Whether more calls could have told more."""
    notes: Sequence[str] = ()

    @property
    def unexplained(self) -> int:
        return sum(case.cause is Cause.UNKNOWN for case in self.cases)
