"""A workflow's calibration, from what is stored. Nothing here calls a judge."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
from django.db.models.functions import Coalesce

from evaluation.calibration.figures import Calibration, calibrate
from evaluation.calibration.judging import Decision, Wording, judge_name
from evaluation.calibration.labels import GivenIn, Labels
from evaluation.calibration.placing import LeftOut, Placed, place
from evaluation.calibration.rate import Stratum
from evaluation.cases.case import name_key
from evaluation.checks import CheckResult
from evaluation.checks.judge import judged_checks_digest
from evaluation.common.sequences import chunks
from evaluation.experiments.settings import judge_version
from registry.errors import InvalidState
from registry.models import (
    EvaluationBatch,
    ExperimentRow,
    JudgeRequest,
    Result,
    ResultSource,
    Workflow,
)
from registry.queries.labels import (
    Origin,
    judged_batches,
    population_of,
    reviews_of,
    standing_labels,
    trials_by_case,
)

MOST_EARLIER = 4
REQUESTS_READ = 50


class TodaysCase(NamedTuple):
    name: str
    input_digest: str
    judged: bool
    checks_digest: str
    needs_code: bool
    revision_id: int
    case_id: int
    enabled: bool


class Calibrating:
    """The reviews and any `file` of labels, under today's cases and the judge of `batch`.

    Raises CaseFileError for a file that does not fit the workflow.
    """

    def __init__(
        self, workflow: Workflow, batch: EvaluationBatch | None = None, file: Labels | None = None
    ) -> None:
        if batch and not (batch.judge and batch.is_complete):
            raise InvalidState(f"Batch {batch.pk} has no judge, or has not completed.")
        self.workflow = workflow
        # Read first, so that the figures are never older than a request that is seen as done.
        self.is_judging = JudgeRequest.objects.filter(workflow=workflow, completed_at=None).exists()
        self.batch = batch or judged_batches(workflow).first()
        self._reviews = list(reviews_of(workflow))
        self.reviews = {review.key: review for review in self._reviews}
        """The last review of each answer, by its key."""
        reviewed = {name_key(review.label.case_name) for review in self._reviews}
        named = {name_key(each.case_name.strip()) for _, each in file.numbered} if file else set()
        self.cases = _cases(workflow, None if file else reviewed)
        labelled = [self.cases[name] for name in reviewed | named if name in self.cases]
        ids = [case.case_id for case in labelled]
        self._trials = trials_by_case(self.batch, ids) if self.batch else {}

        labels = standing_labels(self._reviews)
        judged = [
            (None, each)
            for each in labels
            if each.given_in is GivenIn.QUEUE or self.case_of(each.case_name).judged
        ]
        self.placed: Placed = place(
            [Labels(list(judged)), *([file] if file else [])],
            {name: case if case.enabled else None for name, case in self.cases.items()},
            (lambda name: self._trials.get(name, [])) if self.batch else None,
        )

    @cached_property
    def judged_by(self) -> ExperimentRow | None:
        """The row that names today's judge: the batch, or else the latest of any with a judge.

        Pasted answers are reviewed one by one, long before their batch is complete.
        """
        if self.batch:
            return self.batch
        kinds = (
            self.workflow.evaluationrun_set.filter(batch=None),
            self.workflow.evaluationbatch_set,
        )
        latest = (rows.exclude(judge=None).order_by("pk").last() for rows in kinds)
        return max(filter(None, latest), key=lambda row: row.created_at, default=None)

    def case_of(self, name: str) -> TodaysCase:
        return self.cases[name_key(name)]

    def origin_of(self, key: str) -> Origin | None:
        """None for an answer that only the file has."""
        review = self.reviews.get(key)
        return self.placed.answers[key].record or (review.origin if review else None)

    @cached_property
    def decisions(self) -> dict[str, Decision]:
        """What is known under today's checks and judge. A decision outranks a later error."""
        version, found = self.judged_by.judge_version if self.judged_by else "", {}
        for key, each in self.placed.judged_today().items():
            checks = judged_checks_digest(self.case_of(each.case_name).checks_digest, version)
            known = (wording.decisions.get(key) for wording in self._wordings)
            if fitting := [
                decision for decision in known if decision and decision.checks == checks
            ]:
                found[key] = min(fitting, key=lambda d: d.stratum is Stratum.UNDECIDED)
        return found

    def to_ask(self, *, retry: bool) -> list[str]:
        """The keys of the answers for a worker. `retry` adds those that were left undecided."""
        return [
            key
            for key, each in self.placed.judged_today().items()
            if self.judged_by and not self.case_of(each.case_name).needs_code
            if key not in self.decisions
            or (retry and self.decisions[key].stratum is Stratum.UNDECIDED)
        ]

    @cached_property
    def calibration(self) -> Calibration:
        for key, each in self.placed.judged_today().items():
            if key not in self.decisions and self.case_of(each.case_name).needs_code:
                each.left_out = LeftOut.NEEDS_CODE
        today = Wording(
            judge_name(self.judged_by.judge if self.judged_by else None), "", self.decisions
        )
        return calibrate(
            self.placed,
            today,
            self._wordings,
            population_of(self.batch) if self.batch else None,
            outputs={t.key: t.raw_output for trials in self._trials.values() for t in trials},
            most_earlier=MOST_EARLIER,
        )

    @cached_property
    def _wordings(self) -> list[Wording]:
        """What each batch and each request to a worker decided, newest first."""
        requests = JudgeRequest.objects.filter(workflow=self.workflow).order_by("-pk")
        rows = requests.values_list("settings", "created_at", "decisions")[:REQUESTS_READ]
        asked = (
            Wording(judge_name(settings["judge"]), _time(made), decisions_from(decisions))
            for settings, made, decisions in rows
        )
        keys: dict[int | None, str] = {r.origin.answer_id: r.key for r in self._reviews}
        keys |= {a.record.answer_id: key for key, a in self.placed.answers.items() if a.record}
        return sorted([*asked, *_scored(keys)], key=lambda wording: wording.time, reverse=True)


