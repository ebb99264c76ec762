"""What a case's answers add to its metrics and its labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from evaluation.cases.groups import Groups
from evaluation.checks import CheckResult
from evaluation.checks.result import checks_ran, group_of


class Labelled(NamedTuple):
    group: str
    expected: tuple[str, ...]
    given: tuple[str, ...]


class Marks(NamedTuple):
    """Of one answer whose checks ran."""

    failed_metrics: frozenset[str] = frozenset()
    labels: tuple[Labelled, ...] = ()

    @classmethod
    def of(cls, results: Sequence[CheckResult]) -> "Marks | None":
        if not checks_ran(results):
            return None
        failed, labels = set[str](), dict[str, Labelled]()
        for result in results:
            if result.metrics and not result.passed:
                failed.update(result.metrics)
            if result.expected_labels is not None:
                group, given = group_of(result.metrics, result.path), result.given_labels or ()
                labels.setdefault(
                    group, Labelled(group, tuple(result.expected_labels), tuple(given))
                )
        if not (failed or labels):
            return NO_MARKS
        return _shared_marks(frozenset(failed), tuple(labels.values()))


class Tally(NamedTuple):
    metric_passes: tuple[int, ...] = ()
    """For each of the case's metrics, the answers in which all its checks held."""
    labels: tuple[tuple[Labelled, int], ...] = ()

    @classmethod
    def of(cls, groups: Groups, answers: Sequence[tuple[bool, Marks | None]]) -> "Tally":
        """From whether each answer passed, and its marks. One that no check read gave no label."""
        unread = Marks(frozenset(groups.metrics), tuple(Labelled(*e, ()) for e in groups.labels))
        marks = [given or (NO_MARKS if passed else unread) for passed, given in answers]
        passes = (sum(m not in each.failed_metrics for each in marks) for m in groups.metrics)
        labels = Counter(labelled for each in marks for labelled in each.labels)
        return _shared_tally(tuple(passes), tuple(sorted(labels.items())))

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "Tally":
        labels = (
            (Labelled(each["group"], tuple(each["expected"]), tuple(each["given"])), each["runs"])
            for each in fields.get("labelCounts", ())
        )
        return _shared_tally(tuple(fields.get("metricPasses", ())), tuple(labels))

    def as_fields(self) -> dict[str, Any]:
        labels = [
            {"group": group, "expected": list(expected), "given": list(given), "runs": runs}
            for (group, expected, given), runs in self.labels
        ]
        fields = {"metricPasses": list(self.metric_passes), "labelCounts": labels}
        return {name: value for name, value in fields.items() if value}


NO_MARKS, NO_TALLY = Marks(), Tally()
_shared_marks, _shared_tally = lru_cache(maxsize=4096)(Marks), lru_cache(maxsize=4096)(Tally)
