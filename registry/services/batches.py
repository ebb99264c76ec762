"""Opening a batch over a fixed list of cases."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import starmap
from typing import Any

from django.db import connection, transaction
from django.db.models import OuterRef, Subquery
from django.utils import timezone

from evaluation.cases.case import Case, rubric_version
from evaluation.cases.groups import Groups
from evaluation.cases.references import absent_references
from evaluation.common.errors import InvalidInput
from evaluation.common.sequences import chunks
from evaluation.comparison.gate import Gate, check_gate
from evaluation.comparison.sequential.course import max_calls_faults, stopping_rule, too_few_runs
from evaluation.experiments.settings import AUTO, AUTO_REPEATS, require_judge
from evaluation.experiments.thresholds import unknown_names
from evaluation.scoring.score import RULESET_VERSION
from registry.errors import InvalidState
from registry.models import (
    MANUAL,
    Answer,
    BatchCase,
    BatchStatus,
    EvaluationBatch,
    EvaluationRun,
    Runner,
    RunStatus,
    Workflow,
)
from registry.queries.baselines import named_baseline, other_cases, rival_baseline
from registry.queries.batch_results import baseline_results
from registry.queries.case_lists import ListedCase, listed_cases
from registry.queries.engine_runs import captured
from registry.services.batch_status import lock_batch, settle
from registry.services.experiments import (
    attach_prompt,
    refuse_function,
    refuse_python_checks,
    require_prompt_fields,
    require_sound_cases,
    validate_experiment,
)
from registry.services.queue.broker import wake_worker
from registry.services.results import score_captured

KeptAnswers = Mapping[tuple[int, int], int]
"""Ids of answers to start with, by revision id and repeat."""


def create_batch(
    *,
    workflow: Workflow,
    repeats: Any = 1,
    baseline: str | None = None,
    alpha: float | None = None,
    max_calls: int | None = None,
    **fields: Any,
) -> EvaluationBatch:
    """Opens a batch over the cases that are enabled now. `repeats` may be "auto"."""
    auto = repeats == AUTO
    if baseline and not (auto or fields.get("pairwise")):
        raise InvalidInput({"baseline": [f"It goes with repeats: {AUTO}, or with pairwise."]})
    if not (auto and baseline):
        _refuse_unused(alpha=alpha, maxCalls=max_calls)
    batch = EvaluationBatch(workflow=workflow, repeats=AUTO_REPEATS if auto else repeats, **fields)
    batch.thresholds = batch.thresholds or None
    refuse_function(batch)
    validate_experiment(batch)
    attach_prompt(batch)
    enabled = workflow.cases.filter(enabled=True)
    require_prompt_fields(batch, enabled)
    contents = enabled.values_list("name", "revision__content").iterator()
    stored = starmap(Case.stored, contents)
    require_sound_cases(batch, stored, whole=True)
    cases = listed_cases(enabled)
    groups = {Groups.from_fields(case.groups) for case in cases}
    if faults := unknown_names(batch.experiment.thresholds, groups):
        raise InvalidInput({"thresholds": faults})
    labelled = enabled.values_list("name", "revision__content").iterator()
    if any(each.labels for each in groups) and (
        faults := absent_references(Case.stored(*row) for row in labelled)
    ):
        raise InvalidState(" ".join(faults))
    if auto and baseline and cases:
        _attach_stopping_rule(batch, cases, baseline=baseline, alpha=alpha, max_calls=max_calls)
    attach_rival(batch, cases, baseline)
    return open_batch(batch=batch, cases=cases)


@transaction.atomic
def open_batch(
    *, batch: EvaluationBatch, cases: Sequence[ListedCase], answers: KeptAnswers | None = None
) -> EvaluationBatch:
    """Stores a validated batch with its fixed list of cases and any answers it starts with."""
    if not cases:
        raise InvalidState("There is no enabled case to run. Add or enable one first.")
    refuse_python_checks([case.name for case in cases if case.needs_code])
    if batch.parent_id:
        lock_batch(batch.parent_id)  # or a prune could remove the answers that are reused
    batch.total_runs = len(cases) * batch.repeats
    batch.rubric_version = rubric_version(case.entry(batch) for case in cases)
    batch.ruleset_version = RULESET_VERSION
    manual = batch.provider == MANUAL
    if answers or not manual:
        require_judge(batch.judge, [case.name for case in cases if case.needs_judge])
    if manual:
        batch.runner = Runner.NOBODY
        batch.status, batch.started_at = BatchStatus.RUNNING, timezone.now()
    batch.save()
    list_cases(batch, cases)
    if manual or answers:
        for runs in chunks(_first_runs(batch, cases, answers or {})):
            EvaluationRun.objects.bulk_create(runs)
    if answers and not batch.model_version:
        versions = Answer.objects.filter(pk=OuterRef("answer")).values("model_version")
        batch.runs.update(detected_model_version=Subquery(versions))
    return advance(batch)


def advance(batch: EvaluationBatch) -> EvaluationBatch:
    """Scores a locked batch's new answers, and leaves any call that is needed to a worker."""
    if not (batch.lease_token or (batch.pairwise and batch.baseline_id)):
        score_captured(batch.runs.all(), wait_for_judge=True)
    batch = settle(batch.pk)
    if batch.runner == Runner.NOBODY and captured(batch.runs.all()).exists():
        batch.runner = Runner.WORKER
        batch.save()
    if batch.runner == Runner.WORKER and batch.is_open:
        transaction.on_commit(lambda: wake_worker(batch.pk))
    return batch


