"""What several batches cost for each case and on average, priced as a comparison prices them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import reduce

from django.core.cache import cache

from evaluation.comparison.results import Results
from evaluation.comparison.spending import priced_alike, why_unknown
from evaluation.experiments.prices import today
from evaluation.experiments.spending import Billing, Spend, unpacked
from evaluation.experiments.thresholds import COST
from registry.models import EvaluationBatch
from registry.queries.batch_figures import total_spending, with_spending


@dataclass(frozen=True)
class Costs:
    """One batch's costs, without the judge's. What is unknown is None."""

    by_case: dict[int | None, float | None]
    """The cost of one trial, by the case's id, so that repeats do not count."""
    mean: float | None
    total: float | None
    why_unknown: str


def costs_of(
    batches: Sequence[EvaluationBatch], results: Sequence[Results], case_ids: Collection[int | None]
) -> list[Costs]:
    """The batches come oldest first. Those of one model all get the newest `pricing` among them."""
    day = today()
    parts = (replace(r, cases=[c for c in r.cases if c.case_id in case_ids]) for r in results)
    shown = [with_spending(*both, few=True) for both in zip(parts, batches, strict=True)]
    with_pricing = [each for each in shown if each.billing.model.pricing]
    priced = [
        reduce(lambda own, other: priced_alike(own, other, day)[0], with_pricing, each)
        for each in shown
    ]
    return [_costs(batch, each, day) for batch, each in zip(batches, priced, strict=True)]


def _costs(batch: EvaluationBatch, shown: Results, day: date) -> Costs:
    billing, answered = shown.billing, [case for case in shown.cases if not case.errors]
    by_case = {
        case.case_id: _cost(billing, unpacked(case.spent), case.runs, day) for case in answered
    }
    if any(case.runs and by_case[case.case_id] is None for case in answered):
        return Costs(by_case, None, None, why_unknown(replace(shown, cases=answered), COST))
    # The stored total has the prices of its own day, so the tokens are added up, once.
    key = f"spending-{batch.pk}-{batch.created_at.timestamp()}-{batch.gated_writes}"
    spends, trials = cache.get_or_set(key, lambda: total_spending(batch), timeout=None) or ([], 0)
    total = None if batch.stopping_rule else _cost(billing, spends, 1, day)
    return Costs(by_case, _cost(billing, spends, trials, day), total, "")


def _cost(billing: Billing, spends: Sequence[Spend], trials: int, day: date) -> float | None:
    own = [spend for spend in spends if not spend.by_judge]
    cost = billing.cost(own, day) if own and trials else None
    return None if cost is None else cost / trials
