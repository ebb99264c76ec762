"""What was said of a run's answer, on this run and on the earlier ones that it was kept from."""

from typing import NamedTuple

from registry.models import EvaluationRun, Result
from registry.services.shared_reviews import same_case

MOST_SHOWN = 50


class Entry(NamedTuple):
    result: Result
    outdated: bool
    """Whether it was given under a case that said something else."""


def history(run: EvaluationRun) -> list[Entry]:
    """Newest first, with the run's own results on top. A copy of a review shows as its original."""
    own = list(run.results.order_by("-pk").values_list("pk", "copy_of")[:MOST_SHOWN])
    places = {original or pk: pk for pk, original in reversed(own)}
    answers = {run.answer_id, run.own_answer_id} - {None}
    earlier = Result.objects.filter(answer__in=answers, run__lt=run.pk, copy_of=None).order_by(
        "-pk"
    )
    ids = [*places, *earlier.values_list("pk", flat=True)[:MOST_SHOWN], run.outdated_review_id]
    results = Result.objects.filter(pk__in=[*filter(None, ids)]).select_related(
        "author", "earlier_revision", "run__revision"
    )
    return [
        Entry(result, not same_case(result.revision, run.revision))
        for result in sorted(results, key=lambda each: (-places.get(each.pk, 0), -each.pk))
    ]


def latest_run(run: EvaluationRun) -> EvaluationRun:
    """The newest run that a retry or a rescore made of this one's answer, or else this one."""
    if not (run.batch_id and run.answer_id):
        return run
    answers = {run.answer_id, run.own_answer_id}
    later = EvaluationRun.objects.filter(answer__in=answers, pk__gt=run.pk)
    return later.select_related("batch", "revision", "evaluation_case__revision").last() or run
