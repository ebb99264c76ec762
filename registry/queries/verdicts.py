"""Works out a batch's verdict: what it is held to, and what `decide` says of each part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from django.db.models import Max
from django.utils import timezone

from evaluation.comparison import batch_verdict
from evaluation.comparison.cases import CaseComparison
from evaluation.comparison.gate import Gate, Verdict
from evaluation.comparison.metrics import HeldThreshold
from evaluation.comparison.results import Results
from evaluation.comparison.ruling import Ruling
from evaluation.comparison.succession import marks_in
from evaluation.comparison.verdict import severity
from evaluation.experiments.thresholds import OF_USAGE, Threshold
from registry.models import (
    MANUAL,
    Baseline,
    ComparisonPart,
    EvaluationBatch,
    RunStatus,
    Snapshot,
    StoredComparison,
)
from registry.models.gates import Gates
from registry.queries.baselines import Approvals
from registry.queries.batch_results import gated, gated_results
from registry.queries.comparisons import decide_against
from registry.queries.engine_runs import own_answer_ids
from registry.queries.findings import Fresh
from registry.queries.lineage import ancestors, original
from registry.queries.reasked import broken_since_parent
from registry.queries.repositories import gate_of_run
from registry.queries.trend_figures import TrendFigures


class Held(NamedTuple):
    """A baseline that a batch is held to, with its gate."""

    against: Baseline | Snapshot
    gate: Gate
    alpha: float


@dataclass
class Worked:
    """A verdict that is not stored yet."""

    ruling: Ruling
    """The worst of all that the batch was held to. It has no `comparison`."""
    worse_cases: list[str] = field(default_factory=list)
    comparisons: list[tuple[StoredComparison, list[ComparisonPart]]] = field(default_factory=list)
    trend: TrendFigures | None = None
    gates: Gates = field(default_factory=Gates)


def work_out(batch: EvaluationBatch) -> Worked:
    """Only reads, and takes as long as the comparisons do."""
    held, gates = [each for each in held_to(batch) if not is_own(each.against, batch)], Gates()
    compared = [_compare(batch, each, gates) for each in held]
    compared.sort(key=lambda each: severity(each[0]))
    read = cache(lambda: gated_results(batch))
    rulings = [ruling for ruling, *_ in compared] or [_alone(batch, read, gates)]
    if batch.command_verdict:
        rulings.append(batch_verdict.of_command(batch.command_verdict))
    elif _is_gated_by_a_file(batch) and not batch.snapshot_id:
        rulings.append(batch_verdict.LACKS_BASELINE)
    if broken := broken_since_parent(batch) or _still_broken(batch):
        rulings.append(batch_verdict.of_broken_cases(read(), broken))
    elif not compared and (doubtful := _perhaps_broken(batch)):
        rulings.append(batch_verdict.of_doubtful_cases(doubtful))
    worst = batch_verdict.worst_of(rulings)
    _note_answers(gates, batch)
    trend = compared[0][-1] if compared else TrendFigures.of(batch, read())
    return Worked(worst, broken, [(row, parts) for _, row, parts, _ in compared], trend, gates)


def held_to(batch: EvaluationBatch) -> list[Held]:
    """It follows from rows that never change, so it is the same whenever it is asked."""
    pushed = [Held(batch.snapshot, **gate_of_run(batch))] if batch.snapshot else []
    if batch.baseline and (batch.stopping_rule or batch.pairwise):
        return [*pushed, held_by(batch.baseline, batch)]
    if pushed or _is_gated_by_a_file(batch) or _refreshes_a_file(batch):
        return pushed
    approvals = Approvals(batch.workflow.baselines.select_related("batch"))
    current = {each.name: each for each in approvals.current_at(batch.ended_at or timezone.now())}
    inherited = held_to(batch.parent) if batch.parent else []
    kept = [_renewed(each, current.get(str(each.against)), batch) for each in inherited]
    return kept or [held_by(each, batch) for each in current.values()]


def held_by(approval: Baseline, batch: EvaluationBatch) -> Held:
    """The approval with its own gate, unless the batch's stopping rule has one."""
    if rule := batch.rule:
        return Held(approval, Gate.SIGNIFICANT, rule.alpha)
    return Held(approval, Gate(approval.gate), approval.alpha)


def is_own(against: Baseline | Snapshot, batch: EvaluationBatch) -> bool:
    """Whether both come from one experiment, so that they differ only by chance or by checks."""
    return isinstance(against, Baseline) and original(against.batch) == original(batch)


