"""What today's ruleset makes of answers that an earlier one scored. Nothing is stored."""

from collections.abc import Iterator

from django.db.models import QuerySet

from evaluation.checks import CheckResult
from evaluation.checks.judged import judgements_in
from evaluation.comparison.checks import violations_in
from evaluation.comparison.results import RunScore
from evaluation.engine.run import Run
from registry.models import EvaluationRun, Result, RunStatus
from registry.queries.paging import pages


def scored_again(runs: QuerySet[EvaluationRun]) -> Iterator[tuple[Result, RunScore]]:
    """Each result that the checks decided, with the one that they would give now."""
    decided = runs.filter(checks_result__status__in=(RunStatus.PASSED, RunStatus.FAILED))
    for page in pages(
        decided.select_related("checks_result__answer", "revision", "prompt_version")
    ):
        for row in page:
            stored = row.checks_result
            assert stored is not None
            judgements = judgements_in(map(CheckResult.from_fields, stored.check_results))
            run = Run(None, row.revision.definition, 0, stored.answer.value, judgements=judgements)
            yield stored, RunScore.of(run.score(row.prompt_version.demands), row.pk)


def score_the_same(runs: QuerySet[EvaluationRun]) -> bool:
    """Whether the stored results can stand as they are, with every violation in them."""
    return all(
        (old.status, old.score, old.critical_failure)
        == (new.status, new.score, new.critical_failure)
        and violations_in([*map(CheckResult.from_fields, old.check_results)]) == new.violations
        for old, new in scored_again(runs)
    )
