"""Cases: the list, a case's page with its history, and editing."""

import json
from itertools import zip_longest
from typing import Any

from django.contrib import admin, messages
from django.db import transaction
from django.utils.http import url_has_allowed_host_and_scheme

from registry.admin.case_form import CaseForm, initial_values
from registry.admin.casefiles import ImportCases
from registry.admin.diffs import text_diff
from registry.admin.links import asked_for, get_row, page_of
from registry.admin.lists import Listing
from registry.admin.outputs import shown_output
from registry.admin.pages import FormPage, Page, WorkflowFormPage
from registry.admin.plot import plot
from registry.models import CaseRevision, EvaluationCase, RunStatus
from registry.services import cases
from registry.templatetags.workspace import badge

CASES = EvaluationCase.objects.select_related("workflow", "revision")
RUNS_SHOWN = 30
REVISIONS_SHOWN = 10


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
        run = asked_for(self.request, "runId", self.row.runs.all())
        return {
            "title": f"Edit {self.row}",
            "workflow": self.row.workflow,
            "case": self.row,
            "run": run,
            "output": run and run.result and shown_output(run.result),
        }

    def form_options(self) -> dict[str, Any]:
        # Edits count from the revision that was opened, so a colleague's are not undone.
        opened = self.request.POST.get("opened_revision") or self.row.revision_id
        return {"initial": initial_values(self.row, get_row(self.row.revisions.all(), opened))}

    def save(self, form: CaseForm) -> str:
        with transaction.atomic():
            cases.lock_cases(self.row.workflow_id)
            case = CASES.get(pk=self.row.pk)
            if edits := form.edits(case.current.content):
                cases.update_case(case=case, fields=edits)
        told = "Saved. Earlier runs keep their results until their batch is rescored."
        messages.success(self.request, told if edits else "Nothing was changed.")
        back = self.request.GET.get("next", "")
        return (
            back
            if back[:1] == "/" and url_has_allowed_host_and_scheme(back, None)
            else page_of(case)
        )


class CasePage(Page):
    template = "registry/case/page.html"
    section = "evaluationcase"
    rows = CASES

    def context(self) -> dict[str, Any]:
        case = self.row
        related = case.runs.prefetch_related("prompt_version", "result", "revision")
        runs = list(related.order_by("-pk")[:RUNS_SHOWN])
        answered = [run for run in reversed(runs) if run.result and run.status != RunStatus.ERROR]
        revisions = list(case.revisions.order_by("-pk")[: REVISIONS_SHOWN + 1])
        return {
            "title": case.name,
            "workflow": case.workflow,
            "case": case,
            "runs": runs,
            "plot": plot((run, run.result.score) for run in answered),
            "revisions": [
                (revision, earlier and text_diff(_as_text(earlier), _as_text(revision)))
                for revision, earlier in zip_longest(revisions, revisions[1:])
            ][:REVISIONS_SHOWN],
        }


def _as_text(revision: CaseRevision) -> str:
    return json.dumps({"name": revision.name, **revision.content}, indent=2, ensure_ascii=False)


class CaseAdmin(Listing):
    list_display = ("name", "workflow", "task_type", "checks", "standing", "created")
    list_filter = ("workflow", "enabled", "task_type")
    search_fields = ("name", "task_type", "revision__content")
    prefetch = ("workflow", "revision")
    pages = {
        "add": ("add/", AddCase),
        "import": ("import/", ImportCases),
        "change": ("<id:pk>/change/", CasePage),
        "edit": ("<id:pk>/edit/", EditCase),
    }

    def checks(self, case: EvaluationCase) -> int | str:
        return len(case.current.definition.checks) or "none"

    @admin.display(description="status", ordering="enabled")
    def standing(self, case: EvaluationCase) -> str:
        return badge("ENABLED" if case.enabled else "DISABLED")
