"""Turns stored rows into the plain results that `evaluation` compares, and asks for the verdict.

Answers that an earlier ruleset scored are scored again on the way. Nothing is stored.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from django.db.models import Case, F, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Coalesce

from evaluation.cases.groups import Groups
from evaluation.checks import CheckResult
from evaluation.checks.judged import judgements_in
from evaluation.common.errors import InvalidInput
from evaluation.comparison.cases import CaseComparison, compare_case
from evaluation.comparison.checks import Marks, counts_of_failure, violations_in
from evaluation.comparison.differences import carried_over, is_older, with_violations
from evaluation.comparison.gate import Gate
from evaluation.comparison.grades import Grades, grades_in
from evaluation.comparison.pairwise import Doubt
from evaluation.comparison.results import CaseResult, Results, RunScore, shared_score
from evaluation.comparison.ruling import Policy, Ruling
from evaluation.comparison.sequential.course import Course, beside_another_baseline
from evaluation.comparison.succession import (
    BROKE,
    REUSED,
    found_worse,
    marked_cases,
    marks_in,
    marks_of,
)
from evaluation.comparison.verdict import decide
from evaluation.engine.run import Run
from evaluation.experiments.pairwise import Pairwise
from evaluation.experiments.thresholds import Threshold
from evaluation.reports.format import report_from_fields
from evaluation.reports.recorded import answers_digest
from evaluation.reports.report import NAME, NAME_RULE, Report
from evaluation.scoring.score import RULESET_VERSION
from evaluation.suites.comparing import regressed_cases
from evaluation.suites.rivals import Pairing, with_digests
from registry import __version__
from registry.models import (
    Baseline,
    BatchStatus,
    EvaluationBatch,
    EvaluationRun,
    ExperimentRow,
    Result,
    ResultSource,
    RunStatus,
    Snapshot,
)
from registry.queries.batch_figures import (
    billing_of,
    measure_usage,
    model_versions,
    replayed_calls,
    reply_models,
    with_spending,
)
from registry.queries.case_lists import ListedCase, iter_listed_cases, listed_case
from registry.queries.engine_runs import score_row
from registry.queries.paging import pages
from registry.queries.pairwise import RowRivals, cases_named, judged_in, with_pairs
from registry.queries.reasked import broken_since_parent, has_grade
from registry.queries.repositories import snapshot_runs

_NOT_PASSED = RunStatus.FAILED, RunStatus.ERROR

Against = EvaluationBatch | Baseline | Snapshot
Rescored = Mapping[int, RunScore]
"""Results to read in place of the checks' own, by run."""
Reader = Callable[..., Results]
"""`latest_results` or `gated_results`."""


def decide_against(
    against: Against,
    candidate: EvaluationBatch,
    *,
    gate: Gate | None = None,
    alpha: float | None = None,
) -> Ruling:
    """The verdict on a batch, against any kind of baseline.

    Between two batches reviewers' results count. Against an approval or a snapshot, and under a
    stopping rule, only the checks' results do, as when reports are compared.
    """
    policy = Policy(gate=gate, alpha=alpha)
    if isinstance(against, Snapshot):
        allowed = bool((candidate.origin or {}).get("allowNewCases"))
        policy = replace(policy, allow_new_cases=allowed)
    marks, broken = _inherited_marks(against, candidate, policy), _broken(against, candidate)
    old, new = _sides(against, candidate)
    old = with_spending(old, batch) if (batch := _batch_of(against)) else old
    new = with_spending(new, candidate)
    if candidate.pairwise:
        old, new = _with_digests(against, old), _with_preferences(candidate, new)
    own = None if isinstance(against, Snapshot) else candidate.baseline
    if own and own.batch != batch:
        new = beside_another_baseline(new)
    failing, reused = _may_be_worse(new), {*marked_cases(old, new, marks)}
    if _counts_reviews(against, candidate):  # A reviewer may have overruled the checks.
        reused &= failing
    new = found_worse(found_worse(new, reused, REUSED), broken & failing, BROKE)
    return decide(old, new, policy)


