"""Metrics, labels and thresholds, as rows of text and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from evaluation.comparison.metrics import (
    LabelFigures,
    Row,
    held_to_thresholds,
    label_figures,
    metric_rows,
)
from evaluation.comparison.results import Results

RATES_SHOWN = 15
LABELS_SHOWN = 5


def metric_lines(baseline: Results | None, candidate: Results) -> Iterator[tuple[str, str]]:
    rows = metric_rows(baseline, candidate)
    shown = sorted(rows, key=lambda row: (row.change, row.candidate.share or 0))[:RATES_SHOWN]
    yield from ((row.kind, _rate(row)) for row in rows if row in shown)
    if len(rows) > RATES_SHOWN:
        yield "", f"... and {len(rows) - RATES_SHOWN} more that did better, in the report."
    before = {each.group: each for each in label_figures(baseline.cases if baseline else ())}
    for figures in label_figures(candidate.cases):
        yield from _label_lines(before.get(figures.group), figures)
    for each in held_to_thresholds(candidate):
        missed = ", MISSED" if each.met is False else ""
        yield "threshold", f"{each.demand}: {each.figure}{missed}"


def metric_fields(baseline: Results | None, candidate: Results) -> dict[str, Any]:
    return {
        "metrics": [
            {
                "kind": row.kind,
                "name": row.name,
                "baseline": row.baseline and row.baseline.as_fields(),
                "candidate": row.candidate.as_fields(),
            }
            for row in metric_rows(baseline, candidate)
        ],
        "baselineLabels": _label_fields(baseline),
        "candidateLabels": _label_fields(candidate),
        "thresholds": [threshold.as_fields() for threshold in held_to_thresholds(candidate)],
    }


def _label_fields(results: Results | None) -> list[dict[str, Any]]:
    return [figures.as_fields() for figures in label_figures(results.cases if results else ())]


def _rate(row: Row) -> str:
    sides = " -> ".join(str(rate) for rate in (row.baseline, row.candidate) if rate)
    return f"{row.name}: {sides} ({row.candidate.passes:,} of {row.candidate.answers:,})"


def _label_lines(old: LabelFigures | None, new: LabelFigures) -> Iterator[tuple[str, str]]:
    sides = [figures for figures in (old, new) if figures]
    overall = ", ".join(
        f"{name} {_shares([getattr(each.overall, name.lower()) for each in sides])}"
        for name in ("precision", "recall", "F1")
    )
    if new.overall.expected or new.overall.given:
        yield "labels", f"{new.group}: {overall}, macro F1 {_shares([s.macro_f1 for s in sides])}"
    if weakest := [f"{row.label} {row.f1:.2f}" for row in new.worst[:LABELS_SHOWN] if row.f1 < 1]:
        yield "lowest F1", ", ".join(weakest)
    for number, (expected, given, runs) in enumerate(new.confusions[:LABELS_SHOWN]):
        yield "" if number else "confused", f"{expected or '(none)'} as {given or '(none)'}: {runs}"


def _shares(values: Sequence[float]) -> str:
    return " -> ".join(f"{value:.3f}" for value in values)
