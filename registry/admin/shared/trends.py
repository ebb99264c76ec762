"""How a trend's figures are named and spelt, and its points are drawn."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from evaluation.common.phrases import counted, grades, money, percent
from evaluation.comparison.metrics import METRIC, TAG
from evaluation.experiments.thresholds import COST, GRADE, JUDGE_COST, PASS_RATE
from registry.admin.shared.pages import page_of
from registry.admin.shared.plots import Dot, Mark, Scale, plot
from registry.queries.branches import MAIN
from registry.queries.trends import Experiments, Point, trends
from registry.templatetags.workspace import commit_url, tone, words

SMALL_PLOT_POINTS = 30
LANES = NO_FIGURE, APPROVED, NEW_MODEL, NEW_RUBRIC, COMMIT = (
    "No figure",
    "Approved",
    "New model",
    "New checks",
    "Commit",
)


class Kind(NamedTuple):
    title: str
    spell: Callable[[float], str]
    is_share: bool = True


def _grade(value: float) -> str:
    return grades(value)[0]


def _amount(value: float) -> str:
    return f"{value:,.1f}".removesuffix(".0")


def _money(value: float) -> str:
    return re.sub(r"(\.\d\d\d*?)0+$", r"\1", money(value))


def _ms(value: float) -> str:
    return f"{_amount(value)} ms"


OF_RUN = {
    PASS_RATE: Kind("Pass rate", percent),
    COST: Kind("Cost of one answer", _money, False),
    JUDGE_COST: Kind("Judge's cost for one answer", _money, False),
    "inputTokens": Kind("Input tokens for one answer", _amount, False),
    "outputTokens": Kind("Output tokens for one answer", _amount, False),
    "latencyP50Ms": Kind("Latency p50", _ms, False),
    "latencyP95Ms": Kind("Latency p95", _ms, False),
}
OF_GROUP = {
    METRIC: Kind("Pass rate of the metric", percent),
    GRADE: Kind("Mean grade of", _grade),
    "f1": Kind("F1 of", _grade),
    "macroF1": Kind("Macro F1 of", _grade),
    "precision": Kind("Precision of", _grade),
    "recall": Kind("Recall of", _grade),
    TAG: Kind("Pass rate of the tag", percent),
}
KINDS = OF_RUN | OF_GROUP
# A plot stands beside its branch's standing, which an old point must not seem to contradict.
_PAST = {"HOLDS": "It held", "REGRESSED": "It regressed"}


class Entry(NamedTuple):
    """A point in words."""

    point: Point
    figure: str | None
    why_none: str
    verdict: str
    """The verdict in words, or why there is none."""
    events: list[tuple[str, str]]
    """What happened here, each with the lane that marks it."""

    @classmethod
    def of(cls, point: Point, kind: Kind) -> "Entry":
        batch, reading = point.batch, point.reading
        why_none, ungated = "This figure is not known for it", "Not gated"
        if batch.awaits_verdict:
            why_none, ungated = "A worker has yet to work out its figures", "Verdict to come"
        elif reading and reading.fault:
            why_none = f"It {reading.fault}"
        names = ", ".join(dict.fromkeys(each.name for each in point.approvals))
        events = [
            (APPROVED, names and f"Approved as {names}"),
            (APPROVED, point.new_baseline and "Came with a new baseline"),
            (NEW_MODEL, point.new_model and f"The model changed: {point.new_model}"),
            (NEW_RUBRIC, point.breaks and f"{point.breaks}, so no line leads to it"),
        ]
        return cls(
            point,
            None if point.value is None else kind.spell(point.value),
            why_none,
            words(batch.verdict) if batch.verdict else ungated,
            [(lane, said) for lane, said in events if isinstance(said, str) and said],
        )

    @property
    def notes(self) -> list[str]:
        errors = self.point.batch.errored_runs
        left_out = errors and f"Its figures leave out {counted(errors, 'errored trial')}"
        replayed = self.point.reading and self.point.reading.replayed
        said = [left_out if self.figure else self.why_none, *(event for _, event in self.events)]
        return [f"{each}." for each in (*said, replayed and "It replayed model calls") if each]


def small_plots(lineage: Experiments) -> dict[int, Any]:
    """By workflow, the plot of its main branch's pass rate, if it has one."""
    ended, kind = lineage.ended(MAIN), KINDS[PASS_RATE]
    series = trends([ids[-SMALL_PLOT_POINTS:] for ids in ended.values()], lineage, PASS_RATE)
    return {
        pk: trend_plot([Entry.of(point, kind) for point in points], kind)
        for pk, points in zip(ended, series, strict=True)
        if any(point.value is not None for point in points)
    }


def trend_plot(
    entries: Sequence[Entry], kind: Kind, *, tall: bool = False
) -> dict[str, Any] | None:
    values = [each.point.value for each in entries if each.point.value is not None]
    scale = (Scale.of_shares if kind.is_share else Scale.of_amounts)(values, kind.spell)
    return plot([_dot(each, tall) for each in entries], scale, lanes=LANES, tall=tall)


def _dot(entry: Entry, with_commit: bool) -> Dot:
    point, batch = entry.point, entry.point.batch
    address, look, version = page_of(batch), tone(batch.verdict or ""), batch.prompt_version.version
    verdict = _PAST.get(batch.verdict or "", entry.verdict)
    title = f"{batch}, prompt {version}: {entry.figure or entry.why_none}. {verdict}."
    marks = [Mark(lane, f"{batch}: {said}.", address) for lane, said in entry.events]
    if point.value is None:
        marks.append(Mark(NO_FIGURE, title, address, look))
    if with_commit and batch.commit:
        marks.append(Mark(COMMIT, f"Commit {batch.commit[:10]}", commit_url(batch), "commit"))
    return Dot(point.value, title, address, point.at, version, look, not point.breaks, marks)
