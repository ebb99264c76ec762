"""Adding and editing a case."""

from typing import Any

from django.contrib import messages
from django.db import transaction
from django.utils.http import url_has_allowed_host_and_scheme

from registry.admin.cases.detail import CASES
from registry.admin.cases.forms import CaseForm, initial_values
from registry.admin.shared.links import get_row, page_of, row_from_query
from registry.admin.shared.outputs import shown_output
from registry.admin.shared.pages import FormPage, WorkflowFormPage
from registry.services import cases


class AddCase(WorkflowFormPage):
    template = "registry/case/form.html"
    title = "New case"
    section = "evaluationcase"
    form_class = CaseForm
    button = "Save case"

    def form_options(self) -> dict[str, Any]:
        return {"initial": initial_values(None, None)}

    def save(self, form: CaseForm) -> str:
        fields = {"taskType": form.cleaned_data["task_type"]} | form.edits({})
        return page_of(cases.create_case(workflow=self.workflow, fields=fields))


class EditCase(FormPage):
    template = "registry/case/form.html"
    section = "evaluationcase"
    form_class = CaseForm
    button = "Save case"
    rows = CASES

    def context(self) -> dict[str, Any]:
        run = row_from_query(self.request, "runId", self.row.runs.all())
        return {
            "title": f"Edit {self.row}",
            "workflow": self.row.workflow,
            "case": self.row,
            "run": run,
            "output": run and run.result and shown_output(run.result),
        }

    def form_options(self) -> dict[str, Any]:
        # Edits are found against the revision that was opened, so they undo nobody else's.
        opened = self.request.POST.get("opened_revision") or self.row.revision_id
        return {"initial": initial_values(self.row, get_row(self.row.revisions.all(), opened))}

    def save(self, form: CaseForm) -> str:
        with transaction.atomic():
            cases.lock_cases(self.row.workflow_id)
            case = CASES.get(pk=self.row.pk)
            if edits := form.edits(case.current.content):
                cases.update_case(case=case, fields=edits)
        notice = "Saved. Earlier runs keep their results until their batch is rescored."
        messages.success(self.request, notice if edits else "Nothing was changed.")
        back = self.request.GET.get("next", "")
        return (
            back
            if back[:1] == "/" and url_has_allowed_host_and_scheme(back, None)
            else page_of(case)
        )
