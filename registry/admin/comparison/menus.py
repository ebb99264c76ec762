"""What the comparison page offers to compare, and what it chooses by default."""

from typing import Any

from registry.admin.shared.pairs import BATCHES, Pair
from registry.models import Baseline, EvaluationBatch, Workflow
from registry.queries.baselines import current_baselines
from registry.queries.lineage import Lineage, descendants

BATCHES_OFFERED = 100


def default_baseline(candidate: EvaluationBatch) -> Baseline | EvaluationBatch | None:
    if candidate.baseline:
        return candidate.baseline
    approvals = current_baselines(candidate.workflow.baselines.exclude(batch=candidate))
    if approval := approvals.order_by("pk").last():
        return approval
    lineage = Lineage([candidate.workflow_id])
    experiments = lineage.finished().get(candidate.workflow_id, [])
    earlier = [pk for pk in experiments if lineage.origin(pk) < lineage.origin(candidate.pk)]
    return BATCHES.get(pk=earlier[-1]) if earlier else None


def awaiting_approval(pair: Pair) -> Baseline | None:
    """The baseline that the pair's first side is a rescore or a refresh of."""
    if pair.approval or not pair.baseline.parent_id:
        return None
    baselines = current_baselines(pair.candidate.workflow.baselines.order_by("-pk"))
    return next((b for b in baselines if pair.baseline in descendants(b.batch)), None)


def menu_choices(
    workflow: Workflow, candidate: EvaluationBatch | None = None, pair: Pair | None = None
) -> dict[str, Any]:
    """The menus' choices. They include the two sides being compared, however old those are."""
    recent = BATCHES.filter(workflow=workflow).defer("prompt_version__prompt_text")
    batches = {*recent.order_by("-pk")[:BATCHES_OFFERED], candidate, *(pair.sides if pair else ())}
    approvals = {*current_baselines(workflow.baselines.all()), pair and pair.approval}
    offered, named = _newest_first(batches), _newest_first(approvals)
    likely = sorted(offered, key=lambda batch: not batch.is_complete)
    if not candidate:  # the newest experiment, whichever batch was rescored since
        newest = Lineage([workflow.pk]).finished().get(workflow.pk, [])[-1:]
        candidate = next((each for each in likely if each.pk in newest), next(iter(likely), None))
    others = [each for each in (*named, *likely) if each != candidate]
    against = (pair.approval or pair.baseline) if pair else next(iter(others), None)
    return {
        "workflow": workflow,
        "offered": offered,
        "approvals": named,
        "candidate": candidate,
        "against": against,
    }


def _newest_first(rows: set[Any]) -> list[Any]:
    return sorted(filter(None, rows), key=lambda row: -row.pk)
