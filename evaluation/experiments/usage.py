"""Tokens, latency and cost of a set of model calls. What is unknown is None, never 0."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from decimal import Decimal
from typing import Any

from evaluation.common.errors import suggest
from evaluation.common.text import clip
from evaluation.common.values import is_number

_FIELDS = ("inputTokens", "outputTokens", "latencyP50Ms", "latencyP95Ms", "cost")
_PRICES = ("inputPerMillion", "outputPerMillion")
_MAX_PRICE = 10**12  # Beyond any currency, and low enough that a cost stays finite.


@dataclass(frozen=True)
class Usage:
    input_tokens: int | None = None
    output_tokens: int | None = None
    latency_p50_ms: float | None = None
    latency_p95_ms: float | None = None
    cost: float | None = None
    """In the currency of the prices."""

    @classmethod
    def of(
        cls,
        calls: Iterable[tuple[float | None, int | None, int | None]],
        pricing: Mapping[str, Any] | None,
    ) -> "Usage":
        """From each answered call's latency in milliseconds, input tokens and output tokens."""
        rows = list(calls)
        latencies = sorted(row[0] for row in rows if row[0] is not None)
        sent, received = _total([row[1] for row in rows]), _total([row[2] for row in rows])
        cost = None
        if pricing and sent is not None and received is not None:
            price_in, price_out = (Decimal(str(pricing[key])) for key in _PRICES)
            cost = float((sent * price_in + received * price_out) / 1_000_000)
        return cls(sent, received, _percentile(latencies, 50), _percentile(latencies, 95), cost)

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any] | None) -> "Usage":
        """Anything but a number of 0 or more reads as unknown."""
        values = (fields.get(name) if isinstance(fields, Mapping) else None for name in _FIELDS)
        known: list[Any] = [value if _is_amount(value) else None for value in values]
        return cls(*known)

    def as_fields(self) -> dict[str, Any]:
        return dict(zip(_FIELDS, astuple(self), strict=True))

    def rows(self) -> dict[str, str]:
        """The known figures, for people."""
        rows = {
            label: form.format(value)
            for label, form, value in (
                ("Input tokens", "{:,}", self.input_tokens),
                ("Output tokens", "{:,}", self.output_tokens),
                ("Latency p50", "{:,.0f} ms", self.latency_p50_ms),
                ("Latency p95", "{:,.0f} ms", self.latency_p95_ms),
            )
            if value is not None
        }
        if self.cost is not None:
            # Three significant digits at least, so that a small cost does not read as free.
            places = max(2, 2 - Decimal(str(self.cost)).adjusted()) if self.cost else 2
            rows["Cost"] = f"{self.cost:,.{places}f}"
        return rows


def pricing_faults(value: Any) -> list[str]:
    if not isinstance(value, Mapping):
        return ['Must be an object, such as {"inputPerMillion": 0.5, "outputPerMillion": 2}.']
    faults = [
        f"Unknown key '{clip(str(key))}'.{suggest(str(key), _PRICES)}"
        for key in value
        if key not in _PRICES
    ]
    for key in _PRICES:
        if value.get(key) is None:
            faults.append(f"{key} is required. Give 0 if those tokens are free.")
        elif not _is_amount(value[key]):
            faults.append(f"{key} must be a finite number, 0 or more.")
        elif value[key] > _MAX_PRICE:
            faults.append(f"{key} must be at most {_MAX_PRICE:,}.")
    return faults


def _is_amount(value: Any) -> bool:
    return is_number(value) and 0 <= value < math.inf


def _total(counts: Sequence[int | None]) -> int | None:
    """A partial sum would pass for the whole."""
    return sum(filter(None, counts)) if counts and None not in counts else None


def _percentile(ordered: Sequence[float], percent: int) -> float | None:
    """By nearest rank, so it is always a latency that was measured."""
    return ordered[(percent * len(ordered) - 1) // 100] if ordered else None
