"""Where a branch stands, from stored verdicts and approvals alone. Nothing is compared here.

An experiment is a batch that asked the model, with its retries, rescores and top-ups. Experiments
are in the order of their first batches, so new work on an old one displaces nothing.

A batch is sound if it holds, or if its experiment is approved. A sound batch settles the batches
before it, except those that it says nothing about, which `_Entry.objection` names. A branch stands
on the first of these that it has:

1. its latest regression that is not settled, whatever was started, stopped or retired since
2. its latest batch that is neither sound nor settled
3. its latest batch

A partial run counts only if it regressed. The manual has a table of the objections.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

from django.db.models import Exists, OuterRef, Q

from evaluation.comparison.gate import Verdict
from evaluation.experiments.settings import Settings
from registry.models import Baseline, EvaluationBatch, ExperimentRow, StoredComparison, Workflow
from registry.queries.branches import (
    MAIN,
    Branch,
    branch_of,
    on_branch,
    on_branch_of_each,
    start_of_last,
)
from registry.queries.lineage import Lineage

# These settings decide the answers. The judge and the simulated user belong to the cases.
_SETUP = [
    "prompt_version_id",
    *(name for name in ExperimentRow.columns_of(Settings) if name not in ("judge", "user_model")),
]
_READ = (
    *(*_SETUP, "created_at", "origin", "branch", "commit"),
    *("verdict", "verdict_state", "worse_cases", "partial_of", *Lineage.READS),
)
ALL = Q()
RECENT = 10
"""The experiments of a main branch that are read first."""
_PARENTS = EvaluationBatch.objects.filter(parent__isnull=False).values("parent")
# Older batches that may still be unsettled, and those that show which experiment a batch is of.
_KEPT = (
    Q(verdict__in=["REGRESSED", "NO_VERDICT"])
    | ~Q(verdict_state="STORED")
    | Q(parent__isnull=False)
    | Q(pk__in=_PARENTS)
)


class State(StrEnum):
    REGRESSED = "REGRESSED"
    NO_VERDICT = "NO_VERDICT"
    HOLDS = "HOLDS"
    OUTDATED = "OUTDATED"
    """It held, but not against today's baselines."""
    APPROVED = "APPROVED"
    NOT_GATED = "NOT_GATED"
    NO_VERDICT_YET = "NO_VERDICT_YET"
    """The batch is open, or its verdict is being worked out."""


@dataclass(frozen=True)
class Standing:
    branch: Branch
    state: State
    batch_id: int
    """The batch that the branch stands on."""
    is_compared: bool
    """Whether a comparison was stored with its verdict."""
    latest_id: int
    """The batch that stands for the newest experiment, whatever became of it."""
    objection: str | None
    """Why the latest batch does not settle that one, although it is sound."""
    approval: Baseline | None
    """The approval of the batch's experiment, if the state is APPROVED."""
    accepted_id: int | None
    """The batch whose regression that approval accepted."""
    unseen: list[Baseline]
    """The baselines that were approved too late for the batch to be held to them."""


class Approvals:
    """One workflow's approvals."""

    def __init__(self, rows: Iterable[Baseline]) -> None:
        self.all = sorted(rows, key=lambda each: -each.pk)
        self.last = {each.name: each for each in reversed(self.all)}
        self.current = [a for a in self.all if self.last[a.name] is a and not a.retired_at]

    def current_when(self, batch: EvaluationBatch) -> list[Baseline]:
        """The baselines of the moment when the batch was started."""
        moment = batch.created_at
        last = {each.name: each for each in reversed(self.all) if each.created_at <= moment}
        return [each for each in last.values() if not each.retired_at or each.retired_at > moment]


def approvals_of(workflows: Sequence[Workflow]) -> dict[int, Approvals]:
    rows = Baseline.objects.filter(workflow__in=workflows).select_related("batch", "approved_by")
    found: dict[int, list[Baseline]] = {workflow.pk: [] for workflow in workflows}
    for row in rows:
        found[row.workflow_id].append(row)
    return {pk: Approvals(each) for pk, each in found.items()}


def standing_of(batch: EvaluationBatch, among: Q = ALL) -> Standing | None:
    """Where the batch's branch stands. It is None while no batch speaks for that branch."""
    workflow = batch.workflow
    branch = branch_of(workflow, batch.branch, batch.commit)
    found = standings({workflow: [branch]}, approvals_of([workflow]), among)
    return found.get((workflow.pk, branch))


