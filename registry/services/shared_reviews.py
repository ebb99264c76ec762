"""A review belongs to an answer and a case, so each run that shares those gets a copy of it.

A copy is appended like any result, which leaves a baseline as it was frozen.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from django.db.models import Q, QuerySet

from evaluation.checks import Judge
from evaluation.common.values import canonical
from registry.models import CaseRevision, EvaluationBatch, EvaluationRun, Result, ResultSource

_COPIED = (
    *("answer_id", "source", "author_id", "status", "score", "confidence"),
    *("parsed_output", "failure_reasons", "reviewer_notes"),
)


def sharing(batch: EvaluationBatch) -> QuerySet[EvaluationBatch]:
    """The batches that share reviews with this one, itself included."""
    first = batch.shares_reviews_with_id or batch.pk
    return EvaluationBatch.objects.filter(Q(pk=first) | Q(shares_reviews_with=first))


def lock_sharing(batch: EvaluationBatch) -> list[EvaluationBatch]:
    """Locks the sharing batches. The first is locked alone, so one that is joining is seen."""
    batches = sharing(batch).select_for_update(no_key=True).order_by("pk")
    batches.first()
    return list(batches)


def same_case(one: CaseRevision, other: CaseRevision) -> bool:
    """Whether they differ in nothing but a name or a tag."""
    return one.pk == other.pk or (
        canonical(one.content | {"tags": None}) == canonical(other.content | {"tags": None})
    )


def review_stands(one: CaseRevision, other: CaseRevision) -> bool:
    """Neither a name, a tag nor how the judge is asked gives a reviewer cause to decide again."""
    return one.pk == other.pk or _for_a_reviewer(one) == _for_a_reviewer(other)


def _for_a_reviewer(revision: CaseRevision) -> str:
    checks = [
        check | {"criterion": None, "show": None} if check["type"] == Judge.type else check
        for check in revision.content.get("checks") or ()
    ]
    return canonical(revision.content | {"tags": None, "checks": checks})


def earlier_reviews(scored: Sequence[Result]) -> Iterator[tuple[Result, Result]]:
    """Pairs each of the checks' new results in a batch with a copy of its answer's last review.

    Where every review was given under another case, the run is marked instead.
    """
    first = scored[0].run
    if first.batch and first.batch.shares_reviews_with_id:
        near = Q(run__batch__in=sharing(first.batch))
    elif first.batch is None and first.result:
        near = Q(run=first)
    else:
        return
    runs = Result.objects.filter(answer__in=[each.answer_id for each in scored]).values("run")
    reviews = Result.objects.filter(near, source=ResultSource.REVIEWER, run__in=runs)
    related = reviews.select_related("earlier_revision", "run__revision", "run__checks_result")
    by_answer = defaultdict(list)
    for review in sorted(related, key=lambda review: -review.original_id):
        replaced = {review.run.own_answer_id} if first.batch else set()
        for answer_id in {review.answer_id} | replaced:
            by_answer[answer_id].append(review)
    for result in scored:
        if known := by_answer[result.answer_id]:
            standing = (r for r in known if review_stands(r.revision, result.run.revision))
            if found := next(standing, None):
                yield result, _copy(found, result.run, result.ruleset_version)
            else:
                _mark_outdated(result.run, known[0])


def later_copies(review: Result, batches: Sequence[EvaluationBatch]) -> Iterator[Result]:
    """Copies a new review to the scored runs of these locked batches. Others fetch it later."""
    run = review.run
    others = EvaluationRun.objects.filter(
        batch__in=[batch for batch in batches if batch.pk != run.batch_id],
        revision__in=CaseRevision.objects.filter(case=run.evaluation_case_id),
        repeat=run.repeat,
        result__isnull=False,
    ).exclude(status__in=EvaluationRun.EXECUTING)
    for other in others.select_related("revision", "result", "checks_result"):
        assert other.result is not None
        if {review.answer_id, run.own_answer_id}.isdisjoint({other.answer_id, other.own_answer_id}):
            continue
        if review_stands(run.revision, other.revision):
            yield _copy(review, other, other.result.ruleset_version)
        elif other.pk > run.pk and other.result.source == ResultSource.CHECKS:
            _mark_outdated(other, review)


def _copy(review: Result, run: EvaluationRun, ruleset_version: str) -> Result:
    copy = Result(run=run, ruleset_version=ruleset_version, copy_of_id=review.original_id)
    for name in _COPIED:
        setattr(copy, name, getattr(review, name))
    return copy


def _mark_outdated(run: EvaluationRun, review: Result) -> None:
    EvaluationRun.objects.filter(pk=run.pk).update(outdated_review=review.original_id)
