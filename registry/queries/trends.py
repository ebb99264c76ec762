"""A branch's experiments as the points of a trend, from the figures that each batch stored."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any

from django.db.models import Case, F, FilteredRelation, Q, When

from evaluation.common.text import clip
from registry.models import Baseline, BatchReading, EvaluationBatch, Workflow
from registry.queries.branches import Branch, on_branch_of_each, start_of_last
from registry.queries.lineage import Lineage

_PLACE = ("workflow", "branch")
_CONTINUES = Q(origin__contains='"continues"')
_SHOWN = (
    *(*_PLACE, "commit", "origin", "created_at", "status", "verdict", "verdict_state"),
    *("passed_runs", "failed_runs", "errored_runs", "rubric_version"),
    *("model_name", "model_version", "prompt_version__version", "reading"),
)


@dataclass
class Point:
    batch: EvaluationBatch
    at: datetime
    """When the experiment began, which a later retry or rescore does not move."""
    reading: BatchReading | None
    """None until the batch's verdict has been worked out."""
    value: float | None
    members: int | None
    approvals: Sequence[Baseline]
    new_baseline: bool = False
    """Whether it is the first to be held to a baseline whose approval is no point here."""
    new_model: str | None = None
    """The model that answered before and the one that answered now, if they differ."""
    breaks: str | None = None
    """What changed since the point before, so that the two are not compared."""

    @property
    def model(self) -> str:
        served = _served(self)
        return _spelt(served) if served else self.batch.model_name


def recent(workflows: Sequence[Workflow], count: int) -> Q:
    """Finds each workflow's batches since the last `count` whole runs of its main branch."""
    whole = Q(status__in=EvaluationBatch.COMPLETE) & ~_CONTINUES
    found = Q(pk__in=[])
    for workflow, start in start_of_last(count, workflows, whole).items():
        found |= Q(workflow=workflow, pk__gte=start)
    return found


class Experiments(Lineage):
    """Also joins a command's resume or rescore to the run that it continues on its branch."""

    def __init__(self, workflows: Sequence[Workflow], among: Q | None = None) -> None:
        super().__init__([each.pk for each in workflows], among)
        batches = EvaluationBatch.objects.filter(workflow__in=workflows)
        self._of = workflows
        self._batches = EvaluationBatch.objects.filter(among) if among else batches
        later = self._batches.filter(_CONTINUES)
        wanted = {
            pk: (workflow, branch, str(origin.get("continues")))
            for pk, workflow, branch, origin in later.values_list("pk", *_PLACE, "origin")
        }
        earlier = batches.filter(run_key__in={key for *_, key in wanted.values()})
        runs = {row[1:]: row[0] for row in earlier.values_list("pk", *_PLACE, "run_key")}
        self._continued = {pk: runs[run] for pk, run in wanted.items() if run in runs}

    def original(self, batch_id: int) -> int:
        first = super().original(batch_id)
        return self._continued.get(first, first)

    def ended(self, branch: Branch) -> dict[int, list[int]]:
        """By workflow, the batch that stands for each of the branch's experiments, oldest first.

        One that was stopped, met an outage or was not gated displaces none that tells more.
        """
        batches = self._batches.filter(on_branch_of_each(self._of, branch), is_experiment=True)
        whole = Q(status__in=EvaluationBatch.COMPLETE, errored_runs=0)
        judged = Q(verdict="REGRESSED") | Q(whole, verdict__isnull=False)
        tells = Case(When(judged, then=2), When(whole, then=1), default=0)
        ended = batches.exclude(status__in=EvaluationBatch.OPEN).annotate(tells=tells)
        read = ended.order_by("tells").values_list("pk", "workflow", "tells")
        rows = [row for row in read if row[0] in self._originals]
        most = {self.original(pk): told for pk, _, told in rows}
        owners = {pk: owner for pk, owner, told in rows if told == most[self.original(pk)]}
        found = defaultdict(list)
        for pk in self.standing_for(owners):
            found[owners[pk]].append(pk)
        return found


def trends(
    series: Collection[Sequence[int]], lineage: Experiments, kind: str, name: str = ""
) -> list[list[Point]]:
    """The points of one figure, for each list of batch ids. The lists are oldest first."""
    ids = set(chain(*series))
    figure = FilteredRelation("figures", condition=Q(figures__kind=kind, figures__name=name))
    rows = EvaluationBatch.objects.select_related("prompt_version", "reading").only(*_SHOWN)
    batches: dict[int, Any] = rows.annotate(
        figure=figure, value=F("figure__value"), members=F("figure__members")
    ).in_bulk({*ids, *map(lineage.original, ids)})
    approvals = defaultdict(list)
    workflows = {batch.workflow_id for batch in batches.values()}
    for approval in Baseline.objects.filter(workflow__in=workflows).order_by("pk"):
        approvals[lineage.original(approval.batch_id)].append(approval)

    def point(batch: Any) -> Point:
        first = lineage.original(batch.pk)
        reading = None if batch.awaits_verdict else getattr(batch, "reading", None)
        value, members = (batch.value, batch.members) if reading else (None, None)
        at = batches.get(first, batch).created_at
        return Point(batch, at, reading, value, members, approvals[first])

    found = [[point(batches[pk]) for pk in each if pk in batches] for each in series]
    for points in found:
        _mark_breaks(points)
        _mark_baselines(points)
        _mark_models(points)
    return found


def _mark_breaks(points: Iterable[Point]) -> None:
    last: dict[str, Any] = {}
    for point in points:
        now = {
            "The cases or their checks changed": point.batch.rubric_version,
            "The scoring rules changed": point.reading and point.reading.ruleset_version,
            "Other cases have this tag": point.members,
        }
        known = {words: value for words, value in now.items() if value is not None}
        point.breaks = next((w for w, value in known.items() if last.get(w, value) != value), None)
        last |= known


def _mark_baselines(points: Sequence[Point]) -> None:
    """A repository's baseline is approved out of sight, and shows when a run brings it along."""
    last = None
    for index, point in enumerate(points):
        if checksum := (point.batch.origin or {}).get("baseline"):
            point.new_baseline, last = bool(index) and checksum != last, checksum


def _mark_models(points: Iterable[Point]) -> None:
    last: dict[str, list[str]] = {}
    for point in points:
        if not (now := _served(point)):
            continue
        # What the server says of itself counts for more than the name that it was asked by.
        told = [key for key in ("named", "weights") if key in now and key in last]
        keys = told if "named" in told or not last else [*told, "asked"]
        # A run that was cut short or replayed may not have called each of an application's models.
        partial = point.reading and (point.reading.fault or point.reading.replayed)
        if any(set(now[k]) - set(last[k]) if partial else now[k] != last[k] for k in keys):
            point.new_model, last = f"{_spelt(last)} → {_spelt(now)}", now
        else:
            last = now | last if partial else last | now


def _served(point: Point) -> dict[str, list[str]]:
    """What is known of the model that answered. It is empty if none did."""
    batch, reading = point.batch, point.reading
    if not reading or not batch.passed_runs + batch.failed_runs:
        return {}
    if reading.replayed and not reading.reply_models:
        return {}
    asked = " ".join(filter(None, (batch.model_name, batch.model_version)))
    known = {"asked": [asked], "named": reading.reply_models, "weights": reading.model_versions}
    return {key: names for key, names in known.items() if names}


def _spelt(served: dict[str, list[str]]) -> str:
    names = clip(", ".join(served.get("named", served["asked"])), 200)
    weights = ", ".join(each.removeprefix("sha256:")[:12] for each in served.get("weights", ()))
    return f"{names} ({clip(weights)})" if weights else names
