from typing import Any

from drf_spectacular.utils import extend_schema_field, extend_schema_view
from rest_framework import serializers
from rest_framework.response import Response

from evaluation.common.naming import camel
from registry.api.fields import CamelModelSerializer, Integer, JsonObject, texts
from registry.api.schema import documented, listed
from registry.api.views import RegistryViewSet
from registry.models import EvaluationCase
from registry.services import cases

OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}


@extend_schema_field({"type": "object", "minProperties": 1})
class FilledObject(JsonObject):
    """Tells OpenAPI that the object must not be empty. `evaluation.cases` enforces it."""


class EvaluationCaseSerializer(CamelModelSerializer):
    workflow_id = Integer(read_only=True)
    revision_id = Integer(read_only=True)
    input_payload = FilledObject(source="revision.content.inputPayload")
    expected_output = JsonObject(source="revision.content.expectedOutput", **OPTIONAL)
    required_facts = texts(source="revision.content.requiredFacts", **OPTIONAL)
    forbidden_claims = texts(source="revision.content.forbiddenClaims", **OPTIONAL)
    scoring_rules = JsonObject(source="revision.content.scoringRules", **OPTIONAL)
    checks = serializers.ListField(child=JsonObject(), source="revision.content.checks", **OPTIONAL)

    class Meta:
        model = EvaluationCase
        fields = (
            *("id", "workflow_id", "name", "task_type", "input_payload", "expected_output"),
            *("required_facts", "forbidden_claims", "scoring_rules", "checks"),
            *("enabled", "revision_id", "created_at", "updated_at"),
        )

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        values = super().to_internal_value(data)
        content = values.pop("revision", {}).get("content", {})
        return {camel(name): value for name, value in values.items()} | content

    def to_representation(self, instance: Any) -> dict[str, Any]:
        data = super().to_representation(instance)
        lists = ("requiredFacts", "forbiddenClaims", "checks")
        return data | {name: data[name] or [] for name in lists}


@extend_schema_view(list=listed("List cases, newest first"), retrieve=documented("Read a case"))
class CaseViewSet(RegistryViewSet):
    queryset = EvaluationCase.objects.select_related("revision")
    serializer_class = EvaluationCaseSerializer
    lookup_url_kwarg = "evaluationCaseId"

    @documented(
        "Create a case",
        example={
            "name": "No tracking data",
            "taskType": "order-status",
            "inputPayload": {"message": "Where is order 1042?", "tracking": None},
            "expectedOutput": {"status": "INSUFFICIENT_INFORMATION"},
            "requiredFacts": ["1042"],
            "forbiddenClaims": ["delivered"],
            "scoringRules": {"criticalForbiddenClaims": ["delivered"]},
        },
    )
    def create(self, *_: Any, **__: Any) -> Response:
        return self.show(cases.create_case(workflow=self.workflow, fields=self.body()), status=201)

    @documented("Edit a case; earlier runs keep their revision", example={"enabled": False})
    def partial_update(self, *_: Any, **__: Any) -> Response:
        return self.show(cases.update_case(case=self.get_object(), fields=self.body(partial=True)))
