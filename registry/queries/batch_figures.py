"""Figures about batches: their counts, their retries and rescores, and the queue's health."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

from django.db import DatabaseError
from django.db.models import Count, F, Max, Q, QuerySet
from django.db.models.functions import Now

from evaluation.checks import CheckResult
from evaluation.common.sequences import chunks
from evaluation.comparison.results import Replayed, Results
from evaluation.experiments.settings import Settings
from evaluation.experiments.spending import Billing, Spend, Totals, add_to, packed
from evaluation.experiments.usage import Meter, Usage
from evaluation.scoring.answer import Answer
from evaluation.scoring.pairs import of_pairs
from providers import CallUsage
from registry.models import (
    CaseRevision,
    EvaluationBatch,
    EvaluationCase,
    EvaluationRun,
    RunStatus,
    Worker,
)
from registry.queries.engine_runs import judgements_of

COUNTERS: dict[str, str] = {
    RunStatus.PASSED: "passed_runs",
    RunStatus.FAILED: "failed_runs",
    RunStatus.ERROR: "errored_runs",
}
# A worker that has missed several heartbeats is taken for dead.
SILENCE = timedelta(seconds=15)
_ANSWERED = Q(checks_result__answer__raw_output__isnull=False)


def descendants(batch: EvaluationBatch) -> list[EvaluationBatch]:
    """The batches that were made from this one, however indirectly, newest first."""
    found: list[EvaluationBatch] = []
    generation = [batch]
    while generation := list(EvaluationBatch.objects.filter(parent__in=generation)):
        found += generation
    return sorted(found, key=lambda each: -each.pk)


class Lineage:
    """Groups batches into experiments: each original with its retries and rescores."""

    READS = (
        *("id", "parent_id", "workflow_id", "status", "is_experiment"),
        *("total_runs", "passed_runs", "failed_runs"),
    )

    def __init__(self, workflow_ids: Collection[int], among: Q | None = None) -> None:
        """`among` narrows down their batches. An experiment that began outside it is left out."""
        self.failed_runs: dict[int, int] = {}
        self._origins: dict[int, int] = {}
        self._parents: dict[int, int] = {}
        self._gaps: dict[int, int] = {}
        self._old_gaps: dict[int, int] = {}
        self._workflows: dict[int, int] = {}
        self._complete: list[int] = []
        if workflow_ids:
            batches = EvaluationBatch.objects.filter(among or Q(workflow__in=workflow_ids))
            rows = batches.order_by("pk").values_list(*self.READS)
            self._add(row for row in rows if not row[1] or row[1] in self._origins)

    @classmethod
    def of(cls, batches: Iterable[EvaluationBatch]) -> "Lineage":
        """Takes batches that are already read, oldest first."""
        lineage = cls([])
        lineage._add(map(attrgetter(*cls.READS), batches))
        return lineage

    def _add(self, rows: Iterable[tuple[Any, ...]]) -> None:
        for pk, parent, workflow, status, counts, total, passed, failed in rows:
            self._workflows[pk], self.failed_runs[pk] = workflow, failed
            self._gaps[pk] = gap = total - passed - failed
            self._origins[pk] = self._origins.get(parent, pk)
            self._old_gaps[pk] = min(gap, self._gaps.get(parent, gap))
            if parent:
                self._parents[pk] = parent
            if counts and status in EvaluationBatch.COMPLETE:
                self._complete.append(pk)

    def origin(self, batch_id: int) -> int:
        """The batch that first asked the model."""
        return self._origins.get(batch_id, batch_id)

    def ancestors(self, batch_id: int) -> list[int]:
        parent = self._parents.get(batch_id)
        return [parent, *self.ancestors(parent)] if parent else []

    def in_order(self, batch_ids: Iterable[int]) -> list[int]:
        """Sorts by experiment, oldest first. Each ends with the batch that stands for it.

        That is its newest batch, unless this repeats errors which a retry mended.
        """
        return sorted(batch_ids, key=lambda pk: (self.origin(pk), -self._old_gaps.get(pk, 0), pk))

    def finished(self) -> dict[int, list[int]]:
        """By workflow, the complete batch that stands for each experiment, oldest first."""
        found: dict[int, list[int]] = {}
        for pk in self.standing_for(self._complete):
            found.setdefault(self._workflows[pk], []).append(pk)
        return found

    def standing_for(self, batch_ids: Iterable[int]) -> list[int]:
        """Of these batches, the one that stands for each experiment, oldest first."""
        return [*{self.origin(pk): pk for pk in self.in_order(batch_ids)}.values()]


def checks_errored(batch: EvaluationBatch) -> bool:
    """Counts errors that a review replaced too, because baselines and reports still hold them."""
    reviewed = batch.runs.filter(checks_result__status=RunStatus.ERROR)
    return bool(batch.errored_runs) or reviewed.exists()


def cases_changed(batch: EvaluationBatch, since: datetime | None = None) -> bool:
    """Whether one of the batch's cases has been edited or disabled since it ran.

    With `since`, which is what `unchanged_at` gave, only the cases edited later are read.
    """
    changed = batch.cases.exclude(
        revision=F("revision__case__revision"), revision__case__enabled=True
    )
    if since:
        edited = EvaluationCase.objects.filter(workflow=batch.workflow_id, updated_at__gt=since)
        revisions = CaseRevision.objects.filter(case__in=edited)
        return edited.exists() and changed.filter(revision__in=revisions).exists()
    return changed.exists()


def unchanged_at(batch: EvaluationBatch) -> datetime | None:
    """The time of the workflow's last edit of a case, if the batch has today's cases."""
    cases = EvaluationCase.objects.filter(workflow=batch.workflow_id)
    last = cases.aggregate(last=Max("updated_at"))["last"]
    return None if cases_changed(batch) else last


def lacks_cases(batch: EvaluationBatch) -> bool:
    """Whether more cases are enabled today than the batch ran, unless a filter chose them."""
    enabled = EvaluationCase.objects.filter(workflow=batch.workflow_id, enabled=True)
    return not batch.partial_of and enabled.count() > batch.cases.count()


def existing_retry(batch: EvaluationBatch) -> EvaluationBatch | None:
    """The newest descendant that asks the model again for what errored or is missing."""
    errors = batch.runs.filter(checks_result__answer__error__isnull=False)
    for child in descendants(batch):
        # A rescore keeps the errors along with the answers.
        if not child.runs.filter(answer__in=errors.values("checks_result__answer")).exists():
            return child
    return None


def known_count(batch: EvaluationBatch, status: str | None = None) -> int | None:
    """How many runs the batch has, or has in that status, if its totals can tell."""
    if not batch.is_complete or batch.stopping_rule:
        return None
    if status is None:
        return batch.total_runs
    return getattr(batch, COUNTERS[status]) if status in COUNTERS else 0


def measure_usage(batch: EvaluationBatch, *, first_only: bool = False) -> Usage:
    """Tokens, latency and cost, over the runs that the model answered."""
    runs, meter = batch.runs.filter(_ANSWERED), Meter(billing_of(batch))
    for _, answer, spends in _spends(batch, runs.filter(repeat=0) if first_only else runs):
        meter.add(answer.latency_ms, spends, answer.user_steps)
    return meter.usage()


def billing_of(batch: EvaluationBatch) -> Billing:
    return Billing.of(Settings.of(batch.fields_of(Settings)))


def total_spending(batch: EvaluationBatch) -> tuple[list[Spend], int]:
    """What the answered runs that `with_spending` counts spent in all, and their number."""
    totals: Totals = {}
    runs = _counted_runs(batch).filter(_ANSWERED)
    for _, _, spends in _spends(batch, runs):
        add_to(totals, spends)
    return list(totals.values()), runs.count()


def _counted_runs(batch: EvaluationBatch) -> QuerySet[EvaluationRun]:
    return batch.runs.filter(repeat=0) if batch.stopping_rule else batch.runs.all()


def with_spending(results: Results, batch: EvaluationBatch, *, few: bool = False) -> Results:
    """Adds what each case spent. With `few`, the batch's other cases are not read."""
    runs = _counted_runs(batch)
    if few:  # A batch's runs are indexed by revision, not by case.
        revisions = CaseRevision.objects.filter(case__in=[case.case_id for case in results.cases])
        runs = runs.filter(revision__in=revisions)
    uncounted = {f"checks_result__answer__{key}__isnull": True for key in ("input_tokens", "steps")}
    if not (batch.judge or runs.exclude(**uncounted).exists()):
        return results
    unanswered = set(runs.exclude(_ANSWERED).values_list("evaluation_case_id", flat=True))
    rows = _spends(batch, runs.filter(_ANSWERED).order_by("evaluation_case_id"))
    spent: dict[int | None, bytes] = {
        case_id: packed([spend for _, _, spends in of_case for spend in spends])
        for case_id, of_case in groupby(rows, key=itemgetter(0))
        if case_id not in unanswered
    }
    cases = [replace(case, spent=spent.pop(case.case_id, b"")) for case in results.cases]
    return replace(results, cases=cases)


