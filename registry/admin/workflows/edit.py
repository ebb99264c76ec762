"""Adding and editing a workflow."""

from typing import Any

from django import forms

from registry.admin.shared.forms import ServiceForm, Text
from registry.admin.shared.links import page_of
from registry.admin.shared.pages import FormPage
from registry.models import Workflow, WorkflowStatus
from registry.services import workflows


class WorkflowForm(ServiceForm):
    name = forms.CharField(help_text="One job that a model does for you, such as Refund policy.")
    description = Text(required=False, empty_value=None)


class EditWorkflowForm(WorkflowForm):
    status = forms.ChoiceField(
        choices=WorkflowStatus.choices, help_text="An archived workflow leaves the overview."
    )


class AddWorkflow(FormPage):
    title = "New workflow"
    form_class = WorkflowForm
    button = "Create workflow"

    def save(self, form: WorkflowForm) -> str:
        return page_of(workflows.create_workflow(**form.cleaned_data))


class EditWorkflow(FormPage):
    title = "Edit workflow"
    form_class = EditWorkflowForm
    rows = Workflow.objects.all()

    def context(self) -> dict[str, Any]:
        return {"workflow": self.row}

    def form_options(self) -> dict[str, Any]:
        return {"initial": forms.model_to_dict(self.row)}

    def save(self, form: EditWorkflowForm) -> str:
        return page_of(workflows.update_workflow(workflow=self.row, **form.cleaned_data))
