"""What a case's checks found: their failures and violations, and the metrics and labels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from math import fsum
from operator import add
from statistics import fmean
from typing import Any, NamedTuple

from evaluation.cases.groups import Groups
from evaluation.checks import CHECK_TYPES, CheckResult, ExpectedField, ForbiddenClaim, RequiredFact
from evaluation.checks.result import ELSEWHERE, checks_ran, group_of
from evaluation.checks.typography import normalise
from evaluation.common.digests import digest
from evaluation.common.text import clip
from evaluation.common.values import nfc

_LABELS = {kind.type: kind.label for kind in (ExpectedField, RequiredFact, ForbiddenClaim)}
_LABEL_LENGTH = 120
_GRADED = ("python", "records", "set")
# A result lacks the options that these are built from.
_BY_TARGET = ("date", "finalAnswer", "records", "set", "toolCalls")


class FailedCheck(NamedTuple):
    key: str
    """A key that is the same for every spelling of the check."""
    label: str
    critical: bool
    failures: int = 1


class CheckCounts(NamedTuple):
    """How often a case's checks failed. One that is not in `failed` held whenever they ran."""

    failed: tuple[FailedCheck, ...] = ()
    unchecked: int = 0
    """The answers that no check could read, in which none held."""
    checks: int = 0
    """How many checks the case has, which is known only when one of them failed."""

    def holds(self, key: str | None, answers: int) -> int:
        return answers - self.unchecked - sum(c.failures for c in self.failed if c.key == key)


ALL_HELD = CheckCounts()
# Cases tend to fail alike, so equal counts share one object.
shared_counts = lru_cache(maxsize=4096)(CheckCounts)


class WorseCheck(NamedTuple):
    key: str | None
    """None stands for all the checks that had held, when answers could no longer be read."""
    label: str
    critical: bool
    baseline_holds: int
    candidate_holds: int


class Violation(NamedTuple):
    """A critical check that an answer is known to break, as opposed to one that it hid from."""

    key: str
    label: str
    elsewhere: bool = False
    """Whether it was found outside the part that the check tests, which could not be read."""


class Labelled(NamedTuple):
    group: str
    expected: tuple[str, ...]
    given: tuple[str, ...]


class FieldCount(NamedTuple):
    """How often one field of a `records` check was right, expected and given."""

    group: str
    name: str
    right: int
    expected: int
    given: int


class Marks(NamedTuple):
    """The metrics that one answer failed, and the labels that it gave."""

    failed_metrics: frozenset[str] = frozenset()
    labels: tuple[Labelled, ...] = ()
    fields: tuple[FieldCount, ...] = ()
    credit: tuple[tuple[str, float], ...] = ()
    """How far a metric's grade is above the 1 of a pass or the 0 of a failure, where it is not."""

    @classmethod
    def of(cls, results: Sequence[CheckResult]) -> "Marks | None":
        if not checks_ran(results):
            return None
        failed, labels = set[str](), list[Labelled]()
        fields, graded = list[FieldCount](), set[str]()
        for result in results:
            if result.metrics and not result.passed:
                failed.update(result.metrics)
            if result.metrics and result.type in _GRADED:
                graded.update(result.metrics)
            if result.fields:
                group = group_of(result.metrics, result.path)
                fields += [
                    FieldCount(group, name, each["right"], each["expected"], each["given"])
                    for name, each in result.fields.items()
                ]
            if result.expected_labels is not None:
                group, given = group_of(result.metrics, result.path), result.given_labels or ()
                labels.append(Labelled(group, tuple(result.expected_labels), tuple(given)))
        if not (failed or labels or fields or graded):
            return NO_MARKS
        above = ((name, _mean_grade(results, name) - (name not in failed)) for name in graded)
        credit = tuple(sorted(each for each in above if each[1]))
        return _shared_marks(frozenset(failed), tuple(labels), tuple(fields), credit)


def _mean_grade(results: Sequence[CheckResult], metric: str) -> float:
    own = (result for result in results if metric in (result.metrics or ()))
    return fmean(r.passed if r.grade is None or r.negate else r.grade for r in own)


class Tally(NamedTuple):
    metric_passes: tuple[int, ...] = ()
    """For each of the case's metrics, the answers in which all its checks held."""
    labels: tuple[tuple[Labelled, int], ...] = ()
    fields: tuple[FieldCount, ...] = ()
    metric_credit: tuple[float, ...] = ()
    """For each metric, what the sum of its grades adds to its passes. Empty if none adds any."""

    @classmethod
    def of(cls, groups: Groups, answers: Sequence[tuple[bool, Marks | None]]) -> "Tally":
        """Adds up each answer's pass and marks. An answer that no check read gave no label."""
        unread = Marks(
            frozenset(groups.metrics),
            tuple(Labelled(*each, ()) for each in groups.labels),
            tuple(FieldCount(group, name, 0, count, 0) for group, name, count in groups.fields),
        )
        marks = [given or (NO_MARKS if passed else unread) for passed, given in answers]
        passes = (sum(m not in each.failed_metrics for each in marks) for m in groups.metrics)
        labels = Counter(labelled for each in marks for labelled in each.labels)
        fields = summed(count for each in marks for count in each.fields) if groups.fields else ()
        credit: tuple[float, ...] = ()
        if given := [dict(each.credit) for each in marks if each.credit]:
            credit = tuple(round(fsum(each.get(m, 0) for each in given), 9) for m in groups.metrics)
        return _shared_tally(tuple(passes), tuple(sorted(labels.items())), fields, credit)

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "Tally":
        labels = (
            (Labelled(each["group"], tuple(each["expected"]), tuple(each["given"])), each["runs"])
            for each in fields.get("labelCounts", ())
        )
        counts = (
            FieldCount(str(group), str(name), *map(int, rest))
            for group, name, *rest in fields.get("fieldCounts", ())
        )
        passes, credit = fields.get("metricPasses", ()), map(float, fields.get("metricCredit", ()))
        return _shared_tally(tuple(passes), tuple(labels), tuple(counts), tuple(credit))

    def as_fields(self) -> dict[str, Any]:
        labels = [
            {"group": group, "expected": list(expected), "given": list(given), "runs": runs}
            for (group, expected, given), runs in self.labels
        ]
        fields = {
            "metricPasses": list(self.metric_passes),
            "metricCredit": list(self.metric_credit),
            "labelCounts": labels,
            "fieldCounts": [list(each) for each in self.fields],
        }
        return {name: value for name, value in fields.items() if value}


