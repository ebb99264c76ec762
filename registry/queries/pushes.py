"""What a registry knows of a run that came from a repository, and of its baseline."""

from dataclasses import replace
from typing import Any

from django.db.models import QuerySet
from django.urls import reverse

from evaluation.comparison.compare import Comparison
from evaluation.comparison.gate import DEFAULT_ALPHA, Gate
from evaluation.comparison.ruling import Policy
from evaluation.comparison.verdict import decide
from evaluation.reports.format import report_from_fields
from evaluation.reports.recorded import RecordedRun
from registry.models import EvaluationBatch, Snapshot, Workflow
from registry.queries.comparisons import beside_ruleset, gated_results


def batches_of_run(run_key: str | None) -> QuerySet[EvaluationBatch]:
    return EvaluationBatch.objects.filter(run_key__in=[run_key]).order_by("pk")


def batch_of_run(workflow: Workflow, run_key: str | None) -> EvaluationBatch | None:
    return batches_of_run(run_key).filter(workflow=workflow).last()


def has_all_of(batch: EvaluationBatch, completed_runs: int) -> bool:
    """Not if its command lost the database half way. An open one is still being ingested."""
    return batch.is_open or finished_runs(batch) >= completed_runs


def finished_runs(batch: EvaluationBatch) -> int:
    """With a stopping rule's later runs, which the batch's own counts leave out."""
    return batch.runs.exclude(checks_result=None).count()


def page_of_run(batch: EvaluationBatch) -> str:
    """The path of its comparison, or of the batch if it came with no baseline."""
    if batch.snapshot_id:
        return reverse("admin:compare", query={"candidateBatchId": batch.pk})
    return reverse("admin:registry_evaluationbatch_change", args=[batch.pk])


def gate_of_run(batch: EvaluationBatch) -> dict[str, Any]:
    origin = batch.origin or {}
    return {"gate": Gate(origin.get("gate", "strict")), "alpha": origin.get("alpha", DEFAULT_ALPHA)}


def compare_with_snapshot(
    *, snapshot: Snapshot, candidate: EvaluationBatch, gate: Gate, alpha: float
) -> Comparison:
    """As the command compared the two reports: by the checks' results, not reviewers'."""
    lines = snapshot.cases.order_by("pk").values_list("line", flat=True).iterator()
    baseline = replace(report_from_fields(snapshot.header, lines).results, notes=snapshot.notes)
    allowed = bool((candidate.origin or {}).get("allowNewCases"))
    results = beside_ruleset((candidate, gated_results), baseline.ruleset_version, "candidate")
    policy = Policy(gate=gate, alpha=alpha, allow_new_cases=allowed)
    return decide(baseline, results, policy).compared


def snapshot_runs(snapshot: Snapshot, case_name: str) -> list[RecordedRun]:
    stored = snapshot.cases.filter(name=case_name).first()
    return [RecordedRun.from_fields(fields) for fields in stored.runs] if stored else []
