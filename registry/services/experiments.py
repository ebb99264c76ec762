"""What creating a run and creating a batch have in common."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from evaluation.common.errors import InvalidInput, suggest
from evaluation.common.phrases import listing
from evaluation.common.text import clip
from evaluation.experiments.judge_settings import DEFAULT_PROVIDER
from evaluation.experiments.usage import pricing_faults
from providers import PROVIDER_NAMES, settings_faults
from registry.models import EvaluationBatch, Experiment, PromptVersion
from registry.models.experiments import provider_choices
from registry.services.validation import find, validate

JUDGE_KEYS = ("provider", "modelName", "endpoint", "temperature", "runConfig")
# An application is sent a case's input, not a prompt, so it cannot be asked to judge.
JUDGE_PROVIDERS = [name for name in PROVIDER_NAMES if name != "HTTP"]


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
    if experiment.judge is not None:
        faults["judge"] = list(_judge_faults(experiment.judge))
    if isinstance(experiment, EvaluationBatch) and experiment.pricing is not None:
        faults["pricing"] = pricing_faults(experiment.pricing)
    validate(experiment, {field: found for field, found in faults.items() if found})


def attach_prompt(experiment: Experiment) -> None:
    experiment.prompt_version = find(
        PromptVersion.objects.filter(workflow=experiment.workflow),
        experiment.prompt_version_id,
        field="promptVersionId",
    )


def require_fields(
    prompt: PromptVersion,
    inputs: Iterable[tuple[str, dict[str, Any]]],
    *,
    field: str = "promptVersionId",
) -> None:
    """Refuses, before any call, cases whose input lacks something that the template names."""
    lacking = defaultdict(list)
    for name, payload in inputs:
        for missing in prompt.prompt.missing_fields(payload):
            lacking[missing].append(name)
    if lacking:
        faults = [listing(f"with no input for {{{{{k}}}}}", v)[0] for k, v in lacking.items()]
        raise InvalidInput({field: [" ".join([*faults, "Add it, or change the prompt."])]})


def require_judge(experiment: Experiment, judged_cases: list[str]) -> None:
    if judged_cases and not experiment.judge:
        advice = 'Name a judge, as in {"provider": "OLLAMA", "modelName": "qwen3:4b"}.'
        raise InvalidInput(
            {"judge": [f"{listing('with a judge check', judged_cases)[0]} {advice}"]}
        )


def _judge_faults(judge: Any) -> Iterator[str]:
    if not isinstance(judge, dict):
        yield "Must be an object with provider and modelName."
        return
    for key in [key for key in judge if key not in JUDGE_KEYS]:
        yield f"Unknown key '{clip(key)}'.{suggest(key, JUDGE_KEYS)}"
    name, temperature = judge.get("modelName"), judge.get("temperature")
    if not isinstance(name, str) or not 0 < len(name.strip()) <= 120:
        yield "modelName must be 1 to 120 characters."
    if temperature is not None and not (
        type(temperature) in (int, float) and 0 <= temperature <= 2
    ):
        yield "temperature must be a number from 0 to 2."
    if (provider := judge.get("provider") or DEFAULT_PROVIDER) not in JUDGE_PROVIDERS:
        yield f"provider must be one of {', '.join(JUDGE_PROVIDERS)}."
        return
    settings = {"run_config": judge.get("runConfig"), "endpoint": judge.get("endpoint")}
    for key, faults in settings_faults(provider=provider, **settings).items():
        yield from (f"{key}: {fault}" for fault in faults)
