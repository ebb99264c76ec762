"""Turns stored rows into the plain results that `evaluation` compares."""

import sys
from collections import defaultdict
from dataclasses import replace
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from evaluation.comparison.compare import CaseComparison, Comparison, compare_case, compare_results
from evaluation.comparison.gate import DEFAULT_ALPHA, Gate
from evaluation.comparison.results import CaseResult, Results, RunScore, shared_score
from registry.models import BatchStatus, EvaluationBatch, EvaluationRun, ExperimentRow, Result
from registry.queries.cases import ListedCase, iter_listed_cases, listed_case


def compare_runs(*, baseline: EvaluationRun, candidate: EvaluationRun) -> CaseComparison:
    rulesets = {run.result.ruleset_version for run in (baseline, candidate) if run.result}
    return compare_case(_single(baseline), _single(candidate), same_ruleset=len(rulesets) < 2)


def compare_batches(
    *,
    baseline: EvaluationBatch,
    candidate: EvaluationBatch,
    gate: Gate = Gate.STRICT,
    alpha: float = DEFAULT_ALPHA,
) -> Comparison:
    """Compares what the runs show now, reviewers' results included."""
    return compare_results(
        latest_results(baseline), latest_results(candidate), gate=gate, alpha=alpha
    )


def latest_results(batch: EvaluationBatch) -> Results:
    columns = ("status", "result__score", "result__critical_failure")
    return _results_of(batch, batch.runs.values_list("evaluation_case_id", *columns, "pk"))


def gated_results(batch: EvaluationBatch, *, up_to: int | None = None) -> Results:
    """What reports and baselines hold: the checks' result, or a reviewer's if there is none."""
    columns = ("run__evaluation_case_id", "status", "score", "critical_failure", "run_id")
    results = _results_of(batch, gated(batch.runs.all(), up_to=up_to).values_list(*columns))
    if not batch.is_complete:
        return results
    # The batch's own status follows reviews, which these results do not.
    clean = results.totals.passed_runs == results.totals.total_runs
    status = BatchStatus.COMPLETED if clean else BatchStatus.COMPLETED_WITH_FAILURES
    return replace(results, status=status)


def gated(runs: QuerySet[EvaluationRun], *, up_to: int | None = None) -> QuerySet[Result]:
    """Each run's result from the checks, or else its latest with an id of at most `up_to`."""
    fallback: Any = "result"
    if up_to is not None:
        earlier = Result.objects.filter(run=OuterRef("pk"), pk__lte=up_to).order_by("-pk")
        fallback = Subquery(earlier.values("pk")[:1])
    chosen = runs.values_list(Coalesce("checks_result", fallback, output_field=Result._meta.pk))
    return Result.objects.filter(pk__in=chosen)


def _results_of(batch: EvaluationBatch, rows: QuerySet[Any, Any]) -> Results:
    by_case = defaultdict(list)
    for case_id, status, score, critical, run_id in rows.iterator():
        score = None if score is None else shared_score(score)
        by_case[case_id].append(RunScore(sys.intern(status), score, bool(critical), run_id))
    return Results(
        rubric_version=batch.rubric_version,
        ruleset_version=batch.ruleset_version,
        status=batch.status,
        repeats=batch.repeats,
        usage=batch.known_usage,
        cases=[
            _case_result(case, batch, by_case.pop(case.case_id, []), batch.repeats)
            for case in iter_listed_cases(batch.cases.all())
        ],
    )


def _single(run: EvaluationRun) -> CaseResult:
    result = run.result
    score, critical = (result.score, result.critical_failure) if result else (None, False)
    return _case_result(
        listed_case(run.revision), run, [RunScore(run.status, score, critical, run.pk)], 1
    )


def _case_result(
    case: ListedCase, experiment: ExperimentRow, results: list[RunScore], repeats: int
) -> CaseResult:
    name, input_digest, checks_digest = case.entry(experiment)
    return CaseResult.of(
        name=name,
        input_digest=input_digest,
        checks_digest=checks_digest,
        case_id=case.case_id,
        results=sorted(results, key=lambda result: result.run_id or 0),
        repeats=repeats,
    )
