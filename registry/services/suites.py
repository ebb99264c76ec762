"""Running a suite as a batch that the calling command holds."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from django.conf import settings
from django.db import transaction

from evaluation.cases.case import name_key
from evaluation.common.chunks import chunks
from evaluation.common.errors import InvalidInput
from evaluation.common.naming import snake
from evaluation.reports.answers import StoredAnswer
from evaluation.reports.report import Report
from evaluation.suites.suite import Suite, suite_error
from providers import setup_fault
from registry.errors import Duplicate
from registry.models import (
    MANUAL,
    Answer,
    EvaluationBatch,
    JudgeVerdict,
    PromptVersion,
    Runner,
    Workflow,
)
from registry.queries.reports import ANSWER_FIELDS, draft_report, request_digest, stored_answer
from registry.services import batches, imports, workflows
from registry.services.answers import save_answers
from registry.services.batch_status import cancel_batch
from registry.services.calls import Attempt, Slot, build_request
from registry.services.cases import draft_revision
from registry.services.execution import Watcher
from registry.services.experiments import require_fields, require_judge, validate_experiment
from registry.services.queue.leases import Lease
from registry.services.queue.runner import close_batch, run_batch, take_batch
from registry.services.validation import validate

Answers = Mapping[tuple[str, int], StoredAnswer]
"""By case name and repeat."""


def draft_batch(suite: Suite) -> EvaluationBatch:
    """The suite's batch and prompt version, checked and unsaved. Needs no database."""
    prompt = PromptVersion(**_snake_keys(suite.prompt_version))
    batch = EvaluationBatch(
        prompt_version=prompt,
        runner=Runner.COMMAND,
        concurrency=suite.concurrency,
        repeats=suite.repeats,
        **_snake_keys(suite.model),
    )
    with _blaming(suite):
        validate_experiment(batch)
        workflows.validate_prompt(prompt)
        inputs = ((case.name, case.input_payload) for case in suite.cases)
        require_fields(prompt, inputs, field="cases")
        require_judge(batch, [case.name for case in suite.cases if case.needs_judge])
    with _blaming(suite, key="workflow"):
        validate(Workflow(name=suite.workflow))
    return batch


def planned_report(suite: Suite) -> Report:
    """The suite's report before any case has run."""
    report = draft_report(draft_batch(suite), name=suite.name, results=suite.pending)
    return replace(report, suite_file=suite.path.name)


def setup_faults(suite: Suite) -> list[str]:
    """Why this environment could not call the suite's model or judge, as far as it can tell."""
    batch = draft_batch(suite)
    models = [] if batch.provider == MANUAL else [batch.model_settings]
    if any(case.needs_judge for case in suite.cases) and batch.judge:
        models.append(batch.judge_settings)
    faults = (setup_fault(model, settings.EVALREG_ENVIRONMENT) for model in models)
    return list(dict.fromkeys(filter(None, faults)))


def still_valid(suite: Suite, answers: list[StoredAnswer]) -> Answers:
    """The answers that were given to the very requests that this suite would send."""
    batch = draft_batch(suite)
    revisions = {case.name: draft_revision(case) for case in suite.cases}
    return {
        (answer.case_name, answer.repeat): answer
        for answer in answers
        if answer.case_name in revisions
        and answer.repeat is not None
        and answer.repeat < suite.repeats
        and answer.request_digest
        == request_digest(batch, Slot(revisions[answer.case_name], answer.repeat))
    }


@transaction.atomic
def check_suite(suite: Suite) -> None:
    """Refuses what `open_suite` would, and stores nothing."""
    _store_prompt(suite)
    transaction.set_rollback(True)


@transaction.atomic
def open_suite(suite: Suite, answers: Answers) -> tuple[EvaluationBatch, Lease | None]:
    """Stores the suite's batch with the answers it starts from. A lease means calls remain."""
    batch = draft_batch(suite)
    batch.prompt_version = _store_prompt(suite)
    batch.workflow = batch.prompt_version.workflow
    stored = imports.store_suite_cases(workflow=batch.workflow, entries=suite.entries)
    running = {case.name for case in suite.cases}
    cases = {case.name: case for case in stored if case.name in running}

    kept, inputs = {}, {case.name: case.input_payload for case in suite.cases}
    prompts = _prompts(suite, batch) if answers and batch.provider != MANUAL else {}
    for chunk in chunks(answers.items()):
        rows = save_answers(
            [
                (
                    Answer(
                        rendered_prompt=prompts.get(name),
                        **{field: getattr(answer, field) for field in ANSWER_FIELDS},
                    ),
                    inputs[name],
                )
                for (name, _), answer in chunk
            ]
        )
        for ((name, repeat), _), row in zip(chunk, rows, strict=True):
            kept[cases[name].revision_id, repeat] = row.pk
        JudgeVerdict.objects.bulk_create(
            JudgeVerdict(answer=row, judge_version=answer.judge_version or "", **verdict)
            for (_, answer), row in zip(chunk, rows, strict=True)
            if answer.judge_version == batch.judge_version
            for verdict in answer.verdicts()
        )
    batch = batches.open_batch(batch=batch, cases=list(cases.values()), answers=kept)
    # Taken before the commit, or a server's sweep would think that the command had died.
    return batch, take_batch(EvaluationBatch.objects.filter(runner=Runner.COMMAND), batch.pk)


def run_suite(
    batch: EvaluationBatch,
    lease: Lease,
    *,
    stop: threading.Event,
    on_answers: Callable[[list[StoredAnswer]], None],
    on_progress: Callable[[], None],
) -> None:
    """No worker will finish a command's batch, so one that is stopped ends CANCELLED."""

    def note(attempts: list[Attempt[Slot]]) -> None:
        on_answers([stored_answer(batch, a.job, a.answer) for a in attempts if a.answer])

    try:
        run_batch(lease, Watcher(stop, on_progress, note))
    finally:
        if cancel_batch(batch=batch).is_open:
            lease.release()
            if closing := take_batch(EvaluationBatch.objects.all(), batch.pk):
                close_batch(closing, reason="The command was interrupted.")


def _prompts(suite: Suite, batch: EvaluationBatch) -> dict[str, str]:
    return {
        case.name: build_request(batch.prompt_version, Slot(draft_revision(case))).prompt
        for case in suite.cases
    }


def _store_prompt(suite: Suite) -> PromptVersion:
    workflow = workflows.ensure_workflow(name=suite.workflow)
    fields = _snake_keys(suite.prompt_version)
    try:
        return workflows.create_prompt_version(workflow=workflow, **fields)
    except Duplicate:
        wanted = PromptVersion(**fields)
        known = workflow.prompt_versions.get(version_key=name_key(wanted.version.strip()))
    if known.as_fields() | {"version": wanted.version} != wanted.as_fields():
        fault = (
            f"'{known.version}' is already stored with another prompt. Give the new one a new "
            "version, or leave the key out to have one made from its text."
        )
        raise suite_error(suite.path, {"version": [fault]})
    return known


def _snake_keys(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {snake(key): value for key, value in fields.items()}


@contextmanager
def _blaming(suite: Suite, key: str | None = None) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        faults = {key or name: messages for name, messages in error.fields.items()}
        raise suite_error(suite.path, faults) from None
