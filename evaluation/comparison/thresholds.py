"""A run's figures, held against its thresholds."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from evaluation.comparison.gate import Verdict
from evaluation.comparison.metrics import METRIC, Rate, rates
from evaluation.comparison.results import Results, Totals, as_number, run_fault
from evaluation.experiments.thresholds import AVERAGE_SCORE, OF_USAGE, PASS_RATE


class Threshold(NamedTuple):
    metric: str
    tag: str | None
    min: float | None
    max: float | None
    value: float | None

    @property
    def met(self) -> bool | None:
        """None when the figure is unknown."""
        if self.value is None:
            return None
        return (self.min or 0) <= self.value and (self.max is None or self.value <= self.max)

    @property
    def status(self) -> str:
        return {True: "MET", False: "MISSED", None: "UNKNOWN"}[self.met]

    @property
    def demand(self) -> str:
        limits = {"at least": self.min, "at most": self.max}
        said = " and ".join(
            f"{how} {limit:g}" for how, limit in limits.items() if limit is not None
        )
        return f"{self.metric}{f' of the tag {self.tag}' if self.tag else ''} {said}"

    @property
    def figure(self) -> str:
        """Never rounded to the very limit that it misses."""
        if self.value is None:
            return "unknown"
        short = f"{self.value:.0f}" if self.value >= 1000 else f"{self.value:.4g}"
        return str(self.value) if self._replace(value=float(short)).met != self.met else short

    def as_fields(self) -> dict[str, Any]:
        return self._asdict() | {"met": self.met}


def held_to_thresholds(results: Results) -> list[Threshold]:
    """Every figure of an incomplete run is unknown, since the rest could move it either way."""
    whole = not run_fault(results)
    return [
        Threshold(
            *(given["metric"], given.get("tag"), given.get("min"), given.get("max")),
            _figure(results, given) if whole else None,
        )
        for given in results.thresholds
    ]


def threshold_verdict(thresholds: Sequence[Threshold], otherwise: Any) -> Any:
    """`otherwise` is the verdict without them, or None."""
    met = {threshold.met for threshold in thresholds}
    if False in met or otherwise is Verdict.REGRESSED:
        return Verdict.REGRESSED
    return Verdict.NO_VERDICT if None in met else otherwise


def threshold_reasons(results: Results, thresholds: Sequence[Threshold]) -> list[str]:
    if not thresholds or run_fault(results):
        return []
    causes = dict.fromkeys(("cost", "judgeCost"), " It takes pricing, and every answer's tokens.")
    return [
        f"A threshold was missed: {each.demand}. It is {each.figure}."
        if each.met is False
        else f"A threshold's figure is unknown: {each.demand}.{causes.get(each.metric, '')}"
        for each in thresholds
        if not each.met
    ]


def _figure(results: Results, threshold: Mapping[str, Any]) -> float | None:
    metric, tag = threshold["metric"], threshold.get("tag")
    if metric in OF_USAGE:
        return (results.first_usage or results.usage).as_fields()[metric]
    cases = [case for case in results.cases if tag is None or tag in case.groups.tags]
    totals = Totals.of(cases, results.repeats)
    if metric == AVERAGE_SCORE:
        return as_number(totals.average_score)
    if metric == PASS_RATE:
        return Rate(totals.passed_runs, totals.completed_runs).share
    return rates(cases, {}).get((METRIC, metric), Rate(0, 0)).share
