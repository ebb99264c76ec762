"""Scores in the order they came, laid out for an SVG whose x axis is in percent."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

from evaluation.common.phrases import points
from evaluation.comparison.statistics import Statistics
from registry.admin.shared.links import page_of
from registry.models import ExperimentRow

TOP, BOTTOM = 34, 124
LABEL_WIDTH = 16  # percent


@dataclass
class Point:
    x: float
    y: float
    score: Decimal
    version: str
    name: str
    url: str
    at: datetime
    starts_version: bool
    label_y: int | None = None


def plot(scored: Iterable[tuple[ExperimentRow, Decimal | None]]) -> dict[str, Any] | None:
    """Takes batches or runs, oldest first, each with its score."""
    rows = [(row, score) for row, score in scored if score is not None]
    if not rows:
        return None
    points: list[Point] = []
    free_from = {11: 0.0, 24: 0.0}  # two lines of labels, by their y
    for index, (row, score) in enumerate(rows):
        version = row.prompt_version.version
        point = Point(
            x=round(9 + 86 * (index + 0.5) / len(rows), 2),
            y=round(BOTTOM - (BOTTOM - TOP) * float(score) / 100, 1),
            score=score,
            version=version,
            name=str(row),
            url=page_of(row),
            at=row.created_at,
            starts_version=not points or points[-1].version != version,
        )
        if point.starts_version:
            point.label_y = next((y for y, x in free_from.items() if x <= point.x), None)
            if point.label_y:
                free_from[point.label_y] = point.x + LABEL_WIDTH
        points.append(point)
    return {
        "points": points,
        "segments": list(pairwise(points)),
        "grid": [(100, TOP), (50, (TOP + BOTTOM) // 2), (0, BOTTOM)],
        "bottom": BOTTOM,
    }


class Mark(NamedTuple):
    x: float
    """A percentage of the plot's width."""
    label: str


def interval_plot(statistics: Statistics) -> dict[str, Mark] | None:
    """The mean difference and its interval, with zero in the middle and room for labels."""
    if statistics.interval is None or statistics.mean_difference is None:
        return None
    values = {"mean": statistics.mean_difference, **statistics.interval._asdict()}
    reach = max(map(abs, values.values())) or 1
    return {name: Mark(round(50 + 36 * v / reach, 2), points(v)) for name, v in values.items()}
