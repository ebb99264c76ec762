"""Tokens, latency and cost of a set of model calls. What is unknown is None, never 0."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from decimal import Decimal
from typing import Annotated, Any

from evaluation.checks import CheckResult, Judge
from evaluation.checks.judged import judgements_in
from evaluation.common.specs import Spec, about
from evaluation.common.values import is_number
from providers import CallUsage

_FIELDS: tuple[str, ...] = ("inputTokens", "outputTokens", "latencyP50Ms", "latencyP95Ms", "cost")
_FIELDS += ("cachedInputTokens", "judgeInputTokens", "judgeOutputTokens", "judgeCost")
_MAX_PRICE = 10**12  # Beyond any currency, and low enough that a cost stays finite.


class Pricing(Spec, frozen=True):
    """The prices of a million tokens, in any one currency."""

    input_per_million: Annotated[
        float, about("For input. Give 0 if it is free.", ge=0, le=_MAX_PRICE)
    ]
    output_per_million: Annotated[float, about("For output.", ge=0, le=_MAX_PRICE)]
    cached_input_per_million: Annotated[
        float | None, about("For input that the server had cached.", ge=0, le=_MAX_PRICE)
    ] = None


def judge_calls(check_results: Iterable[CheckResult]) -> list[CallUsage]:
    """The calls behind one run's judge checks."""
    judgements = judgements_in(c for c in check_results if c.type == Judge.type).values()
    return [
        CallUsage(None, j.input_tokens, j.output_tokens, j.cached_input_tokens) for j in judgements
    ]


@dataclass(frozen=True)
class Usage:
    input_tokens: int | None = None
    output_tokens: int | None = None
    latency_p50_ms: float | None = None
    latency_p95_ms: float | None = None
    cost: float | None = None
    """In the currency of the prices. This and the figures above leave out the judge."""
    cached_input_tokens: int | None = None
    judge_input_tokens: int | None = None
    judge_output_tokens: int | None = None
    judge_cost: float | None = None

    @classmethod
    def of(
        cls,
        calls: Iterable[CallUsage],
        pricing: Pricing | None,
        judged: Iterable[CallUsage] = (),
        judge_pricing: Pricing | None = None,
    ) -> "Usage":
        rows = list(calls)
        latencies = sorted(row.latency_ms for row in rows if row.latency_ms is not None)
        sent, received, cached, cost = _spent(rows, pricing)
        judge_sent, judge_received, _, judge_cost = _spent(list(judged), judge_pricing)
        p50, p95 = _percentile(latencies, 50), _percentile(latencies, 95)
        return cls(sent, received, p50, p95, cost, cached, judge_sent, judge_received, judge_cost)

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any] | None) -> "Usage":
        """Anything but a number of 0 or more reads as unknown."""
        values = (fields.get(name) if isinstance(fields, Mapping) else None for name in _FIELDS)
        known: list[Any] = [value if _is_amount(value) else None for value in values]
        return cls(*known)

    def as_fields(self) -> dict[str, Any]:
        return dict(zip(_FIELDS, astuple(self), strict=True))

    def rows(self) -> dict[str, str]:
        """Formats the figures that are known, by their labels."""
        rows = {
            label: form.format(value)
            for label, form, value in (
                ("Input tokens", "{:,}", self.input_tokens),
                ("Cached input tokens", "{:,}", self.cached_input_tokens),
                ("Output tokens", "{:,}", self.output_tokens),
                ("Latency p50", "{:,.0f} ms", self.latency_p50_ms),
                ("Latency p95", "{:,.0f} ms", self.latency_p95_ms),
                ("Judge's input tokens", "{:,}", self.judge_input_tokens),
                ("Judge's output tokens", "{:,}", self.judge_output_tokens),
            )
            if value is not None
        }
        for label, cost in (("Cost", self.cost), ("Judge's cost", self.judge_cost)):
            if cost is not None:
                # Three significant digits at least, so that a small cost does not read as free.
                places = max(2, 2 - Decimal(str(cost)).adjusted()) if cost else 2
                rows[label] = f"{cost:,.{places}f}"
        return rows


def _spent(
    calls: Sequence[CallUsage], pricing: Pricing | None
) -> tuple[int | None, int | None, int | None, float | None]:
    """Input, output and cached tokens, and their cost."""
    total = CallUsage.total(calls)
    sent, received = total.input_tokens, total.output_tokens
    cached = sum(min(call.cached_input_tokens or 0, call.input_tokens or 0) for call in calls)
    if not pricing or sent is None or received is None:
        return sent, received, cached or None, None
    price_in = Decimal(str(pricing.input_per_million))
    price_out = Decimal(str(pricing.output_per_million))
    given = pricing.cached_input_per_million
    price_cached = price_in if given is None else Decimal(str(given))
    cost = (sent - cached) * price_in + cached * price_cached + received * price_out
    return sent, received, cached or None, float(cost / 1_000_000)


def _is_amount(value: Any) -> bool:
    return is_number(value) and 0 <= value < math.inf


def _percentile(ordered: Sequence[float], percent: int) -> float | None:
    """Uses the nearest rank, so the result is always a latency that was measured."""
    return ordered[(percent * len(ordered) - 1) // 100] if ordered else None
