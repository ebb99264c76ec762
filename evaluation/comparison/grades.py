"""A case's grades, and how they changed.

A check that holds has the grade 1 and one that fails has 0, unless it gave another. Only those
others are kept, so a case without partial credit carries nothing more than its counts.
"""

import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from statistics import fmean
from typing import Any, NamedTuple, Protocol

import msgspec

from evaluation.checks import CheckResult
from evaluation.checks.result import PYTHON, Share, checks_ran
from evaluation.common.phrases import grades
from evaluation.common.text import clip
from evaluation.comparison.checks import CheckCounts, keyed

# A mean is kept to one place more than is compared, so that rounding never reads as a change.
_KEPT, COMPARED = 9, 8


class Grade(NamedTuple):
    """One check's grade over a case's answers."""

    key: str
    label: str
    """What it grades. The same check has the same label in every case, whatever it expects."""
    mean: Share
    lowest: Share
    highest: Share


Grades = tuple[Grade, ...]


class Side(Protocol):
    """One side of a comparison. None stands for what is unknown."""

    @property
    def grades(self) -> Grades | None: ...
    @property
    def checks(self) -> CheckCounts | None: ...
    @property
    def answers(self) -> int: ...


class Graded(NamedTuple):
    """One or more answers, as a side."""

    grades: Grades | None
    checks: CheckCounts | None
    answers: int = 1


class GradeChange(NamedTuple):
    before: Grade
    after: Grade

    @property
    def difference(self) -> float:
        return round(self.after.mean - self.before.mean, COMPARED)

    @property
    def is_apart(self) -> bool:
        """Whether every answer has a lower grade than every answer of the baseline."""
        return self.after.highest < self.before.lowest

    @property
    def values(self) -> list[str]:
        return grades(self.before.mean, self.after.mean)

    def __str__(self) -> str:
        return f"{self.after.label}: {' -> '.join(self.values)}"

    def as_fields(self) -> dict[str, Any]:
        sides = {"baselineGrade": self.before.mean, "candidateGrade": self.after.mean}
        return {"label": self.after.label, **sides}


def grade_label(result: CheckResult) -> str:
    what = str(result.expected) if result.type == PYTHON else result.type
    return sys.intern(clip(f"{result.path} ({what})" if result.path else what, 120))


def grades_in(results: Sequence[CheckResult]) -> Grades:
    """The grades of one answer. Nearness to what a negated check forbids is no merit or fault."""
    partial = [r for r in results if r.grade is not None and r.grade != r.passed and not r.negate]
    if not (partial and checks_ran(results)):
        return ()
    values = ((key, result, round(result.grade or 0, _KEPT)) for key, result in keyed(partial))
    return _shared(tuple(sorted(Grade(k, grade_label(r), v, v, v) for k, r, v in values)))


def grade_of(side: Side, like: Grade) -> Grade | None:
    """That side's grade for the same check."""
    if side.grades is None:
        return None
    if own := next((each for each in side.grades if each.key == like.key), None):
        return own
    if side.checks is None or not side.answers:
        return None
    share = side.checks.holds(like.key, side.answers) / side.answers
    return Grade(like.key, like.label, round(share, _KEPT), float(share == 1), float(share > 0))


def folded_grades(runs: Sequence[Side]) -> Grades | None:
    """The grades over several answers."""
    if len(runs) == 1:
        return runs[0].grades
    if any(run.grades is None for run in runs):
        return None
    folded = []
    for like in _each_check(runs):
        values = [grade.mean for run in runs if (grade := grade_of(run, like))]
        if len(values) < len(runs):
            return None
        mean = round(fmean(values), _KEPT)
        folded.append(Grade(like.key, like.label, mean, min(values), max(values)))
    return _shared(tuple(folded))


def grade_changes(old: Side, new: Side) -> list[GradeChange]:
    """Both sides of each check that gave partial credit on either, moved or not."""
    if not (old.grades or new.grades):
        return []
    sides = ((grade_of(old, like), grade_of(new, like)) for like in _each_check((old, new)))
    return [GradeChange(before, after) for before, after in sides if before and after]


def lower_grades(old: Side, new: Side) -> tuple[GradeChange, ...]:
    return tuple(change for change in grade_changes(old, new) if change.difference < 0)


def has_credit(side: Side) -> bool:
    return any(grade.mean for grade in side.grades or ())


def has_floor(side: Side) -> bool:
    """Whether an answer could get a grade below all of this side's."""
    return any(grade.lowest for grade in side.grades or ())


def grade_fields(kept: Grades | None) -> dict[str, Any]:
    return {"grades": [grade._asdict() for grade in kept]} if kept else {}


def read_grades(line: Mapping[str, Any]) -> Grades:
    if "grades" not in line:
        return ()
    rows = [[each[name] for name in Grade._fields] for each in line["grades"]]
    return _shared(
        tuple(g._replace(label=sys.intern(g.label)) for g in msgspec.convert(rows, Grades))
    )


def _each_check(sides: Iterable[Side]) -> list[Grade]:
    return sorted({each.key: each for side in sides for each in side.grades or ()}.values())


@lru_cache(maxsize=4096)
def _shared(kept: Grades) -> Grades:
    return kept
