"""The pass rate of each metric and each tag, beside the baseline's."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from evaluation.common.phrases import percent
from evaluation.comparison.results import CaseResult, Results

METRIC, TAG = "metric", "tag"


class Rate(NamedTuple):
    passes: int
    answers: int

    @property
    def share(self) -> float | None:
        return self.passes / self.answers if self.answers else None

    def __str__(self) -> str:
        return percent(self.share) if self.share is not None else "none"

    def as_fields(self) -> dict[str, Any]:
        return {"rate": self.share, **self._asdict()}


class Row(NamedTuple):
    kind: str
    name: str
    baseline: Rate | None
    candidate: Rate

    @property
    def change(self) -> float:
        """In points. It is 0 when either side is unknown."""
        before, after = self.baseline and self.baseline.share, self.candidate.share
        return 0 if before is None or after is None else 100 * (after - before)


def metric_rows(baseline: Results | None, candidate: Results) -> list[Row]:
    """Tags change freely, so today's are laid over both sides."""
    tags = {case.name: case.groups.tags for case in candidate.cases if case.groups.tags}
    new = rates(candidate.cases, tags)
    old = rates(baseline.cases, tags) if baseline and new else {}
    return [Row(*key, old.get(key), new[key]) for key in sorted(new)]


def rates(
    cases: Iterable[CaseResult], tags: Mapping[str, Sequence[str]]
) -> dict[tuple[str, str], Rate]:
    """Over the runs that got an answer. `tags` are by the name of their case."""
    passes, answers = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for case in cases:
        for tag in tags.get(case.name, ()):
            passes[TAG, tag] += case.passes
            answers[TAG, tag] += case.answers
        for metric, count in zip(case.groups.metrics, case.tally.metric_passes, strict=False):
            passes[METRIC, metric] += count
            answers[METRIC, metric] += case.answers
    return {key: Rate(passes[key], answers[key]) for key in answers}