def _spends(
    batch: EvaluationBatch, runs: QuerySet[EvaluationRun]
) -> Iterator[tuple[int, Answer, list[Spend]]]:
    """Yields the id of each run's case, its answer without its text, and what it spent."""
    billing, names = billing_of(batch), (*CallUsage.__struct_fields__, "transcript", "steps")
    columns = [f"checks_result__answer__{name}" for name in names]
    columns += ["checks_result__check_results"] if batch.judge else []
    rows = runs.values_list("pk", "checks_result__answer", "evaluation_case_id", *columns)
    for page in chunks(rows.iterator()):
        paired = judgements_of(
            {row[1]: (row[0], batch.judge_version) for row in page if batch.pairwise}
        )
        for run_id, _, case_id, *row in page:
            checks = [*map(CheckResult.of, row.pop())] if batch.judge else []
            answer = Answer.from_dict(dict(zip(names, row, strict=True)))
            spends = billing.spends(answer.usage, answer.steps, checks)
            if run_id in paired:
                spends += billing.of_judge(of_pairs(paired[run_id]).values())
            yield case_id, answer, spends


def model_versions(batch: EvaluationBatch) -> list[str]:
    """The versions of the weights that answered, even where a reviewer replaced the answer."""
    versions = batch.runs.values_list("checks_result__answer__model_version", flat=True)
    return sorted(filter(None, versions.order_by().distinct()))


