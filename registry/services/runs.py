"""Single runs: creating one, executing it, and freeing it when its execution died."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from evaluation.engine.engine import Engine, EngineOptions
from evaluation.engine.run import NullRecorder, Run, Scored
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.settings import require_fields, require_judge
from evaluation.scoring.answer import Answer
from registry.errors import Busy, InvalidState
from registry.models import MANUAL, EvaluationCase, EvaluationRun, ResultSource, RunStatus, Workflow
from registry.services.experiments import (
    attach_prompt,
    refuse_function,
    refuse_python_checks,
    require_sound_cases,
    validate_experiment,
)
from registry.services.queue.leases import Lease, LeaseLost, free_ids
from registry.services.recording.recorder import DatabaseRecorder
from registry.services.recording.store import store_answers
from registry.services.results import score_captured
from registry.services.validation import find

# Fewer than the server has threads, so that slow models leave some for other requests.
MOST_EXECUTIONS = 32
_executions = threading.BoundedSemaphore(MOST_EXECUTIONS)
INTERRUPTED = "The server stopped while this run was executing. Execute it again."


def create_run(*, workflow: Workflow, **fields: Any) -> EvaluationRun:
    run = EvaluationRun(workflow=workflow, **fields)
    refuse_function(run)
    validate_experiment(run)
    attach_prompt(run)
    cases = EvaluationCase.objects.filter(workflow=workflow)
    run.revision = find(cases, run.evaluation_case_id, field="evaluationCaseId").current
    if run.provider != MANUAL:
        case = run.revision.definition
        if case.needs_code:
            refuse_python_checks([case.name])
        inputs = [(case.name, case.input_payload)]
        require_fields(run.prompt_version.prompt, run.provider, inputs, field="promptVersionId")
        require_sound_cases(run, [case])
        if case.needs_judge:
            require_judge(run.judge, [case.name])
    run.save()
    return run


def execute_run(*, run: EvaluationRun) -> None:
    """Calls the model and scores its answer. A provider's failure is stored, not raised."""
    with execution_slot():
        _execute(run)


def score_unsaved(experiment: Experiment, run: Run) -> Scored:
    """Scores the run and stores nothing. The model is called only if the run has no answer."""
    memory, options = _Memory(), EngineOptions(settings.EVALREG_ENVIRONMENT)
    answered, unanswered = ([], [run]) if run.answer is None else ([run], [])
    with execution_slot():
        Engine(experiment, memory, options, answered=answered, unanswered=unanswered).run()
    (scored,) = memory.scored
    return scored


class _Memory(NullRecorder):
    def __init__(self) -> None:
        self.scored: list[Scored] = []

    def record_results(self, scored: Sequence[Scored]) -> None:
        self.scored += scored


@contextmanager
def execution_slot() -> Iterator[None]:
    if not _executions.acquire(blocking=False):
        raise Busy(f"{MOST_EXECUTIONS} runs are executing. Wait, or create a batch.")
    try:
        yield
    finally:
        _executions.release()


def wait_for_executions(seconds: float) -> None:
    """Waits for the executions in flight when the server stops. None can start afterwards."""
    deadline = time.monotonic() + seconds
    for _ in range(MOST_EXECUTIONS):
        _executions.acquire(timeout=max(deadline - time.monotonic(), 0))


def _execute(run: EvaluationRun) -> None:
    row = EvaluationRun.objects.filter(pk=run.pk)
    free_abandoned_runs(row)
    run = row.select_related("revision", "prompt_version").get()
    run.detected_model_version = None
    options = EngineOptions(settings.EVALREG_ENVIRONMENT)
    unanswered = [Run(run.revision, run.revision.definition)]
    try:
        with DatabaseRecorder(run, _claim(run)) as recorder:
            Engine(run.experiment, recorder, options, unanswered=unanswered).run()
    except LeaseLost:
        # Storing a result ends the lease, so a commit that was repeated also comes here.
        if not row.filter(result__isnull=False).exclude(answer__error=INTERRUPTED).exists():
            raise InvalidState(
                f"Run {run.pk} stalled and was taken from this request. Execute it again."
            ) from None


def free_abandoned_runs(runs: QuerySet[EvaluationRun]) -> None:
    """Scores the answer that a dead execution captured, or else gives it an error for one."""
    executing = runs.filter(batch=None, status__in=EvaluationRun.EXECUTING)
    for pk in free_ids(executing):
        with transaction.atomic():
            if lease := Lease.take(executing, pk):
                run = lease.row.get()
                error = Answer(error=INTERRUPTED)
                store_answers(run, [Run(run.revision, run.revision.definition, answer=error)])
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
        outdated_review=None,
        started_at=now,
        completed_at=None,
        updated_at=now,
    )
    if lease is None:
        raise InvalidState(f"Run {run.pk} is being executed.")
    return lease
