"""The cases to blame, and what an answer to each must get right to count as holding."""

from dataclasses import dataclass
from fractions import Fraction

from evaluation.blame.bisection import Count
from evaluation.comparison.cases import CaseComparison
from evaluation.comparison.checks import Violation, WorseCheck, counts_of_failure, violations_in
from evaluation.comparison.compare import Comparison
from evaluation.comparison.grades import Grade, grade_of
from evaluation.comparison.results import RunScore
from evaluation.engine.run import Scored


@dataclass(frozen=True)
class Suspect:
    name: str
    checks: tuple[WorseCheck, ...]
    """The checks that fell the furthest. If the reports name none, the whole case must pass."""
    approved: Count
    """How those checks did in the baseline's report."""
    fall: Fraction
    violations: tuple[Violation, ...] = ()
    """What it must not violate, when no count of a check shows the change."""
    grades: tuple[Grade, ...] = ()
    """The baseline's grades, whose lowest it must reach, when no check holds less often."""

    @classmethod
    def of(cls, case: CaseComparison) -> "Suspect":
        old, new = case.baseline, case.candidate
        assert old is not None
        assert new is not None
        if case.violations and not any(check.critical for check in case.worse_checks):
            return cls(case.name, (), Count(old.answers, 0), Fraction(1), case.violations)

        if not case.worse_checks and (lower := case.lower_grades):
            change, count = lower[0], Count(old.answers, 0)
            return cls(case.name, (), count, Fraction(-change.difference), (), (change.before,))

        def fall(before: int, after: int) -> Fraction:
            return Fraction(before, old.answers) - Fraction(after, new.answers)

        # A check that merely wavered would drown the one that broke.
        falls = {c: fall(c.baseline_holds, c.candidate_holds) for c in case.worse_checks}
        furthest = max(falls.values(), default=fall(old.passes, new.passes))
        checks = tuple(check for check in falls if falls[check] == furthest)
        held = min((check.baseline_holds for check in checks), default=old.passes)
        return cls(case.name, checks, Count(held, old.answers - held), furthest)

    def holds(self, scored: Scored) -> bool | None:
        """Whether an answer is free of what got worse. None if it is no evidence."""
        result = scored.result
        if self.violations:
            keys = {each.key for each in self.violations}
            return keys.isdisjoint(each.key for each in violations_in(result.check_results))
        if self.grades:
            found = [(grade_of(RunScore.of(result).graded, old), old) for old in self.grades]
            return all(new is not None and new.mean >= old.lowest for new, old in found)
        if result.passed or not self.checks:
            return result.passed
        counts = counts_of_failure(result.check_results)
        return all(counts.holds(check.key, 1) for check in self.checks)


def suspects_of(comparison: Comparison) -> list[Suspect]:
    """The clearest come first, since they are the cheapest and the others can share their cause."""
    cases = comparison.failing or [case for case in comparison.cases if case.answered_worse]
    return sorted(map(Suspect.of, cases), key=lambda s: (-s.fall, s.name))
