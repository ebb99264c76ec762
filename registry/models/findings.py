"""What the pages show of a comparison, as plain data.

It is stored as JSON and must open in every later release, so a new field needs a default.
"""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any

from msgspec import Struct

from evaluation.comparison.gate import Gate, Verdict


class Mark(StrEnum):
    """What the pages say of a case, worst first. No mark contradicts the verdict."""

    REGRESSED = "REGRESSED"
    UNDECIDED = "UNDECIDED"
    ERROR = "ERROR"
    NOT_COMPARABLE = "NOT_COMPARABLE"
    WITHIN_CHANCE = "WITHIN_CHANCE"
    IMPROVED = "IMPROVED"
    UNCHANGED = "UNCHANGED"


class CaseSide(Struct, frozen=True, omit_defaults=True):
    status: str
    score: Decimal | None
    runs: int
    passes: int
    answers: int
    errors: int = 0
    is_unchecked: bool = False

    @property
    def passed(self) -> bool:
        return self.status == "PASSED"


class ComparedCase(Struct, frozen=True, omit_defaults=True):
    name: str
    mark: Mark
    case_id: int | None = None
    baseline: CaseSide | None = None
    candidate: CaseSide | None = None
    score_delta: Decimal | None = None
    reasons: list[str] = []
    regressed: bool = False
    worse_checks: list[dict[str, Any]] = []
    grades: list[dict[str, Any]] = []
    pairwise: dict[str, Any] | None = None
    lost: bool = False


class Side(Struct, frozen=True):
    """The totals are of the cases that have checks."""

    cases: dict[str, int]
    """The number of cases in each status. A case has passed when all its runs have."""
    average_score: Decimal | None
    """It is None if a run errored."""
    ruleset_version: str
    judge_versions: list[str]
    fault: str | None
    """Why it cannot be a baseline."""
    is_mixed: bool
    unchanged_at: datetime | None = None
    """A time when its batch had the workflow's cases as they then were, if it did."""


class Findings(Struct, frozen=True):
    verdict: Verdict
    gate: Gate
    reasons: list[str]
    baseline: Side
    candidate: Side
    order: list[tuple[Mark, int]]
    """The marks of the cases as they are listed, each with how many in a row have it."""
    score_delta: Decimal | None
    """It is None unless both sides answered the same cases: a gap is not a lower score."""
    errored: list[tuple[int | None, int]]
    """The id of each side that has errored runs, and their number."""
    has_failing_case: bool
    is_violation: bool
    checks_nothing: bool
    suggests_strict: bool
    missed_thresholds: int
    differing: list[tuple[str, list[tuple[str, int | None]], int]]
    """Changed, added and removed cases: the first names with their ids, and how many more."""
    rules_differ: bool
    judges_differ: bool
    noise: list[str]
    interval: dict[str, float] | None
    spending: list[str]
    usage: list[tuple[str, str | None, str | None]]
    measures: dict[str, Any]
    edits: list[tuple[str, Any, Any]] | None
    """How an observed application's requests changed, if both sides have them."""
    judged: dict[str, Any] | None
    """What the judge made of the two sides' answers, under a pairwise verdict."""

    @property
    def cases(self) -> dict[str, int]:
        """The number of cases that have each mark."""
        return {mark.value: sum(n for each, n in self.order if each is mark) for mark in Mark}

    @property
    def cases_differ(self) -> bool:
        return bool(self.differing)

    @property
    def errored_runs(self) -> int:
        return sum(count for _, count in self.errored)

    @property
    def pairwise(self) -> str:
        return self.judged["summary"] if self.judged else ""
