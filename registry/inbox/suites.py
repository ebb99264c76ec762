"""Starting the journal of a suite's run."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

from evaluation.cases.case import Case, name_key
from evaluation.common.digests import short_digest
from evaluation.common.jsontext import dumps
from evaluation.engine.recorder import Judged
from evaluation.engine.run import Run
from evaluation.experiments.prompt import Prompt, derived_version
from evaluation.suites.plan import Plan
from evaluation.suites.suite import suite_error
from registry.inbox import events
from registry.inbox.folder import Inbox
from registry.inbox.journal import Journal

LARGE_INPUT = 2000
"""In characters of JSON."""


class Registry(Protocol):
    """As much of a registry as a run must know before it starts."""

    inbox: Inbox

    def stored_prompt(self, workflow: str, version: str) -> Prompt | None: ...

    def has_input(self, workflow: str, case: Case) -> bool:
        """Whether a revision of that case has this input. Revisions are never removed."""


def check_version(registry: Registry, plan: Plan) -> None:
    """Refuses a `version` that the registry has, or is about to get, for another prompt."""
    experiment, (version, prompt) = plan.experiment, _marks(plan)
    # The journals come first, because one is removed only after its prompt is stored.
    waiting = (name.split("-")[1:3] for name in registry.inbox.names())
    clash = any(marks[0] == version and marks[1] != prompt for marks in waiting if marks)
    stored = registry.stored_prompt(plan.suite.workflow, experiment.version)
    if clash or stored not in (None, experiment.prompt):
        fault = (
            f"'{experiment.version}' is already stored with another prompt. Give the new one a "
            "new version, or leave the key out to have one made from its text."
        )
        raise suite_error(plan.suite.path, {"version": [fault]})


def start_journal(registry: Registry, plan: Plan, kept: Iterable[Run]) -> Journal:
    """With all that an ingest needs to open the batch, and the answers that it starts with."""
    results = plan.report.results
    journal = Journal(
        registry.inbox,
        "-".join(_marks(plan)),
        "suite",
        workflow=plan.suite.workflow,
        experiment=plan.experiment.as_fields(),
        rubricVersion=results.rubric_version,
        rulesetVersion=results.ruleset_version,
    )
    try:
        journal.write(_case_events(registry, plan))
        journal.write(_kept_events(kept))
        with registry.inbox.locked():
            check_version(registry, plan)
            journal.publish()
    except BaseException:
        journal.close()
        raise
    return journal


def _marks(plan: Plan) -> tuple[str, str]:
    """Digests of the version and of its prompt, kept in a journal's name to spare reading it."""
    names = [name_key(plan.suite.workflow.strip()), name_key(plan.experiment.version)]
    return short_digest(names), derived_version(plan.experiment.prompt.as_fields())


def _case_events(registry: Registry, plan: Plan) -> Iterator[events.Event]:
    """A large input is named by its digest, so that running a suite again does not copy it."""
    for entry in plan.suite.entries():
        case = entry.case
        fields = {key: value for key, value in case.to_fields().items() if value is not None}
        event: events.Event = {"event": "case", "case": fields, "taskType": entry.task_type}
        event["enabled"] = entry.enabled
        if len(text := dumps(case.input_payload)) >= LARGE_INPUT:
            del fields["inputPayload"]
            event["inputDigest"] = case.input_digest
            if not registry.has_input(plan.suite.workflow, case):
                _save_input(registry.inbox.input_file(case.input_digest), text)
        yield event


def _save_input(path: Path, text: str) -> None:
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_bytes(text.encode())
        draft.replace(path)


def _kept_events(kept: Iterable[Run]) -> Iterator[events.Event]:
    for run in kept:
        yield events.answer_event(run)
        for question, judgement in run.judgements.items():
            yield events.judgement_event(Judged(run, question, judgement))
