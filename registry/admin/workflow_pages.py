"""The overview, and a workflow's page, form and list."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db import transaction
from django.http import HttpResponseBase

from evaluation.casefiles import FORMATS
from registry.admin.cases.importing import ExportCases
from registry.admin.judge_pages import JudgePage, RandomQueue
from registry.admin.shared.diffs import conflict_notice, differences
from registry.admin.shared.forms import Lines, ServiceForm, Text
from registry.admin.shared.lists import ReadOnlyList, excerpt
from registry.admin.shared.pages import FormPage, Fragment, Page, active_workflows, page_of
from registry.admin.shared.summaries import summarise
from registry.admin.trend_page import TrendPage
from registry.models import Workflow, WorkflowStatus
from registry.services import workflows
from registry.services.verdicts import ensure_verdict

ROWS_SHOWN = 10
BRANCHES_A_PAGE = 20
FIELDS = ("name", "description", "status", "main_branch", "other_tools")


class Overview(Page):
    template = "registry/overview.html"
    title = "Overview"
    section = "overview"

    def context(self) -> dict[str, Any]:
        page = self.paged(active_workflows(), 20)
        archived = Workflow.objects.filter(status=WorkflowStatus.ARCHIVED).count()
        return {"page": page, "summaries": summarise(page), "archived": archived}


class VerdictFragment(Fragment):
    """The main branch's standing, for a page that was drawn before a worker stored its verdict."""

    template = "registry/workflow/standing.html"
    rows = Workflow.objects.all()

    def context(self) -> dict[str, Any]:
        (summary,) = summarise([self.row])
        while (line := summary.main) and (line.awaits_verdict or line.latest.awaits_verdict):
            ensure_verdict(line.batch if line.awaits_verdict else line.latest)
            (summary,) = summarise([self.row])
        return {"summary": summary, "line": line}


class WorkflowPage(Page):
    template = "registry/workflow/page.html"
    section = "overview"
    rows = Workflow.objects.all()

    def context(self) -> dict[str, Any]:
        workflow = self.row
        batches = workflow.evaluationbatch_set.select_related("prompt_version")
        (summary,) = summarise(
            [workflow], branches=BRANCHES_A_PAGE, page=self.request.GET.get("page")
        )
        return {
            "title": workflow.name,
            "summary": summary,
            "batches": batches.order_by("-pk")[:ROWS_SHOWN],
            "prompts": workflow.prompt_versions.order_by("-pk")[:ROWS_SHOWN],
            "approvals": [
                approval
                for age, approval in enumerate(summary.approvals.all)
                if age < ROWS_SHOWN or approval in summary.approvals.current
            ],
            "judged": workflow.cases.filter(revision__needs_judge=True).exists(),
            "formats": list(FORMATS),
        }


class WorkflowForm(ServiceForm):
    name = forms.CharField(help_text="One job that a model does for you, such as Refund policy.")
    description = Text(required=False, empty_value=None)
    own_direction = ("name", "description")


class EditWorkflowForm(WorkflowForm):
    status = forms.ChoiceField(
        choices=WorkflowStatus.choices, help_text="An archived workflow leaves the overview."
    )
    main_branch = forms.CharField(
        required=False,
        empty_value=None,
        help_text="The overview leads with it. Leave it empty for main or master.",
    )
    other_tools = Lines(help_text="Tools that cases may name and no prompt lists, one to a line.")
    opened = forms.JSONField(widget=forms.HiddenInput, required=False)

    def as_opened(self, workflow: Workflow) -> dict[str, Any]:
        opened = self.cleaned_data["opened"]
        return _values(workflow) | (opened if isinstance(opened, dict) else {})

    def edits(self, opened: dict[str, Any]) -> dict[str, Any]:
        """The fields that were edited. Line ends do not count, since a browser changes them."""
        typed = {name: self.cleaned_data[name] for name in FIELDS}
        return {n: value for n, value in typed.items() if _as_sent(value) != _as_sent(opened[n])}


class AddWorkflow(FormPage):
    title = "New workflow"
    form_class = WorkflowForm
    button = "Create workflow"

    def save(self, form: WorkflowForm) -> str:
        return page_of(workflows.create_workflow(**form.cleaned_data))


class EditWorkflow(FormPage):
    template = "registry/workflow/form.html"
    title = "Edit workflow"
    form_class = EditWorkflowForm
    rows = Workflow.objects.all()

    def context(self) -> dict[str, Any]:
        return {"workflow": self.row}

    def form_options(self) -> dict[str, Any]:
        return {"initial": _values(self.row) | {"opened": _values(self.row)}}

    def save(self, form: EditWorkflowForm) -> str | HttpResponseBase:
        with transaction.atomic():
            workflow = self.rows.select_for_update(no_key=True).get(pk=self.row.pk)
            opened, now = form.as_opened(workflow), _values(workflow)
            if edits := form.edits(opened):
                if theirs := differences(opened, now):
                    again = EditWorkflowForm(initial=now | edits | {"opened": now})
                    notice = conflict_notice("workflow")
                    return self.show(form=again, conflict=notice, theirs=theirs)
                workflows.update_workflow(workflow=workflow, **edits)
        return page_of(workflow)


def _values(workflow: Workflow) -> dict[str, Any]:
    return {name: getattr(workflow, name) for name in FIELDS}


def _as_sent(value: Any) -> list[str]:
    return str(value or "").strip().splitlines()


class WorkflowAdmin(ReadOnlyList):
    list_display = ("name", "about", "state", "created")
    list_filter = ("status",)
    search_fields = ("name", "description")
    pages = {
        "add": ("add/", AddWorkflow),
        "change": ("<id:pk>/change/", WorkflowPage),
        "edit": ("<id:pk>/edit/", EditWorkflow),
        "agreement": ("<id:pk>/agreement/", JudgePage),
        "trend": ("<id:pk>/trend/", TrendPage),
        "label": ("<id:pk>/label/", RandomQueue),
        "export": ("<id:pk>/export/", ExportCases),
    }

    @admin.display(description="description")
    def about(self, workflow: Workflow) -> str:
        return excerpt(workflow.description, 100)
