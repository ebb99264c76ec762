"""What a suite's repository and the registry need to know of each other."""

from datetime import timedelta
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.urls import reverse

from evaluation.cases.case import name_key
from evaluation.comparison.gate import DEFAULT_ALPHA, Gate
from evaluation.reports.recorded import RecordedRun
from registry.models import (
    CaseRevision,
    EvaluationBatch,
    EvaluationCase,
    EvaluationRun,
    PromptVersion,
    Snapshot,
    Workflow,
)


def batches_of_run(run_key: str | None) -> QuerySet[EvaluationBatch]:
    return EvaluationBatch.objects.filter(run_key__in=[run_key]).order_by("pk")


def batch_of_run(workflow: Workflow, run_key: str | None) -> EvaluationBatch | None:
    return batches_of_run(run_key).filter(workflow=workflow).last()


def has_all_of(batch: EvaluationBatch, completed_runs: int) -> bool:
    """Whether the batch has that many results, or is open and so still being ingested."""
    return batch.is_open or finished_runs(batch) >= completed_runs


def finished_runs(batch: EvaluationBatch) -> int:
    """Counts a stopping rule's later runs too, which the batch's own counts leave out."""
    return batch.runs.exclude(checks_result=None).count()


def page_of_run(batch: EvaluationBatch) -> str:
    """The path of the batch's comparison, or of its own page if it came with no baseline."""
    if batch.snapshot_id:
        return reverse("admin:compare", query={"candidateBatchId": batch.pk})
    return reverse("admin:registry_evaluationbatch_change", args=[batch.pk])


def gate_of_run(batch: EvaluationBatch) -> dict[str, Any]:
    origin = batch.origin or {}
    return {"gate": Gate(origin.get("gate", "strict")), "alpha": origin.get("alpha", DEFAULT_ALPHA)}


def snapshot_runs(snapshot: Snapshot, case_name: str) -> list[RecordedRun]:
    stored = snapshot.cases.filter(name=case_name).first()
    return [RecordedRun.from_fields(fields) for fields in stored.runs] if stored else []


def edited_cases(workflow: Workflow) -> QuerySet[EvaluationCase]:
    """The cases that were added, imported or changed here, which no suite may update."""
    return workflow.cases.filter(follows_suite=False).order_by("pk")


def added_cases(workflow: Workflow) -> QuerySet[EvaluationCase]:
    """The edited cases that no suite has run."""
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
    """The suite's checks from every run, since an edited case keeps those that it had then."""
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


def find_prompt_version(workflow: str, version: str) -> PromptVersion | None:
    return PromptVersion.objects.filter(
        workflow__name_key=name_key(workflow.strip()), version_key=name_key(version)
    ).first()
