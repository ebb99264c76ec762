"""Giving a new batch its repeats: a number, or `auto` against a baseline."""

from collections.abc import Sequence

from evaluation.cases.case import rubric_version
from evaluation.common.errors import InvalidInput
from evaluation.comparison.gate import Gate, check_gate
from evaluation.comparison.sequential.rule import max_calls_faults, stopping_rule, too_few_runs
from evaluation.experiments.validation import AUTO
from evaluation.scoring.score import RULESET_VERSION
from registry.errors import InvalidState, NotFound
from registry.models import MANUAL, EvaluationBatch
from registry.queries.baselines import find_baseline
from registry.queries.cases import ListedCase
from registry.queries.comparisons import baseline_results


def refuse_unused(*, auto: bool, baseline: str | None, **limits: float | None) -> None:
    """`limits` are under the API's names."""
    if baseline and not auto:
        raise InvalidInput({"baseline": [f"It goes with repeats: {AUTO}."]})
    if unused := [name for name, value in limits.items() if value is not None and not baseline]:
        raise InvalidInput(
            {name: [f"It goes with repeats: {AUTO} and a baseline."] for name in unused}
        )


def attach_stopping_rule(
    batch: EvaluationBatch,
    cases: Sequence[ListedCase],
    *,
    baseline: str,
    alpha: float | None,
    max_calls: int | None,
) -> None:
    """Refuses before any call whatever could only end in no verdict."""
    if batch.provider == MANUAL:
        raise InvalidInput({"baseline": ["MANUAL calls no model, so it cannot be asked again."]})
    if faults := max_calls_faults(max_calls, len(cases)):
        raise InvalidInput({"maxCalls": faults})
    try:
        batch.baseline = approval = find_baseline(workflow=batch.workflow, name=baseline)
    except NotFound as error:
        raise NotFound(str(error), field="baseline") from None
    _, alpha = check_gate(Gate.SIGNIFICANT, approval.alpha if alpha is None else alpha)
    results = baseline_results(approval)
    if fault := too_few_runs(results):
        advice = f"Top up batch {approval.batch_id}, and approve the result."
        raise InvalidState(f"The baseline {baseline} {fault}. {advice}")
    today = rubric_version(case.entry(batch) for case in cases), RULESET_VERSION
    if (results.rubric_version, results.ruleset_version) != today:
        raise InvalidState(
            f"The baseline {baseline} has other cases, rules or judge settings than this batch "
            "would. Bring it up to today's cases first, or run without it."
        )
    batch.repeats, batch.stopping_rule = 1, stopping_rule(results, alpha, max_calls).as_fields()
