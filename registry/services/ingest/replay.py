"""A journal's events as the engine's runs, to be stored as a worker would store them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from evaluation.comparison.differences import is_older
from evaluation.engine.run import Judged, Run, Scored
from evaluation.scoring.score import RULESET_VERSION
from registry.inbox import events
from registry.inbox.events import Event
from registry.models import CaseRevision, EvaluationBatch
from registry.services.recording import store

RUN_EVENTS = ("answer", "judgement", "result")


def time_of(event: Event) -> datetime:
    return datetime.fromtimestamp(event["time"], UTC)


class Replay:
    """A replay is built outside the transaction that stores it, which keeps that short."""

    def __init__(
        self, owner: store.Owner, read: Sequence[Event], revision_id: Callable[[int], int]
    ) -> None:
        self._answers: dict[bool, list[Run]] = {True: [], False: []}
        self._judged: list[Judged] = []
        self._scored: list[Scored] = []
        read = [event for event in read if event["event"] in RUN_EVENTS]
        revisions = CaseRevision.objects.in_bulk({revision_id(event["case"]) for event in read})
        # A journal holds no prompts. With the same frames, rendering again gives the same one.
        version = owner.ruleset_version if isinstance(owner, EvaluationBatch) else RULESET_VERSION
        other_frames = version != RULESET_VERSION and not is_older(version)
        experiment = owner.experiment
        for event in read:
            revision = revisions[revision_id(event["case"])]
            run = Run(revision, revision.definition, event["repeat"], time=time_of(event))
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
