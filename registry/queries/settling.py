"""Which batches of a branch settle which, and so the one that the branch stands on.

An experiment is a batch that asked the model, with its retries, rescores and top-ups. Experiments
are in the order of their first batches, so new work on an old one displaces nothing.

A batch is sound if it holds, or if its experiment is approved. A sound batch settles the batches
before it, except those that it says nothing about, which `Entry.objection` names. A branch stands
on the first of these that it has:

1. its latest regression that is not settled, whatever was started, stopped or retired since
2. its latest batch that is neither sound nor settled
3. its latest batch

A partial run counts only if it regressed. The manual has a table of the objections.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import msgspec

from evaluation.comparison.gate import Gate, Verdict
from evaluation.experiments.settings import Settings
from evaluation.experiments.thresholds import Threshold
from registry.models import Baseline, EvaluationBatch, ExperimentRow
from registry.models.gates import Gates
from registry.queries.baselines import Approvals
from registry.queries.lineage import Lineage

# These settings decide the answers. The judge and the simulated user belong to the cases.
_SETUP = [
    "prompt_version_id",
    *(name for name in ExperimentRow.columns_of(Settings) if name not in ("judge", "user_model")),
]
READS = (
    *(*_SETUP, "created_at", "origin", "commit", "partial_of", "thresholds", "pairwise"),
    *("verdict", "verdict_state", "verdict_gates", "worse_cases", "rubric_version"),
    *Lineage.READS,
)
"""The columns that these rules read."""


@dataclass
class Entry:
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
    def gates(self) -> Gates:
        """Until its verdict is stored, it may have failed anything."""
        batch = self.batch
        if not batch.awaits_verdict:
            return msgspec.convert(batch.verdict_gates or {}, Gates)
        names = [*map(str, self.approvals.current_at(batch.created_at))]
        return Gates(
            baselines=names,
            regressed_against=names,
            missed=[*map(Threshold.of, batch.thresholds or ())],
            lost_pairwise=bool(batch.pairwise),
        )

    def failed_after(self, moment: datetime) -> bool:
        failed_at = self.gates.last_failed_at if self.regressed else None
        return failed_at is not None and failed_at > moment

    def has_answers_of(self, kin: "Entry") -> bool:
        if kin.gates.answers_of and kin.gates.answers_of == self.gates.answers_of:
            return True
        return kin.batch.pk in self.ancestors and not kin.failed_after(self.batch.created_at)

    @cached_property
    def setup(self) -> list[Any]:
        return _setup(self.first)

    @cached_property
    def repeats_baseline(self) -> bool:
        """A suite's run never does: it shows its files as they are, if only after a revert."""
        baselines = () if self.first.origin else self.approvals.current_at(self.first.created_at)
        return any(_setup(each.batch) == self.setup for each in baselines)

    def objection(self, earlier: "Entry") -> str | None:
        """Says why this sound batch does not settle the earlier one, if it does not."""
        old, is_kin = earlier.batch, self.first is earlier.first
        if not is_kin and self.repeats_baseline and self.setup != earlier.setup:
            return "only ran the baseline again"
        may_regress = earlier.regressed or old.awaits_verdict
        if is_kin and may_regress and not self.has_answers_of(earlier):
            return "lacks its answers"
        if self.approval:
            return None
        if elsewhere := _other_subject(self.first, earlier.first):
            return elsewhere
        if not may_regress:
            return None
        if (earlier.has_baseline or old.worse_cases) and not self.has_baseline:
            return "was held only to thresholds"
        if is_kin and earlier.gates.failed_by_reviewer:
            return "left to the checks what a reviewer had failed"
        if not is_kin and old.commit and (other := _other_code(self.first, earlier.first)):
            return other
        # A suite's file says what its gates are, so a change to that file may drop one.
        is_new_file = not is_kin and self.first.origin and earlier.first.origin
        return None if is_new_file else self._missing_gate(earlier)

    def _missing_gate(self, earlier: "Entry") -> str | None:
        failed = earlier.gates
        for baseline in self.approvals.current:
            if (name := baseline.name) not in failed.regressed_against:
                continue
            if name not in self.gates.baselines:
                return f"was not held to {name}"
            is_milder = name in self.gates.significant and name not in failed.significant
            if is_milder and baseline.gate == Gate.STRICT:
                return f"was not held to the strict gate of {name}"
        if failed.lost_pairwise and not self.batch.pairwise:
            return "had no pairwise verdict"
        own = [*map(Threshold.of, self.batch.thresholds or ())]
        if not all(any(each.implies(missed) for each in own) for missed in failed.missed):
            return "was not held to the threshold that it missed"
        # To hold against a baseline, its cases must have been approved.
        is_edited = self.batch.rubric_version != earlier.batch.rubric_version
        if failed.missed and is_edited and not self.gates.baselines:
            return "met the threshold with other cases or checks"
        return None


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


