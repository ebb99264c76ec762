"""The metrics, labels and thresholds that pages show, as JSON that a comparison can store."""

from collections.abc import Sequence
from typing import Any

from evaluation.comparison.metrics import (
    HeldThreshold,
    LabelFigures,
    Row,
    label_figures,
    metric_rows,
)
from evaluation.comparison.results import Results

RATES_SHOWN = 100
LABELS_SHOWN = 200


def measures(
    baseline: Results | None, candidate: Results, thresholds: Sequence[HeldThreshold]
) -> dict[str, Any]:
    """The figures of a batch, beside its baseline's if it has one."""
    rows = sorted(metric_rows(baseline, candidate), key=lambda row: (row.kind, row.change))
    before = {each.group: each for each in label_figures(baseline.cases if baseline else ())}
    shown = {
        "rates": [*map(_rate, rows[:RATES_SHOWN])],
        "groups": [_group(each, before.get(each.group)) for each in label_figures(candidate.cases)],
        "thresholds": [
            {"demand": each.demand, "value_text": each.value_text, "status": each.status}
            for each in thresholds
        ],
    }
    more = {"compared": baseline is not None, "more_rates": len(rows[RATES_SHOWN:])}
    return shown | more if any(shown.values()) else {}


def _rate(row: Row) -> dict[str, Any]:
    return {
        "kind": row.kind,
        "name": row.name,
        "grades": row.grades,
        "baseline": row.baseline and str(row.baseline),
        "candidate": str(row.candidate),
        "change": row.change,
        "passes": row.candidate.passes,
        "answers": row.candidate.answers,
    }


def _group(figures: LabelFigures, old: LabelFigures | None) -> dict[str, Any]:
    old_f1 = {row.label: row.f1 for row in old.rows} if old else {}
    return {
        "kind": figures.kind,
        "name": figures.group,
        "overall": _overall(figures),
        "old": old and _overall(old),
        "labels": [
            row.as_fields() | {"old_f1": old_f1.get(row.label)}
            for row in figures.worst[:LABELS_SHOWN]
        ],
        "confusions": [each._asdict() for each in figures.confusions],
    }


def _overall(figures: LabelFigures) -> dict[str, Any]:
    return figures.overall.as_fields() | {"macro_f1": figures.macro_f1}
