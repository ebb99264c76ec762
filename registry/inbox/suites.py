"""Starting the journal of a suite's run."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

from evaluation.casefiles import CaseEntry
from evaluation.cases.case import Case, name_key
from evaluation.common.digests import short_digest
from evaluation.common.files import replace_files
from evaluation.common.jsontext import dumps
from evaluation.engine.run import Run
from evaluation.experiments.prompt import Prompt, derived_version
from evaluation.suites.document import suite_error
from evaluation.suites.plan import Plan
from providers import AttachmentError
from registry.inbox import events
from registry.inbox.folder import Inbox
from registry.inbox.journal import Journal

LARGE_INPUT = 2000
"""An input of this many characters of JSON is stored apart from its journal."""


class Registry(Protocol):
    """As much of a registry as a run must know before it starts."""

    inbox: Inbox

    def stored_prompt(self, workflow: str, version: str) -> Prompt | None: ...

    def has_input(self, workflow: str, case: Case) -> bool:
        """Whether a revision of that case has this input. Revisions are never removed."""

    def has_file(self, digest: str) -> bool:
        """Whether a revision has this attachment."""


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
    """Starts a journal with what an ingest needs to open the batch, and the kept answers."""
    journal = Journal(registry.inbox, "-".join(_marks(plan)), "suite", **opening_fields(plan))
    try:
        _save_attachments(registry, plan)
        journal.write(_case_events(registry, plan))
        journal.write(events.answer_events(kept))
        with registry.inbox.locked():
            check_version(registry, plan)
            journal.publish()
    except BaseException:
        journal.close()
        raise
    return journal


def opening_fields(plan: Plan) -> dict[str, Any]:
    """The fields of the `suite` event, in a journal and in a push alike."""
    suite, results = plan.suite, plan.report.results
    with_digest = suite.code.with_digest if suite.code else dict
    return {
        "workflow": suite.workflow,
        "experiment": plan.experiment.as_fields(),
        "rubricVersion": results.rubric_version,
        "rulesetVersion": results.ruleset_version,
        "origin": plan.report.origin | {"suite": plan.report.name},
        "partialOf": results.partial_of,
        "suiteChecks": [with_digest(spec) for spec in suite.shared_checks],
    }


def case_event(entry: CaseEntry) -> events.Event:
    fields = entry.case.as_fields()
    return {"event": "case", "case": fields, "taskType": entry.task_type, "enabled": entry.enabled}


def _marks(plan: Plan) -> tuple[str, str]:
    """Digests of the version and of its prompt, kept in a journal's name to spare reading it."""
    names = [name_key(plan.suite.workflow.strip()), name_key(plan.experiment.version)]
    return short_digest(names), derived_version(plan.experiment.prompt.as_fields())


def _case_events(registry: Registry, plan: Plan) -> Iterator[events.Event]:
    """A large input is named by its digest, so that running a suite again does not copy it."""
    for entry in plan.suite.entries():
        case, event = entry.case, case_event(entry)
        if len(text := dumps(case.input_payload)) >= LARGE_INPUT:
            del event["case"]["inputPayload"]
            event["inputDigest"] = case.input_digest
            if not registry.has_input(plan.suite.workflow, case):
                _save_input(registry.inbox.input_file(case.input_digest), text)
        yield event


def _save_attachments(registry: Registry, plan: Plan) -> None:
    """The inbox is asked first, because a file leaves it only once it is in the database."""
    for digest, file in plan.suite.listed.files.named.items():
        path = registry.inbox.attachments / digest
        if not (path.exists() or registry.has_file(digest)):
            try:
                replace_files({path: file.read()})
            except AttachmentError as error:
                raise suite_error(plan.suite.path, {"cases": [str(error)]}) from None


def _save_input(path: Path, text: str) -> None:
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_bytes(text.encode())
        draft.replace(path)
