"""Comparisons as the API sends them."""

from typing import Any

from rest_framework import serializers

from evaluation.comparison import Outcome, Verdict
from registry.api.fields import Flag, Number, Query, Shape, Text, Whole, shown, texts
from registry.models import BatchStatus, RunStatus

SIDES = ("baseline", "candidate")


class RunPair(Query):
    baseline_run_id = serializers.IntegerField()
    candidate_run_id = serializers.IntegerField()


class BatchPair(Query):
    baseline_batch_id = serializers.IntegerField()
    candidate_batch_id = serializers.IntegerField()


class _Outcome(Shape):
    score_delta = shown(Number)
    outcome = serializers.ChoiceField([outcome.value for outcome in Outcome], read_only=True)


class _OfTwoRuns(_Outcome):
    baseline_run_id = shown(Whole, "baseline.run_id")
    candidate_run_id = shown(Whole, "candidate.run_id")
    baseline_status = shown(serializers.ChoiceField, "baseline.status", choices=RunStatus.choices)
    candidate_status = shown(serializers.ChoiceField, "candidate.status", choices=RunStatus.choices)
    baseline_passed = shown(Flag, "baseline.passed")
    candidate_passed = shown(Flag, "candidate.passed")
    baseline_score = shown(Number, "baseline.score")
    candidate_score = shown(Number, "candidate.score")
    regression_reasons = texts(source="reasons", read_only=True)


class _InWorkflow(Shape):
    workflow_id = serializers.SerializerMethodField("get_workflow_id")

    def get_workflow_id(self, comparison: Any) -> int:
        return self.context["workflow"].pk


class RunComparisonSerializer(_InWorkflow, _OfTwoRuns):
    pass


class _Named(Shape):
    evaluation_case_id = shown(Whole, "case_id")
    case_name = Text(source="name", read_only=True)


class CaseComparisonSerializer(_Named, _OfTwoRuns):
    pass


class BatchComparisonSerializer(_InWorkflow, _Outcome):
    verdict = serializers.ChoiceField([verdict.value for verdict in Verdict], read_only=True)
    comparison_reasons = texts(source="reasons", read_only=True)
    added_cases = texts(source="added", read_only=True)
    removed_cases = texts(source="removed", read_only=True)
    changed_cases = texts(source="changed", read_only=True)
    baseline_batch_id = serializers.SerializerMethodField("get_baseline_batch_id")
    candidate_batch_id = serializers.SerializerMethodField("get_candidate_batch_id")

    def get_fields(self) -> dict[str, serializers.Field]:
        fields = super().get_fields()
        for side in SIDES:
            totals = f"{side}.totals"
            fields[f"{side}Status"] = serializers.ChoiceField(
                BatchStatus.choices, source=f"{side}.status", read_only=True
            )
            for count in ("total", "completed", "passed", "failed", "errored"):
                fields[f"{side}{count.capitalize()}Runs"] = Whole(
                    source=f"{totals}.{count}_runs", read_only=True
                )
            fields[f"{side}AverageScore"] = shown(Number, f"{totals}.average_score")
        cases = CaseComparisonSerializer(source="cases", many=True, read_only=True)
        return fields | {"caseComparisons": cases}

    def get_baseline_batch_id(self, comparison: Any) -> int:
        return self.context["baseline"].pk

    def get_candidate_batch_id(self, comparison: Any) -> int:
        return self.context["candidate"].pk
