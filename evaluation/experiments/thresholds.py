"""Thresholds: limits that a run must meet, by itself, or beside its baseline."""

import math
from collections.abc import Collection, Container, Iterator, Sequence
from typing import Annotated

from evaluation.cases.groups import Groups
from evaluation.checks.custom import BUILT_IN_METRICS
from evaluation.common.errors import suggest
from evaluation.common.specs import Spec, about
from evaluation.common.text import clip

PASS_RATE, AVERAGE_SCORE = "passRate", "averageScore"
COST, JUDGE_COST, MODEL_CALLS = "cost", "judgeCost", "modelCalls"
OF_SPENDING = (COST, "inputTokens", "outputTokens", MODEL_CALLS)
OF_LATENCY = ("latencyP50Ms", "latencyP95Ms")
OF_USAGE = (*OF_SPENDING, JUDGE_COST, *OF_LATENCY)
_MOST_INCREASE = 10
GRADE = "grade"
OF_LABELS = ("f1", "precision", "recall", "macroF1")


class Threshold(Spec, frozen=True):
    noun = "Threshold"

    metric: Annotated[str, about(f"A check's `metric`, or one of {', '.join(BUILT_IN_METRICS)}.")]
    tag: Annotated[str | None, about("Counts only the cases with this tag.")] = None
    min: Annotated[float | None, about("The least that the figure may be.", ge=0)] = None
    max: Annotated[float | None, about("The most that the figure may be.", ge=0)] = None
    max_increase: Annotated[
        float | None,
        about("How far it may rise above the baseline's figure, where 0.2 is 20%.", ge=0),
    ] = None
    figure: Annotated[
        str | None,
        about(
            "What to limit of a check's metric, if not its pass rate.", choices=(*OF_LABELS, GRADE)
        ),
    ] = None

    def conflicts(self, faulty: Container[str]) -> Iterator[tuple[str, str]]:
        if self.figure is not None and self.metric in BUILT_IN_METRICS:
            yield "figure", f"{self.metric} is one figure. Name a check's metric, or remove this."
        if self.tag is not None and self.metric in OF_USAGE:
            yield "tag", f"{self.metric} is known only for the whole run. Remove the tag."
        if not faulty and (fault := self._limit_fault()):
            yield "", fault

    def implies(self, other: "Threshold") -> bool:
        """Whether a run that meets this one must meet the other too."""
        ceilings = (self.max, other.max), (self.max_increase, other.max_increase)
        return (
            (self.metric, self.tag, self.figure) == (other.metric, other.tag, other.figure)
            and (self.min or 0) >= (other.min or 0)
            and all(old is None or (new is not None and new <= old) for new, old in ceilings)
        )

    def _limit_fault(self) -> str | None:
        limits = [limit for limit in (self.min, self.max) if limit is not None]
        most = math.inf if self.metric in OF_USAGE else 100 if self.metric == AVERAGE_SCORE else 1
        if self.max_increase is not None:
            if self.metric not in OF_USAGE:
                return f"maxIncrease is for {', '.join(OF_USAGE)}. Give this metric a min."
            if self.max_increase >= _MOST_INCREASE:
                return f"maxIncrease is a share, below {_MOST_INCREASE}. Write 0.2 for 20%."
            if not limits:
                return None
        if not limits:
            return f"It needs a min or a max{', or a maxIncrease' if most == math.inf else ''}."
        if max(limits) > most:
            advice = " Write 0.9 for 90%." if most == 1 else ""
            return f"{clip(self.metric)} goes from 0 to {most}.{advice}"
        if limits != sorted(limits):
            return "min is above max, so no run can meet it."
        if not self.min and (self.max is None or self.max >= most):
            return "Every run meets it. Raise min or lower max."
        return None


def limit_latency(thresholds: Sequence[Threshold] | None) -> bool:
    """Only such a run keeps its calls out of a server's queue, and so has a true latency."""
    return any(each.metric in OF_LATENCY for each in thresholds or ())


def unknown_names(thresholds: Sequence[Threshold] | None, cases: Collection[Groups]) -> list[str]:
    """A threshold on a metric or a tag that no case has would guard nothing."""
    metrics = {*BUILT_IN_METRICS, *(name for groups in cases for name in groups.metrics)}
    tags = {tag for groups in cases for tag in groups.tags}
    faults = []
    for number, threshold in enumerate(thresholds or (), 1):
        metric, tag = threshold.metric, threshold.tag
        if metric not in metrics:
            hint = suggest(metric, metrics) or f" The metrics are {', '.join(sorted(metrics))}."
            fault = f"No check has the metric '{clip(metric)}'.{hint}"
        elif tag is not None and tag not in tags:
            fault = f"No enabled case has the tag '{clip(tag)}'.{suggest(tag, tags)}"
        elif tag and not any(
            tag in g.tags and metric in (*BUILT_IN_METRICS, *g.metrics) for g in cases
        ):
            fault = f"No case has both the metric '{metric}' and the tag '{tag}'."
        elif threshold.figure in OF_LABELS and not any(
            metric in g.counted and (tag is None or tag in g.tags) for g in cases
        ):
            fault = (
                f"The metric '{metric}' has no {threshold.figure}. That takes a records check, a "
                "set check, or a finalAnswer check of a choice or a text."
            )
        else:
            continue
        faults.append(f"Threshold {number}: {fault}")
    return faults
