"""A batch's life: opening it, cancelling it and deciding how it ended."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from evaluation.cases import rubric_version
from evaluation.judge_settings import checks_under_judge
from evaluation.prompt import PromptMode
from evaluation.scoring import RULESET_VERSION
from evaluation.usage import Usage
from registry.models import (
    MANUAL,
    BatchCase,
    BatchStatus,
    CaseRevision,
    EvaluationBatch,
    EvaluationRun,
    Experiment,
    Runner,
    RunStatus,
    Workflow,
)
from registry.services.broker import wake_worker
from registry.services.database import chunks
from registry.services.errors import InvalidState
from registry.services.experiments import (
    attach_prompt,
    require_fields,
    require_judge,
    validate_experiment,
)
from registry.services.results import COUNTERS, captured, score_captured


class Member(NamedTuple):
    """A revision as a batch lists it, without its content."""

    revision_id: int
    case_id: int
    name: str
    input_digest: str
    checks_digest: str
    needs_judge: bool

    def entry(self, experiment: Experiment) -> tuple[str, str, str]:
        """Its name and digests in an experiment, whose judge is part of a judged case's checks."""
        return self.name, self.input_digest, checks_under_judge(self, experiment.judge_version)


KeptAnswers = Mapping[tuple[int, int], int]
"""Ids of answers to start with, by revision id and repeat."""


def members(rows: QuerySet[Any]) -> list[Member]:
    """Lists the revisions that cases, or a batch's entries, point at, oldest row first."""
    columns = [f"revision__{name}" for name in ("id", *Member._fields[1:])]
    return list(map(Member._make, rows.order_by("pk").values_list(*columns)))


def member(revision: CaseRevision) -> Member:
    return Member(revision.pk, *(getattr(revision, name) for name in Member._fields[1:]))


def create_batch(*, workflow: Workflow, **fields: Any) -> EvaluationBatch:
    """Opens a batch over the cases that are enabled now."""
    batch = EvaluationBatch(workflow=workflow, **fields)
    validate_experiment(batch)
    attach_prompt(batch)
    enabled = workflow.cases.filter(enabled=True)
    if batch.prompt_version.prompt_mode == PromptMode.TEMPLATE:
        contents = enabled.values_list("name", "revision__content").iterator()
        require_fields(batch.prompt_version, ((n, c["inputPayload"]) for n, c in contents))
    return open_batch(batch=batch, cases=members(enabled))


@transaction.atomic
def open_batch(
    *, batch: EvaluationBatch, cases: Sequence[Member], answers: KeptAnswers | None = None
) -> EvaluationBatch:
    """Stores a validated batch with its fixed list of cases and any answers it starts with."""
    if not cases:
        raise InvalidState("There is no enabled case to run. Add or enable one first.")
    batch.total_runs = len(cases) * batch.repeats
    batch.rubric_version = rubric_version(case.entry(batch) for case in cases)
    batch.ruleset_version = RULESET_VERSION
    manual, runner = batch.provider == MANUAL, batch.runner
    if answers or not manual:
        require_judge(batch, [case.name for case in cases if case.needs_judge])
    if manual:
        batch.runner = Runner.NOBODY
        batch.status, batch.started_at = BatchStatus.RUNNING, timezone.now()
    batch.save()
    _list_cases(batch, cases)
    if manual or answers:
        for runs in chunks(_first_runs(batch, cases, answers or {})):
            EvaluationRun.objects.bulk_create(runs)
    return advance(batch, runner)


def advance(batch: EvaluationBatch, runner: str = Runner.WORKER) -> EvaluationBatch:
    """Scores a locked batch's new answers, and leaves any call that is needed to `runner`."""
    if not batch.lease_token:
        score_captured(batch.runs.all(), wait_for_judge=True)
    batch = settle(batch.pk)
    if batch.runner == Runner.NOBODY and captured(batch.runs.all()).exists():
        batch.runner = runner
        batch.save()
    if batch.runner == Runner.WORKER and batch.is_open:
        transaction.on_commit(lambda: wake_worker(batch.pk))
    return batch


def _list_cases(batch: EvaluationBatch, cases: Sequence[Member]) -> None:
    """In SQL, because making a model of each pair of ids is much of the time to create a batch."""
    insert = f"INSERT INTO {BatchCase._meta.db_table} (batch_id, revision_id) VALUES "
    with connection.cursor() as cursor:
        for chunk in chunks(cases, 400):
            ids = [pk for case in chunk for pk in (batch.pk, case.revision_id)]
            cursor.execute(insert + ", ".join(["(%s, %s)"] * len(chunk)), ids)


