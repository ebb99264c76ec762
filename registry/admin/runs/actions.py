"""Creating and executing a single run."""

from functools import cached_property
from typing import Any

from django.http import Http404

from registry.admin.shared.experiment_forms import ExperimentForm, last_settings
from registry.admin.shared.links import page_of, row_from_query
from registry.admin.shared.pages import Action, FormPage
from registry.models import MANUAL, EvaluationCase, EvaluationRun
from registry.services import runs


class RunCase(FormPage):
    template = "registry/batch/form.html"
    section = "evaluationrun"
    form_class = ExperimentForm
    button = "Run"

    @cached_property
    def case(self) -> EvaluationCase:
        case = row_from_query(
            self.request, "caseId", EvaluationCase.objects.select_related("workflow")
        )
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
