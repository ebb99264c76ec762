"""The figures by which a run is followed over time. One that is unknown is left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

from evaluation.comparison.metrics import METRIC, TAG, Rate, label_figures, metric_rows
from evaluation.comparison.results import CaseResult, Results
from evaluation.experiments.thresholds import (
    COST,
    GRADE,
    JUDGE_COST,
    OF_LABELS,
    OF_LATENCY,
    PASS_RATE,
)

FOR_A_TRIAL = (COST, JUDGE_COST, "inputTokens", "outputTokens")
MOST_TAGS = 10_000
MAX_NAME = 200
TRIALS_AN_ERROR = 50
"""With at most one error in so many trials, the missing answers move a rate by two points."""


class Figure(NamedTuple):
    kind: str
    name: str
    """The metric or the tag. It is empty for a figure of the whole run."""
    value: float
    members: int = 0
    """A checksum of the cases that have the tag, which the rubric version leaves out."""


def figures_of(results: Results) -> list[Figure]:
    """They count the trials that got an answer, and are unknown if too many got none."""
    totals = results.totals
    is_whole = results.finished and totals.completed_runs >= totals.total_runs
    is_outage = totals.errored_runs * TRIALS_AN_ERROR > totals.completed_runs
    if not is_whole or is_outage or results.mixture or results.hides_calls:
        return []
    unsure = _short_of_answers(results.checked.cases) if totals.errored_runs else set()
    of_groups = (f for f in _of_groups(results) if (f.kind == TAG, f.name) not in unsure)
    return [*_of_run(results), *of_groups]


def _short_of_answers(cases: Sequence[CaseResult]) -> set[tuple[bool, str]]:
    """The groups with too many errors, each as whether it is a tag, and its name."""
    room = Counter[tuple[bool, str]]()
    for case in cases:
        groups = case.groups
        for is_tag, names in ((True, groups.tags), (False, {*groups.metrics, *groups.counted})):
            for name in names:
                room[is_tag, name] += case.runs - case.errors * TRIALS_AN_ERROR
    return {group for group, left in room.items() if left < 0}


def _of_run(results: Results) -> Iterator[Figure]:
    totals = results.checked.totals
    share = Rate(totals.passed_runs, totals.passed_runs + totals.failed_runs).share
    if share is not None and not results.checks_nothing:
        yield Figure(PASS_RATE, "", share)
    usage = (results.first_usage or results.usage).as_fields()
    trials = results.totals.total_runs - results.totals.errored_runs
    for kind in (*FOR_A_TRIAL, *OF_LATENCY):
        if usage[kind] is not None and trials:
            yield Figure(kind, "", usage[kind] / trials if kind in FOR_A_TRIAL else usage[kind])


def _of_groups(results: Results) -> Iterator[Figure]:
    members, cases = Counter[str](), results.checked.cases
    for case in cases:
        for tag in case.groups.tags:
            members[tag] += crc32(case.name.encode())
    rows = [] if results.checks_nothing else metric_rows(None, results)
    rows = [row for row in rows if row.candidate.answers]
    tags = sorted((row for row in rows if row.kind == TAG), key=lambda row: -row.candidate.answers)
    for _, name, _, rate in tags[:MOST_TAGS]:
        yield Figure(TAG, name, rate.passes / rate.answers, members[name])
    for kind, name, _, rate in rows:
        if kind == METRIC and rate.share is not None and rate.grade is not None:
            yield from (Figure(METRIC, name, rate.share), Figure(GRADE, name, rate.grade))
    for labels in label_figures(cases):
        if (labels.overall.expected or labels.overall.given) and len(labels.group) <= MAX_NAME:
            values = labels.as_fields()
            yield from (Figure(kind, labels.group, values[kind]) for kind in OF_LABELS)
