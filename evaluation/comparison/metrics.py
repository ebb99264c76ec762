"""A run's figures: rates by metric and tag, precision and recall by label, and thresholds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import Any, NamedTuple

from evaluation.checks.typography import label_key
from evaluation.common.phrases import grades, percent
from evaluation.common.specs import fields_of
from evaluation.comparison.checks import FieldCount, Labelled, summed
from evaluation.comparison.gate import Verdict
from evaluation.comparison.grades import COMPARED
from evaluation.comparison.results import CaseResult, Results, Totals, as_number, run_fault
from evaluation.comparison.spending import Change, Spending, why_unknown
from evaluation.experiments.thresholds import (
    AVERAGE_SCORE,
    COST,
    GRADE,
    OF_LABELS,
    OF_LATENCY,
    OF_USAGE,
    PASS_RATE,
    Threshold,
)

METRIC, TAG = "metric", "tag"
CONFUSIONS_KEPT = 20
_MOST_PAIRS = 9  # with more, an answer does not show which label was taken for which


class Rate(NamedTuple):
    passes: int
    answers: int
    credit: float = 0
    """What the sum of its grades adds to its passes."""

    @property
    def grade(self) -> float | None:
        """The mean grade."""
        return round((self.passes + self.credit) / self.answers, COMPARED) if self.answers else None

    @property
    def share(self) -> float | None:
        return self.passes / self.answers if self.answers else None

    def __str__(self) -> str:
        return percent(self.share) if self.share is not None else "none"

    def as_fields(self) -> dict[str, Any]:
        grade = {"grade": self.grade} if self.credit else {}
        return {"rate": self.share, "passes": self.passes, "answers": self.answers, **grade}


class Row(NamedTuple):
    kind: str
    name: str
    baseline: Rate | None
    candidate: Rate

    @property
    def change(self) -> float:
        """The change in points. It is 0 when either side is unknown."""
        before, after = self.baseline and self.baseline.share, self.candidate.share
        return 0 if before is None or after is None else 100 * (after - before)

    @property
    def grades(self) -> list[str]:
        """Each side's mean grade, if either has partial credit."""
        sides = [rate for rate in (self.baseline, self.candidate) if rate and rate.answers]
        return grades(*(r.grade or 0 for r in sides)) if any(r.credit for r in sides) else []

    def candidate_fields(self) -> dict[str, Any]:
        return {"kind": self.kind, "name": self.name, **self.candidate.as_fields()}


def metric_rows(baseline: Results | None, candidate: Results) -> list[Row]:
    """Tags change freely, so today's are laid over both sides."""
    tags = {case.name: case.groups.tags for case in candidate.cases if case.groups.tags}
    new = rates(candidate.checked.cases, tags)
    old = rates(baseline.checked.cases, tags) if baseline and new else {}
    return [Row(*key, old.get(key), new[key]) for key in sorted(new)]


def rates(
    cases: Iterable[CaseResult], tags: Mapping[str, Sequence[str]]
) -> dict[tuple[str, str], Rate]:
    """The pass rates over the runs that got an answer. `tags` are by the name of their case."""
    passes, answers = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    credit = defaultdict[tuple[str, str], float](float)
    for case in cases:
        for metric, more in zip(case.groups.metrics, case.tally.metric_credit, strict=False):
            credit[METRIC, metric] += more
        for tag in tags.get(case.name, ()):
            passes[TAG, tag] += case.passes
            answers[TAG, tag] += case.answers
        for metric, count in zip(case.groups.metrics, case.tally.metric_passes, strict=False):
            passes[METRIC, metric] += count
            answers[METRIC, metric] += case.answers
    return {key: Rate(passes[key], answers[key], credit[key]) for key in answers}


class LabelRow(NamedTuple):
    """How often one label was right, expected and given. A share of nothing counts as 0."""

    label: str
    right: int
    expected: int
    given: int

    @property
    def precision(self) -> float:
        return self.right / (self.given or 1)

    @property
    def recall(self) -> float:
        return self.right / (self.expected or 1)

    @property
    def f1(self) -> float:
        return 2 * self.right / (self.expected + self.given or 1)

    def as_fields(self) -> dict[str, Any]:
        shares = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        return {"label": self.label, **shares, "expected": self.expected, "given": self.given}


class Confusion(NamedTuple):
    expected: str | None
    given: str | None
    runs: int