def list_cases(batch: EvaluationBatch, cases: Sequence[ListedCase]) -> None:
    """Inserts with SQL, because making a model of each pair of ids would take most of the time."""
    insert = f"INSERT INTO {BatchCase._meta.db_table} (batch_id, revision_id) VALUES "
    with connection.cursor() as cursor:
        for chunk in chunks(cases, 400):
            ids = [pk for case in chunk for pk in (batch.pk, case.revision_id)]
            cursor.execute(insert + ", ".join(["(%s, %s)"] * len(chunk)), ids)


def draft_run(
    batch: EvaluationBatch, revision_id: int, case_id: int, repeat: int, answer_id: int | None
) -> EvaluationRun:
    return EvaluationRun(
        workflow_id=batch.workflow_id,
        prompt_version_id=batch.prompt_version_id,
        batch_id=batch.pk,
        evaluation_case_id=case_id,
        revision_id=revision_id,
        repeat=repeat,
        answer_id=answer_id,
        status=RunStatus.OUTPUT_CAPTURED if answer_id else RunStatus.PENDING,
        detected_model_version=batch.detected_model_version,
        **batch.run_settings,
    )


def attach_rival(batch: EvaluationBatch, cases: Sequence[ListedCase], name: str | None) -> None:
    """Gives a pairwise batch the baseline whose answers the judge compares with its own."""
    if batch.pairwise and cases and not batch.baseline:
        rubric = rubric_version(case.entry(batch) for case in cases)
        batch.baseline = rival_baseline(batch, rubric, name)


def _refuse_unused(**limits: float | None) -> None:
    if unused := [name for name, value in limits.items() if value is not None]:
        raise InvalidInput(
            {name: [f"It goes with repeats: {AUTO} and a baseline."] for name in unused}
        )


def _attach_stopping_rule(
    batch: EvaluationBatch,
    cases: Sequence[ListedCase],
    *,
    baseline: str,
    alpha: float | None,
    max_calls: int | None,
) -> None:
    """Refuses before any call whatever could only end in no verdict."""
    if batch.provider == MANUAL:
        raise InvalidInput({"baseline": ["MANUAL calls no model, so it cannot be asked again."]})
    if faults := max_calls_faults(max_calls, len(cases)):
        raise InvalidInput({"maxCalls": faults})
    batch.baseline = approval = named_baseline(batch, baseline)
    _, alpha = check_gate(Gate.SIGNIFICANT, approval.alpha if alpha is None else alpha)
    results = baseline_results(approval)
    if fault := too_few_runs(results):
        advice = f"Top up batch {approval.batch_id}, and approve the result."
        raise InvalidState(f"The baseline {baseline} {fault}. {advice}")
    today = rubric_version(case.entry(batch) for case in cases), RULESET_VERSION
    if (results.rubric_version, results.ruleset_version) != today:
        raise other_cases(baseline)
    batch.repeats, batch.stopping_rule = 1, stopping_rule(results, alpha, max_calls).as_fields()


def _first_runs(
    batch: EvaluationBatch, cases: Sequence[ListedCase], answers: KeptAnswers
) -> Iterable[EvaluationRun]:
    for case in cases:
        for repeat in range(batch.repeats):
            answer_id = answers.get((case.revision_id, repeat))
            if answer_id or batch.provider == MANUAL:
                yield draft_run(batch, case.revision_id, case.case_id, repeat, answer_id)
    if batch.stopping_rule:
        case_ids = {case.revision_id: case.case_id for case in cases}
        for (revision_id, repeat), answer_id in answers.items():
            if repeat:
                yield draft_run(batch, revision_id, case_ids[revision_id], repeat, answer_id)
