"""The metrics, labels and thresholds that a batch's page and a comparison show."""

from typing import Any

from evaluation.comparison.metrics import held_to_thresholds, label_figures, metric_rows
from evaluation.comparison.results import Results

RATES_SHOWN = 100
LABELS_SHOWN = 200


def measures(baseline: Results | None, candidate: Results) -> dict[str, Any]:
    """Empty when there is nothing to show."""
    rows = sorted(metric_rows(baseline, candidate), key=lambda row: (row.kind, row.change))
    before = {each.group: each for each in label_figures(baseline.cases if baseline else ())}
    groups = []
    for figures in label_figures(candidate.cases):
        old = before.get(figures.group)
        old_rows = {row.label: row for row in old.rows} if old else {}
        labels = [(row, old_rows.get(row.label)) for row in figures.worst[:LABELS_SHOWN]]
        groups.append({"figures": figures, "old": old, "labels": labels})
    shown = {"rates": rows[:RATES_SHOWN], "groups": groups}
    shown["thresholds"] = held_to_thresholds(candidate)
    more = {"compared": baseline is not None, "more_rates": len(rows[RATES_SHOWN:])}
    return shown | more if any(shown.values()) else {}
