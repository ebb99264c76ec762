"""What the two sides spent on the same cases, priced alike, and what is said when that moved."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache, partial
from typing import Any, NamedTuple

from msgspec import structs

from evaluation.common.phrases import listing, money
from evaluation.common.text import clip
from evaluation.comparison.results import CaseResult, Pair, Results
from evaluation.experiments.prices import today
from evaluation.experiments.spending import Billing, Spend, rounded, unpacked
from evaluation.experiments.thresholds import (
    COST,
    JUDGE_COST,
    MODEL_CALLS,
    OF_LATENCY,
    OF_SPENDING,
    limit_latency,
)
from providers import APPLICATIONS, CODE_PROVIDERS
from providers.conversation import known_sum

NOTABLE_CHANGE = 0.2
OBSERVE = "To count the application's calls to models, add `observe: true` to the suite."

_LABELS = dict(
    zip(OF_SPENDING, ("cost", "input tokens", "output tokens", "model calls"), strict=True)
)
_METRICS = (*OF_SPENDING, JUDGE_COST)

Figures = tuple[float | None, ...]
"""What one trial of a case spent on average, in the order of `_METRICS`."""


class Change(NamedTuple):
    """A figure on both sides. A sum is given for one trial, so that repeats do not count."""

    metric: str
    baseline: float | None = None
    candidate: float | None = None

    @property
    def share(self) -> float | None:
        """The rise as a share of the baseline's figure. A rise from 0 has none."""
        if self.baseline is None or self.candidate is None:
            return None
        if not self.baseline:
            return None if self.candidate else 0
        return round(self.candidate / self.baseline - 1, 9)

    @property
    def is_notable(self) -> bool:
        if self.baseline is None or self.candidate is None:
            return False
        return (share := self.share) is None or abs(share) >= NOTABLE_CHANGE

    def spelt(self, limit: float | None = None) -> str:
        """Gives both figures and the change, which is never rounded to a limit that it misses."""
        sides = f"from {self._spelt(self.baseline)} to {self._spelt(self.candidate)}"
        if not (share := self.share):
            return sides
        is_close = limit is not None and round(share, 2) <= limit < share
        return f"{sides} ({100 * share:{'+.9g' if is_close else '+,.0f'}}%)"

    def _spelt(self, figure: float | None) -> str:
        if figure is None:
            return "unknown"
        is_money = self.metric in (COST, JUDGE_COST)
        return money(figure) if is_money else f"{figure:,.2f}".rstrip("0").rstrip(".")

    def as_fields(self) -> dict[str, Any]:
        return self._asdict() | {"change": self.share}


class Shift(NamedTuple):
    """The model whose use rose most, while one `pricing` stands for it and for another.

    Whatever each really costs, the whole cost cannot have risen by much more than this share.
    """

    model: str = ""
    share: float = 0

    def hides(self, most: float | None) -> bool:
        """Whether a limit on the rise may be missed unseen. Only a new model upsets a ceiling."""
        return self.share == math.inf if most is None else self.share > most

    def __str__(self) -> str:
        how = "is new" if self.share == math.inf else f"is used {100 * self.share:,.0f}% more"
        return (
            f"'{clip(self.model)}' {how}, and `pricing` may be the price of another model. Correct "
            "it, or remove it to use each model's listed price. If it is right, approve this run."
        )


@dataclass(frozen=True)
class Spending:
    changes: Sequence[Change] = ()
    moved: Sequence[str] = ()
    """The cases whose own cost, tokens or calls moved notably, unless every case's did."""
    shift: Shift = field(default_factory=Shift)

    def of(self, metric: str) -> Change:
        return next((each for each in self.changes if each.metric == metric), Change(metric))

    @property
    def reasons(self) -> list[str]:
        notable = [each for each in self.changes if each.metric in _LABELS and each.is_notable]
        said = "; ".join(f"{_LABELS[each.metric]} {each.spelt()}" for each in notable)
        return [
            *([f"The spending for a case moved by a fifth or more: {said}."] if said else []),
            *listing("whose cost, tokens or calls moved by a fifth or more", self.moved),
        ]


