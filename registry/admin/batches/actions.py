"""Starting, cancelling, retrying and rescoring a batch."""

from typing import Any

from django.forms import model_to_dict

from evaluation.planner import RESCORE, RETRY, TOP_UP
from registry.admin.shared.experiment_forms import (
    BatchForm,
    RescoreForm,
    last_settings,
    recent_models,
)
from registry.admin.shared.links import page_of, row_from_query
from registry.admin.shared.pages import Action, FormPage, WorkflowFormPage
from registry.admin.shared.pairs import BATCHES, Pair
from registry.queries.baselines import current_baselines
from registry.queries.batches import cases_changed, lacks_cases
from registry.services import batches
from registry.services.batch_status import cancel_batch
from registry.services.reruns import rerun


class StartBatch(WorkflowFormPage):
    template = "registry/batch/form.html"
    title = "Start a batch"
    section = "evaluationbatch"
    form_class = BatchForm
    button = "Start batch"

    def context(self) -> dict[str, Any]:
        return super().context() | {
            "cases": self.workflow.cases.filter(enabled=True).count(),
            "models": recent_models(self.workflow),
            "behind": self._behind(),
        }

    def _behind(self) -> Pair | None:
        """The newest baseline against itself, if it does not have today's cases."""
        last = current_baselines(self.workflow.baselines.all()).order_by("pk").last()
        if last and (lacks_cases(last.batch) or cases_changed(last.batch)):
            return Pair.of(last, last.batch)
        return None

    def form_options(self) -> dict[str, Any]:
        initial = last_settings(self.workflow)
        if old := row_from_query(self.request, "from", self.workflow.evaluationbatch_set.all()):
            initial = model_to_dict(old) | {"repeats": old.given_repeats}
        if prompt := row_from_query(
            self.request, "promptVersionId", self.workflow.prompt_versions.all()
        ):
            initial["prompt_version"] = prompt.pk
        return {"workflow": self.workflow, "initial": initial}

    def save(self, form: BatchForm) -> str:
        return page_of(batches.create_batch(workflow=self.workflow, **form.cleaned_data))


class BatchAction(Action):
    rows = BATCHES

    def origin(self) -> str:
        return page_of(self.row)


class Cancel(BatchAction):
    def act(self) -> str:
        return page_of(cancel_batch(batch=self.row))


class Retry(BatchAction):
    def act(self) -> str:
        return page_of(rerun(RETRY, self.row))


class TopUp(BatchAction):
    def act(self) -> str:
        return page_of(rerun(TOP_UP, self.row))


class Rescore(FormPage):
    """For a batch with no judge, the form is shown only if today's checks need one."""

    section = "evaluationbatch"
    form_class = RescoreForm
    button = "Rescore"
    rows = BATCHES

    def context(self) -> dict[str, Any]:
        return {
            "title": f"Rescore batch {self.row.pk}",
            "workflow": self.row.workflow,
            "lead": "Puts its answers through today's checks, as a new batch.",
        }

    def form_options(self) -> dict[str, Any]:
        return {"initial": {"judge": self.row.judge}}

    def save(self, form: RescoreForm) -> str:
        return page_of(rerun(RESCORE, self.row, **form.cleaned_data))
