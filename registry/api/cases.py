from collections.abc import Iterable, Mapping
from typing import Any

from drf_spectacular.utils import extend_schema_view
from rest_framework.response import Response

from evaluation.common.naming import camel
from registry.api.fields import CamelModelSerializer, Integer, JsonObject, Text, objects, texts
from registry.api.schema import documented, listed
from registry.api.views import RegistryViewSet
from registry.models import EvaluationCase
from registry.services import cases

OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}


class EvaluationCaseSerializer(CamelModelSerializer):
    workflow_id = Integer(read_only=True)
    revision_id = Integer(read_only=True)
    input_payload = JsonObject(
        source="revision.content.inputPayload",
        help_text="Not empty. It is not needed when the messages end with a user's turn.",
    )
    expected_output = JsonObject(source="revision.content.expectedOutput", **OPTIONAL)
    required_facts = texts(source="revision.content.requiredFacts", **OPTIONAL)
    forbidden_claims = texts(source="revision.content.forbiddenClaims", **OPTIONAL)
    scoring_rules = JsonObject(source="revision.content.scoringRules", **OPTIONAL)
    checks = objects(source="revision.content.checks", **OPTIONAL)
    reference = JsonObject(source="revision.content.reference", **OPTIONAL)
    messages = objects(source="revision.content.messages", **OPTIONAL)
    tool_results = JsonObject(source="revision.content.toolResults", **OPTIONAL)
    tags = texts(source="revision.content.tags", **OPTIONAL)
    notes = Text(source="revision.content.notes", allow_blank=True, **OPTIONAL)

    class Meta:
        model = EvaluationCase
        fields = (
            *("id", "workflow_id", "name", "task_type", "input_payload", "expected_output"),
            *("required_facts", "forbidden_claims", "scoring_rules", "checks"),
            *("reference", "messages", "tool_results", "tags", "notes"),
            *("enabled", "revision_id", "created_at", "updated_at"),
        )

    def waived(self, data: Mapping[str, Any]) -> Iterable[str]:
        return ("inputPayload",) if data.get("messages") else ()

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        values = super().to_internal_value(data)
        content = values.pop("revision", {}).get("content", {})
        return {camel(name): value for name, value in values.items()} | content

    def to_representation(self, instance: Any) -> dict[str, Any]:
        data = super().to_representation(instance)
        lists = ("requiredFacts", "forbiddenClaims", "checks", "messages", "tags")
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
