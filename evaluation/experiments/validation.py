"""What can be wrong with an experiment, told before any call. Faults are by the API's names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from evaluation.checks.python import FUNCTION, FUNCTION_RULE
from evaluation.common.errors import InvalidInput, suggest
from evaluation.common.jsontext import JsonError
from evaluation.common.phrases import listing
from evaluation.common.storable import check_storable
from evaluation.common.text import clip
from evaluation.experiments.judge_settings import DEFAULT_PROVIDER
from evaluation.experiments.prompt import OutputFormat, Prompt, PromptMode
from evaluation.experiments.tools import MAX_STEPS
from evaluation.experiments.usage import pricing_faults
from providers import APPLICATIONS, PROVIDER_NAMES, PYTHON, settings_faults

MANUAL = "MANUAL"
PROVIDERS = (*PROVIDER_NAMES, MANUAL, PYTHON)
JUDGE_KEYS = ("provider", "modelName", "endpoint", "temperature", "runConfig", "pricing")
# An application is sent a case's input, not a prompt, so it cannot be asked to judge.
JUDGE_PROVIDERS = [name for name in PROVIDER_NAMES if name != "HTTP"]

# The tables have the same limits, so that every run of a suite can be ingested.
MAX_NAME = 120
"""The length of a workflow's name, and of a model's name and version."""
MAX_VERSION = 50
MAX_TEMPERATURE = 2
MAX_CONCURRENCY = 64
MAX_REPEATS = 50
AUTO, AUTO_REPEATS = "auto", 5
"""`repeats: auto` runs each case this often when it has no baseline, and needs as many in one."""

Faults = dict[str, list[str]]


def experiment_faults(fields: Mapping[str, Any]) -> Faults:
    """Of the model and its settings. Each value already has its field's type."""
    provider, judge, pricing = fields["provider"], fields.get("judge"), fields.get("pricing")
    faults = {
        "provider": _choice_faults(provider, PROVIDERS),
        "modelName": text_faults(fields["modelName"], MAX_NAME),
        "modelVersion": fields.get("modelVersion")
        and text_faults(fields["modelVersion"], MAX_NAME),
        "function": _function_faults(provider, fields.get("function")),
        "temperature": _range_faults(fields.get("temperature"), 0, MAX_TEMPERATURE),
        "runConfig": _storable_faults(fields.get("runConfig")),
        "judge": judge is not None and (list(_judge_faults(judge)) or _storable_faults(judge)),
        "pricing": pricing is not None and pricing_faults(pricing),
        "concurrency": _range_faults(fields.get("concurrency"), 1, MAX_CONCURRENCY),
        "repeats": _range_faults(fields.get("repeats"), 1, MAX_REPEATS),
    }
    if provider in PROVIDERS:
        config, endpoint = fields.get("runConfig") or {}, fields.get("endpoint")
        faults |= settings_faults(provider=provider, run_config=config, endpoint=endpoint)
    return {field: found for field, found in faults.items() if found}


def default_model_name(fields: Mapping[str, Any]) -> str:
    """An application is known by its function or its endpoint."""
    named = fields.get("function") or fields.get("endpoint") or "application"
    return str(named)[-MAX_NAME:] if fields.get("provider") in APPLICATIONS else ""


def prompt_faults(fields: Mapping[str, Any]) -> Faults:
    faults = {
        "version": text_faults(fields["version"], MAX_VERSION),
        "promptText": _storable_faults(fields["promptText"]),
        "tools": _storable_faults(fields.get("tools")),
        "outputSchema": _storable_faults(fields.get("outputSchema")),
        "maxSteps": _range_faults(fields.get("maxSteps"), 1, MAX_STEPS),
        "systemPrompt": _storable_faults(fields.get("systemPrompt")),
        "promptMode": _choice_faults(fields.get("promptMode"), list(PromptMode)),
        "outputFormat": _choice_faults(fields.get("outputFormat"), list(OutputFormat)),
    }
    found = {field: messages for field, messages in faults.items() if messages}
    return found or Prompt.from_fields(fields).faults()


