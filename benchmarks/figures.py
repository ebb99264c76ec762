"""A benchmark's figures, printed beside their targets."""

import operator
from collections.abc import Iterable
from typing import NamedTuple

_MEETS = {"under": operator.lt, "at most": operator.le, "at least": operator.ge}


class Figure(NamedTuple):
    title: str
    value: float
    target: tuple[str, float] | None = None

    @property
    def missed(self) -> bool:
        return bool(self.target and not _MEETS[self.target[0]](self.value, self.target[1]))

    def __str__(self) -> str:
        target = "{} {:g}".format(*self.target) if self.target else ""
        return f"| {self.title} | {self.value:.3f} | {target}{': MISSED' * self.missed} |"


def print_figures(figures: Iterable[Figure]) -> int:
    """Prints a Markdown table as the figures come. Returns 1 if one misses its target."""
    print("| figure | measured | target |\n|---|---|---|")
    missed = False
    for figure in figures:
        print(figure, flush=True)
        missed |= figure.missed
    return int(missed)
