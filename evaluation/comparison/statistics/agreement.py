"""How often two raters, such as a judge and a reviewer, give the same verdict."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Agreement:
    count: int
    agreed: int
    rate: float | None
    """From 0 to 1. None when there are no pairs."""
    kappa: float | None
    """Cohen's: 1 is full agreement, 0 is chance. None if every verdict is the same."""


def agreement(pairs: Iterable[tuple[bool, bool]]) -> Agreement:
    rated = list(pairs)
    count = len(rated)
    agreed = sum(first == second for first, second in rated)
    first_yes, second_yes = sum(pair[0] for pair in rated), sum(pair[1] for pair in rated)
    # Scaled by count squared, so that whole numbers decide whether kappa is defined.
    chance = first_yes * second_yes + (count - first_yes) * (count - second_yes)
    most_above_chance = count * count - chance
    return Agreement(
        count=count,
        agreed=agreed,
        rate=agreed / count if count else None,
        kappa=(agreed * count - chance) / most_above_chance if most_above_chance else None,
    )
