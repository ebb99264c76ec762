"""Where a branch stands, from stored verdicts and approvals alone. Nothing is compared here."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from django.db.models import Exists, OuterRef, Q

from evaluation.comparison.gate import Verdict
from registry.models import Baseline, EvaluationBatch, StoredComparison, Workflow
from registry.queries.baselines import Approvals, approvals_of
from registry.queries.branches import (
    MAIN,
    Branch,
    branch_of,
    on_branch,
    on_branch_of_each,
    other_branches,
    start_of_last,
)
from registry.queries.settling import READS, History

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
    """Today's baselines that the batch was not held to. It named another, or they came later."""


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
    histories = {key: History(rows, approvals[key[0]]) for key, rows in batches.items()}
    for workflow in leading:
        key, start = (workflow.pk, MAIN), starts[workflow.pk]
        if start and histories[key].may_rest_before(start):
            whole = _batches({workflow: [MAIN]}, {}, among)[key]
            histories[key] = History(whole, approvals[workflow.pk])
    stands_on = {key: each.stands_on for key, each in histories.items() if each.entries}
    compared = StoredComparison.objects.filter(batch__in=[e.batch for e in stands_on.values()])
    held_to = defaultdict[int, set[int | None]](set)
    for batch_id, approval_id in compared.values_list("batch", "baseline"):
        held_to[batch_id].add(approval_id)
    return {
        key: _standing(key[1], histories[key], held_to[entry.batch.pk])
        for key, entry in stands_on.items()
    }


def needed_for_standings(workflow: Workflow, kept: Container[int]) -> set[int]:
    """The batches without which a branch would lose a regression, or get an old one back."""
    approvals = approvals_of([workflow])[workflow.pk]
    branches = [MAIN, *other_branches([workflow])[workflow.pk]]
    return {
        pk
        for (_, branch), rows in _batches({workflow: branches}, {}, ALL).items()
        for pk in History(rows, approvals).needed_beside(kept, is_main=branch is MAIN)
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
    rows = (
        EvaluationBatch.objects.filter(chosen, among, no_refresh)
        .only(*READS, "branch")
        .order_by("pk")
    )
    compared = Exists(StoredComparison.objects.filter(batch=OuterRef("pk")))
    owners, found = {workflow.pk: workflow for workflow in wanted}, defaultdict(list)
    for row in rows.annotate(is_compared=compared):
        branch = branch_of(owners[row.workflow_id], row.branch, row.commit)
        found[row.workflow_id, branch].append(row)
    return found


def _standing(branch: Branch, history: History, held_to: set[int | None]) -> Standing:
    entry = history.stands_on
    batch, current = entry.batch, entry.approvals.current
    kin = [each for each in history.entries if each.first is entry.first]
    unseen = [
        each
        for each in (() if entry.has_own_baseline else current)
        if each.pk not in held_to and each.batch_id not in {one.batch.pk for one in kin}
    ]
    is_late = any(each.created_at > entry.first.created_at for each in unseen)
    retired = held_to and held_to.isdisjoint({None, *(each.pk for each in current)})
    if entry.approval:
        state = State.APPROVED
    elif batch.is_open or batch.awaits_verdict:
        state = State.NO_VERDICT_YET
    elif batch.verdict == Verdict.HOLDS and (is_late or retired):
        state = State.OUTDATED
    else:
        state = State(batch.verdict or State.NOT_GATED)
    accepted = next((each.batch.pk for each in kin if each.regressed and each.approval), None)
    latest = history.entries[0]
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
