"""The endpoints for workflows and their prompt versions."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema_view
from rest_framework.response import Response

from evaluation.experiments.prompt import PROMPT_COLUMNS, Prompt, PromptMode
from registry.api.fields import CamelModelSerializer, Integer, texts
from registry.api.schema import documented, listed
from registry.api.views import RegistryViewSet
from registry.models import PromptVersion, Workflow
from registry.services import workflows


class WorkflowSerializer(CamelModelSerializer):
    other_tools = texts(required=False, allow_null=True, help_text="Tools that no prompt lists.")

    class Meta:
        model = Workflow
        fields = (
            "id",
            "name",
            "description",
            "status",
            "other_tools",
            "main_branch",
            "created_at",
            "updated_at",
        )


class PromptVersionSerializer(CamelModelSerializer):
    spec = Prompt

    workflow_id = Integer(read_only=True)
    warnings = texts(
        source="prompt.warnings", read_only=True, help_text="A placeholder that is not filled in."
    )

    def waived(self, data: Mapping[str, Any]) -> Iterable[str]:
        return ("promptText",) if data.get("promptMode") == PromptMode.NONE else ()

    class Meta:
        model = PromptVersion
        fields = (
            *("id", "workflow_id", "version", *PROMPT_COLUMNS),
            *("change_notes", "status", "warnings", "created_at", "updated_at"),
        )
        extra_kwargs = {"prompt_text": {"required": True}}


@extend_schema_view(retrieve=documented("Read a workflow"))
class WorkflowViewSet(RegistryViewSet):
    queryset = Workflow.objects.all()
    serializer_class = WorkflowSerializer
    lookup_url_kwarg = "workflowId"

    def rows(self) -> QuerySet[Workflow]:
        return Workflow.objects.all()

    @listed("List workflows, oldest first")
    def list(self, *_: Any, **__: Any) -> HttpResponseBase:
        return self.show_all(self.rows(), newest_first=False)

    @documented(
        "Create a workflow",
        example={"name": "Order tracking", "description": "Answers where-is-my-order questions."},
    )
    def create(self, *_: Any, **__: Any) -> Response:
        return self.show(workflows.create_workflow(**self.body()), status=201)

    @documented("Rename, describe or archive a workflow", example={"status": "ARCHIVED"})
    def partial_update(self, *_: Any, **__: Any) -> Response:
        workflow = workflows.update_workflow(workflow=self.workflow, **self.body(partial=True))
        return self.show(workflow)


@extend_schema_view(
    list=listed("List prompt versions, newest first"), retrieve=documented("Read a prompt version")
)
class PromptVersionViewSet(RegistryViewSet):
    queryset = PromptVersion.objects.all()
    serializer_class = PromptVersionSerializer
    lookup_url_kwarg = "promptVersionId"

    @documented(
        "Create a prompt version",
        example={
            "version": "v1",
            "promptText": 'Answer with "status" (IN_TRANSIT, DELIVERED or '
            'INSUFFICIENT_INFORMATION) and a one-sentence "reply".',
            "changeNotes": "First version.",
        },
    )
    def create(self, *_: Any, **__: Any) -> Response:
        prompt = workflows.create_prompt_version(workflow=self.workflow, **self.body())
        return self.show(prompt, status=201)

    @documented("Change a prompt version's status or notes", example={"status": "ACTIVE"})
    def partial_update(self, *_: Any, **__: Any) -> Response:
        prompt, fields = self.get_object(), self.body(partial=True)
        return self.show(workflows.update_prompt_version(prompt_version=prompt, **fields))
