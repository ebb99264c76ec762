"""Lays out a plot of values over time, which parts/plot.html draws."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

TOP, LANE_HEIGHT = 34, 18
LABEL_WIDTH = 35  # percent, on a phone
_ROUND = "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0"
# Each tone has its own shape, so that nobody depends on seeing its colour.
SHAPES = {
    "good": _ROUND,
    "plain": _ROUND,  # It is hollow.
    "bad": "M-5.5-4h11l-5.5 10z",
    "warn": "M0-5.5l5.5 5.5-5.5 5.5-5.5-5.5z",
    "event": "M-3-5h6v10h-6z",
    "commit": "M-3-3h6v6h-6z",
}


class Mark(NamedTuple):
    """A sign under a dot, in a lane that is named at the left."""

    lane: str
    title: str
    url: str
    tone: str = "event"

    @property
    def shape(self) -> str:
        return SHAPES[self.tone]


@dataclass
class Dot:
    value: float | None
    """None is drawn as a gap."""
    title: str
    url: str
    at: datetime
    version: str
    tone: str = "plain"
    joins: bool = True
    """Whether it may be compared with the dot before it."""
    marks: list[Mark] = field(default_factory=list)
    x: float = 0
    y: float = 0

    @property
    def shape(self) -> str:
        return SHAPES[self.tone]


class Scale(NamedTuple):
    low: float
    high: float
    spell: Callable[[float], str]

    @classmethod
    def of_shares(cls, values: Sequence[float], spell: Callable[[float], str]) -> "Scale":
        """Ends at 1, and starts high enough for a fall of a few points to show."""
        least = min(values, default=0)
        return cls(next((low for low in (0.96, 0.8, 0.6) if low < least), 0), 1, spell)

    @classmethod
    def of_amounts(cls, values: Sequence[float], spell: Callable[[float], str]) -> "Scale":
        """Starts at 0, and ends at a round number."""
        most = max(values, default=0) or 1
        unit = 10 ** math.floor(math.log10(most))
        highs = (unit * each for each in (1, 2, 4, 6, 8, 10, 20))
        return cls(0, next(high for high in highs if high >= most), spell)


def plot(
    dots: Sequence[Dot], scale: Scale, *, lanes: Sequence[str] = (), tall: bool = False
) -> dict[str, Any] | None:
    """The dots are given oldest first, and evenly spaced. A lane with no mark is left out."""
    if not dots:
        return None
    bottom, steps = (TOP + 200, 4) if tall else (TOP + 80, 2)
    span, width = scale.high - scale.low, 100 / len(dots)

    def height(value: float) -> float:
        return round(bottom - (bottom - TOP) * (value - scale.low) / span, 1)

    for index, dot in enumerate(dots):
        dot.x, dot.y = round(width * (index + 0.5), 2), height(dot.value or 0)
    used = {mark.lane for dot in dots for mark in dot.marks}
    rows = [lane for lane in lanes if lane in used]
    lane_y = {lane: bottom + 36 + LANE_HEIGHT * row for row, lane in enumerate(rows)}
    ticks = [scale.low + span * step / steps for step in range(steps + 1)]
    known = [dot for dot in dots if dot.value is not None]
    return {
        "dots": known,
        "gaps": [(round(d.x - width / 2, 2), round(width, 2)) for d in dots if d.value is None],
        "segments": [
            (a, b) for a, b in pairwise(dots) if b.joins and None not in (a.value, b.value)
        ],
        "breaks": [round(dot.x - width / 2, 2) for dot in dots[1:] if not dot.joins],
        "grid": [(scale.spell(tick), height(tick)) for tick in ticks],
        "versions": _versions(dots),
        "dates": [dots[index] for index in sorted({0, len(dots) // 2, len(dots) - 1})],
        "lanes": lane_y.items(),
        "marks": [(m, d, lane_y[m.lane]) for d in dots for m in d.marks if m.lane in lane_y],
        "top": TOP,
        "bottom": bottom,
        "depth": bottom - TOP,
        "height": bottom + 28 + LANE_HEIGHT * len(rows),
    }


def _versions(dots: Sequence[Dot]) -> list[tuple[Dot, int | None]]:
    """Each dot that starts a prompt version, with the y of its label if there is room for one."""
    found, free_from = [], {11: 0.0, 24: 0.0}
    for index, dot in enumerate(dots):
        if not index or dots[index - 1].version != dot.version:
            start = dot.x - LABEL_WIDTH if dot.x > 100 - LABEL_WIDTH else dot.x
            if label_y := next((y for y, x in free_from.items() if x <= start), None):
                free_from[label_y] = start + LABEL_WIDTH
            found.append((dot, label_y))
    return found
