"""Ingesting a journal: opening its batch, and then storing its events a piece at a time."""

import json
import logging
import time
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice, takewhile

from django.db import transaction

from evaluation.casefiles import CaseEntry
from evaluation.cases.case import Case
from evaluation.common.sequences import chunks
from evaluation.comparison.differences import is_older
from evaluation.engine.run import Judged, Run, Scored
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import derived_version
from evaluation.scoring.score import RULESET_VERSION
from registry.errors import Duplicate
from registry.inbox import events
from registry.inbox.events import Event, read_events
from registry.inbox.folder import Inbox
from registry.models import (
    BatchCase,
    BatchStatus,
    CaseRevision,
    EvaluationBatch,
    EvaluationRun,
    PromptVersion,
    Runner,
    VerdictState,
    Workflow,
)
from registry.models.batches import MAX_REF
from registry.queries.case_lists import listed_cases, stored_inputs
from registry.queries.engine_runs import taken_places
from registry.queries.repositories import batch_of_run
from registry.services import workflows
from registry.services.attachments import missing, store_content
from registry.services.batch_status import close, lock_batch, settle
from registry.services.batches import draft_run, list_cases
from registry.services.cases import lock_cases
from registry.services.database import limit_locks
from registry.services.imports import store_suite_cases
from registry.services.queue.leases import held_by
from registry.services.recording import store
from registry.services.results import score_captured

log = logging.getLogger(__name__)

CASES_A_QUERY = 100
EVENTS_A_TRANSACTION = 400
COMMAND_DIED = "The evalreg command that ran this batch died. Retry the batch, or use --resume."


class SuiteIngest:
    """The batch holds the offset that it has reached, and moves it along with each piece.

    `complete` says that the writer is gone, and so the journal will not grow.
    """

    def __init__(self, inbox: Inbox, name: str, *, complete: bool) -> None:
        self._inbox, self._name, self._complete = inbox, name, complete
        self._batches = EvaluationBatch.objects.filter(journal=name)

    def catch_up(self, *, deadline: float, renew: bool) -> bool:
        """Returns whether the journal has nothing more to give, now or later."""
        if not self._batches.exists():
            if not _store_attachments(self._inbox, deadline):
                return False
            if not _open_journal(self._inbox, self._name):
                return self._complete
        while time.monotonic() < deadline:
            batch = self._batches.select_related("prompt_version").get()
            if batch.cancel_requested_at:
                self._inbox.request_cancel(self._name)
            lines = read_events(self._inbox.file(self._name), batch.journal_offset)
            piece = _readable_start(islice(lines, EVENTS_A_TRANSACTION))
            if piece:
                self._store(batch, [event for event, _ in piece], offset=piece[-1][1])
            elif self._complete:
                self._close_if_abandoned(batch)
                return True
            elif renew:
                self._renew()
            if len(piece) < EVENTS_A_TRANSACTION and not self._complete:
                break
        return False

    def _store(self, seen: EvaluationBatch, piece: list[Event], *, offset: int) -> None:
        replay = Replay(seen, piece, _revision_ids(seen.pk, self._name).__getitem__)
        with transaction.atomic():
            limit_locks()
            batch = lock_batch(seen.pk)
            if batch.journal_offset != seen.journal_offset:
                return  # another process has stored this piece
            if not batch.is_open:
                _reopen(batch)
            for event in piece:
                if event["event"] == "modelVersion":
                    batch.detected_model_version = event["version"]
            version = batch.detected_model_version
            self._batches.update(journal_offset=offset, detected_model_version=version)
            self._renew()
            replay.store(batch)
            if piece[-1]["event"] == "end":
                _end(lock_batch(batch.pk), piece[-1])

    @transaction.atomic
    def _renew(self) -> None:
        """A server with another home cannot see the journal, and goes by the lease."""
        limit_locks()
        running = self._batches.filter(status__in=EvaluationBatch.OPEN, runner=Runner.COMMAND)
        running.update(**held_by(_journal_token(self._name)))

    def _close_if_abandoned(self, seen: EvaluationBatch) -> None:
        if seen.is_open and seen.runner == Runner.COMMAND:
            with transaction.atomic():
                limit_locks()
                if lock_batch(seen.pk).is_open:
                    score_captured(seen.runs.all())
                    close(lock_batch(seen.pk), reason=COMMAND_DIED)


class Replay:
    """A journal's events as the engine's runs, to be stored as a worker would store them.

    It is built outside the transaction that stores it, which keeps that short.
    """

    def __init__(
        self, owner: store.Owner, read: Sequence[Event], revision_id: Callable[[int], int]
    ) -> None:
        self._answers: dict[bool, list[Run]] = {True: [], False: []}
        self._judged: list[Judged] = []
        self._scored: list[Scored] = []
        read = [event for event in read if event["event"] in events.RUN_EVENTS]
        revisions = CaseRevision.objects.in_bulk({revision_id(event["case"]) for event in read})
        # A journal holds no prompts. With the same frames, rendering again gives the same one.
        version = owner.ruleset_version if isinstance(owner, EvaluationBatch) else RULESET_VERSION
        other_frames = version != RULESET_VERSION and not is_older(version)
        experiment = owner.experiment
        for event in read:
            revision = revisions[revision_id(event["case"])]
            run = Run(revision, revision.definition, event["repeat"], time=_time_of(event))
            if event["event"] == "answer":
                unknown = other_frames or experiment.is_manual
                request = None if unknown else experiment.request(run.case, run.repeat)
                run = replace(run, answer=events.answer_of(event), request=request)
                self._answers[event["kept"]].append(run)
            elif event["event"] == "judgement":
                self._judged.append(Judged(run, event["question"], events.judgement_of(event)))
            else:
                self._scored.append(Scored(run, events.result_of(event)))

    def store(self, owner: store.Owner) -> None:
        """The caller's transaction holds the lock on `owner`."""
        for kept, runs in self._answers.items():
            if runs:
                store.store_answers(owner, runs, kept=kept)
        if self._judged:
            store.store_judgements(owner, self._judged)
        if self._scored:
            store.store_results(owner, self._scored)