def _with_digests(against: Against, results: Results) -> Results:
    if isinstance(against, Snapshot):
        return with_digests(results, partial(snapshot_runs, against))
    chosen = _approved(against) if isinstance(against, Baseline) else gated(against.runs.all())
    return with_pairs(results, chosen)


def _with_preferences(batch: EvaluationBatch, results: Results) -> Results:
    return with_pairs(results, gated(batch.runs.all()), batch.judge_version)


def _approved(baseline: Baseline) -> QuerySet[Result]:
    return gated(baseline.batch.runs.all(), up_to=baseline.last_result_id)


def pairing_of(batch: EvaluationBatch) -> Pairing | None:
    """What has the judge compare the batch's answers with its baseline's, if it asks for that."""
    if not (batch.pairwise and batch.baseline):
        return None
    rivals = RowRivals.of(baseline_results(batch.baseline), _approved(batch.baseline))
    own = partial(cases_named, batch), partial(judged_in, batch)
    return Pairing(rivals, gated_results(batch), *own)


def lacks_judgements(batch: EvaluationBatch) -> bool:
    """Whether it has ended without every judgement against the baseline that it was given."""
    if not (batch.pairwise and batch.baseline and batch.is_complete):
        return False
    found = decide_against(batch.baseline, batch).compared.pairwise
    return found is not None and found.doubt is Doubt.UNJUDGED


def _may_be_worse(results: Results) -> set[str]:
    return {case.name for case in results.cases if not case.passed or case.grades}


def _counts_reviews(against: Against, candidate: EvaluationBatch) -> bool:
    return isinstance(against, EvaluationBatch) and not candidate.stopping_rule


def _batch_of(against: Against) -> EvaluationBatch | None:
    if isinstance(against, Snapshot):
        return None
    return against.batch if isinstance(against, Baseline) else against


def _sides(against: Against, candidate: EvaluationBatch) -> tuple[Results, Results]:
    read: Reader = latest_results if _counts_reviews(against, candidate) else gated_results
    if isinstance(against, Snapshot):
        old = _snapshot_results(against)
        return old, _beside_ruleset(candidate, read, old.ruleset_version, "candidate")
    if isinstance(against, Baseline):
        batch, old = against.batch, baseline_results(against, candidate.ruleset_version)
    else:
        batch, old = against, _beside_ruleset(against, read, candidate.ruleset_version, "baseline")
    return old, _beside_ruleset(candidate, read, batch.ruleset_version, "candidate")


def _inherited_marks(against: Against, candidate: EvaluationBatch, policy: Policy) -> set[str]:
    """Marks the regressions of the runs whose answers the candidate reuses."""
    marks, parent = marks_in(candidate.origin), candidate.parent
    if parent is None or parent == _batch_of(against):
        return marks
    marks |= _inherited_marks(against, parent, policy)
    # Scoring the same answers once more loses no proof, so only more runs or cases can.
    if parent.stopping_rule or parent.completed_runs != candidate.total_runs or parent.errored_runs:
        old, new = _sides(parent.baseline or against, parent)
        marks |= marks_of(old, regressed_cases(old, new, policy.gate, policy.alpha))
    return marks


def _broken(against: Against, candidate: EvaluationBatch) -> set[str]:
    """The cases that broke when the baseline's own batch was asked again, on either side.

    Two sides that were both asked again agree with each other, and both may be worse.
    """
    if (batch := _batch_of(against)) is None:
        return set()
    names = broken_since_parent(candidate, gated_results) if candidate.parent == batch else []
    if batch.parent_id and not Baseline.objects.filter(batch=batch).exists():
        names += broken_since_parent(batch, gated_results)
    return set(names)


def baseline_results(baseline: Baseline, beside: str = RULESET_VERSION) -> Results:
    """The results as they were approved, ready to compare with a batch of that ruleset."""
    frozen = partial(gated_results, up_to=baseline.last_result_id)
    return _beside_ruleset(baseline.batch, frozen, beside, "baseline")


