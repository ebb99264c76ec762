"""What a registry knows of a run that came from a repository, and of its baseline."""

from typing import Any

from django.db.models import QuerySet
from django.urls import reverse

from evaluation.comparison.gate import DEFAULT_ALPHA, Gate
from evaluation.reports.recorded import RecordedRun
from registry.models import EvaluationBatch, Snapshot, Workflow


def batches_of_run(run_key: str | None) -> QuerySet[EvaluationBatch]:
    return EvaluationBatch.objects.filter(run_key__in=[run_key]).order_by("pk")


def batch_of_run(workflow: Workflow, run_key: str | None) -> EvaluationBatch | None:
    return batches_of_run(run_key).filter(workflow=workflow).last()


def has_all_of(batch: EvaluationBatch, completed_runs: int) -> bool:
    """False if the batch's command lost the database half way. An open one is being ingested."""
    return batch.is_open or finished_runs(batch) >= completed_runs


def finished_runs(batch: EvaluationBatch) -> int:
    """Counts a stopping rule's later runs too, which the batch's own counts leave out."""
    return batch.runs.exclude(checks_result=None).count()


def page_of_run(batch: EvaluationBatch) -> str:
    """The path of its comparison, or of the batch if it came with no baseline."""
    if batch.snapshot_id:
        return reverse("admin:compare", query={"candidateBatchId": batch.pk})
    return reverse("admin:registry_evaluationbatch_change", args=[batch.pk])


def gate_of_run(batch: EvaluationBatch) -> dict[str, Any]:
    origin = batch.origin or {}
    return {"gate": Gate(origin.get("gate", "strict")), "alpha": origin.get("alpha", DEFAULT_ALPHA)}


def snapshot_runs(snapshot: Snapshot, case_name: str) -> list[RecordedRun]:
    stored = snapshot.cases.filter(name=case_name).first()
    return [RecordedRun.from_fields(fields) for fields in stored.runs] if stored else []