def _journal_token(name: str) -> str:
    """The token of the lease that a journal's writer holds on its batch."""
    return name[-32:]


def _store_attachments(inbox: Inbox, deadline: float) -> bool:
    """Returns whether all are stored. Each has its own transaction, so no writer waits long."""
    for path in inbox.attachments.glob("[0-9a-f]*"):
        if time.monotonic() >= deadline:
            return False
        with suppress(FileNotFoundError):  # another process has stored it
            if missing([path.name]):
                store_content(path.read_bytes())
            path.unlink()
    return True


@transaction.atomic
def _open_journal(inbox: Inbox, name: str) -> bool:
    """Creates the batch unless it exists. Returns False if a push brought the run first."""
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
    experiment, started = Experiment.of(header["experiment"]), _time_of(header)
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
        **{key: origin[key][:MAX_REF] for key in ("branch", "commit") if origin.get(key)},
        partial_of=header.get("partialOf"),
        is_experiment=not (header.get("partialOf") or origin.get("purpose")),
        suite_checks=header.get("suiteChecks") or None,
    )
    list_cases(batch, cases)
    opened = EvaluationBatch.objects.filter(pk=batch.pk)
    opened.update(created_at=started, **held_by(_journal_token(name)))
    return True


def _entries(inbox: Inbox, workflow: Workflow, piece: list[Event]) -> Iterator[CaseEntry]:
    """A large input is in the inbox, or else in an earlier revision of its case."""
    large = {e["case"]["name"]: e["inputDigest"] for e in piece if "inputDigest" in e}
    inputs = {}
    for digest in large.values():
        with suppress(FileNotFoundError):
            inputs[digest] = json.loads(inbox.input_file(digest).read_bytes())
    if missing := {name: digest for name, digest in large.items() if digest not in inputs}:
        inputs |= stored_inputs(workflow, missing)
    for event in piece:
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


def _reopen(batch: EvaluationBatch) -> None:
    """A worker took the command for dead, as when a laptop sleeps, and now it has written more."""
    cancelled = batch.cancel_requested_at is not None
    batch.status = BatchStatus.CANCEL_REQUESTED if cancelled else BatchStatus.RUNNING
    batch.failure_reasons, batch.completed_at, batch.usage = [], None, None
    batch.ended_at, batch.verdict, batch.verdict_state = None, None, VerdictState.DUE
    batch.is_history = False
    batch.save()


def _end(batch: EvaluationBatch, event: Event) -> None:
    """The batch ends as its report did, even if it was cancelled too late."""
    status, reasons = event["status"], event["reasons"]
    if status == BatchStatus.RUNNING:
        _await_outputs(batch)
        return
    cancelled, batch.command_verdict = status == BatchStatus.CANCELLED, event.get("verdict")
    batch.status = BatchStatus.CANCEL_REQUESTED if cancelled else BatchStatus.RUNNING
    if cancelled:
        batch.cancel_requested_at = batch.cancel_requested_at or _time_of(event)
    finished = status in EvaluationBatch.COMPLETE and batch.completed_runs == batch.total_runs
    close(batch, reason="" if finished else " ".join(reasons) or COMMAND_DIED)
    EvaluationBatch.objects.filter(pk=batch.pk).update(completed_at=_time_of(event))


def _await_outputs(batch: EvaluationBatch) -> None:
    """Leaves a MANUAL batch open, with a pending run for each answer that is missing."""
    for cases in chunks(listed_cases(batch.cases.all())):
        taken = taken_places(batch, [case.revision_id for case in cases])
        EvaluationRun.objects.bulk_create(
            draft_run(batch, case.revision_id, case.case_id, repeat, None)
            for case in cases
            for repeat in range(batch.repeats)
            if (case.revision_id, repeat) not in taken
        )
    batch.runner, batch.lease_token, batch.lease_expires_at = Runner.NOBODY, None, None
    batch.save()
    settle(batch.pk)


@lru_cache(maxsize=4)
def _revision_ids(batch_id: int, journal: str) -> "array[int]":
    """Lists the ids in the order of the cases. `journal` keeps two databases apart in the cache."""
    listed = BatchCase.objects.filter(batch=batch_id).order_by("pk")
    return array("q", listed.values_list("revision_id", flat=True))


def _readable_start(lines: Iterable[tuple[Event, int]]) -> list[tuple[Event, int]]:
    """A damaged line raises only when it comes first, so all that precedes it is stored."""
    piece: list[tuple[Event, int]] = []
    try:
        piece.extend(lines)
    except ValueError:
        if not piece:
            raise
    return piece


def _time_of(event: Event) -> datetime:
    return datetime.fromtimestamp(event["time"], UTC)
