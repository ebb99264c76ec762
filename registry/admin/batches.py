"""Batches: the list, the page that follows one, and starting, cancelling and repeating them."""

from typing import Any

from django.contrib import admin
from django.forms import model_to_dict

from registry.admin import awaiting, batch_figures
from registry.admin.baselines import Approve
from registry.admin.diffs import settings_of
from registry.admin.experiments import BatchForm, RescoreForm, last_settings
from registry.admin.links import asked_for, page_of
from registry.admin.lists import Listing
from registry.admin.pages import Action, FormPage, Fragment, Page, WorkflowFormPage
from registry.admin.pairs import BATCHES
from registry.models import EvaluationBatch, RunStatus
from registry.queries import health
from registry.queries.batches import checks_errored, measure_usage
from registry.services import batches, reruns
from registry.services.batch_status import cancel_batch

GROUPS_SHOWN = 12


class StartBatch(WorkflowFormPage):
    template = "registry/batch/form.html"
    title = "Start a batch"
    section = "evaluationbatch"
    form_class = BatchForm
    button = "Start batch"

    def context(self) -> dict[str, Any]:
        return super().context() | {"cases": self.workflow.cases.filter(enabled=True).count()}

    def form_options(self) -> dict[str, Any]:
        initial = last_settings(self.workflow)
        if old := asked_for(self.request, "from", self.workflow.evaluationbatch_set.all()):
            initial = model_to_dict(old)
        if prompt := asked_for(
            self.request, "promptVersionId", self.workflow.prompt_versions.all()
        ):
            initial["prompt_version"] = prompt.pk
        return {"workflow": self.workflow, "initial": initial}

    def save(self, form: BatchForm) -> str:
        return page_of(batches.create_batch(workflow=self.workflow, **form.cleaned_data))


def _progress(batch: EvaluationBatch) -> dict[str, Any]:
    return {"batch": batch, "seconds_left": batch_figures.seconds_left(batch)}


class Progress(Fragment):
    template = "registry/batch/progress.html"
    rows = EvaluationBatch.objects.all()

    def context(self) -> dict[str, Any]:
        return _progress(self.row) | {"workers": health.workers()}


class BatchPage(Page):
    template = "registry/batch/page.html"
    section = "evaluationbatch"
    rows = BATCHES

    def context(self) -> dict[str, Any]:
        batch = self.row
        groups = batch_figures.failure_groups(batch)
        chosen = next((each for each in groups if each.key == self.request.GET.get("check")), None)
        status = self.request.GET.get("status", "")
        runs = batch.runs.select_related("revision", "result__author", "answer").order_by("pk")
        if chosen:
            runs = runs.filter(pk__in=chosen.run_ids)
        elif status in RunStatus.values:
            runs = runs.filter(status=status)
        tabs = {
            RunStatus.FAILED: batch.failed_runs,
            RunStatus.ERROR: batch.errored_runs,
            RunStatus.PASSED: batch.passed_runs,
            RunStatus.PENDING: batch.runs.filter(status=RunStatus.PENDING).count(),
        }
        unsuccessful = batch.failed_runs + batch.errored_runs
        measurable = batch.is_open and batch.completed_runs <= batch_figures.MOST_READ
        return _progress(batch) | {
            "title": str(batch),
            "workflow": batch.workflow,
            "settings": settings_of(batch),
            "usage": measure_usage(batch) if measurable else batch.known_usage,
            "errored": batch.is_complete and checks_errored(batch),
            "groups": groups[:GROUPS_SHOWN],
            "more_groups": groups[GROUPS_SHOWN:200],
            "grouped": min(unsuccessful, batch_figures.MOST_READ),
            "unsuccessful": unsuccessful,
            "chosen": chosen,
            "status": status,
            "tabs": tabs,
            "page": self.paged(runs.defer("answer__raw_output", "answer__rendered_prompt")),
            "to_review": awaiting.of_batch(batch, "failures").count(),
            "to_record": awaiting.of_batch(batch, "pending").count(),
            "approvals": batch.baselines.order_by("-pk")[:5],
            "children": batch.children.order_by("-pk")[:5],
        }


class BatchAction(Action):
    rows = BATCHES

    def origin(self) -> str:
        return page_of(self.row)


class Cancel(BatchAction):
    def act(self) -> str:
        return page_of(cancel_batch(batch=self.row))


class Retry(BatchAction):
    def act(self) -> str:
        return page_of(reruns.retry_batch(batch=self.row))


class Rescore(FormPage):
    """A batch with no judge posts straight here, and meets the form only if it now needs one."""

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
        return page_of(reruns.rescore_batch(batch=self.row, **form.cleaned_data))


class BatchAdmin(Listing):
    list_display = (
        *("__str__", "workflow", "prompt_version", "model_name"),
        *("state", "passed", "score", "created"),
    )
    list_filter = ("workflow", "status", "provider")
    search_fields = ("model_name", "prompt_version__version", "workflow__name")
    prefetch = ("workflow", "prompt_version")
    pages = {
        "add": ("add/", StartBatch),
        "change": ("<id:pk>/change/", BatchPage),
        "progress": ("<id:pk>/progress/", Progress),
        "cancel": ("<id:pk>/cancel/", Cancel),
        "retry": ("<id:pk>/retry/", Retry),
        "rescore": ("<id:pk>/rescore/", Rescore),
        "approve": ("<id:pk>/approve/", Approve),
    }

    def passed(self, batch: EvaluationBatch) -> str:
        return f"{batch.passed_runs:,} of {batch.total_runs:,}"

    @admin.display(description="score")
    def score(self, batch: EvaluationBatch) -> Any:
        return batch.average_score
