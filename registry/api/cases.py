"""The endpoints that create, read and edit one case at a time."""

from collections.abc import Iterable, Mapping
from typing import Any

from drf_spectacular.utils import extend_schema_view
from rest_framework.fields import Field
from rest_framework.response import Response

from evaluation.casefiles.columns import CASE_ID
from evaluation.cases.case import FIELDS
from evaluation.common.specs import camel
from registry.api.fields import CamelModelSerializer, Integer, from_spec
from registry.api.schema import documented, listed
from registry.api.views import RegistryViewSet
from registry.models import EvaluationCase
from registry.queries.tools import Strays
from registry.services import cases

CONTENT = [field for key, field in FIELDS.items() if key != "name"]
"""The fields that a case keeps in its revision."""


class EvaluationCaseSerializer(CamelModelSerializer):
    workflow_id = Integer(read_only=True)
    revision_id = Integer(read_only=True)

    class Meta:
        model = EvaluationCase
        fields = (
            *("id", "workflow_id", "name", "task_type", "enabled"),
            *("revision_id", "created_at", "updated_at"),
        )

    def get_fields(self) -> dict[str, Field]:
        fields = super().get_fields()
        for field in CONTENT:
            kind, options = from_spec(field)
            if field.key != "inputPayload":
                options |= {"required": False, "allow_null": True}
            fields[field.key] = kind(source=f"revision.content.{field.key}", **options)
        return fields

    def ignored(self) -> Iterable[str]:
        """A case of an export can be sent as it is."""
        return (*super().ignored(), CASE_ID, "warnings")

    def waived(self, data: Mapping[str, Any]) -> Iterable[str]:
        return ("inputPayload",) if any(map(data.get, ("messages", "attachments", "user"))) else ()

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        values = super().to_internal_value(data)
        content = values.pop("revision", {}).get("content", {})
        return {camel(name): value for name, value in values.items()} | content

    def to_representation(self, instance: Any) -> dict[str, Any]:
        data = super().to_representation(instance)
        return data | {f.key: data[f.key] or [] for f in CONTENT if f.json_type == "array"}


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
        return self._saved(cases.create_case(workflow=self.workflow, fields=self.body()), 201)

    @documented("Edit a case; earlier runs keep their revision", example={"enabled": False})
    def partial_update(self, *_: Any, **__: Any) -> Response:
        case = cases.update_case(case=self.get_object(), fields=self.body(partial=True))
        return self._saved(case, 200)

    def _saved(self, case: Any, status: int) -> Response:
        """Warnings are no field of a case, so that a list of cases can be imported as it is."""
        reply = self.show(case, status=status)
        if warnings := Strays(self.workflow, [case.current.definition]).sentences():
            reply.data["warnings"] = warnings
        return reply
