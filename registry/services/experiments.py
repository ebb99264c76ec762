"""What creating a run and creating a batch have in common."""

from providers import settings_faults
from registry.models import Experiment, PromptVersion
from registry.models.experiments import provider_choices
from registry.services.validation import find, validate


def validate_experiment(experiment: Experiment) -> None:
    experiment.model_name = experiment.model_name.strip()
    experiment.model_version = (experiment.model_version or "").strip() or None
    experiment.endpoint = experiment.endpoint or None
    faults = {}
    if experiment.provider in dict(provider_choices()):
        faults = settings_faults(
            provider=experiment.provider,
            run_config=experiment.run_config or {},
            endpoint=experiment.endpoint,
        )
    validate(experiment, faults)


def attach_prompt(experiment: Experiment) -> None:
    experiment.prompt_version = find(
        PromptVersion.objects.filter(workflow=experiment.workflow),
        experiment.prompt_version_id,
        field="promptVersionId",
    )
