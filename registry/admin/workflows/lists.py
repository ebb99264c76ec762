"""The list of workflows, and the routes of their pages."""

from django.contrib import admin
from django.utils.html import format_html

from evaluation.common.text import clip
from registry.admin.cases.files import ExportCases
from registry.admin.shared.lists import ReadOnlyList
from registry.admin.workflows.agreement import AgreementPage
from registry.admin.workflows.detail import WorkflowPage
from registry.admin.workflows.edit import AddWorkflow, EditWorkflow
from registry.models import Workflow


class WorkflowAdmin(ReadOnlyList):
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
        return format_html('<span dir="auto">{}</span>', clip(workflow.description or "", 100))
