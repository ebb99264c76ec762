"""What people have done to a workflow's cases in the registry, which their suite may lack."""

from datetime import timedelta
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from registry.models import CaseRevision, EvaluationBatch, EvaluationCase, EvaluationRun, Workflow


def edited_cases(workflow: Workflow) -> QuerySet[EvaluationCase]:
    """Those that were added, imported or changed here, and so no suite may update."""
    return workflow.cases.filter(follows_suite=False).order_by("pk")


def added_cases(workflow: Workflow) -> QuerySet[EvaluationCase]:
    """The edited ones that no suite has run."""
    by_a_suite = EvaluationRun.objects.filter(
        evaluation_case=OuterRef("pk"), batch__journal__isnull=False
    )
    return edited_cases(workflow).filter(~Exists(by_a_suite))


def earlier_revisions(workflow: Workflow) -> QuerySet[CaseRevision]:
    """What the edited cases have said, up to their latest edit."""
    revisions = CaseRevision.objects.filter(
        case__workflow=workflow, case__follows_suite=False, created_at__lte=F("case__updated_at")
    )
    return revisions.exclude(pk=F("case__revision")).select_related("case").order_by("pk")


def revisions_past_edits(batch: EvaluationBatch) -> QuerySet[CaseRevision]:
    """The batch's new revisions of edited cases, where a suite has already run that edit."""
    ran_the_edit = EvaluationRun.objects.filter(
        evaluation_case=OuterRef("case"),
        revision=OuterRef("case__revision"),
        batch__journal__isnull=False,
        # A pushed run's start is in whole seconds.
        batch__created_at__gt=OuterRef("case__updated_at") - timedelta(seconds=1),
    )
    revisions = CaseRevision.objects.filter(
        pk__in=batch.cases.values("revision"),
        case__follows_suite=False,
        case__enabled=True,
        created_at__gt=F("case__updated_at"),
    )
    return revisions.exclude(pk=F("case__revision")).filter(Exists(ran_the_edit))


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
    added = added_cases(batch.workflow).filter(enabled=True)
    added = added.exclude(pk__in=batch.cases.values("revision__case"))
    return sorted(
        [*changed.values_list("revision__case__name", flat=True), *(c.name for c in added)]
    )
