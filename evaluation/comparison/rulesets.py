"""Carrying results over to today's ruleset, when it would have given the very same."""

from collections.abc import Sequence
from dataclasses import replace

from evaluation.common.phrases import listing
from evaluation.comparison.results import CaseResult, Results
from evaluation.scoring.score import RULESET_VERSION


def is_older(ruleset_version: str) -> bool:
    """Every ruleset so far has the same prompt frames. One that changes them must say False."""
    return ruleset_version.isdecimal() and int(ruleset_version) < int(RULESET_VERSION)


def carried_over(results: Results, rescored: Sequence[CaseResult], side: str) -> Results:
    """`rescored` has the same cases under today's rules. If any differs, the version stays."""
    pairs = zip(results.cases, rescored, strict=True)
    if corrected := sorted(old.name for old, new in pairs if _summary(old) != _summary(new)):
        what = f"in the {side} with a result that ruleset {RULESET_VERSION} corrects"
        return replace(results, notes=listing(what, corrected))
    note = (
        f"The {side} is from ruleset {results.ruleset_version}. Its answers were scored again "
        f"under ruleset {RULESET_VERSION}, and every result is the same."
    )
    return replace(results, ruleset_version=RULESET_VERSION, cases=rescored, notes=[note])


def _summary(case: CaseResult) -> tuple[object, ...]:
    later = [(run.status, run.score, run.critical_failure) for run in case.later]
    counts = case.runs, case.passes, case.errors, case.critical_failures
    return case.status, case.score, counts, later
