"""Figures about batches: their counts, what they spent, and whether their cases have changed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.db.models import Count, F, Max, Q, QuerySet

from evaluation.checks import CheckResult
from evaluation.common.sequences import chunks
from evaluation.comparison.results import Replayed, Results
from evaluation.experiments.settings import Settings
from evaluation.experiments.spending import Billing, Spend, Totals, add_to, packed
from evaluation.experiments.usage import Meter, Usage
from evaluation.scoring.answer import Answer
from evaluation.scoring.pairs import of_pairs
from providers import CallUsage
from registry.models import CaseRevision, EvaluationBatch, EvaluationCase, EvaluationRun, RunStatus
from registry.queries.engine_runs import judgements_of

COUNTERS: dict[str, str] = {
    RunStatus.PASSED: "passed_runs",
    RunStatus.FAILED: "failed_runs",
    RunStatus.ERROR: "errored_runs",
}
_ANSWERED = Q(checks_result__answer__raw_output__isnull=False)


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