def standings(
    wanted: dict[Workflow, list[Branch]], approvals: dict[int, Approvals], among: Q = ALL
) -> dict[tuple[int, Branch], Standing]:
    """By workflow and branch, usually in three queries for any number of them."""
    leading = [workflow for workflow, branches in wanted.items() if MAIN in branches]
    starts = start_of_last(RECENT, leading, among)
    batches = _batches(wanted, starts, among)
    histories = {key: _History(rows, approvals[key[0]]) for key, rows in batches.items()}
    for workflow in leading:
        key, start = (workflow.pk, MAIN), starts[workflow.pk]
        if start and histories[key].may_rest_before(start):
            whole = _batches({workflow: [MAIN]}, {}, among)[key]
            histories[key] = _History(whole, approvals[workflow.pk])
    stands_on = {key: each.stands_on for key, each in histories.items() if each.entries}
    compared = StoredComparison.objects.filter(batch__in=[e.batch for e in stands_on.values()])
    held_to = defaultdict[int, set[int | None]](set)
    for batch_id, approval_id in compared.values_list("batch", "baseline"):
        held_to[batch_id].add(approval_id)
    return {
        key: histories[key].standing(key[1], entry, held_to[entry.batch.pk])
        for key, entry in stands_on.items()
    }


def _batches(
    wanted: dict[Workflow, list[Branch]], starts: dict[int, int], among: Q
) -> dict[tuple[int, Branch], list[Any]]:
    """Each branch's batches, oldest first. Before main's start, only some of them are read."""
    chosen = on_branch_of_each([each for each in wanted if each.pk in starts], MAIN) & _KEPT
    for workflow, branches in wanted.items():
        if MAIN in branches:
            chosen |= on_branch(workflow, MAIN) & Q(pk__gte=starts.get(workflow.pk, 0))
        if others := [*filter(None, branches)]:
            chosen |= on_branch(workflow, *others)
    no_refresh = Q(is_experiment=True) | Q(partial_of__isnull=False)
    rows = EvaluationBatch.objects.filter(chosen, among, no_refresh).only(*_READ).order_by("pk")
    compared = Exists(StoredComparison.objects.filter(batch=OuterRef("pk")))
    owners, found = {workflow.pk: workflow for workflow in wanted}, defaultdict(list)
    for row in rows.annotate(is_compared=compared):
        branch = branch_of(owners[row.workflow_id], row.branch, row.commit)
        found[row.workflow_id, branch].append(row)
    return found


@dataclass
class _Entry:
    batch: EvaluationBatch
    first: EvaluationBatch
    """The first batch of its experiment."""
    ancestors: list[int]
    approval: Baseline | None
    approvals: Approvals

    @property
    def is_sound(self) -> bool:
        return bool(self.approval) or self.batch.verdict == Verdict.HOLDS

    @property
    def regressed(self) -> bool:
        return self.batch.verdict == Verdict.REGRESSED

    @property
    def has_baseline(self) -> bool:
        return self.batch.is_compared or self.has_own_baseline  # type: ignore[attr-defined]

    @property
    def has_own_baseline(self) -> bool:
        return bool((self.batch.origin or {}).get("baseline"))

    @cached_property
    def setup(self) -> list[Any]:
        return _setup(self.first)

    @cached_property
    def repeats_baseline(self) -> bool:
        """A suite's run never does: it shows its files as they are, if only after a revert."""
        baselines = () if self.first.origin else self.approvals.current_when(self.first)
        return any(_setup(each.batch) == self.setup for each in baselines)

    def objection(self, earlier: "_Entry") -> str | None:
        """Says why this sound batch does not settle the earlier one, if it does not."""
        old, is_kin = earlier.batch, self.first is earlier.first
        if not is_kin and self.repeats_baseline and self.setup != earlier.setup:
            return "only ran the baseline again"
        if self.approval:
            return None
        if elsewhere := _other_subject(self.first, earlier.first):
            return elsewhere
        if not (earlier.regressed or old.awaits_verdict):
            return None
        if is_kin:
            return None if old.pk in self.ancestors else "lacks its answers"
        if earlier.has_baseline and not self.has_baseline:
            return "was held only to thresholds"
        return _other_code(self.first, earlier.first) if old.commit else None


