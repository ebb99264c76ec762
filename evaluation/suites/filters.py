"""Choosing some of a suite's cases, for a short run."""

import glob
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from evaluation.cases.case import name_key
from evaluation.comparison.results import PASSED, CaseResult
from evaluation.reports.latest import latest_candidate
from evaluation.suites.suite import Suite


@dataclass(frozen=True)
class Filter:
    """A case must meet one value of each kind that is given."""

    only: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    failed: bool = False
    limit: int | None = None

    def __bool__(self) -> bool:
        return self != Filter()

    def flags(self) -> list[object]:
        return [
            *(word for pattern in self.only for word in ("--only", pattern)),
            *(word for tag in self.tags for word in ("--tag", tag)),
            *["--failed"] * self.failed,
            *["--limit", self.limit] * bool(self.limit),
        ]

    def apply(self, suite: Suite) -> Suite | None:
        """None if no case is left. Thresholds limit the whole suite, so they are dropped."""
        if not self:
            return suite
        whole = suite.pending.cases
        cases = list(whole)
        if self.only:
            named = {name for pattern in self.only for name in _named(pattern, suite)}
            cases = [case for case in cases if case.name in named]
        if self.tags:
            cases = [case for case in cases if set(self.tags) & set(case.groups.tags)]
        if self.failed:
            failed = _failed_last(suite)
            cases = [case for case in cases if case.name in failed]
        if not (names := {case.name for case in cases[: self.limit]}):
            return None
        unlimited = suite.experiment.replace(thresholds=None)
        return replace(suite.only(names), partial_of=len(whole), experiment=unlimited)

    def unmatched(self, suites: list[Suite]) -> list[str]:
        """The patterns and tags that fit no case at all, as a misspelt one would."""
        tags = {tag for suite in suites for case in suite.pending.cases for tag in case.groups.tags}
        return [
            *(f"--only {p}" for p in self.only if not any(_named(p, suite) for suite in suites)),
            *(f"--tag {tag}" for tag in self.tags if tag not in tags),
        ]


def _named(pattern: str, suite: Suite) -> list[str]:
    """The case of that very name, or else those that the pattern fits or is a part of."""
    key = name_key(pattern)
    names = {name_key(case.name): case.name for case in suite.pending.cases}
    if key in names:
        return [names[key]]
    wild = key if glob.has_magic(key) else f"*{key}*"
    return [name for each, name in names.items() if key and fnmatchcase(each, wild)]


def _failed_last(suite: Suite) -> set[str]:
    latest = latest_candidate(suite.path.parent, suite.name)
    cases = latest.results.cases if latest else ()
    return {case.name for case in cases if _did_not_pass(case)}


def _did_not_pass(case: CaseResult) -> bool:
    return any(run.status != PASSED for run in (case.run(0), *case.later))
