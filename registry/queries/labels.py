"""Reviews as labels, and a batch's judged trials as the population that labels are drawn from."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from django.db.models import F, Max, Q, QuerySet

from evaluation.calibration.judging import stratum_of
from evaluation.calibration.labels import GivenIn, Label, answer_key
from evaluation.calibration.placing import Trial
from evaluation.calibration.rate import Member, Population
from evaluation.cases.case import name_key
from evaluation.checks import CheckResult
from evaluation.common.sequences import chunks
from registry.models import (
    CaseRevision,
    EvaluationBatch,
    EvaluationRun,
    Result,
    ResultSource,
    RunStatus,
    Workflow,
)


class Origin(NamedTuple):
    """Where an answer is stored, and how it was asked for, which decides how it is read."""

    run_id: int | None
    answer_id: int | None
    prompt_version_id: int
    provider: str


class Review(NamedTuple):
    key: str
    label: Label
    origin: Origin
    author: str | None
    notes: str | None


def reviews_of(workflow: Workflow) -> Iterator[Review]:
    """The reviews, oldest first, less those of answers that failed before any judge saw them."""
    # Adding 0 makes the database start from the small index of reviews.
    reviews = Result.objects.alias(owner=F("run__workflow") + 0).filter(
        Q(drawn=True) | Q(answer__cut_off=False, answer__refused=False),
        source=ResultSource.REVIEWER,
        owner=workflow.pk,
        copy_of=None,
    )
    rows = reviews.order_by("pk").values_list(
        *("run__evaluation_case__name", "run__revision__input_digest"),
        *("answer__raw_output", "answer__transcript", "status", "drawn"),
        *("author__username", "reviewer_notes"),
        *("run", "answer", "run__prompt_version", "run__provider"),
    )
    for name, asked, text, turns, status, drawn, author, notes, *origin in rows.iterator():
        given_in = GivenIn.QUEUE if drawn else GivenIn.REVIEW
        label = Label(name, status == RunStatus.PASSED, text, None, given_in, asked, turns)
        yield Review(answer_key(name, asked, text, turns), label, Origin(*origin), author, notes)


def standing_labels(reviews: Collection[Review]) -> list[Label]:
    """Each answer's last label from the queue, and its last review if that came afterwards."""
    standing: dict[tuple[str, GivenIn | None], Label] = {}
    for review in reviews:
        standing.pop((review.key, GivenIn.REVIEW), None)
        standing[review.key, review.label.given_in] = review.label
    return list(standing.values())


def judged_batches(workflow: Workflow) -> QuerySet[EvaluationBatch]:
    """The complete batches that have a judge, with the latest whole experiment first."""
    complete = workflow.evaluationbatch_set.filter(status__in=EvaluationBatch.COMPLETE)
    return complete.exclude(judge=None).order_by("-is_experiment", "-pk")


def population_of(batch: EvaluationBatch) -> Population:
    """A member's record is the id of its run."""
    edited = batch.workflow.cases.aggregate(last=Max("updated_at"))["last"]
    return _population(batch, (batch.created_at, batch.gated_writes, edited))


@lru_cache(maxsize=4)
def _population(batch: EvaluationBatch, state: Any) -> Population:
    """The queue needs this for every label. `state` moves with a result or a case's name."""
    trials = _trials(batch, batch.runs.filter(revision__needs_judge=True))
    return Population(
        Member.of(trial.key, trial.repeat, trial.stratum, trial.record.run_id)
        for _, trial in trials
        if trial.stratum
    )


def trials_by_case(batch: EvaluationBatch, case_ids: Collection[int]) -> dict[str, list[Trial]]:
    """The batch's answers to these cases, by the `name_key` that each case has today."""
    found = defaultdict(list)
    for ids in chunks(case_ids):
        runs = batch.runs.filter(revision__in=CaseRevision.objects.filter(case__in=ids))
        for name, trial in _trials(batch, runs.order_by("repeat")):
            found[name_key(name)].append(trial)
    return found


def _trials(batch: EvaluationBatch, runs: QuerySet[EvaluationRun]) -> Iterator[tuple[str, Trial]]:
    """The answers are those that the checks scored, even where a reviewer has replaced one."""
    rows = runs.filter(checks_result__answer__raw_output__isnull=False).values_list(
        *("evaluation_case__name", "revision__input_digest", "revision__needs_judge", "repeat"),
        *("checks_result__answer__raw_output", "checks_result__answer__transcript"),
        *("checks_result__status", "checks_result__check_results", "pk", "checks_result__answer"),
    )
    for name, asked, judged, repeat, text, turns, status, checks, *ids in rows.iterator():
        counts = judged and repeat < batch.repeats
        stratum = stratum_of(status, list(map(CheckResult.of, checks))) if counts else None
        origin = Origin(ids[0], ids[1], batch.prompt_version_id, batch.provider)
        key = answer_key(name, asked, text, turns)
        yield name, Trial(key, repeat, asked, text, turns, stratum, origin)
