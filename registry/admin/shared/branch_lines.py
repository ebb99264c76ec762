"""What the pages show of where branches stand, in the same number of queries for any number."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from evaluation.comparison.gate import Verdict
from registry.admin.shared.figures import pace
from registry.admin.shared.pages import page_of, url
from registry.models import Baseline, ComparisonPart, EvaluationBatch, StoredComparison, Workflow
from registry.queries import review_queues
from registry.queries.baselines import Approvals
from registry.queries.branches import MAIN, Branch
from registry.queries.findings import TO_REVIEW
from registry.queries.standings import Standing, State, standings

# With more worse cases than this, the reviewed ones are not taken off, as that reads them all.
MOST_FOLLOWED = 2000
_UNCOMPARED = (State.APPROVED, State.NOT_GATED, State.NO_VERDICT_YET)


@dataclass
class ComparisonLine:
    """One comparison behind a verdict."""

    row: StoredComparison
    approvals: Approvals
    to_review: int

    @property
    def parameters(self) -> dict[str, Any]:
        row = self.row
        against = (
            {"baselineId": row.baseline_id} if row.baseline_id else {"snapshot": row.snapshot_id}
        )
        return against | {"candidateBatchId": row.batch_id}

    @property
    def url(self) -> str:
        return url("compare", **self.parameters)

    @property
    def queue_url(self) -> str:
        return url("review", queue="regressions", **self.parameters)

    @property
    def fate(self) -> str | None:
        """What has become of its baseline, if that is no longer current."""
        approval = self.row.baseline
        if approval is None or approval in self.approvals.current:
            return None
        return "retired" if self.approvals.last[approval.name].retired_at else "replaced"


@dataclass
class BranchLine:
    standing: Standing
    batch: EvaluationBatch
    latest: EvaluationBatch
    approvals: Approvals
    held: list[ComparisonLine] = field(default_factory=list)
    """The comparisons that gave the verdict. Only the main branch's are read."""

    @property
    def state(self) -> State:
        return self.standing.state

    @property
    def awaits_verdict(self) -> bool:
        return self.state is State.NO_VERDICT_YET and self.batch.awaits_verdict

    @property
    def url(self) -> str:
        """The comparison behind the verdict, or else the batch."""
        compared = self.standing.is_compared and self.state not in _UNCOMPARED
        return url("compare", candidateBatchId=self.batch.pk) if compared else page_of(self.batch)

    @property
    def unseen(self) -> list[tuple[Baseline, str]]:
        """Each baseline that is no part of the verdict, with its comparison's address."""
        late = () if self.state in (State.APPROVED, State.NO_VERDICT_YET) else self.standing.unseen
        return [(a, url("compare", baselineId=a.pk, candidateBatchId=self.batch.pk)) for a in late]

    @cached_property
    def pace(self) -> dict[str, Any]:
        return pace(self.latest)


def branch_lines(
    wanted: dict[Workflow, list[Branch]], approvals: dict[int, Approvals]
) -> dict[tuple[int, Branch], BranchLine]:
    found = standings(wanted, approvals)
    rows = EvaluationBatch.objects.select_related("prompt_version")
    rows = rows.defer("prompt_version__prompt_text", "prompt_version__system_prompt")
    batches = rows.in_bulk({pk for s in found.values() for pk in (s.batch_id, s.latest_id)})
    lines = {
        key: BranchLine(each, batches[each.batch_id], batches[each.latest_id], approvals[key[0]])
        for key, each in found.items()
    }
    leading = (line for (_, branch), line in lines.items() if branch is MAIN)
    _add_comparisons({line.batch.pk: line for line in leading if line.state not in _UNCOMPARED})
    return lines


def _add_comparisons(lines: dict[int, BranchLine]) -> None:
    rows = StoredComparison.objects.filter(batch__in=lines).select_related("baseline", "snapshot")
    followed = {}
    for row in rows:
        line = lines[row.batch_id]
        # A baseline that holds is left out beside one that does not, so nothing contradicts.
        if row.verdict != Verdict.HOLDS or line.batch.verdict == Verdict.HOLDS:
            worse = sum(count for mark, count in row.found.order if mark in TO_REVIEW)
            line.held.append(held := ComparisonLine(row, line.approvals, worse))
            if 0 < worse <= MOST_FOLLOWED:
                followed[row.pk] = held
    reviewed = review_queues.reviewed(*{held.row.batch_id for held in followed.values()})
    for part in ComparisonPart.objects.filter(comparison__in=followed, number=ComparisonPart.QUEUE):
        left = {case for run, case in part.read(dict[int, int]).items() if run not in reviewed}
        followed[part.comparison_id].to_review = len(left)
