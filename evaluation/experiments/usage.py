"""Tokens, latency and cost of a set of model calls. What is unknown is None, never 0."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from decimal import Decimal
from typing import Annotated, Any

from msgspec.structs import replace

from evaluation.checks import CheckResult, Judge
from evaluation.checks.judged import judgements_in
from evaluation.common.specs import Spec, about
from evaluation.common.values import is_number
from providers import CallUsage

_FIELDS: tuple[str, ...] = ("inputTokens", "outputTokens", "latencyP50Ms", "latencyP95Ms", "cost")
_FIELDS += ("cachedInputTokens", "judgeInputTokens", "judgeOutputTokens", "judgeCost")
_FIELDS += ("cacheWriteTokens",)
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
    cache_write_per_million: Annotated[
        float | None,
        about(
            "For input that it wrote to its cache. The default is 1.25 times the input's price.",
            ge=0,
            le=_MAX_PRICE,
        ),
    ] = None
    hour_cache_write_per_million: Annotated[
        float | None,
        about(
            "For input that it caches for an hour. The default is twice the input's price.",
            ge=0,
            le=_MAX_PRICE,
        ),
    ] = None


def judge_calls(check_results: Iterable[CheckResult]) -> list[CallUsage]:
    """The calls behind one run's judge checks."""
    judgements = judgements_in(c for c in check_results if c.type == Judge.type).values()
    return [
        CallUsage(
            None,
            j.input_tokens,
            j.output_tokens,
            j.cached_input_tokens,
            j.cache_write_tokens,
            j.hour_cache_write_tokens,
        )
        for j in judgements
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
    cache_write_tokens: int | None = None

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
        spent, of_judge = _total(rows), _total(list(judged))
        return cls(
            input_tokens=spent.input_tokens,
            output_tokens=spent.output_tokens,
            latency_p50_ms=_percentile(latencies, 50),
            latency_p95_ms=_percentile(latencies, 95),
            cost=_cost(spent, pricing),
            cached_input_tokens=spent.cached_input_tokens,
            judge_input_tokens=of_judge.input_tokens,
            judge_output_tokens=of_judge.output_tokens,
            judge_cost=_cost(of_judge, judge_pricing),
            cache_write_tokens=spent.cache_write_tokens,
        )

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
                ("Cache write tokens", "{:,}", self.cache_write_tokens),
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


def _total(calls: Sequence[CallUsage]) -> CallUsage:
    """Adds up the calls. No part of a call's input counts for more than the whole."""
    cached = written = for_an_hour = 0
    for call in calls:
        sent = call.input_tokens or 0
        cached += (read := min(call.cached_input_tokens or 0, sent))
        written += (wrote := min(call.cache_write_tokens or 0, sent - read))
        for_an_hour += min(call.hour_cache_write_tokens or 0, wrote)
    return replace(
        CallUsage.total(calls),
        cached_input_tokens=cached or None,
        cache_write_tokens=written or None,
        hour_cache_write_tokens=for_an_hour or None,
    )


def _cost(total: CallUsage, pricing: Pricing | None) -> float | None:
    if not pricing or total.input_tokens is None or total.output_tokens is None:
        return None
    cached, written = total.cached_input_tokens or 0, total.cache_write_tokens or 0
    for_an_hour = total.hour_cache_write_tokens or 0
    of_input = Decimal(str(pricing.input_per_million))
    parts = [
        (total.input_tokens - cached - written) * of_input,
        total.output_tokens * Decimal(str(pricing.output_per_million)),
        cached * _price(pricing.cached_input_per_million, of_input),
        (written - for_an_hour) * _price(pricing.cache_write_per_million, of_input * 5 / 4),
        for_an_hour * _price(pricing.hour_cache_write_per_million, of_input * 2),
    ]
    return float(sum(parts) / 1_000_000)


def _price(given: float | None, default: Decimal) -> Decimal:
    return default if given is None else Decimal(str(given))


def _is_amount(value: Any) -> bool:
    return is_number(value) and 0 <= value < math.inf


def _percentile(ordered: Sequence[float], percent: int) -> float | None:
    """Uses the nearest rank, so the result is always a latency that was measured."""
    return ordered[(percent * len(ordered) - 1) // 100] if ordered else None
