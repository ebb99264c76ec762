"""Cases that now fail in a way that they never did in the baseline."""

from dataclasses import dataclass

from evaluation.comparison.results import FAILED, CaseResult, RunScore
from evaluation.comparison.sequential.limits import CASE_SHARE, CHECK_SHARE, streak_needed


@dataclass(slots=True)
class Suspect:
    old: CaseResult
    new: CaseResult
    needed: int
    """The streak that proves it broken."""
    streak: int = 0
    failing: frozenset[str] | None = None
    """The steady checks that failed in every run so far. None stands for all of them."""

    @classmethod
    def of(cls, old: CaseResult, new: CaseResult, alpha_a_case: float) -> "Suspect | None":
        """None unless its first run makes it one."""
        if new.status != FAILED or not has_steady_check(old):
            return None
        share = CASE_SHARE if old.passed or not old.checks else CHECK_SHARE / old.checks.checks
        suspect = cls(old, new, streak_needed(old.answers, alpha_a_case * share))
        return suspect if suspect.fails_again(new.run(0)) else None

    def fails_again(self, run: RunScore) -> bool:
        """Takes in the next run, and says whether the streak goes on."""
        if run.status != FAILED:
            return False
        if not self.old.passed:
            if run.checks is None or self.old.checks is None:
                return False
            if not run.checks.unchecked:
                unsteady = {check.key for check in self.old.checks.failed}
                failed = frozenset(check.key for check in run.checks.failed) - unsteady
                self.failing = failed if self.failing is None else self.failing & failed
                if not self.failing:
                    return False
        self.streak += 1
        return True


def has_steady_check(old: CaseResult) -> bool:
    checks = old.checks
    return bool(
        old.passed or (checks and not checks.unchecked and checks.checks > len(checks.failed))
    )