def _other_subject(new: EvaluationBatch, old: EvaluationBatch) -> str | None:
    """Says why one suite's run is no news of another, whatever became of that."""
    now, then = new.origin or {}, old.origin or {}
    known = {"suite", "folder"} & now.keys() & then.keys()
    # A suite that was moved or renamed is known by its baseline.
    same_baseline = now.get("baseline") and now["baseline"] == then.get("baseline")
    if not same_baseline and any(now[key] != then[key] for key in known):
        return "ran another suite"
    # A commit that is dated in the future would otherwise outrank all that follow it.
    made = min(then.get("committedAt", 0), old.created_at.timestamp() // 1)
    if now.get("committedAt", made) < made:
        return "ran an earlier commit"
    is_older = new.created_at < old.created_at
    return "was run before it" if new.commit and old.commit and is_older else None


def _other_code(new: EvaluationBatch, old: EvaluationBatch) -> str | None:
    """Says why a batch does not show that a commit's regression is gone."""
    now, then = new.origin or {}, old.origin or {}
    if not new.commit:
        return "did not run the repository's code"
    if then.get("uncommitted"):
        return None
    if now.get("uncommitted"):
        return "had uncommitted changes"
    if new.commit == old.commit and _options(now) != _options(then):
        return "ran the same commit with other options"
    return None


def _options(origin: dict[str, Any]) -> list[Any]:
    return [origin.get("overrides"), origin.get("baselineFile"), bool(origin.get("baseline"))]


class _History:
    """A branch's batches, with the newest experiment first."""

    def __init__(self, batches: list[EvaluationBatch], approvals: Approvals) -> None:
        self._approvals = approvals
        by_id, lineage = {batch.pk: batch for batch in batches}, Lineage.of(batches)
        approved = {
            lineage.original(each.batch_id): each
            for each in reversed(approvals.all)
            if not self._is_withdrawn(each, lineage)
        }
        self.entries: list[_Entry] = []
        for pk in reversed(lineage.in_order(by_id)):
            batch, first = by_id[pk], by_id[lineage.original(pk)]
            if first.parent_id and batch.verdict == Verdict.HOLDS:
                continue  # Its first batch was left out, so what it settles is unknown.
            if batch.partial_of and batch.verdict != Verdict.REGRESSED:
                continue
            approval = approved.get(first.pk)
            if approval and pk > approval.batch_id and _is_news_to(approval, batch):
                approval = None
            self.entries.append(_Entry(batch, first, lineage.ancestors(pk), approval, approvals))

    def _is_withdrawn(self, approval: Baseline, lineage: Lineage) -> bool:
        """Whether it was retired, or its name has gone back to an earlier experiment."""
        today = self._approvals.last[approval.name].batch_id
        went_back = lineage.original(today) < lineage.original(approval.batch_id)
        return bool(approval.retired_at) or went_back

    def may_rest_before(self, start: int) -> bool:
        """Whether an older batch that was not read could settle a failure, or be unsettled."""
        if self.stands_on.first.pk < start:
            return True
        recent = (each for each in self.entries if each.first.pk >= start and each.is_sound)
        return self.stands_on.is_sound and all(each.repeats_baseline for each in recent)

    @cached_property
    def stands_on(self) -> _Entry:
        sound, unsettled = list[_Entry](), list[_Entry]()
        for entry in self.entries:
            if entry.is_sound:
                sound.append(entry)
            elif all(later.objection(entry) for later in reversed(sound)):
                if entry.regressed:
                    return entry
                unsettled.append(entry)
        return (unsettled or sound)[0]

    def standing(self, branch: Branch, entry: _Entry, held_to: set[int | None]) -> Standing:
        batch, current = entry.batch, self._approvals.current
        kin = [each for each in self.entries if each.first is entry.first]
        unseen = [
            each
            for each in (() if entry.has_own_baseline else current)
            if each.pk not in held_to
            and each.created_at > entry.first.created_at
            and each.batch_id not in {one.batch.pk for one in kin}
        ]
        retired = held_to and held_to.isdisjoint({None, *(each.pk for each in current)})
        if entry.approval:
            state = State.APPROVED
        elif batch.is_open or batch.awaits_verdict:
            state = State.NO_VERDICT_YET
        elif batch.verdict == Verdict.HOLDS and (unseen or retired):
            state = State.OUTDATED
        else:
            state = State(batch.verdict or State.NOT_GATED)
        accepted = next((each.batch.pk for each in kin if each.regressed and each.approval), None)
        latest = self.entries[0]
        return Standing(
            branch=branch,
            state=state,
            batch_id=batch.pk,
            is_compared=bool(held_to),
            latest_id=latest.batch.pk,
            objection=latest.objection(entry) if latest.is_sound and latest is not entry else None,
            approval=entry.approval,
            accepted_id=accepted,
            unseen=unseen,
        )


def _is_news_to(approval: Baseline, later: EvaluationBatch) -> bool:
    """Whether a batch that was made after the approval shows a regression that nobody saw."""
    fell = later.verdict == Verdict.REGRESSED and approval.batch.verdict == Verdict.HOLDS
    return fell or bool(later.worse_cases)


def _setup(batch: EvaluationBatch) -> list[Any]:
    return [getattr(batch, name) for name in _SETUP]