class LabelFigures(NamedTuple):
    group: str
    rows: list[LabelRow]
    """One row for each label that some case expects."""
    overall: LabelRow
    """The figures over every label, so one that no case expects costs precision."""
    confusions: list[Confusion]
    kind: str = "labels"
    """It is "fields" if the rows are the fields of records."""

    @property
    def macro_f1(self) -> float:
        return fmean(row.f1 for row in self.rows) if self.rows else 0

    @property
    def worst(self) -> list[LabelRow]:
        return sorted(self.rows, key=lambda row: (row.f1, -row.expected))

    def as_fields(self) -> dict[str, Any]:
        return {
            "group": self.group,
            "precision": self.overall.precision,
            "recall": self.overall.recall,
            "f1": self.overall.f1,
            "macroF1": self.macro_f1,
            "labels": [row.as_fields() for row in self.rows],
            "confusions": [confusion._asdict() for confusion in self.confusions],
        }


def label_figures(cases: Iterable[CaseResult]) -> list[LabelFigures]:
    groups: dict[str, Counter[Labelled]] = defaultdict(Counter)
    fields: dict[str, list[FieldCount]] = defaultdict(list)
    for case in cases:
        for labelled, runs in case.tally.labels:
            groups[labelled.group][labelled] += runs
        for count in case.tally.fields:
            fields[count.group].append(count)
    return [
        _figures(name, groups[name], summed(fields[name])) for name in sorted({*groups, *fields})
    ]


def _figures(
    group: str, answers: Mapping[Labelled, int], fields: Sequence[FieldCount]
) -> LabelFigures:
    known = {label for labelled in answers for label in labelled.expected}
    spellings = {label_key(label): label for label in sorted(known)}
    right, expected, given = Counter[str](), Counter[str](), Counter[str]()
    confusions = Counter[tuple[str | None, str | None]]()

    def spelt(label: str, wanted: set[str]) -> str:
        """A wrong label counts under the spelling that other cases expect, and stays wrong."""
        other = label if label in known else spellings.get(label_key(label), label)
        return label if other in wanted else other

    for labelled, runs in sorted(answers.items()):
        wanted = set(labelled.expected)
        gave = {spelt(label, wanted) for label in labelled.given}
        # An unread answer stands for all its case's checks, so it may miss one label twice.
        counts = (right, wanted & gave), (expected, labelled.expected), (given, gave)
        for counter, labels in counts:
            for label in labels:
                counter[label] += runs
        missed, extra = _or_none(wanted - gave), _or_none(gave - wanted)
        if wanted != gave and len(missed) * len(extra) <= _MOST_PAIRS:
            confusions.update(dict.fromkeys(product(missed, extra), runs))
    for field in fields:
        right[field.name] += field.right
        expected[field.name] += field.expected
        given[field.name] += field.given
    known.update(field.name for field in fields if field.expected)
    return LabelFigures(
        group,
        [LabelRow(label, right[label], expected[label], given[label]) for label in sorted(known)],
        LabelRow(group, right.total(), expected.total(), given.total()),
        [Confusion(*pair, runs) for pair, runs in confusions.most_common(CONFUSIONS_KEPT)],
        "labels" if answers else "fields",
    )


def _or_none(labels: set[str]) -> Sequence[str | None]:
    return sorted(labels) if labels else [None]


class HeldThreshold(Threshold, frozen=True):
    """A threshold with the figure that a run has for it."""

    value: float | None = None
    baseline_value: float | None = None
    """With `max_increase`, this and `value` are the two sides' figures for one trial."""

    @property
    def change(self) -> Change:
        return Change(self.metric, self.baseline_value, self.value)

    @property
    def approval_helps(self) -> bool:
        """Whether the run would meet it, once it was the baseline itself."""
        return bool(self.met) or (self.max_increase is not None and self.value is not None)

    @property
    def met(self) -> bool | None:
        """Whether the figure is within the limits, or None if it is unknown."""
        if self.value is None:
            return None
        if self.max_increase is not None:
            if self.baseline_value is None:
                return None
            return (share := self.change.share) is not None and share <= self.max_increase
        return (self.min or 0) <= self.value and (self.max is None or self.value <= self.max)

    @property
    def status(self) -> str:
        return {True: "MET", False: "MISSED", None: "UNKNOWN"}[self.met]

    @property
    def demand(self) -> str:
        if self.max_increase is not None:
            return f"{self.metric} at most {100 * self.max_increase:g}% above the baseline"
        limits = {"at least": self.min, "at most": self.max}
        said = " and ".join(
            f"{how} {limit:g}" for how, limit in limits.items() if limit is not None
        )
        name = f"{self.figure} of {self.metric}" if self.figure else self.metric
        return f"{name}{f' of the tag {self.tag}' if self.tag else ''} {said}"

    @property
    def value_text(self) -> str:
        """The value as text, which is never rounded to the very limit that it misses."""
        if self.value is None:
            return "unknown"
        if self.max_increase is not None:
            each = "" if self.metric in OF_LATENCY else " for a case"
            return f"{self.change.spelt(self.max_increase)}{each}"
        short = f"{self.value:.0f}" if self.value >= 1000 else f"{self.value:.4g}"
        return str(self.value) if self.replace(value=float(short)).met != self.met else short

    @property
    def finding(self) -> str:
        is_change = self.max_increase is not None and self.value is not None
        return f"It {'went' if is_change else 'is'} {self.value_text}."

    def as_fields(self) -> dict[str, Any]:
        return dict.fromkeys(fields_of(HeldThreshold)) | super().as_fields() | {"met": self.met}


