"""The cases that broke when a refresh, a top-up or a retry asked them again."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from django.db.models import Q

from evaluation.checks import CheckResult
from evaluation.checks.judged import judgements_in
from evaluation.comparison.checks import counts_of_failure, violations_in
from evaluation.comparison.grades import grades_in
from evaluation.comparison.results import CaseResult, Pair, RunScore
from evaluation.comparison.succession import broken_cases
from evaluation.engine.run import Run
from registry.models import EvaluationBatch, RunStatus
from registry.queries.batch_results import gated_results, has_grade
from registry.queries.engine_runs import own_answer_ids


def broken_since_parent(batch: EvaluationBatch, *, beyond_chance: bool = True) -> list[str]:
    """Names the cases whose new answers are worse than those that the batch was made from."""
    # The later runs of a stopping rule are the gate's to judge, against their own baseline.
    if (parent := batch.parent) is None or batch.stopping_rule:
        return []
    fresh = batch.runs.exclude(checks_result=None)
    fresh = fresh.exclude(checks_result__answer__in=own_answer_ids(parent))
    in_doubt = Q(checks_result__status=RunStatus.FAILED) | Q(checks_result__calls_reported=False)
    in_doubt |= has_grade("checks_result__check_results")
    suspects = fresh.filter(in_doubt).values("evaluation_case")
    rows = fresh.filter(evaluation_case__in=suspects).values_list(
        *("evaluation_case", "checks_result__status", "checks_result__score"),
        "checks_result__check_results",
    )
    asked = defaultdict[int | None, list[RunScore]](list)
    for case_id, status, score, stored in rows.iterator():
        checks = list(map(CheckResult.of, stored or ()))
        counts, violations = counts_of_failure(checks), violations_in(checks)
        asked[case_id].append(
            RunScore(status, score, checks=counts, violations=violations, grades=grades_in(checks))
        )
    if not asked:
        return []

    def score_old_answers(pairs: Sequence[Pair]) -> Iterator[list[RunScore]]:
        return (list(_old_scores(parent, batch, *pair)) for pair in pairs)

    return broken_cases(
        gated_results(parent).cases,
        gated_results(batch).cases,
        of_model=batch.experiment.calls_model,
        asked=lambda case: asked.get(case.case_id, ()),
        score_old_answers=score_old_answers,
        beyond_chance=beyond_chance,
    )


def _old_scores(
    parent: EvaluationBatch, batch: EvaluationBatch, old: CaseResult, new: CaseResult
) -> Iterator[RunScore]:
    """Puts the parent's answers through the batch's checks. No judge is asked a new question."""
    revisions = {
        side: side.cases.select_related("revision").get(revision__name=case.name).revision
        for side, case in ((parent, old), (batch, new))
    }
    runs = parent.runs.filter(revision=revisions[parent]).select_related("checks_result__answer")
    for stored in (run.checks_result for run in runs if run.checks_result):
        judgements = judgements_in(map(CheckResult.of, stored.check_results))
        run = Run(None, revisions[batch].definition, 0, stored.answer.value, judgements=judgements)
        demands, pairwise = batch.prompt_version.demands, bool(batch.pairwise)
        yield RunScore.of(run.score(demands, batch.provider, pairwise=pairwise))