def priced_alike(baseline: Results, candidate: Results, day: date) -> tuple[Results, Results]:
    """Gives both sides the costs that they have under one list and the candidate's `pricing`.

    A baseline that asked another model keeps its own `pricing`, since that is a model's price.
    """
    old, new = baseline.billing, candidate.billing
    if old.model.pricing != new.model.pricing and _ask_one_model(baseline, candidate):
        old = old._replace(model=old.model._replace(pricing=new.model.pricing))
    old = old._replace(judge=old.judge._replace(pricing=new.judge.pricing))
    return _priced(replace(baseline, billing=old), day), _priced(candidate, day)


def _ask_one_model(baseline: Results, candidate: Results) -> bool:
    old, new = baseline.billing, candidate.billing
    if old.model.model and new.model.model:
        return (old.provider, old.model.model) == (new.provider, new.model.model)
    return set(baseline.reply_models) == set(candidate.reply_models)


def _priced(results: Results, day: date) -> Results:
    if results.stopping_rule:  # Its cases keep the spending of their first trials alone.
        return results
    costs = {
        name: results.billing.cost(_spends(results.cases, by_judge), day)
        for name, by_judge in (("cost", False), ("judge_cost", True))
        if any(case.judged or not by_judge for case in results.cases)
    }
    known: dict[str, Any] = {name: cost for name, cost in costs.items() if cost}
    return replace(results, usage=replace(results.usage, **known)) if known else results


def cost_today(results: Results) -> float | None:
    return results.billing.cost(_spends(results.cases, by_judge=False), today())


def _spends(cases: Iterable[CaseResult], by_judge: bool) -> Iterator[Spend]:
    for case in cases:
        spends = unpacked(case.spent) or [Spend(by_judge)]
        yield from (spend for spend in spends if spend.by_judge == by_judge)


def compare_spending(
    baseline: Results, candidate: Results, pairs: Iterable[Pair], day: date
) -> Spending:
    """Compares the pairs in which every trial has an answer. Each case has the same weight."""
    of_old, of_new = (
        lru_cache(maxsize=256)(partial(_figures, side.billing, day))
        for side in (baseline, candidate)
    )
    sums: list[float | None] = [0.0] * (2 * len(_METRICS))
    count, moved, judged = 0, [], False
    pricing = candidate.billing.model.pricing
    one_price = pricing is not None and pricing == baseline.billing.model.pricing
    use = defaultdict[str, list[float]](lambda: [0, 0])
    for old, new in pairs:
        if old.errors or new.errors or old.passed is None or new.passed is None:
            continue
        before, after = of_old(old.spent, old.runs), of_new(new.spent, new.runs)
        terms = zip(sums, before + after, strict=True)
        sums = [None if a is None or b is None else a + b for a, b in terms]
        count, judged = count + 1, judged or new.judged
        if one_price:
            _add_use(use, old, new, baseline.billing, candidate.billing)
        if before != after and any(Change("", *p).is_notable for p in _of_a_case(before, after)):
            moved.append(new.name)
    if not count:
        return Spending()
    means = [None if total is None else rounded(total / count) for total in sums]
    changes = list(map(Change, _METRICS, means, means[len(_METRICS) :]))
    changes = changes if judged else changes[:-1]
    # A baseline whose calls stood in a queue would leave room for a slower model.
    is_timed = limit_latency(baseline.thresholds) or not limit_latency(candidate.thresholds)
    comparable = is_timed and count == len(baseline.cases) == len(candidate.cases)
    old_usage, new_usage = ((s.first_usage or s.usage).as_fields() for s in (baseline, candidate))
    changes += [  # A percentile is known only for all of a run's cases.
        Change(name, old_usage[name] if comparable else None, new_usage[name])
        for name in OF_LATENCY
    ]
    all_alike = len(moved) == count and Spending(changes).reasons
    return Spending(changes, () if all_alike else sorted(moved), _largest_shift(use))


def _add_use(
    use: dict[str, list[float]], old: CaseResult, new: CaseResult, *billings: Billing
) -> None:
    """Adds a trial's tokens on each side, by model. A name that was asked for counts as one."""
    for side, (case, billing) in enumerate(zip((old, new), billings, strict=True)):
        asked = billing.model.model and f"{billing.provider} {billing.model.model}"
        # An older baseline has no tokens for a case, but it does name its model.
        for spend in unpacked(case.spent) or ([Spend()] if asked else []):
            if not spend.by_judge:
                tokens = (spend.input_tokens or 0) + (spend.output_tokens or 0)
                use[asked or spend.model or ""][side] += tokens / case.runs


