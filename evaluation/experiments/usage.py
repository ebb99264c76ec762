"""Tokens, latency and cost of a set of model calls. What is unknown is None, never 0."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from evaluation.common.phrases import money
from evaluation.common.values import is_number
from evaluation.experiments.prices import today
from evaluation.experiments.spending import Billing, Spend, Totals, add_to
from providers import Step
from providers.conversation import known_sum

_FIELDS: tuple[str, ...] = ("inputTokens", "outputTokens", "latencyP50Ms", "latencyP95Ms", "cost")
_FIELDS += ("cachedInputTokens", "judgeInputTokens", "judgeOutputTokens", "judgeCost")
_FIELDS += ("cacheWriteTokens", "modelCalls")
_OF_USER = ("userInputTokens", "userOutputTokens", "userCost")
_FIELDS += _OF_USER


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
    model_calls: int | None = None
    user_input_tokens: int | None = None
    user_output_tokens: int | None = None
    user_cost: float | None = None
    """Of the model that played the users, which no other figure counts."""

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any] | None) -> "Usage":
        """Anything but a number of 0 or more reads as unknown."""
        values = (fields.get(name) if isinstance(fields, Mapping) else None for name in _FIELDS)
        known: list[Any] = [value if _is_amount(value) else None for value in values]
        return cls(*known)

    def as_fields(self) -> dict[str, Any]:
        pairs = zip(_FIELDS, astuple(self), strict=True)
        return {name: value for name, value in pairs if value is not None or name not in _OF_USER}

    def rows(self) -> dict[str, str]:
        """Formats the figures that are known, by their labels."""
        rows = {
            label: form.format(value)
            for label, form, value in (
                ("Model calls", "{:,}", self.model_calls),
                ("Input tokens", "{:,}", self.input_tokens),
                ("Cached input tokens", "{:,}", self.cached_input_tokens),
                ("Cache write tokens", "{:,}", self.cache_write_tokens),
                ("Output tokens", "{:,}", self.output_tokens),
                ("Latency p50", "{:,.0f} ms", self.latency_p50_ms),
                ("Latency p95", "{:,.0f} ms", self.latency_p95_ms),
                ("Judge's input tokens", "{:,}", self.judge_input_tokens),
                ("Judge's output tokens", "{:,}", self.judge_output_tokens),
                ("User's input tokens", "{:,}", self.user_input_tokens),
                ("User's output tokens", "{:,}", self.user_output_tokens),
            )
            if value is not None
        }
        costs = {"Cost": self.cost, "Judge's cost": self.judge_cost, "User's cost": self.user_cost}
        return rows | {label: money(cost) for label, cost in costs.items() if cost is not None}


class Meter:
    """Adds up what a run's answers spent."""

    def __init__(self, billing: Billing) -> None:
        self._billing = billing
        self._latencies: list[int] = []
        self._totals: Totals = {}
        self._of_user: Totals = {}

    def add(
        self, latency_ms: int | None, spends: Iterable[Spend], user_steps: Sequence[Step] = ()
    ) -> None:
        if user_steps:
            add_to(self._of_user, self._billing.of_user(user_steps))
        if latency_ms is not None:
            self._latencies.append(latency_ms)
        add_to(self._totals, spends)

    def usage(self) -> Usage:
        latencies, day = sorted(self._latencies), today()
        own = [spend for spend in self._totals.values() if not spend.by_judge]
        judges = [spend for spend in self._totals.values() if spend.by_judge]
        users, as_user = self._of_user.values(), Billing(self._billing.user)
        return Usage(
            input_tokens=known_sum([spend.input_tokens for spend in own]),
            output_tokens=known_sum([spend.output_tokens for spend in own]),
            latency_p50_ms=_percentile(latencies, 50),
            latency_p95_ms=_percentile(latencies, 95),
            cost=self._billing.cost(own, day) if own else None,
            cached_input_tokens=sum(spend.cached for spend in own) or None,
            judge_input_tokens=known_sum([spend.input_tokens for spend in judges]),
            judge_output_tokens=known_sum([spend.output_tokens for spend in judges]),
            judge_cost=self._billing.cost(judges, day)
            if judges or self._billing.pairwise
            else None,
            cache_write_tokens=sum(spend.written for spend in own) or None,
            model_calls=known_sum([spend.calls for spend in own]),
            user_input_tokens=known_sum([spend.input_tokens for spend in users]),
            user_output_tokens=known_sum([spend.output_tokens for spend in users]),
            user_cost=as_user.cost(users, day) if users else None,
        )


def _is_amount(value: Any) -> bool:
    return is_number(value) and 0 <= value < math.inf


def _percentile(ordered: Sequence[float], percent: int) -> float | None:
    """Uses the nearest rank, so the result is always a latency that was measured."""
    return ordered[(percent * len(ordered) - 1) // 100] if ordered else None
