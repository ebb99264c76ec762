"""Pieces of the sentences that evalreg writes for people."""

from collections.abc import Sequence
from decimal import Decimal

WIDTH = 79
_NAMES_SHOWN = 10


def listing(what: str, names: Sequence[str]) -> list[str]:
    """A reason that names cases, or no reason when there are none."""
    if not names:
        return []
    shown = ", ".join(f"'{name}'" for name in names[:_NAMES_SHOWN])
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    cases = counted(len(names), "case")
    return [f"{cases} {what}: {shown}{more}." if what else f"{cases}: {shown}{more}."]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """To one place, but never 0% or 100% for a share that is neither."""
    text = f"{100 * share:.1f}".removesuffix(".0")
    if 0 < share < 1 and text in ("0", "100"):
        return "under 0.1%" if text == "0" else "over 99.9%"
    return f"{text}%"


def points(difference: float) -> str:
    """A signed change in score that never reads as none when there is some."""
    if not difference:
        return "0"
    return f"{difference:+.2f}" if abs(difference) >= 0.005 else f"{difference:+.5f}"


def money(cost: float) -> str:
    """Has three significant digits at least, so that a small cost does not read as free."""
    places = max(2, 2 - Decimal(str(cost)).adjusted()) if cost else 2
    return f"{cost:,.{places}f}"


def grades(*values: float) -> list[str]:
    """To three places, or as many more as it takes for different grades to read differently."""
    places = 3
    while places < 9 and len({round(v, places) for v in (*values, 1)}) < len({*values, 1}):
        places += 1
    return [f"{value:.{places}f}".rstrip("0").rstrip(".") for value in values]
