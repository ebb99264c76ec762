"""Scoring one run's answer under what its case says today."""

from contextlib import suppress

from django.conf import settings
from django.db import transaction

from evaluation.engine.engine import Engine, EngineOptions
from evaluation.planner import RESCORE, Why, plan_reuse
from registry.errors import InvalidState
from registry.models import EvaluationRun, RunStatus
from registry.queries.cases import listed_case
from registry.queries.stored_answers import RowAnswers, wanted_runs
from registry.services.experiments import refuse_python_checks
from registry.services.queue.leases import Lease, LeaseLost
from registry.services.recording.recorder import DatabaseRecorder
from registry.services.runs import execution_slot
from registry.services.shared_reviews import same_case


def rescore_obstacle(run: EvaluationRun) -> str | None:
    """Why the answer cannot be put through today's checks, if it cannot."""
    today = run.evaluation_case.current
    wanted = wanted_runs(run.experiment.replace(repeats=run.repeat + 1), [listed_case(today)])
    if any(each.why is Why.CHANGED for each in plan_reuse(wanted, RESCORE, [RowAnswers(run)])):
        return "Its input has changed, so it needs a new run."
    if run.batch and run.batch.stopping_rule:
        return f"Top up batch {run.batch_id} first, since only some of its cases were asked again."
    if run.batch:
        return None if run.batch.is_complete else "A batch can be rescored once it has completed."
    if run.result is None or run.result.answer.raw_output is None:
        return "This run has no answer to score."
    if today.needs_judge and not run.judge:
        return "It now needs a judge, so it needs a new run."
    return None


def rescore_run(*, run: EvaluationRun) -> None:
    """Rescores a single run, whose earlier results stay as history. Only the judge is called."""
    with execution_slot(), suppress(LeaseLost):  # whoever takes the run over scores it
        run, lease = _claim(run)
        with DatabaseRecorder(run, lease) as recorder:
            options = EngineOptions(settings.EVALREG_ENVIRONMENT)
            Engine(run.experiment, recorder, options, answered=recorder.answered()).run()


@transaction.atomic
def _claim(run: EvaluationRun) -> tuple[EvaluationRun, Lease]:
    run = EvaluationRun.objects.select_for_update(no_key=True).get(pk=run.pk, batch=None)
    today = run.evaluation_case.current
    if obstacle := rescore_obstacle(run):
        raise InvalidState(obstacle)
    if same_case(today, run.revision):
        raise InvalidState(f"Run {run.pk} was scored under today's case already.")
    refuse_python_checks([today.name] * today.needs_code)
    idle = EvaluationRun.objects.exclude(status__in=EvaluationRun.EXECUTING)
    waiting = {"status": RunStatus.OUTPUT_CAPTURED, "revision": today, "checks_result": None}
    lease = Lease.take(idle, run.pk, **waiting)
    if lease is None:
        raise InvalidState(f"Run {run.pk} is being executed.")
    run.results.filter(earlier_revision=None).update(earlier_revision=run.revision)
    return run, lease
