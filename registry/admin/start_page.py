"""The page that starts a batch, from the last one's settings or from any batch's."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from django.contrib import messages

from registry.admin.shared.experiment_forms import (
    BatchForm,
    all_settings,
    last_settings,
    recent_models,
)
from registry.admin.shared.pages import WorkflowFormPage, page_of, row_from_query
from registry.admin.shared.pairs import Pair
from registry.models import EvaluationBatch, PromptVersion
from registry.models.workflows import PromptStatus
from registry.queries.baselines import current_baselines
from registry.queries.batch_figures import cases_changed, lacks_cases
from registry.queries.tools import stray_tools
from registry.services import batches


class StartBatch(WorkflowFormPage):
    template = "registry/batch/form.html"
    title = "Start a batch"
    section = "evaluationbatch"
    form_class = BatchForm
    button = "Start batch"

    @cached_property
    def source(self) -> EvaluationBatch | None:
        return row_from_query(self.request, "from", self.workflow.evaluationbatch_set.all())

    @cached_property
    def prompt(self) -> PromptVersion | None:
        """The version that the link to this page asks for."""
        named = row_from_query(self.request, "promptVersionId", self.workflow.prompt_versions.all())
        return named or (self.source.prompt_version if self.source else None)

    def context(self) -> dict[str, Any]:
        return super().context() | {
            "cases": self.workflow.cases.filter(enabled=True).count(),
            "models": recent_models(self.workflow),
            "behind": self._behind(),
            "cautions": list(self._cautions()),
        }

    def _behind(self) -> Pair | None:
        """The newest baseline against itself, if it does not have today's cases."""
        last = current_baselines(self.workflow.baselines.all()).order_by("pk").last()
        if last and (lacks_cases(last.batch) or cases_changed(last.batch)):
            return Pair.of(last, last.batch)
        return None

    def _cautions(self) -> Iterator[str]:
        """Names what was asked for and should not be run, or cannot be copied."""
        if self.prompt and self.prompt.status == PromptStatus.DEPRECATED:
            yield f"The prompt {self.prompt} is deprecated."
        if not (source := self.source):
            return
        if source.runs_code:
            yield f"Only its suite can run the code of batch {source.pk}. Choose a model here."
        current = current_baselines(self.workflow.baselines.all())
        if source.snapshot:
            yield f"{source} was held to {source.snapshot}. A batch that starts here cannot be."
        elif source.baseline and not current.filter(name=source.baseline.name).exists():
            yield f"{source} was held to {source.baseline}, which is retired."

    def form_options(self) -> dict[str, Any]:
        initial = all_settings(self.source) if self.source else last_settings(self.workflow)
        if self.prompt:
            initial["prompt_version"] = self.prompt.pk
        return {"workflow": self.workflow, "initial": initial}

    def save(self, form: BatchForm) -> str:
        batch = batches.create_batch(workflow=self.workflow, **form.cleaned_data)
        if strays := stray_tools(self.workflow):
            messages.warning(self.request, " ".join(strays))
        return page_of(batch)
