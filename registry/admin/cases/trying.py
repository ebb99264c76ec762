"""The boxes beside the case form that try the case before it is saved."""

from typing import Any

from django import forms

from providers import PYTHON
from registry.admin.shared.forms import ServiceForm, Text
from registry.models import MANUAL, PromptVersion, Workflow
from registry.models.experiments import ExperimentRow, provider_choices


class TrialForm(ServiceForm):
    prefix = "trial"
    # Saving the case must not wait for these.
    use_required_attribute = False

    prompt_version = forms.ModelChoiceField(
        PromptVersion.objects.none(), empty_label=None, required=False
    )
    provider = forms.ChoiceField(
        choices=[choice for choice in provider_choices() if choice[0] not in (PYTHON, MANUAL)]
    )
    model_name = forms.CharField(required=False, widget=forms.TextInput({"dir": "auto"}))
    endpoint = forms.CharField(
        required=False, empty_value=None, help_text="Its name on the server, if it has one."
    )
    raw_output = Text(
        label="Or paste an answer",
        rows=2,
        required=False,
        empty_value=None,
        help_text="It is scored in place of the model's.",
    )

    def __init__(self, *args: Any, workflow: Workflow, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choice: Any = self.fields["prompt_version"]
        choice.queryset = workflow.prompt_versions.order_by("-pk")
        choice.widget.attrs["dir"] = self.fields["raw_output"].widget.attrs["dir"] = "auto"

    def settings(self, last: ExperimentRow | None) -> dict[str, Any]:
        """What was typed, with the last experiment's judge, and its options if they still apply."""
        typed = self.cleaned_data
        settings = {name: typed[name] for name in ("provider", "model_name", "endpoint")}
        if last and last.provider == typed["provider"]:
            settings |= {"temperature": last.temperature, "run_config": last.run_config}
        return settings | {"prompt_version": typed["prompt_version"], "judge": last and last.judge}


def last_experiment(workflow: Workflow) -> ExperimentRow | None:
    """The last batch that the server could run again, or else the last such run."""
    for rows in (workflow.evaluationbatch_set.all(), workflow.evaluationrun_set.filter(batch=None)):
        if last := rows.exclude(provider__in=(PYTHON, MANUAL)).order_by("pk").last():
            return last
    return None
