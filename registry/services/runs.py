"""Single runs: creating one, executing it, and freeing it when its execution died."""

import threading
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from registry.errors import Busy, InvalidState
from registry.models import (
    MANUAL,
    Answer,
    CaseRevision,
    EvaluationCase,
    EvaluationRun,
    ResultSource,
    RunStatus,
    Workflow,
)
from registry.services.answers import save_answers
from registry.services.calls import Attempt, Calls, Job, Slot, model_calls
from registry.services.database import with_retries
from registry.services.experiments import (
    attach_prompt,
    require_fields,
    require_judge,
    validate_experiment,
)
from registry.services.judging import judge_calls, open_inquiries, store_verdicts
from registry.services.queue.leases import Lease, LeaseLost, unheld
from registry.services.results import captured, score_captured
from registry.services.validation import find

RENEW_SECONDS = 0.5
# Fewer than the server has threads, so that slow models leave some for other requests.
MOST_EXECUTIONS = 32
_executions = threading.BoundedSemaphore(MOST_EXECUTIONS)
INTERRUPTED = "The server stopped while this run was executing. Execute it again."


def create_run(*, workflow: Workflow, **fields: Any) -> EvaluationRun:
    run = EvaluationRun(workflow=workflow, **fields)
    validate_experiment(run)
    attach_prompt(run)
    cases = EvaluationCase.objects.filter(workflow=workflow)
    run.revision = find(cases, run.evaluation_case_id, field="evaluationCaseId").current
    if run.provider != MANUAL:
        require_fields(
            run.prompt_version, [(run.revision.name, run.revision.content["inputPayload"])]
        )
        require_judge(run, [run.revision.name] * run.revision.needs_judge)
    run.save()
    return run


def execute_run(*, run: EvaluationRun) -> None:
    """Calls the model and scores its answer. A provider's failure is stored, not raised."""
    if not _executions.acquire(blocking=False):
        raise Busy(f"{MOST_EXECUTIONS} runs are executing. Wait, or create a batch.")
    try:
        _execute(run)
    finally:
        _executions.release()


def _execute(run: EvaluationRun) -> None:
    free_abandoned_runs(EvaluationRun.objects.filter(pk=run.pk))
    # Read whole, because the thread that makes the call may load nothing.
    slot, lease = Slot(CaseRevision.objects.get(pk=run.revision_id)), _claim(run)
    try:
        with model_calls(run) as calls:
            version = None if run.model_version else calls.model_version()
            answer = _attempt(calls, slot, lease).answer
        assert answer is not None
        with_retries(lambda: _capture(lease, answer, detected_model_version=version))
        if run.judge:
            _ask_judge(with_retries(captured(EvaluationRun.objects.filter(pk=run.pk)).first), lease)
        with_retries(lambda: score_captured(lease.row, lease))
    except LeaseLost:
        raise InvalidState(
            f"Run {run.pk} stalled and was taken from this request. Execute it again."
        ) from None


def free_abandoned_runs(runs: QuerySet[EvaluationRun]) -> None:
    executing = runs.filter(batch=None, status__in=EvaluationRun.EXECUTING)
    for pk in unheld(executing).values_list("pk", flat=True):
        if lease := Lease.take(executing, pk):
            _capture(lease, Answer(error=INTERRUPTED))
            score_captured(lease.row, lease)


@transaction.atomic
def _claim(run: EvaluationRun) -> Lease:
    run = EvaluationRun.objects.select_for_update(no_key=True).get(pk=run.pk)
    if run.provider == MANUAL:
        raise InvalidState(f"Run {run.pk} is MANUAL. Record its result instead.")
    if run.batch_id:
        raise InvalidState(f"Run {run.pk} belongs to batch {run.batch_id}. Retry the batch.")
    if run.result and run.result.source == ResultSource.REVIEWER:
        raise InvalidState(f"Run {run.pk} holds a reviewer's result. Create a new run.")
    now = timezone.now()
    lease = Lease.take(
        EvaluationRun.objects.exclude(status__in=EvaluationRun.EXECUTING),
        run.pk,
        status=RunStatus.RUNNING,
        answer=None,
        result=None,
        checks_result=None,
        started_at=now,
        completed_at=None,
        updated_at=now,
    )
    if lease is None:
        raise InvalidState(f"Run {run.pk} is being executed.")
    return lease


def _attempt(calls: Calls[Job], job: Job, lease: Lease) -> Attempt[Job]:
    calls.start(job)
    while not (attempts := calls.collect(timeout=RENEW_SECONDS)):
        with_retries(lease.hold)
    return attempts[0]


@transaction.atomic
def _capture(lease: Lease, answer: Answer, **changes: Any) -> None:
    """Stores the answer, unless the run has captured one already."""
    lease.hold()
    if lease.row.filter(status=RunStatus.RUNNING).exists():
        answer.pk = None  # a try that was rolled back leaves one behind
        save_answers([(answer, lease.row.get().revision.content["inputPayload"])])
        lease.row.update(answer=answer, status=RunStatus.OUTPUT_CAPTURED, **changes)


def _ask_judge(run: EvaluationRun | None, lease: Lease) -> None:
    if run is None:
        raise LeaseLost
    with judge_calls(run) as calls:
        for inquiry in open_inquiries(run, {}):
            with_retries(partial(store_verdicts, [_attempt(calls, inquiry, lease)]))