def held_to_thresholds(results: Results, spending: Spending | None = None) -> list[HeldThreshold]:
    """Every figure of an incomplete run is unknown, since the rest could move it either way.

    `spending` compares the run with its baseline. Without one there is no increase to limit, so
    such a limit is listed only if the run lacks the figure that a baseline would need.
    """
    whole, held = not run_fault(results), []
    for each in results.thresholds:
        value = _figure(results, each) if whole else None
        if each.min is not None or each.max is not None:
            held.append(
                HeldThreshold(
                    each.metric, each.tag, each.min, each.max, figure=each.figure, value=value
                )
            )
        if each.max_increase is not None and (spending or value is None):
            _, old, new = spending.of(each.metric) if spending and whole else Change(each.metric)
            rise = HeldThreshold(each.metric, max_increase=each.max_increase)
            held.append(rise.replace(baseline_value=old, value=new))
    return [_in_doubt(each) if each.met and _is_hidden(each, spending) else each for each in held]


def _is_hidden(threshold: HeldThreshold, spending: Spending | None) -> bool:
    is_cost = threshold.metric == COST
    return is_cost and spending is not None and spending.shift.hides(threshold.max_increase)


def _in_doubt(threshold: HeldThreshold) -> HeldThreshold:
    """A rise keeps the candidate's own figure, since an approval would settle it."""
    is_rise = threshold.max_increase is not None
    return threshold.replace(baseline_value=None) if is_rise else threshold.replace(value=None)


def awaiting_baseline(results: Results) -> list[str]:
    """Names the limits that a run with no baseline was not held to."""
    names = dict.fromkeys(t.metric for t in results.thresholds if t.max_increase is not None)
    return [f"With no baseline, no maxIncrease applies: {', '.join(names)}."] if names else []


def threshold_verdict(
    thresholds: Sequence[HeldThreshold], otherwise: Verdict | None
) -> Verdict | None:
    """Combines the thresholds with `otherwise`, which is the verdict without them, if any."""
    met = {threshold.met for threshold in thresholds}
    if False in met or otherwise is Verdict.REGRESSED:
        return Verdict.REGRESSED
    return Verdict.NO_VERDICT if None in met else otherwise


def threshold_reasons(
    results: Results, thresholds: Sequence[HeldThreshold], spending: Spending | None = None
) -> list[str]:
    if not thresholds or run_fault(results):
        return []
    return [
        f"A threshold was missed: {each.demand}. {each.finding}"
        if each.met is False
        else f"A threshold's figure is unknown: {each.demand}. "
        f"{_cause(results, each, spending)}".rstrip()
        for each in thresholds
        if not each.met
    ]


def _cause(results: Results, threshold: HeldThreshold, spending: Spending | None) -> str:
    if threshold.figure in OF_LABELS:
        return "Nothing was expected, and nothing was given."
    if threshold.value is None and _figure(results, threshold) is None:
        return why_unknown(results, threshold.metric)
    if spending and _is_hidden(threshold, spending):
        return str(spending.shift)
    return "The baseline has no such figure for these cases. Approve a run that has."


def _figure(results: Results, threshold: Threshold) -> float | None:
    metric, tag = threshold.metric, threshold.tag
    if metric in OF_USAGE:
        return (results.first_usage or results.usage).as_fields()[metric]
    cases = [case for case in results.checked.cases if tag is None or tag in case.groups.tags]
    totals = Totals.of(cases, results.repeats)
    if metric == AVERAGE_SCORE:
        return as_number(totals.average_score)
    if metric == PASS_RATE:
        return Rate(totals.passed_runs, totals.completed_runs).share
    if threshold.figure in OF_LABELS:
        found = next((each for each in label_figures(cases) if each.group == metric), None)
        known = found and (found.overall.expected or found.overall.given)
        return round(found.as_fields()[threshold.figure], 12) if found and known else None
    rate = rates(cases, {}).get((METRIC, metric), Rate(0, 0))
    return rate.grade if threshold.figure == GRADE else rate.share
