"""Asks `evaluation` for the verdict on stored batches and runs, and makes a batch's report."""

from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from evaluation.common.errors import InvalidInput
from evaluation.comparison.cases import CaseComparison, compare_case
from evaluation.comparison.differences import is_older
from evaluation.comparison.gate import Gate
from evaluation.comparison.pairwise import Doubt
from evaluation.comparison.results import Results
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
from evaluation.reports.format import report_from_fields
from evaluation.reports.recorded import answers_digest
from evaluation.reports.report import NAME, NAME_RULE, Report
from evaluation.scoring.score import RULESET_VERSION
from evaluation.suites.comparing import regressed_cases
from evaluation.suites.rivals import with_digests
from registry import __version__
from registry.models import Baseline, EvaluationBatch, EvaluationRun, Snapshot
from registry.queries.batch_figures import with_spending
from registry.queries.batch_results import (
    Reader,
    approved,
    baseline_results,
    beside_ruleset,
    gated,
    gated_results,
    latest_results,
    score_the_same,
    single_result,
)
from registry.queries.pairwise import with_pairs
from registry.queries.reasked import broken_since_parent
from registry.queries.repositories import snapshot_runs

Against = EvaluationBatch | Baseline | Snapshot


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
    chosen = approved(against) if isinstance(against, Baseline) else gated(against.runs.all())
    return with_pairs(results, chosen)


def _with_preferences(batch: EvaluationBatch, results: Results) -> Results:
    return with_pairs(results, gated(batch.runs.all()), batch.judge_version)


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
        old = snapshot_results(against)
        return old, beside_ruleset(candidate, read, old.ruleset_version, "candidate")
    if isinstance(against, Baseline):
        batch, old = against.batch, baseline_results(against, candidate.ruleset_version)
    else:
        batch, old = against, beside_ruleset(against, read, candidate.ruleset_version, "baseline")
    return old, beside_ruleset(candidate, read, batch.ruleset_version, "candidate")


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
    names = broken_since_parent(candidate) if candidate.parent == batch else []
    if batch.parent_id and not Baseline.objects.filter(batch=batch).exists():
        names += broken_since_parent(batch)
    return set(names)


def compare_runs(*, baseline: EvaluationRun, candidate: EvaluationRun) -> CaseComparison:
    (old, old_judges), (new, new_judges) = single_result(baseline), single_result(candidate)
    rulesets = {run.pk: run.result.ruleset_version for run in (baseline, candidate) if run.result}
    others = [pk for pk, version in rulesets.items() if version != RULESET_VERSION]
    same_ruleset = len(set(rulesets.values())) < 2 or (
        all(is_older(rulesets[pk]) for pk in others)
        and score_the_same(EvaluationRun.objects.filter(pk__in=others))
    )
    same_judge = not (old_judges and new_judges) or old_judges == new_judges
    return compare_case(old, new, same_ruleset=same_ruleset, same_judge=same_judge)


def snapshot_results(snapshot: Snapshot) -> Results:
    lines: Any = snapshot.cases.order_by("pk").values_list("line", flat=True).iterator()
    # A bad line ends the reading early. PostgreSQL's cursor must close before the rollback.
    with closing(lines):
        return replace(report_from_fields(snapshot.header, lines).results, notes=snapshot.notes)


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
