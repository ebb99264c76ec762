"""The forms that start a batch or a single run, or rescore a batch."""

from typing import Any

from django import forms
from django.db.models import QuerySet

from providers import PYTHON
from registry.admin.shared.forms import JsonObject, Mappings, ServiceForm
from registry.models import EvaluationBatch, PromptVersion, Workflow
from registry.models.experiments import provider_choices

JUDGE_HELP = 'For judge checks, such as {"provider": "OLLAMA", "modelName": "qwen3:4b"}.'
WITH_THE_MODEL = ("repeats", "concurrency", "pricing")
BATCHES_RECALLED = 100


class ExperimentForm(ServiceForm):
    prompt_version = forms.ModelChoiceField(
        PromptVersion.objects.none(), empty_label=None, required=False
    )
    provider = forms.ChoiceField(
        choices=[choice for choice in provider_choices() if choice[0] != PYTHON],
        help_text="MANUAL calls no model: reviewers paste the outputs.",
    )
    model_name = forms.CharField(required=False, help_text="Such as qwen3:4b. HTTP needs none.")
    model_version = forms.CharField(required=False, help_text="Blank: detected where possible.")
    endpoint = forms.CharField(
        required=False, help_text="The NAME in the server's EVALREG_ENDPOINT_<NAME>_URL."
    )
    temperature = forms.FloatField(required=False, help_text="0 to 2. Blank: the model's own.")
    run_config = JsonObject(required=False, help_text='Such as {"numPredict": 128, "seed": 1}.')
    judge = JsonObject(required=False, help_text=JUDGE_HELP)

    def __init__(self, *args: Any, workflow: Workflow, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choice: Any = self.fields["prompt_version"]
        choice.queryset = workflow.prompt_versions.defer("prompt_text").order_by("-pk")


class BatchForm(ExperimentForm):
    repeats = forms.IntegerField(initial=1, help_text="Runs of each case, to see a model's noise.")
    concurrency = forms.IntegerField(initial=1, help_text="Model calls at a time.")
    pricing = JsonObject(
        required=False, help_text='Such as {"inputPerMillion": 0.15, "outputPerMillion": 0.6}.'
    )
    thresholds = Mappings(help_text="One to a line, such as {metric: passRate, min: 0.9}.")
    field_order = [
        *("prompt_version", "provider", "model_name", "model_version", "endpoint", "temperature"),
        *("repeats", "concurrency"),
    ]


class RescoreForm(ServiceForm):
    judge = JsonObject(required=False, help_text=JUDGE_HELP)


def last_settings(workflow: Workflow) -> dict[str, Any]:
    last = _experiments(workflow).first()
    return last.settings | _values(last, *WITH_THE_MODEL, "thresholds") if last else {}


def recent_models(workflow: Workflow) -> list[dict[str, Any]]:
    """Each model with what it last ran with, as the form's fields spell it. Newest first."""
    found: dict[tuple[Any, ...], dict[str, Any]] = {}
    for batch in _experiments(workflow)[:BATCHES_RECALLED]:
        model = _values(batch, "provider", "endpoint", "model_name")
        values = model | _values(batch, *WITH_THE_MODEL)
        values["pricing"] = BatchForm.base_fields["pricing"].prepare_value(batch.pricing)
        found.setdefault(tuple(model.values()), values)
    return list(found.values())


def _experiments(workflow: Workflow) -> QuerySet[EvaluationBatch]:
    """Newest first, without the retries and rescores, whose settings nobody chose just then."""
    return workflow.evaluationbatch_set.filter(parent=None).order_by("-pk")


def _values(batch: EvaluationBatch, *names: str) -> dict[str, Any]:
    return {name: getattr(batch, name) for name in names}
