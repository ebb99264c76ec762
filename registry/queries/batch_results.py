"""Turns stored rows into the plain results that `evaluation` compares.

Answers that an earlier ruleset scored are scored again on the way. Nothing is stored.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from django.db.models import Case, F, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Coalesce

from evaluation.cases.groups import Groups
from evaluation.checks import CheckResult
from evaluation.checks.judged import judgements_in
from evaluation.comparison.checks import Marks, counts_of_failure, violations_in
from evaluation.comparison.differences import carried_over, is_older, with_violations
from evaluation.comparison.grades import Grades, grades_in
from evaluation.comparison.results import CaseResult, Results, RunScore, shared_score
from evaluation.engine.run import Run
from evaluation.experiments.pairwise import Pairwise
from evaluation.experiments.thresholds import Threshold
from evaluation.scoring.score import RULESET_VERSION
from registry.models import (
    Baseline,
    BatchStatus,
    EvaluationBatch,
    EvaluationRun,
    ExperimentRow,
    Result,
    ResultSource,
    RunStatus,
)
from registry.queries.batch_figures import (
    billing_of,
    measure_usage,
    model_versions,
    replayed_calls,
    reply_models,
)
from registry.queries.case_lists import ListedCase, iter_listed_cases, listed_case
from registry.queries.engine_runs import score_row
from registry.queries.paging import pages

_NOT_PASSED = RunStatus.FAILED, RunStatus.ERROR
Rescored = Mapping[int, RunScore]
"""Results to read in place of the checks' own, by run."""
Reader = Callable[..., Results]
"""`latest_results` or `gated_results`."""


def latest_results(batch: EvaluationBatch, *, rescored: Rescored | None = None) -> Results:
    return _results_of(batch, _latest_rows(batch.runs.all(), batch), rescored or {})


def gated_results(
    batch: EvaluationBatch, *, up_to: int | None = None, rescored: Rescored | None = None
) -> Results:
    """What reports and baselines hold: the checks' result, or a reviewer's if there is none."""
    telling = Q(status__in=_NOT_PASSED) | Q(run__revision__groups__isnull=False)
    telling |= has_grade("check_results")
    wanted = Q(source=ResultSource.CHECKS) & (Q() if batch.judge else telling)
    rows = gated(batch.runs.all(), up_to=up_to).values_list(
        *("run__evaluation_case_id", "run_id", "status", "score", "source", "critical_failure"),
        Case(When(wanted, then="check_results")),
        "calls_reported",
    )
    results = _results_of(batch, rows, rescored or {})
    if not batch.is_complete:
        return results
    # The batch's own status follows reviews, which these results do not.
    clean = results.totals.passed_runs == results.totals.total_runs
    status = BatchStatus.COMPLETED if clean else BatchStatus.COMPLETED_WITH_FAILURES
    return replace(results, status=status)


def baseline_results(baseline: Baseline, beside: str = RULESET_VERSION) -> Results:
    """The results as they were approved, ready to compare with a batch of that ruleset."""
    frozen = partial(gated_results, up_to=baseline.last_result_id)
    return beside_ruleset(baseline.batch, frozen, beside, "baseline")


def beside_ruleset(batch: EvaluationBatch, read: Reader, other: str, side: str) -> Results:
    """The batch's results, scored again if its ruleset is old and the other side's differs."""
    if not is_older(batch.ruleset_version):
        return read(batch)
    if batch.ruleset_version == other:  # It did not search an unreadable answer for violations.
        failed = batch.runs.filter(checks_result__status=RunStatus.FAILED)
        rescored = {stored.run_id: score for stored, score in _scored_again(failed)}
        return with_violations(read(batch), read(batch, rescored=rescored).cases)
    rescored = {stored.run_id: score for stored, score in _scored_again(batch.runs.all())}
    return carried_over(read(batch), read(batch, rescored=rescored).cases, side)


def single_result(run: EvaluationRun) -> tuple[CaseResult, set[str]]:
    """One run as a case's result, and the versions of the judge that judged it."""
    rows, judge_versions = _latest_rows(EvaluationRun.objects.filter(pk=run.pk), run), set[str]()
    scores = [score for _, score in _run_scores(rows, judge_versions, {})]
    return _case_result(listed_case(run.revision), run, scores, 1), judge_versions


def gated(runs: QuerySet[EvaluationRun], *, up_to: int | None = None) -> QuerySet[Result]:
    """Each run's result from the checks, or else its latest with an id of at most `up_to`."""
    fallback: Any = "result"
    if up_to is not None:
        earlier = Result.objects.filter(run=OuterRef("pk"), pk__lte=up_to).order_by("-pk")
        fallback = Subquery(earlier.values("pk")[:1])
    chosen = runs.values_list(Coalesce("checks_result", fallback, output_field=Result._meta.pk))
    return Result.objects.filter(pk__in=chosen)


def approved(baseline: Baseline) -> QuerySet[Result]:
    """The rows that the approval froze."""
    return gated(baseline.batch.runs.all(), up_to=baseline.last_result_id)


