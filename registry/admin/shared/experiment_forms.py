"""The forms that start a batch or a single run, or rescore a batch."""

from typing import Any

from django import forms
from django.db.models import Q, QuerySet
from django.forms import model_to_dict

from evaluation.common.specs import Field, camel, fields_of
from evaluation.experiments.prompt import PromptMode
from evaluation.experiments.settings import AUTO, Settings
from providers import CODE_PROVIDERS
from registry.admin.shared.model_boxes import IDENTITY, OF_ONE_MODEL, FormOfModels
from registry.models import EvaluationBatch, EvaluationRun, PromptVersion, Workflow
from registry.models.experiments import ExperimentRow, provider_choices
from registry.models.workflows import PromptStatus
from registry.queries.baselines import current_baselines

BATCHES_RECALLED = 100
_OF_CODE = ("function", "command", "observe")


def _settings_of(model: type[ExperimentRow]) -> list[Field]:
    """The settings that get a box. Only a suite file can name code."""
    names = (name for name in model.columns_of(Settings) if name not in _OF_CODE)
    return [fields_of(Settings)[camel(name)] for name in names]


class PromptChoice(forms.ModelChoiceField):
    """A workflow's prompt versions. A deprecated one is marked, and is never the default."""

    def __init__(self) -> None:
        super().__init__(PromptVersion.objects.none(), empty_label=None, required=False)
        self._unfilled: dict[int, str | None] = {}

    def offer(self, workflow: Workflow) -> None:
        self.queryset = prompts = workflow.prompt_versions.defer("prompt_text").order_by("-pk")
        self.initial = prompts.exclude(status=PromptStatus.DEPRECATED).first()
        self.empty_label = None if self.initial else "Choose one"
        braced = Q(prompt_text__contains="{{") | Q(system_prompt__contains="{{")
        doubtful = workflow.prompt_versions.filter(braced).exclude(prompt_mode=PromptMode.TEMPLATE)
        self._unfilled = {each.pk: each.prompt.unfilled for each in doubtful}

    def label_from_instance(self, obj: PromptVersion) -> str:
        label = f"{obj} (deprecated)" if obj.status == PromptStatus.DEPRECATED else str(obj)
        return f"{label} (sends {held} unfilled)" if (held := self._unfilled.get(obj.pk)) else label


class ExperimentForm(FormOfModels):
    spec_fields = _settings_of(EvaluationRun)

    prompt_version = PromptChoice()
    provider = forms.ChoiceField(
        choices=[choice for choice in provider_choices() if choice[0] not in CODE_PROVIDERS],
        help_text="MANUAL calls no model: reviewers paste the outputs.",
    )

    def __init__(self, *args: Any, workflow: Workflow, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choice: Any = self.fields["prompt_version"]
        choice.offer(workflow)
        judged = workflow.cases.filter(enabled=True, revision__needs_judge=True)
        judge: Any = self.fields["judge"]
        judge.is_wanted = judged.exists()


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
        required=False,
        help_text=f"For {AUTO} and pairwise. Any other batch is held to every baseline.",
    )
    max_calls = forms.IntegerField(required=False, help_text=f"The most that {AUTO} may spend.")
    alpha = forms.FloatField(
        required=False, help_text=f"The rate of false alarms under {AUTO}, if not the baseline's."
    )
    field_order = [
        *("prompt_version", "provider", "model_name", "model_version", "endpoint", "temperature"),
        *(
            "run_config",
            "pricing",
            "repeats",
            "baseline",
            "max_calls",
            "alpha",
            "concurrency",
            "thresholds",
        ),
        *("judge", "user_model", "pairwise"),
    ]

    def __init__(self, *args: Any, workflow: Workflow, **kwargs: Any) -> None:
        super().__init__(*args, workflow=workflow, **kwargs)
        approvals = current_baselines(workflow.baselines.all()).order_by("-pk")
        if names := list(approvals.values_list("name", flat=True)):
            choice: Any = self.fields["baseline"]
            choice.choices = [*zip(names, names, strict=True), ("", "None: five runs of each case")]
            choice.initial = names[0]
        else:
            del self.fields["baseline"], self.fields["max_calls"], self.fields["alpha"]

    def clean(self) -> dict[str, Any]:
        """Drops the baseline unless something will read it, since its menu always has a choice."""
        super().clean()
        if self.cleaned_data.get("repeats") != AUTO and not self.cleaned_data.get("pairwise"):
            self.cleaned_data.pop("baseline", None)
        return self.cleaned_data


class RescoreForm(FormOfModels):
    spec_fields = [fields_of(Settings)[key] for key in ("judge", "pairwise")]


def last_settings(workflow: Workflow) -> dict[str, Any]:
    last = _experiments(workflow).first()
    return last.settings | {"repeats": last.given_repeats} if last else {}


def all_settings(batch: EvaluationBatch) -> dict[str, Any]:
    """What the form needs to start the same batch again."""
    settings = model_to_dict(batch) | {"repeats": batch.given_repeats}
    if batch.baseline:
        settings["baseline"] = batch.baseline.name
    if rule := batch.rule:
        settings["max_calls"] = rule.max_calls
        if not batch.baseline or rule.alpha != batch.baseline.alpha:
            settings["alpha"] = rule.alpha
    return settings


def recent_models(workflow: Workflow) -> list[dict[str, Any]]:
    """Lists each recent model with the settings that it last ran with, newest first."""
    found: dict[tuple[Any, ...], dict[str, Any]] = {}
    for batch in _experiments(workflow)[:BATCHES_RECALLED]:
        values = {name: getattr(batch, name) for name in (*IDENTITY, *OF_ONE_MODEL, "concurrency")}
        values["repeats"] = batch.given_repeats
        found.setdefault(tuple(values[name] for name in IDENTITY), values)
    return list(found.values())


def _experiments(workflow: Workflow) -> QuerySet[EvaluationBatch]:
    """The batches that the server could run, newest first.

    Reruns are left out, since nobody chose their settings just then.
    """
    batches = workflow.evaluationbatch_set.exclude(provider__in=CODE_PROVIDERS)
    return batches.filter(parent=None).order_by("-pk")