def _renewed(held: Held, today: Baseline | None, batch: EvaluationBatch) -> Held:
    """A parent's baseline gives way only to its own update, or to an approval of that parent."""
    old = held.against
    if today is None or today == old or not isinstance(old, Baseline):
        return held
    return held_by(today, batch) if is_own(today, old.batch) or is_own(today, batch) else held


def _is_gated_by_a_file(batch: EvaluationBatch) -> bool:
    """Whether it is a suite's run that was gated by a file, or reuses answers that were."""
    return bool((batch.origin or {}).get("baseline") or marks_in(batch.origin))


def _refreshes_a_file(batch: EvaluationBatch) -> bool:
    return (batch.origin or {}).get("purpose") == "refresh"


def _compare(
    batch: EvaluationBatch, held: Held, gates: Gates
) -> tuple[Ruling, StoredComparison, list[ComparisonPart], TrendFigures]:
    """Keeps nothing of the two sides, so that several baselines need the memory of one."""
    against, gate, alpha = held
    ruling = decide_against(against, batch, gate=gate, alpha=alpha)
    comparison, is_approval = ruling.compared, isinstance(against, Baseline)
    if is_approval:
        gates.baselines.append(name := str(against))
        gates.regressed_against += [name] if comparison.verdict is Verdict.REGRESSED else []
        gates.significant += [name] if gate is Gate.SIGNIFICANT else []
    if comparison.pairwise and comparison.pairwise.verdict is Verdict.REGRESSED:
        gates.lost_pairwise = True
    _note_failures(gates, batch, comparison.thresholds, comparison.failing)
    fresh = Fresh(ruling, against.batch if isinstance(against, Baseline) else against, batch)
    row = StoredComparison(
        batch=batch,
        gate=gate,
        alpha=alpha,
        verdict=comparison.verdict,
        findings=fresh.findings_to_store(),
        **{"baseline" if is_approval else "snapshot": against},
    )
    return (
        batch_verdict.of_comparison(ruling),
        row,
        fresh.parts(),
        TrendFigures.of(batch, comparison.candidate),
    )


def _alone(batch: EvaluationBatch, read: Callable[[], Results], gates: Gates) -> Ruling:
    """The verdict of the thresholds, on a batch that is compared with nothing."""
    if not batch.thresholds or _refreshes_a_file(batch):
        return batch_verdict.NOT_GATED
    ruling = batch_verdict.of_thresholds(read(), [] if batch.is_complete else batch.failure_reasons)
    _note_failures(gates, batch, ruling.thresholds, ())
    return ruling


def _note_failures(
    gates: Gates,
    batch: EvaluationBatch,
    thresholds: Sequence[HeldThreshold],
    failing: Sequence[CaseComparison],
) -> None:
    missed = [Threshold.of(each.as_fields()) for each in thresholds if each.met is False]
    gates.missed += [each for each in missed if each not in gates.missed]
    if missed or failing:
        unchecked = batch.runs.filter(status=RunStatus.FAILED, checks_result=None)
        cases = set(unchecked.values_list("evaluation_case", flat=True))
        is_counted = any(each.metric not in OF_USAGE for each in missed)
        if cases and (is_counted or any(case.case_id in cases for case in failing)):
            gates.failed_by_reviewer = True


def _note_answers(gates: Gates, batch: EvaluationBatch) -> None:
    answered = batch.runs.exclude(answer=None)
    for ancestor in ancestors(batch):
        if answered.exclude(answer__in=own_answer_ids(ancestor)).exists():
            break
        gates.answers_of = ancestor.pk
    if batch.provider == MANUAL:
        failed = gated(batch.runs.all()).filter(status=RunStatus.FAILED)
        gates.last_failed_at = failed.aggregate(last=Max("created_at"))["last"]


def _perhaps_broken(batch: EvaluationBatch) -> list[str]:
    """The cases that did worse when they were asked again, even if that may be chance."""
    now = broken_since_parent(batch, beyond_chance=False)
    return now or _still_broken(batch, beyond_chance=False)


def _still_broken(batch: EvaluationBatch, *, beyond_chance: bool = True) -> list[str]:
    """The cases that broke in an ancestor that nobody approved, and that still do not pass."""
    names = set[str]()
    for ancestor in takewhile(lambda each: not each.baselines.exists(), ancestors(batch)):
        names.update(broken_since_parent(ancestor, beyond_chance=beyond_chance))
    cases = gated_results(batch).cases if names else ()
    return sorted(case.name for case in cases if case.name in names and not case.passed)
