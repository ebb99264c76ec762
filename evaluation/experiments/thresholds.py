"""Limits that a run must meet with or without a baseline, and what can be wrong with them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from evaluation.cases.groups import Groups
from evaluation.checks.table import BUILT_IN_METRICS
from evaluation.common.errors import suggest
from evaluation.common.text import clip
from evaluation.common.values import is_number

PASS_RATE, AVERAGE_SCORE = "passRate", "averageScore"
OF_USAGE = tuple(name for name in BUILT_IN_METRICS if name not in (PASS_RATE, AVERAGE_SCORE))

_KEYS = ("metric", "tag", "min", "max")
_EXAMPLE = "{metric: passRate, min: 0.9}"


def threshold_faults(thresholds: Any) -> list[str]:
    if not isinstance(thresholds, list):
        return [f"Must be a list, such as [{_EXAMPLE}]."]
    numbered = enumerate(thresholds, 1)
    return [f"Threshold {number}: {fault}" for number, each in numbered for fault in _faults(each)]


def unknown_names(thresholds: Sequence[Mapping[str, Any]], cases: Collection[Groups]) -> list[str]:
    """A threshold on a metric or a tag that no case has would guard nothing."""
    metrics = {*BUILT_IN_METRICS, *(name for groups in cases for name in groups.metrics)}
    tags = {tag for groups in cases for tag in groups.tags}
    faults = []
    for number, threshold in enumerate(thresholds, 1):
        metric, tag = threshold["metric"], threshold.get("tag")
        if metric not in metrics:
            hint = suggest(metric, metrics) or f" The metrics are {', '.join(sorted(metrics))}."
            fault = f"No check has the metric '{clip(metric)}'.{hint}"
        elif tag is not None and tag not in tags:
            fault = f"No enabled case has the tag '{clip(tag)}'.{suggest(tag, tags)}"
        elif tag and not any(
            tag in g.tags and metric in (*BUILT_IN_METRICS, *g.metrics) for g in cases
        ):
            fault = f"No case has both the metric '{metric}' and the tag '{tag}'."
        else:
            continue
        faults.append(f"Threshold {number}: {fault}")
    return faults


def _faults(threshold: Any) -> Iterator[str]:
    if not isinstance(threshold, dict) or not isinstance(threshold.get("metric"), str):
        yield f"It needs a metric, as in {_EXAMPLE}."
        return
    for key in [key for key in threshold if key not in _KEYS]:
        yield f"Unknown key '{clip(key)}'.{suggest(key, _KEYS) or ' Use min or max.'}"
    metric, low, high = threshold["metric"], threshold.get("min"), threshold.get("max")
    if not isinstance(threshold.get("tag"), str | None):
        yield "tag must be text."
    elif threshold.get("tag") is not None and metric in OF_USAGE:
        yield f"{metric} is known only for the whole run. Remove the tag."
    limits = [limit for limit in (low, high) if limit is not None]
    most = float("inf") if metric in OF_USAGE else 100 if metric == AVERAGE_SCORE else 1
    if not limits or not all(is_number(limit) and limit >= 0 for limit in limits):
        yield "It needs a min or a max, which is a number of 0 or more."
    elif max(limits) > most:
        yield f"{clip(metric)} goes from 0 to {most}." + " Write 0.9 for 90%." * (most == 1)
    elif limits != sorted(limits):
        yield "min is above max, so no run can meet it."
    elif not low and (high is None or high >= most):
        yield "Every run meets it. Raise min or lower max."