def reply_models(batch: EvaluationBatch) -> list[str]:
    """The models that the replies named."""
    stored = batch.runs.values_list("checks_result__answer__steps", flat=True).order_by().distinct()
    named = {step.get("model") for steps in stored.iterator() for step in _own(steps)}
    return sorted(filter(None, named))


def _own(steps: list[dict[str, Any]] | None) -> list[dict[str, Any]]:
    """An answer's stored steps, without those of a simulated user."""
    return [step for step in steps or [{}] if not step.get("byUser")]


def replayed_calls(batch: EvaluationBatch) -> Replayed | None:
    """Only a command's run, or a batch that was made from one, can hold replayed calls."""
    if not (batch.origin or batch.parent_id):
        return None
    answered = batch.runs.filter(checks_result__answer__raw_output__isnull=False)
    stored = answered.values_list("checks_result__answer__steps").order_by().annotate(Count("pk"))
    calls = Counter[bool]()
    for steps, runs in stored.iterator():
        for step in _own(steps):
            calls[bool(step.get("replayed"))] += runs
    return Replayed.of(calls[True], calls.total())


@dataclass(frozen=True)
class Workers:
    alive: int
    last_seen_at: datetime | None


def workers() -> Workers | None:
    """Counts the live workers, or returns None when the database does not answer."""
    alive = Q(stopped=False, seen_at__gte=Now() - SILENCE)
    try:
        found = Worker.objects.aggregate(
            alive=Count("pk", filter=alive), last_seen_at=Max("seen_at")
        )
    except DatabaseError:
        return None
    return Workers(**found)
