"""Workflows: the list, a workflow's own page and its form."""

from typing import Any

from django import forms
from django.contrib import admin

from evaluation.casefiles import FORMATS
from evaluation.common.text import clip
from registry.admin.agreement import AgreementPage
from registry.admin.casefiles import ExportCases
from registry.admin.forms import ServiceForm, Text
from registry.admin.links import page_of
from registry.admin.lists import Listing
from registry.admin.pages import FormPage, Page
from registry.admin.summaries import summarise
from registry.models import Workflow, WorkflowStatus
from registry.services import workflows

SHOWN = 10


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


class WorkflowPage(Page):
    template = "registry/workflow/page.html"
    section = "overview"
    rows = Workflow.objects.all()

    def context(self) -> dict[str, Any]:
        workflow = self.row
        batches = workflow.evaluationbatch_set.select_related("prompt_version")
        return {
            "title": workflow.name,
            "summary": summarise([workflow])[0],
            "batches": batches.order_by("-pk")[:SHOWN],
            "prompts": workflow.prompt_versions.order_by("-pk")[:SHOWN],
            "approvals": workflow.baselines.select_related("approved_by").order_by("-pk")[:SHOWN],
            "judged": workflow.cases.filter(revision__needs_judge=True).exists(),
            "formats": list(FORMATS),
        }


class WorkflowAdmin(Listing):
    list_display = ("name", "about", "state", "created")
    list_filter = ("status",)
    search_fields = ("name", "description")
    pages = {
        "add": ("add/", AddWorkflow),
        "change": ("<id:pk>/change/", WorkflowPage),
        "edit": ("<id:pk>/edit/", EditWorkflow),
        "agreement": ("<id:pk>/agreement/", AgreementPage),
        "export": ("<id:pk>/export/", ExportCases),
    }

    @admin.display(description="description")
    def about(self, workflow: Workflow) -> str:
        return clip(workflow.description or "", 100)
