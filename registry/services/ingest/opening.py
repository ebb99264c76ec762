"""Opening the batch of a suite's journal, with its workflow, prompt version and cases."""

import json
import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

from django.db import transaction

from evaluation.casefiles import CaseEntry
from evaluation.cases.case import Case
from evaluation.common.chunks import chunks
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import derived_version
from registry.errors import Duplicate
from registry.inbox.events import Event, read_events
from registry.inbox.folder import Inbox
from registry.models import BatchStatus, EvaluationBatch, PromptVersion, Runner, Workflow
from registry.queries.cases import stored_inputs
from registry.queries.pushes import batch_of_run
from registry.services import workflows
from registry.services.batches import list_cases
from registry.services.cases import lock_cases
from registry.services.database import limit_locks
from registry.services.imports import store_suite_cases
from registry.services.ingest.replay import time_of
from registry.services.queue.leases import held_by

log = logging.getLogger(__name__)

CASES_A_QUERY = 100


def journal_token(name: str) -> str:
    """The token of the lease that a journal's writer holds on its batch."""
    return name[-32:]


@transaction.atomic
def open_journal(inbox: Inbox, name: str) -> bool:
    """Does nothing if the batch is there already. Returns False if a push brought the run first."""
    limit_locks()
    lines = read_events(inbox.file(name))
    header, offset = next(lines)
    workflow = workflows.ensure_workflow(name=header["workflow"])
    lock_cases(workflow.pk)
    if EvaluationBatch.objects.filter(journal=name).exists():
        return True
    origin = header.get("origin") or {}
    same = batch_of_run(workflow, origin.get("run"))
    if same and "pushedBy" in same.origin and "pushedBy" not in origin:
        return False
    enabled = []

    def case_events() -> Iterator[Event]:
        nonlocal offset
        for event, end in takewhile(lambda line: line[0]["event"] == "case", lines):
            offset = end
            enabled.append(event["enabled"] is not False)
            yield event

    pieces = chunks(case_events(), CASES_A_QUERY)
    entries = (entry for piece in pieces for entry in _entries(inbox, workflow, piece))
    stored = store_suite_cases(workflow=workflow, entries=entries)
    cases = [case for case, runs in zip(stored, enabled, strict=True) if runs]
    experiment, started = Experiment.of(header["experiment"]), time_of(header)
    batch = EvaluationBatch.objects.create(
        workflow=workflow,
        prompt_version=_prompt_version(workflow, experiment),
        **EvaluationBatch.values_of(experiment),
        status=BatchStatus.RUNNING,
        runner=Runner.COMMAND,
        rubric_version=header["rubricVersion"],
        ruleset_version=header["rulesetVersion"],
        total_runs=len(cases) * experiment.repeats,
        started_at=started,
        journal=name,
        journal_offset=offset,
        run_key=origin.get("run"),
        origin=origin or None,
        partial_of=header.get("partialOf"),
        is_experiment=not header.get("partialOf") and origin.get("purpose") != "refresh",
        suite_checks=header.get("suiteChecks") or None,
    )
    list_cases(batch, cases)
    opened = EvaluationBatch.objects.filter(pk=batch.pk)
    opened.update(created_at=started, **held_by(journal_token(name)))
    return True


def _entries(inbox: Inbox, workflow: Workflow, events: list[Event]) -> Iterator[CaseEntry]:
    """A large input is in the inbox, or else in an earlier revision of its case."""
    large = {e["case"]["name"]: e["inputDigest"] for e in events if "inputDigest" in e}
    inputs = {}
    for digest in large.values():
        with suppress(FileNotFoundError):
            inputs[digest] = json.loads(inbox.input_file(digest).read_bytes())
    if missing := {name: digest for name, digest in large.items() if digest not in inputs}:
        inputs |= stored_inputs(workflow, missing)
    for event in events:
        fields = event["case"]
        if "inputDigest" in event:
            fields["inputPayload"] = inputs[event["inputDigest"]]
        yield CaseEntry(Case.stored(fields["name"], fields), event["taskType"], event["enabled"])


def _prompt_version(workflow: Workflow, experiment: Experiment) -> PromptVersion:
    """The run has been paid for, so if its label was taken meanwhile, it gets one from its text."""
    prompt = experiment.prompt
    for version in (experiment.version, derived_version(prompt.as_fields())):
        stored = workflows.store_prompt(workflow=workflow, version=version, prompt=prompt)
        if stored.prompt == prompt:
            return stored
        log.warning("The version %r of %r has another prompt than a run's.", version, workflow.name)
    raise Duplicate(f"Version '{experiment.version}' is stored with another prompt.")