def _largest_shift(use: dict[str, list[float]]) -> Shift:
    shifts = [
        Shift(model, round(new / old - 1, 9) if old else math.inf)
        for model, (old, new) in use.items()
        if new and len(use) > 1
    ]
    return max(shifts, key=lambda shift: shift.share, default=Shift())


def _figures(billing: Billing, day: date, spent: bytes, trials: int) -> Figures:
    if not (spends := unpacked(spent)):
        return (None,) * len(_METRICS)
    own = [spend for spend in spends if not spend.by_judge]
    figures = (
        billing.cost(own, day),
        known_sum([spend.input_tokens for spend in own]),
        known_sum([spend.output_tokens for spend in own]),
        known_sum([spend.calls for spend in own]),
        billing.cost([spend for spend in spends if spend.by_judge], day),
    )
    return tuple(None if figure is None else figure / trials for figure in figures)


def _of_a_case(before: Figures, after: Figures) -> Iterator[Figures]:
    """A short answer's own length often moves by chance, so a case's tokens are taken together."""
    sides = [
        (cost, None if sent is None or written is None else sent + written, calls)
        for cost, sent, written, calls, _ in (before, after)
    ]
    return zip(*sides, strict=True)


def why_unknown(results: Results, metric: str) -> str:
    """Says what would make a run's figure known, or nothing if there is no telling."""
    billing, by_judge = results.billing, metric == JUDGE_COST
    if metric not in _METRICS:
        return ""
    if by_judge and not any(case.judged for case in results.cases):
        return "No case has a judge check."
    day = today()
    for spend in _spends(results.cases, by_judge):
        tokens = spend.input_tokens, spend.output_tokens
        if spend.unseen:
            return spend.unseen
        if None in ([spend.calls] if metric == MODEL_CALLS else tokens):
            return "The judge gave no tokens." if by_judge else _why_uncounted(billing, metric)
        if metric in (COST, JUDGE_COST) and spend.cost_at(billing.rates(spend, day)) is None:
            return no_price(spend.model, by_judge)
    return ""


def _why_uncounted(billing: Billing, metric: str) -> str:
    if billing.observed:
        return (
            "A model's reply gave no tokens. A stream has them only under `include_usage`, and a "
            "call for an image or for audio has none."
        )
    if billing.provider in CODE_PROVIDERS:
        return OBSERVE
    if billing.provider in APPLICATIONS:
        total = "" if metric == MODEL_CALLS else "its `usage`, or "
        return f"Give every reply {total}`steps` with the `usage` of each call to a model."
    return f"Not every answer has its {'calls' if metric == MODEL_CALLS else 'tokens'} counted."


def no_price(model: str | None, by_judge: bool) -> str:
    of = f"'{clip(model)}' at this address" if model else "a model that is not named"
    return f"No price is known for {of}. Add `pricing`{' inside `judge`' if by_judge else ''}."


def estimate(baseline: Results, planned: Results, trials: int) -> list[str]:
    """Says what so many trials would cost today, if they used as many tokens as the baseline's."""
    billing, day, answers = planned.billing, today(), baseline.totals.completed_runs
    asked = billing.model
    spends = list(_spends(baseline.cases, by_judge=False))
    if asked.model and asked.model != baseline.billing.model.model:
        spends = [structs.replace(each, vendor=asked.vendor, model=asked.model) for each in spends]
    if not (trials and answers) or (cost := billing.cost(spends, day)) is None:
        return []
    said = f"By the baseline's tokens, it would cost about {money(cost * trials / answers)}"
    said += "" if asked.pricing else " US dollars"
    if any(case.judged for case in planned.cases):
        judge = billing.cost(_spends(baseline.cases, by_judge=True), day)
        more = "an unknown amount" if judge is None else money(judge * trials / answers)
        said += f", and {more} for the judge"
    said += ", without the simulated users" if billing.user.model else ""
    return [f"{said}{', before any case is asked again' if planned.stopping_rule else ''}."]
