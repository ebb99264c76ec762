"""The endpoints that approve, read, retire and compare with baselines."""

from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema_view
from rest_framework import serializers
from rest_framework.response import Response

from registry.api.comparisons import BatchComparisonSerializer, GateQuery, show_comparison
from registry.api.fields import CamelModelSerializer, Integer, JsonObject, Text, nullable, texts
from registry.api.schema import documented, listed
from registry.api.views import RegistryViewSet
from registry.models import Baseline, EvaluationBatch
from registry.queries.baselines import current_baselines, find_baseline, last_approval
from registry.queries.comparisons import decide_against
from registry.services import baselines
from registry.services.validation import find


class BaselineSerializer(CamelModelSerializer):
    workflow_id = Integer(read_only=True)
    batch_id = Integer()
    approved_by = nullable(Text, "approved_by.username")
    retired_by = nullable(Text, "retired_by.username")
    rubric_version = Text(source="batch.rubric_version", read_only=True)
    ruleset_version = Text(source="batch.ruleset_version", read_only=True)
    totals = JsonObject(read_only=True)
    warnings = texts(read_only=True, help_text="Cases that got worse, and checks that always fail.")

    class Meta:
        model = Baseline
        fields = (
            *("id", "workflow_id", "name", "batch_id", "note", "approved_by"),
            *("rubric_version", "ruleset_version", "totals", "created_at", "updated_at"),
            *("gate", "alpha", "retired_at", "retired_by", "warnings"),
        )

    def to_representation(self, instance: Any) -> dict[str, Any]:
        instance.warnings = baselines.approval_warnings(instance)
        return super().to_representation(instance)


class CandidateQuery(GateQuery):
    candidate_batch_id = serializers.IntegerField()


@extend_schema_view(retrieve=documented("Read a baseline's latest approval"))
class BaselineViewSet(RegistryViewSet):
    queryset = Baseline.objects.select_related("batch", "approved_by", "retired_by")
    serializer_class = BaselineSerializer

    def get_object(self) -> Baseline:
        return find_baseline(workflow=self.workflow, name=self.kwargs["name"])

    def batch(self, pk: int, field: str) -> EvaluationBatch:
        return find(EvaluationBatch.objects.filter(workflow=self.workflow), pk, field=field)

    @listed("List each baseline's latest approval")
    def list(self, *_: Any, **__: Any) -> HttpResponseBase:
        return self.show_all(current_baselines(self.rows()))

    @documented(
        "Approve a batch as a baseline",
        example={"name": "production", "batchId": 1, "note": "Shipped with prompt v1."},
    )
    def create(self, *_: Any, **__: Any) -> Response:
        fields = self.body()
        batch = self.batch(fields.pop("batch_id"), "batchId")
        baseline = baselines.approve_baseline(batch=batch, author=self.author, **fields)
        return self.show(baseline, status=201)

    @listed("List every approval under a name", responses=BaselineSerializer(many=True))
    def history(self, *_: Any, **__: Any) -> HttpResponseBase:
        last = last_approval(workflow=self.workflow, name=self.kwargs["name"])
        return self.show_all(self.rows().filter(name=last.name))

    @documented("Retire a baseline; its history stays", request=None)
    def retire(self, *_: Any, **__: Any) -> Response:
        baseline = self.object_without_body()
        return self.show(baselines.retire_baseline(baseline=baseline, author=self.author))

    @documented(
        "Compare a batch with a baseline's frozen results",
        parameters=[CandidateQuery],
        responses=BatchComparisonSerializer,
    )
    def compare(self, *_: Any, **__: Any) -> HttpResponseBase:
        baseline = self.get_object()
        query = self.query(CandidateQuery)
        candidate = self.batch(query["candidate_batch_id"], "candidateBatchId")
        ruling = decide_against(baseline, candidate, gate=query["gate"], alpha=query["alpha"])
        return show_comparison(ruling.compared, baseline.batch, candidate)