def require_fields(
    prompt: Prompt, provider: str, inputs: Iterable[tuple[str, Any]], *, field: str
) -> None:
    """Refuses cases whose input lacks something that the template names, or would not be sent."""
    unprompted = prompt.mode is PromptMode.NONE and provider not in (*APPLICATIONS, MANUAL)
    if unprompted and (unsent := [name for name, payload in inputs if payload]):
        advice = "No prompt shows it to the model. Add one, in promptText or promptFile."
        raise InvalidInput({field: [f"{listing('with an input', unsent)[0]} {advice}"]})
    if prompt.mode is not PromptMode.TEMPLATE:
        return
    lacking = defaultdict(list)
    for name, payload in inputs:
        for missing in prompt.missing_fields(payload):
            lacking[missing].append(name)
    if lacking:
        faults = [listing(f"with no input for {{{{{k}}}}}", v)[0] for k, v in lacking.items()]
        raise InvalidInput({field: [" ".join([*faults, "Add it, or change the prompt."])]})


def require_judge(judge: Mapping[str, Any] | None, judged_cases: Sequence[str]) -> None:
    if judged_cases and not judge:
        advice = 'Name a judge, as in {"provider": "OLLAMA", "modelName": "qwen3:4b"}.'
        raise InvalidInput(
            {"judge": [f"{listing('with a judge check', judged_cases)[0]} {advice}"]}
        )


def text_faults(text: str, limit: int | None = None) -> list[str]:
    if not text.strip():
        return ["This field cannot be blank."]
    if limit and len(text) > limit:
        return [f"Ensure this value has at most {limit} characters (it has {len(text)})."]
    return _storable_faults(text)


def _function_faults(provider: str, function: str | None) -> list[str]:
    if provider != PYTHON:
        return ["It goes with `provider: PYTHON`."] * (function is not None)
    return _storable_faults(function) if FUNCTION.fullmatch(function or "") else [FUNCTION_RULE]


def _range_faults(number: float | None, low: int, high: int) -> list[str]:
    if number is not None and number < low:
        return [f"Ensure this value is greater than or equal to {low}."]
    if number is not None and number > high:
        return [f"Ensure this value is less than or equal to {high}."]
    return _storable_faults(number)


def _choice_faults(value: str | None, choices: Sequence[str]) -> list[str]:
    return [] if value is None or value in choices else [f"Must be one of {', '.join(choices)}."]


def _storable_faults(value: Any) -> list[str]:
    try:
        check_storable(value)
    except JsonError as error:
        return [str(error)]
    return []


def _judge_faults(judge: Any) -> Iterator[str]:
    if not isinstance(judge, dict):
        yield "Must be an object with provider and modelName."
        return
    for key in [key for key in judge if key not in JUDGE_KEYS]:
        yield f"Unknown key '{clip(key)}'.{suggest(key, JUDGE_KEYS)}"
    name, temperature = judge.get("modelName"), judge.get("temperature")
    if not isinstance(name, str) or not 0 < len(name.strip()) <= MAX_NAME:
        yield f"modelName must be 1 to {MAX_NAME} characters."
    if temperature is not None and not (
        type(temperature) in (int, float) and 0 <= temperature <= MAX_TEMPERATURE
    ):
        yield f"temperature must be a number from 0 to {MAX_TEMPERATURE}."
    if judge.get("pricing") is not None:
        yield from (f"pricing: {fault}" for fault in pricing_faults(judge["pricing"]))
    if (provider := judge.get("provider") or DEFAULT_PROVIDER) not in JUDGE_PROVIDERS:
        yield f"provider must be one of {', '.join(JUDGE_PROVIDERS)}."
        return
    settings = {"run_config": judge.get("runConfig"), "endpoint": judge.get("endpoint")}
    for key, faults in settings_faults(provider=provider, **settings).items():
        yield from (f"{key}: {fault}" for fault in faults)