def decisions_from(stored: Any) -> dict[str, Decision]:
    return msgspec.convert(stored, dict[str, Decision])


def _time(moment: datetime) -> str:
    return moment.isoformat(timespec="microseconds")


def _cases(workflow: Workflow, names: set[str] | None) -> dict[str, TodaysCase]:
    """The cases with these keys for names, or else all."""
    rows = workflow.cases.values_list(
        *("name_key", "name", "revision__input_digest", "revision__needs_judge"),
        *("revision__checks_digest", "revision__needs_code", "revision", "pk", "enabled"),
    )
    parts = [rows] if names is None else [rows.filter(name_key__in=some) for some in chunks(names)]
    return {row[0]: TodaysCase(*row[1:]) for part in parts for row in part.iterator()}


def _scored(keys: Mapping[int | None, str]) -> Iterator[Wording]:
    """The judge's part in the checks' results for these answers. Single runs go by their judge."""
    found: dict[Any, Wording] = {}
    times: dict[Any, list[datetime]] = defaultdict(list)
    for ids in chunks(keys):
        results = Result.objects.filter(answer__in=ids, source=ResultSource.CHECKS).annotate(
            checks=Coalesce("earlier_revision__checks_digest", "run__revision__checks_digest"),
            judged=Coalesce("earlier_revision__needs_judge", "run__revision__needs_judge"),
        )
        rows = (
            results.filter(judged=True)
            .order_by("pk")
            .values_list(
                *("answer", "status", "check_results", "checks", "created_at"),
                *("run__batch", "run__judge", "earlier_revision"),
            )
        )
        for answer_id, status, outcomes, checks, made, batch_id, judge, replaced in rows.iterator():
            version = judge_version(judge)
            group = batch_id or (version, replaced is None)
            times[group].append(made)
            wording = found.setdefault(group, Wording(judge_name(judge), "", {}))
            wording.decisions[keys[answer_id]] = Decision.of(
                status,
                list(map(CheckResult.of, outcomes)),
                checks=judged_checks_digest(checks, version),
                judge_version=version,
            )
    for group, wording in found.items():
        wording.time = _time(max(times[group]))
        yield wording
