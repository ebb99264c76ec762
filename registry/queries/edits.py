"""What people have done to a workflow's cases in the registry, which their suite may lack."""

from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from registry.models import EvaluationBatch, EvaluationCase, EvaluationRun, Workflow


def edited_cases(workflow: Workflow) -> QuerySet[EvaluationCase]:
    """Those that were added, imported or changed here, and so no suite may update."""
    return workflow.cases.filter(follows_suite=False).order_by("pk")


def suite_checks(workflow: Workflow) -> list[dict[str, Any]]:
    """Of any run, since an edited case keeps those that it had at the time."""
    batches = EvaluationBatch.objects.filter(workflow=workflow, suite_checks__isnull=False)
    lists = batches.values_list("suite_checks", flat=True).distinct()
    return [spec for specs in lists for spec in specs or ()]


def parted_cases(batch: EvaluationBatch) -> list[str]:
    """The edited cases that the batch ran otherwise, and the new ones that no suite has run."""
    same = Q(revision__case__enabled=True, revision__name=F("revision__case__name"))
    for part in ("input_digest", "checks_digest"):
        same &= Q(**{f"revision__{part}": F(f"revision__case__revision__{part}")})
    changed = batch.cases.filter(revision__case__follows_suite=False).exclude(same)
    by_a_suite = EvaluationRun.objects.filter(
        evaluation_case=OuterRef("pk"), batch__journal__isnull=False
    )
    added = edited_cases(batch.workflow).filter(~Exists(by_a_suite), enabled=True)
    added = added.exclude(pk__in=batch.cases.values("revision__case"))
    return sorted(
        [*changed.values_list("revision__case__name", flat=True), *(c.name for c in added)]
    )