def summed(counts: Iterable[FieldCount]) -> tuple[FieldCount, ...]:
    """One count for each field."""
    totals = defaultdict[tuple[str, str], list[int]](lambda: [0, 0, 0])
    for group, name, *figures in counts:
        totals[group, name] = list(map(add, totals[group, name], figures))
    return tuple(FieldCount(*field, *totals[field]) for field in sorted(totals))


NO_MARKS, NO_TALLY = Marks(), Tally()
_shared_marks, _shared_tally = lru_cache(maxsize=4096)(Marks), lru_cache(maxsize=4096)(Tally)


def counts_of_failure(results: Sequence[CheckResult]) -> CheckCounts:
    """The counts of one answer that the checks failed."""
    if not checks_ran(results):
        return shared_counts((), 1, 0)
    found = keyed(result for result in results if not result.passed)
    failed = tuple(FailedCheck(key, label_of(result), result.critical) for key, result in found)
    return shared_counts(failed, 0 if failed else 1, len(results))


def violations_in(results: Sequence[CheckResult]) -> tuple[Violation, ...]:
    found = keyed(result for result in results if result.critical and result.violated)
    return merged(Violation(key, label_of(r), r.finding == ELSEWHERE) for key, r in found)


def merged(violations: Iterable[Violation]) -> tuple[Violation, ...]:
    """Each violation once, in an order that does not depend on the order of the answers."""
    return _shared_violations(tuple(sorted(set(violations))))


@lru_cache(maxsize=4096)
def _shared_violations(violations: tuple[Violation, ...]) -> tuple[Violation, ...]:
    return violations


def keyed(results: Iterable[CheckResult]) -> Iterator[tuple[str, CheckResult]]:
    seen = Counter[tuple[str, ...]]()
    for result in results:
        # Two checks can differ only in an option that results leave out, such as a tolerance.
        seen[identity := _identity(result)] += 1
        yield digest([identity, seen[identity]])[:8], result


def label_of(result: CheckResult) -> str:
    if result.type in _LABELS:
        return f"{_LABELS[result.type]} '{clip(result.target, _LABEL_LENGTH)}'"
    return result.target


def added_up(runs: Sequence[CheckCounts | None]) -> CheckCounts | None:
    """Adds up the counts of several runs. None stands for a failure whose checks are unknown."""
    known = [run for run in runs if run is not None]
    if len(known) < len(runs):
        return None
    if len(known) < 2:
        return known[0] if known else ALL_HELD
    failures = Counter(check.key for run in known for check in run.failed)
    named = {check.key: check for run in known for check in run.failed}
    failed = tuple(named[key]._replace(failures=failures[key]) for key in sorted(named))
    return shared_counts(failed, sum(r.unchecked for r in known), max(r.checks for r in known))


def worse_checks(
    old: CheckCounts | None, old_answers: int, new: CheckCounts | None, new_answers: int
) -> tuple[WorseCheck, ...]:
    """The checks that hold in a smaller share of the answers, critical ones first."""
    if old is None or new is None or new == ALL_HELD:
        return ()
    checks: dict[str | None, tuple[str, bool]] = {}
    if new.unchecked and (not old.failed or old.checks > len(old.failed)):
        checks[None] = "every check, as the answer could not be read", False
    for check in new.failed if checks else (*old.failed, *new.failed):
        checks[check.key] = check.label, check.critical
    changes = (
        WorseCheck(key, *named, old.holds(key, old_answers), new.holds(key, new_answers))
        for key, named in checks.items()
    )
    worse = (c for c in changes if c.candidate_holds * old_answers < c.baseline_holds * new_answers)
    return tuple(sorted(worse, key=lambda check: not check.critical))


def _identity(result: CheckResult) -> tuple[str, ...]:
    """Works out `Check.identity` from a result, so that it serves for those of every release."""
    if result.type in _BY_TARGET:
        return result.type, result.target
    if kind := CHECK_TYPES.get(result.type):
        spec = {kind.value_key: result.expected, "path": result.path, "negate": result.negate}
        return kind(spec).identity
    return result.type, (nfc if result.type == ExpectedField.type else normalise)(result.target)
