"""Runs: the list, and making and executing a single one. A run's own page is in `reviews`."""

from functools import cached_property
from typing import Any

from django.contrib import admin
from django.http import Http404

from registry.admin.experiments import ExperimentForm, last_settings
from registry.admin.links import asked_for, page_of
from registry.admin.lists import Listing, link
from registry.admin.pages import Action, FormPage
from registry.admin.reviews import RunPage
from registry.models import MANUAL, EvaluationCase, EvaluationRun
from registry.services import runs


class RunCase(FormPage):
    template = "registry/batch/form.html"
    section = "evaluationrun"
    form_class = ExperimentForm
    button = "Run"

    @cached_property
    def case(self) -> EvaluationCase:
        case = asked_for(self.request, "caseId", EvaluationCase.objects.select_related("workflow"))
        if case is None:
            raise Http404("Open a case, and choose Run this case.")
        return case

    def context(self) -> dict[str, Any]:
        return {"title": f"Run {self.case}", "workflow": self.case.workflow, "case": self.case}

    def form_options(self) -> dict[str, Any]:
        return {"workflow": self.case.workflow, "initial": last_settings(self.case.workflow)}

    def save(self, form: ExperimentForm) -> str:
        case = self.case
        run = runs.create_run(workflow=case.workflow, evaluation_case=case, **form.cleaned_data)
        if run.provider != MANUAL:
            runs.execute_run(run=run)
        return page_of(run)


class Execute(Action):
    rows = EvaluationRun.objects.all()

    def origin(self) -> str:
        return page_of(self.row)

    def act(self) -> str:
        runs.execute_run(run=self.row)
        return self.origin()


class RunAdmin(Listing):
    list_display = (
        *("__str__", "case", "in_batch", "prompt_version", "model_name"),
        *("state", "score", "created"),
    )
    list_filter = ("workflow", "status", "provider")
    search_fields = ("evaluation_case__name", "model_name")
    sortable_by = ("created",)
    prefetch = ("evaluation_case", "batch", "prompt_version", "result")
    pages = {
        "change": ("<id:pk>/change/", RunPage),
        "start": ("start/", RunCase),
        "execute": ("<id:pk>/execute/", Execute),
    }

    def case(self, run: EvaluationRun) -> str:
        return link(run.evaluation_case)

    @admin.display(description="batch")
    def in_batch(self, run: EvaluationRun) -> str:
        return link(run.batch)

    def score(self, run: EvaluationRun) -> Any:
        return run.result and run.result.score