def _latest_rows(runs: QuerySet[EvaluationRun], experiment: ExperimentRow) -> QuerySet[Any, Any]:
    """A reviewer who also fails an answer leaves standing what its checks found."""
    checked = Q(checks_result__answer=F("answer"))
    telling = Q(checks_result__status__in=_NOT_PASSED) | Q(revision__groups__isnull=False)
    telling |= has_grade("checks_result__check_results")
    wanted = checked & (Q() if experiment.judge else telling)
    return runs.values_list(
        *("evaluation_case_id", "pk", "status", "result__score", "result__source"),
        Case(When(checked, then="checks_result__critical_failure")),
        Case(When(wanted, then="checks_result__check_results")),
        Case(When(checked, then="checks_result__calls_reported")),
    )


def _run_scores(
    rows: QuerySet[Any, Any], judge_versions: set[str], rescored: Rescored
) -> Iterator[tuple[int, RunScore]]:
    """Yields each run's score with the id of its case, and adds to `judge_versions`."""
    for case_id, run_id, status, score, source, critical, stored, reported in rows.iterator():
        checks = [CheckResult.of(fields) for fields in stored or ()]
        judge_versions.update(c.judge_model_version for c in checks if c.judge_model_version)
        if run_id in rescored and source == ResultSource.CHECKS:
            yield case_id, rescored[run_id]
            continue
        failed = status == RunStatus.FAILED
        known = stored is not None and run_id not in rescored
        explains = failed and known and not (checks and all(check.passed for check in checks))
        score = None if score is None else shared_score(score)
        counts = counts_of_failure(checks) if explains else None
        critical, marks = failed and bool(critical), Marks.of(checks)
        violations = rescored[run_id].violations if run_id in rescored else violations_in(checks)
        grades: Grades | None = grades_in(checks)
        if status == RunStatus.PASSED and not all(check.passed for check in checks):
            grades = None
        if status == RunStatus.PASSED:  # A reviewer overruled the checks.
            violations = ()
        status = sys.intern(status)
        yield (
            case_id,
            RunScore(status, score, critical, run_id, counts, marks, violations, reported, grades),
        )


def _results_of(batch: EvaluationBatch, rows: QuerySet[Any, Any], rescored: Rescored) -> Results:
    by_case, later = defaultdict[int, list[RunScore]](list), defaultdict[int, list[RunScore]](list)
    rule, judge_versions = batch.rule, set[str]()
    repeats = dict(batch.runs.filter(repeat__gt=0).values_list("pk", "repeat")) if rule else {}
    for case_id, score in _run_scores(rows, judge_versions, rescored):
        (later if score.run_id in repeats else by_case)[case_id].append(score)

    def folded(case: ListedCase) -> CaseResult:
        result = _case_result(case, batch, by_case.pop(case.case_id, []), batch.repeats)
        for run in later.get(case.case_id, ()):
            if run.run_id and run.score is not None:
                result = result.with_run(repeats[run.run_id], run)
        return result

    return Results(
        rubric_version=batch.rubric_version,
        ruleset_version=batch.ruleset_version,
        status=batch.status,
        repeats=batch.repeats,
        usage=batch.known_usage,
        model_versions=model_versions(batch),
        judge_versions=sorted(judge_versions),
        reply_models=reply_models(batch),
        replayed=replayed_calls(batch),
        thresholds=[*map(Threshold.of, batch.thresholds or ())],
        stopping_rule=rule,
        first_usage=measure_usage(batch, first_only=True) if rule and not batch.is_open else None,
        partial_of=batch.partial_of,
        billing=billing_of(batch),
        pairwise=batch.pairwise and Pairwise.of(batch.pairwise),
        cases=[folded(case) for case in iter_listed_cases(batch.cases.all())],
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
        judged=case.needs_judge,
        groups=Groups.from_fields(case.groups),
    )


def _scored_again(runs: QuerySet[EvaluationRun]) -> Iterator[tuple[Result, RunScore]]:
    """Each result that the checks decided, with the one that they would give now."""
    decided = runs.filter(checks_result__status__in=(RunStatus.PASSED, RunStatus.FAILED))
    for page in pages(
        decided.select_related("checks_result__answer", "revision", "prompt_version")
    ):
        for row in page:
            stored = row.checks_result
            assert stored is not None
            judgements = judgements_in(map(CheckResult.of, stored.check_results))
            run = Run(None, row.revision.definition, 0, stored.answer.value, judgements=judgements)
            yield stored, RunScore.of(score_row(row, run), row.pk)


def score_the_same(runs: QuerySet[EvaluationRun]) -> bool:
    """Whether the stored results can stand as they are, with every violation in them."""
    return all(
        (old.status, old.score, old.critical_failure)
        == (new.status, new.score, new.critical_failure)
        and violations_in([*map(CheckResult.of, old.check_results)]) == new.violations
        for old, new in _scored_again(runs)
    )


def has_grade(check_results: str) -> Q:
    """Finds the results that may have partial credit, which one that passed can have too."""
    return Q(**{f"{check_results}__contains": '"grade"'})