def _first_runs(
    batch: EvaluationBatch, cases: Sequence[Member], answers: KeptAnswers
) -> Iterable[EvaluationRun]:
    for case in cases:
        for repeat in range(batch.repeats):
            answer_id = answers.get((case.revision_id, repeat))
            if answer_id or batch.provider == MANUAL:
                yield draft_run(batch, case, repeat, answer_id)


def draft_run(
    batch: EvaluationBatch, case: Member, repeat: int, answer_id: int | None
) -> EvaluationRun:
    return EvaluationRun(
        workflow_id=batch.workflow_id,
        prompt_version_id=batch.prompt_version_id,
        batch_id=batch.pk,
        evaluation_case_id=case.case_id,
        revision_id=case.revision_id,
        repeat=repeat,
        answer_id=answer_id,
        status=RunStatus.OUTPUT_CAPTURED if answer_id else RunStatus.PENDING,
        detected_model_version=batch.detected_model_version,
        **batch.settings,
    )


def lock_batch(batch_id: int) -> EvaluationBatch:
    """Taken before any of its runs is written, which keeps the totals equal to the rows."""
    return EvaluationBatch.objects.select_for_update(no_key=True).get(pk=batch_id)


@transaction.atomic
def cancel_batch(*, batch: EvaluationBatch) -> EvaluationBatch:
    batch = lock_batch(batch.pk)
    if batch.status not in (BatchStatus.QUEUED, BatchStatus.RUNNING):
        return batch
    idle = batch.status == BatchStatus.QUEUED or (
        batch.provider == MANUAL and not batch.lease_token
    )
    batch.status, batch.cancel_requested_at = BatchStatus.CANCEL_REQUESTED, timezone.now()
    batch.save()
    if idle:
        score_captured(batch.runs.all())
        return end(lock_batch(batch.pk), BatchStatus.CANCELLED)
    return batch


def settle(batch_id: int) -> EvaluationBatch:
    """Makes the status follow the totals, unless the batch is cancelled, broken or held."""
    batch = lock_batch(batch_id)
    idle = batch.status in (BatchStatus.QUEUED, BatchStatus.RUNNING) and not batch.lease_token
    scored = batch.completed_runs == batch.total_runs
    if batch.is_complete or (idle and scored and not captured(batch.runs.all()).exists()):
        return complete(batch)
    return batch


def complete(batch: EvaluationBatch) -> EvaluationBatch:
    reasons = [
        f"{count} of {batch.total_runs} runs {fate}."
        for count, fate in ((batch.failed_runs, "failed"), (batch.errored_runs, "errored"))
        if count
    ]
    status = BatchStatus.COMPLETED_WITH_FAILURES if reasons else BatchStatus.COMPLETED
    batch.started_at = batch.started_at or timezone.now()
    return end(batch, status, reasons)


def end(
    batch: EvaluationBatch, status: BatchStatus, reasons: Sequence[str] = ()
) -> EvaluationBatch:
    """Gives a locked batch its final status."""
    batch.status, batch.failure_reasons = status, list(reasons)
    if not batch.completed_at:
        batch.completed_at, batch.usage = timezone.now(), measure_usage(batch).as_fields()
    batch.lease_token = batch.lease_expires_at = None
    batch.save()
    return batch


def checks_errored(batch: EvaluationBatch) -> bool:
    """A review takes an error out of the totals, but not out of a baseline or a report."""
    reviewed = batch.runs.filter(checks_result__status=RunStatus.ERROR)
    return bool(batch.errored_runs) or reviewed.exists()


def known_count(batch: EvaluationBatch, status: str | None = None) -> int | None:
    """How many runs it has, or has in that status, if its totals can tell."""
    if not batch.is_complete:
        return None
    if status is None:
        return batch.total_runs
    return getattr(batch, COUNTERS[status]) if status in COUNTERS else 0


def measure_usage(batch: EvaluationBatch) -> Usage:
    """Of the model under test, over the runs that it answered."""
    answered = batch.runs.filter(checks_result__answer__raw_output__isnull=False)
    figures = ("latency_ms", "input_tokens", "output_tokens")
    calls = answered.values_list(*(f"checks_result__answer__{name}" for name in figures))
    return Usage.of(calls.iterator(), batch.pricing)