def compare_runs(*, baseline: EvaluationRun, candidate: EvaluationRun) -> CaseComparison:
    (old, old_judges), (new, new_judges) = _single(baseline), _single(candidate)
    rulesets = {run.pk: run.result.ruleset_version for run in (baseline, candidate) if run.result}
    others = [pk for pk, version in rulesets.items() if version != RULESET_VERSION]
    same_ruleset = len(set(rulesets.values())) < 2 or (
        all(is_older(rulesets[pk]) for pk in others)
        and score_the_same(EvaluationRun.objects.filter(pk__in=others))
    )
    same_judge = not (old_judges and new_judges) or old_judges == new_judges
    return compare_case(old, new, same_ruleset=same_ruleset, same_judge=same_judge)


def _snapshot_results(snapshot: Snapshot) -> Results:
    lines: Any = snapshot.cases.order_by("pk").values_list("line", flat=True).iterator()
    # A bad line ends the reading early. PostgreSQL's cursor must close before the rollback.
    with closing(lines):
        return replace(report_from_fields(snapshot.header, lines).results, notes=snapshot.notes)


def _beside_ruleset(batch: EvaluationBatch, read: Reader, other: str, side: str) -> Results:
    """The batch's results, scored again if its ruleset is old and the other side's differs."""
    if not is_older(batch.ruleset_version):
        return read(batch)
    if batch.ruleset_version == other:  # It did not search an unreadable answer for violations.
        failed = batch.runs.filter(checks_result__status=RunStatus.FAILED)
        rescored = {stored.run_id: score for stored, score in _scored_again(failed)}
        return with_violations(read(batch), read(batch, rescored=rescored).cases)
    rescored = {stored.run_id: score for stored, score in _scored_again(batch.runs.all())}
    return carried_over(read(batch), read(batch, rescored=rescored).cases, side)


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


def gated(runs: QuerySet[EvaluationRun], *, up_to: int | None = None) -> QuerySet[Result]:
    """Each run's result from the checks, or else its latest with an id of at most `up_to`."""
    fallback: Any = "result"
    if up_to is not None:
        earlier = Result.objects.filter(run=OuterRef("pk"), pk__lte=up_to).order_by("-pk")
        fallback = Subquery(earlier.values("pk")[:1])
    chosen = runs.values_list(Coalesce("checks_result", fallback, output_field=Result._meta.pk))
    return Result.objects.filter(pk__in=chosen)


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


def _single(run: EvaluationRun) -> tuple[CaseResult, set[str]]:
    """One run as a case's result, and the versions of the judge that judged it."""
    rows, judge_versions = _latest_rows(EvaluationRun.objects.filter(pk=run.pk), run), set[str]()
    scores = [score for _, score in _run_scores(rows, judge_versions, {})]
    return _case_result(listed_case(run.revision), run, scores, 1), judge_versions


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


def report_of(batch: EvaluationBatch, *, name: str) -> Report:
    if not NAME.fullmatch(name):
        raise InvalidInput({"name": [NAME_RULE]})
    results = with_spending(gated_results(batch), batch)
    results = _with_preferences(batch, results) if batch.pairwise else results
    report = Report(
        name=name,
        tool_version=__version__,
        experiment=batch.experiment.answered_by(results.model_versions),
        results=results,
    )
    if batch.is_open:
        return report
    columns = ("run__revision__name", "run__repeat", "answer__raw_output", "answer__transcript")
    answers = gated(batch.runs.all()).values_list(*columns).iterator()
    return replace(
        report,
        answers_digest=answers_digest(answers, real_tools=report.experiment.calls_application),
        failure_reasons=[] if batch.is_complete else batch.failure_reasons,
    )


class Rounds:
    """Says which runs a stopping rule wants next. It reads only rows, so any worker agrees."""

    def __init__(self, batch: EvaluationBatch) -> None:
        self.ended = False
        self._batch = batch

    def wanted(self) -> list[tuple[int, int]]:
        """The revision's id and the repeat of each run of the next round."""
        wanted = Course(self._baseline, gated_results(self._batch)).wanted
        self.ended = not wanted
        return [(self._revision_ids[name], repeat) for name, repeat in wanted]

    @cached_property
    def _baseline(self) -> Results:
        assert self._batch.baseline is not None
        return baseline_results(self._batch.baseline)

    @cached_property
    def _revision_ids(self) -> dict[str, int]:
        return dict(self._batch.cases.values_list("revision__name", "revision_id"))