class History:
    """A branch's batches, with the newest experiment first."""

    def __init__(self, batches: list[EvaluationBatch], approvals: Approvals) -> None:
        self._approvals = approvals
        by_id, lineage = {batch.pk: batch for batch in batches}, Lineage.of(batches)
        approved = {
            lineage.original(each.batch_id): each
            for each in reversed(approvals.all)
            if not self._is_withdrawn(each, lineage)
        }
        self.entries: list[Entry] = []
        for pk in reversed(lineage.in_order(by_id)):
            batch, first = by_id[pk], by_id[lineage.original(pk)]
            if first.parent_id and batch.verdict == Verdict.HOLDS:
                continue  # Its first batch was left out, so what it settles is unknown.
            if batch.partial_of and batch.verdict != Verdict.REGRESSED:
                continue
            entry = Entry(batch, first, lineage.ancestors(pk), approved.get(first.pk), approvals)
            if entry.approval and _is_news_to(entry.approval, entry, lineage):
                entry.approval = None
            self.entries.append(entry)

    def _is_withdrawn(self, approval: Baseline, lineage: Lineage) -> bool:
        """Whether its experiment was retired, or its name went back to an earlier one."""
        own = lineage.original(approval.batch_id)
        named = (each for each in self._approvals.all if each.name == approval.name)
        since = [(lineage.original(a.batch_id), a.retired_at) for a in named if a.pk >= approval.pk]
        return any(first < own or (first == own and retired) for first, retired in since)

    def may_rest_before(self, start: int) -> bool:
        """Whether an older batch that was not read could settle a failure, or be unsettled."""
        if self.stands_on.first.pk < start:
            return True
        recent = (each for each in self.entries if each.first.pk >= start and each.is_sound)
        return self.stands_on.is_sound and all(each.repeats_baseline for each in recent)

    def needed_beside(self, kept: Container[int], *, is_main: bool) -> Iterator[int]:
        """The batches that must stay with the kept ones, or the branch would stand elsewhere.

        A branch other than the main one may go as a whole, and then it says nothing.
        """
        staying = [each for each in self.entries if each.batch.pk in kept]
        if any(each.is_sound for each in staying) and not self.stands_on.is_sound:
            yield self.stands_on.batch.pk
        sound = list[Entry]()
        for entry in self.entries:
            stays = entry.batch.pk in kept
            if entry.regressed or entry.batch.awaits_verdict or (stays and not entry.is_sound):
                settlers = (each.batch.pk for each in sound if not each.objection(entry))
                settler = next(settlers, None)
                if settler and stays:
                    yield settler
                elif not settler and not entry.is_sound and (is_main or staying):
                    yield entry.batch.pk
            if entry.is_sound:
                sound.append(entry)

    @cached_property
    def stands_on(self) -> Entry:
        sound, unsettled = list[Entry](), list[Entry]()
        for entry in self.entries:
            if entry.is_sound:
                sound.append(entry)
            elif unsettled and not entry.regressed:
                continue
            elif all(later.objection(entry) for later in reversed(sound)):
                if entry.regressed:
                    return entry
                unsettled.append(entry)
        return (unsettled or sound)[0]


def _is_news_to(approval: Baseline, kin: Entry, lineage: Lineage) -> bool:
    """Whether a batch of the approved experiment shows a regression that the approver did not."""
    if kin.batch.pk in (approval.batch_id, *lineage.ancestors(approval.batch_id)):
        return kin.failed_after(approval.created_at)
    fell = kin.regressed and approval.batch.verdict == Verdict.HOLDS
    return fell or bool(kin.batch.worse_cases)


def _setup(batch: EvaluationBatch) -> list[Any]:
    return [getattr(batch, name) for name in _SETUP]
