"""Adding and editing a workflow."""

from typing import Any

from django import forms
from django.db import transaction
from django.http import HttpResponseBase

from registry.admin.shared.conflicts import conflict_notice
from registry.admin.shared.differences import differences
from registry.admin.shared.forms import ServiceForm, Text
from registry.admin.shared.links import page_of
from registry.admin.shared.pages import FormPage
from registry.models import Workflow, WorkflowStatus
from registry.services import workflows

FIELDS = ("name", "description", "status")


class WorkflowForm(ServiceForm):
    name = forms.CharField(help_text="One job that a model does for you, such as Refund policy.")
    description = Text(required=False, empty_value=None)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in ("name", "description"):
            self.fields[name].widget.attrs["dir"] = "auto"


class EditWorkflowForm(WorkflowForm):
    status = forms.ChoiceField(
        choices=WorkflowStatus.choices, help_text="An archived workflow leaves the overview."
    )
    opened = forms.JSONField(widget=forms.HiddenInput, required=False)

    def as_opened(self, workflow: Workflow) -> dict[str, Any]:
        opened = self.cleaned_data["opened"]
        return _values(workflow) | (opened if isinstance(opened, dict) else {})

    def edits(self, opened: dict[str, Any]) -> dict[str, Any]:
        """Line ends do not count, since a browser changes those by itself."""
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
