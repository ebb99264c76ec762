"""The forms that start a batch or a single run, or rescore a batch."""

from typing import Any

from django import forms
from django.db.models import QuerySet

from evaluation.common.specs import Field, camel, fields_of
from evaluation.experiments.settings import AUTO, Settings
from providers import CODE_PROVIDERS
from registry.admin.shared.forms import JsonObject, ServiceForm
from registry.models import EvaluationBatch, EvaluationRun, PromptVersion, Workflow
from registry.models.experiments import ExperimentRow, provider_choices
from registry.queries.baselines import current_baselines

WITH_THE_MODEL = ("repeats", "concurrency", "pricing")
BATCHES_RECALLED = 100
_OF_CODE = ("function", "command", "observe")


def _settings_of(model: type[ExperimentRow]) -> list[Field]:
    """The settings that get a box. Only a suite file can name code."""
    names = (name for name in model.columns_of(Settings) if name not in _OF_CODE)
    return [fields_of(Settings)[camel(name)] for name in names]


class ExperimentForm(ServiceForm):
    spec_fields = _settings_of(EvaluationRun)

    prompt_version = forms.ModelChoiceField(
        PromptVersion.objects.none(), empty_label=None, required=False
    )
    provider = forms.ChoiceField(
        choices=[choice for choice in provider_choices() if choice[0] not in CODE_PROVIDERS],
        help_text="MANUAL calls no model: reviewers paste the outputs.",
    )

    def __init__(self, *args: Any, workflow: Workflow, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choice: Any = self.fields["prompt_version"]
        choice.queryset = workflow.prompt_versions.defer("prompt_text").order_by("-pk")


class NumberOrAuto(forms.IntegerField):
    widget = forms.TextInput
    default_error_messages = {"invalid": f"Enter a whole number, or {AUTO}."}

    def clean(self, value: Any) -> Any:
        return AUTO if str(value).strip().lower() == AUTO else super().clean(value)


class BatchForm(ExperimentForm):
    spec_fields = _settings_of(EvaluationBatch)

    repeats = NumberOrAuto(
        initial=1, help_text=f"Runs of each case. {AUTO} asks again only when in doubt."
    )
    concurrency = NumberOrAuto(
        initial=1, help_text=f"Calls at a time. {AUTO} finds how many the server can take."
    )
    baseline = forms.ChoiceField(
        required=False, help_text=f"What {AUTO} and pairwise compare it with."
    )
    max_calls = forms.IntegerField(required=False, help_text=f"The most that {AUTO} may spend.")
    field_order = [
        *("prompt_version", "provider", "model_name", "model_version", "endpoint", "temperature"),
        *("repeats", "baseline", "max_calls", "concurrency", "judge", "user_model", "pairwise"),
    ]

    def __init__(self, *args: Any, workflow: Workflow, **kwargs: Any) -> None:
        super().__init__(*args, workflow=workflow, **kwargs)
        approvals = current_baselines(workflow.baselines.all()).order_by("-pk")
        if names := list(approvals.values_list("name", flat=True)):
            choice: Any = self.fields["baseline"]
            choice.choices = [*zip(names, names, strict=True), ("", "None: five runs of each case")]
            choice.initial = names[0]
        else:
            del self.fields["baseline"], self.fields["max_calls"]

    def clean(self) -> dict[str, Any]:
        """Drops the baseline unless something will read it, since its menu always has a choice."""
        if self.cleaned_data.get("repeats") != AUTO and not self.cleaned_data.get("pairwise"):
            self.cleaned_data.pop("baseline", None)
        return self.cleaned_data


class RescoreForm(ServiceForm):
    spec_fields = [fields_of(Settings)[key] for key in ("judge", "pairwise")]


def last_settings(workflow: Workflow) -> dict[str, Any]:
    last = _experiments(workflow).first()
    return last.settings | _values(last, "repeats") if last else {}


def recent_models(workflow: Workflow) -> list[dict[str, Any]]:
    """Lists each recent model with the settings that it last ran with, newest first."""
    found: dict[tuple[Any, ...], dict[str, Any]] = {}
    for batch in _experiments(workflow)[:BATCHES_RECALLED]:
        model = _values(batch, "provider", "endpoint", "model_name")
        values = model | _values(batch, *WITH_THE_MODEL)
        values["pricing"] = JsonObject().prepare_value(batch.pricing)
        found.setdefault(tuple(model.values()), values)
    return list(found.values())


def _experiments(workflow: Workflow) -> QuerySet[EvaluationBatch]:
    """The batches, newest first, without the reruns, whose settings nobody chose just then."""
    return workflow.evaluationbatch_set.filter(parent=None).order_by("-pk")


def _values(batch: EvaluationBatch, *names: str) -> dict[str, Any]:
    return {name: getattr(batch, name.replace("repeats", "given_repeats")) for name in names}
