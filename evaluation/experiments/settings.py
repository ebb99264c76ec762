"""The settings of an experiment: which model answers, how it is called, and who judges."""

import shlex
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Final, Literal, Protocol, Self

from msgspec import Meta

from evaluation.checks.judge import judge_digest, judged_checks_digest
from evaluation.checks.python import function_rule
from evaluation.common.digests import short_digest
from evaluation.common.errors import InvalidInput
from evaluation.common.phrases import listing
from evaluation.common.specs import Spec, about, not_blank
from evaluation.experiments.pairwise import UNCHECKED_DIGESTS, Pairwise
from evaluation.experiments.prices import Pricing
from evaluation.experiments.prompt import Prompt, PromptMode
from evaluation.experiments.simulated_user import FRAME_DIGEST
from evaluation.experiments.thresholds import Threshold
from providers import (
    APPLICATIONS,
    CODE_PROVIDERS,
    COMMAND,
    PROVIDER_NAMES,
    PYTHON,
    ModelSettings,
    settings_faults,
    without_secrets,
)
from providers.catalog import prompt_faults

DEFAULT_PROVIDER = "OLLAMA"

MANUAL = "MANUAL"
PROVIDERS = (*PROVIDER_NAMES, MANUAL, *CODE_PROVIDERS)
CODE_KEYS = {PYTHON: ("function", "app.py:ask"), COMMAND: ("command", "[node, app.js]")}
"""For each provider that runs code, the key that names the code, and an example."""
# An application is sent a case's input, not a prompt, so it cannot be asked to judge.
JUDGE_PROVIDERS = [name for name in PROVIDER_NAMES if name != "HTTP"]

# The tables have the same limits, so that every run of a suite can be ingested.
MAX_NAME = 120
"""The length of a workflow's name, and of a model's name and version."""
MAX_VERSION = 50
MAX_TEMPERATURE = 2
MAX_CONCURRENCY = 64
MAX_REPEATS = 50
AUTO: Final = "auto"
AUTO_REPEATS = 5
"""`repeats: auto` runs each case this often when it has no baseline, and needs as many in one."""
REDACTED_VERSION = "redactedVersion"
"""The key of a stored judge's runConfig that keeps the version that it had with its secrets."""
_NAME_A_JUDGE = 'Name a judge, as in {"provider": "OLLAMA", "modelName": "qwen3:4b"}.'
NAME_A_USER = 'Name a userModel, as in {"provider": "OLLAMA", "modelName": "qwen3:4b"}.'

Concurrency = Annotated[int, Meta(ge=1, le=MAX_CONCURRENCY)] | Literal["auto"]
AUTO_BY_DEFAULT = ("OPENAI", "ANTHROPIC", "OPENAI_COMPATIBLE")
"""In a suite, these providers get `concurrency: auto` unless it says otherwise."""


def _command_rule(command: list[str]) -> Iterator[str]:
    if not (command and command[0].strip()):
        yield "List the program and then each argument, as in [node, app.js]."


class Model(Spec, frozen=True, dict=True, kw_only=True):
    """A model and how to call it. A judge is one of these, and so is a user's model."""

    provider: Annotated[
        str | None,
        about(f"The kind of server. The default is `{DEFAULT_PROVIDER}`.", choices=JUDGE_PROVIDERS),
    ] = None
    model_name: Annotated[
        str, about("The model, as its server names it.", rule=not_blank, max_length=MAX_NAME)
    ]
    endpoint: Annotated[
        str | None,
        about("A name whose address is in `EVALREG_ENDPOINT_<NAME>_URL`.", max_length=64),
    ] = None
    temperature: Annotated[
        float | None, about("It is sent only when it is given.", ge=0, le=MAX_TEMPERATURE)
    ] = None
    run_config: Annotated[
        dict[str, Any] | None,
        about("The model's other settings.", example='{"numPredict": 128, "seed": 1}'),
    ] = None
    pricing: Annotated[
        Pricing | None,
        about(
            "The prices of a million tokens, in place of a hosted model's listed ones.",
            example='{"inputPerMillion": 0.15, "outputPerMillion": 0.6}',
        ),
    ] = None

    def conflicts(self, faulty: Container[str]) -> Iterator[tuple[str, str]]:
        if "provider" not in faulty:
            provider = self.provider or DEFAULT_PROVIDER
            faults = settings_faults(
                provider=provider, run_config=self.run_config, endpoint=self.endpoint
            )
            yield from ((k, fault) for k in faults if k not in faulty for fault in faults[k])

    @property
    def model_settings(self) -> ModelSettings:
        provider, name = self.provider or DEFAULT_PROVIDER, self.model_name.strip()
        return ModelSettings(provider, name, self.temperature, self.run_config or {}, self.endpoint)


class Settings(Model, frozen=True, kw_only=True):
    """What a suite, a request and the admin's form all say about a run, beside its prompt.

    A field that is added here is a key of suites and a part of reports. Once the registry has a
    column of the same name, it is a field of the API and of the admin too.
    """

    provider: Annotated[
        str, about("The kind of server or application that gives the answers.", choices=PROVIDERS)
    ] = DEFAULT_PROVIDER
    model_name: Annotated[
        str,
        about(
            "The model, as its server names it. An application needs none.",
            example="qwen3:4b",
            max_length=MAX_NAME,
        ),
    ] = ""
    model_version: Annotated[
        str | None,
        about(
            "Your own label for the model's version. Without one, it is detected where possible.",
            max_length=MAX_NAME,
        ),
    ] = None
    function: Annotated[
        str | None,
        about(
            "With `provider: PYTHON`, the function that answers, as in `app.py:ask`.",
            rule=function_rule,
        ),
    ] = None
    command: Annotated[
        list[str] | None,
        about(
            "With `provider: COMMAND`, the program that answers, and its arguments.",
            example="[node, app.js]",
            rule=_command_rule,
        ),
    ] = None
    observe: Annotated[
        bool | None,
        about("Whether to read the calls that the function or the command makes to its models."),
    ] = None
    judge: Annotated[
        Model | None,
        about(
            "The model that decides judge checks and the pairwise verdict.",
            example='{"provider": "OLLAMA", "modelName": "qwen3:4b"}',
        ),
    ] = None
    user_model: Annotated[
        Model | None,
        about(
            "The model that plays the `user` of a case.",
            example='{"provider": "OLLAMA", "modelName": "qwen3:4b"}',
        ),
    ] = None
    pairwise: Annotated[
        Pairwise | None,
        about(
            "Has the judge compare each answer with the baseline's.",
            example='{"criterion": "It helps the customer more.", "margin": 0.25}',
        ),
    ] = None
    concurrency: Annotated[
        Concurrency,
        about("How many calls are made at a time. `auto` finds how many the server can take."),
    ] = 1
    thresholds: Annotated[
        list[Threshold] | None,
        about(
            "Limits on a run's figures, or on their increase over the baseline.",
            example="[{metric: passRate, min: 0.9}]",
        ),
    ] = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Gives each value the one spelling that a database gives back."""
        temperature = given.get("temperature")
        spelt = {
            "modelName": (given.get("modelName") or "").strip() or _default_model_name(given),
            "modelVersion": (given.get("modelVersion") or "").strip() or None,
            "endpoint": given.get("endpoint") or None,
            "temperature": None if temperature is None else float(temperature),
            "thresholds": given.get("thresholds") or None,
            "observe": given.get("observe") or None,
        }
        return super().of({**given, **spelt})

    def conflicts(self, faulty: Container[str]) -> Iterator[tuple[str, str]]:
        yield from super().conflicts(faulty)
        if not (self.model_name or "modelName" in faulty):
            yield "modelName", "Must not be blank."
        if self.pairwise and not (self.judge or "judge" in faulty):
            yield "judge", f"`pairwise` needs one. {_NAME_A_JUDGE}"
        for provider, (key, _) in CODE_KEYS.items():
            if key not in faulty and (self.provider == provider) != bool(getattr(self, key)):
                yield key, f"It goes with `provider: {provider}`, which needs one."
        if self.observe and "provider" not in faulty and not self.runs_code:
            yield "observe", "It goes with `provider: PYTHON` or `COMMAND`, which evalreg starts."

    @property
    def runs_code(self) -> bool:
        return self.provider in CODE_PROVIDERS


def code_name(fields: Mapping[str, Any]) -> str | None:
    """The function that answers, or the command as one would type it."""
    command = fields.get("command")
    typed = shlex.join(map(str, command)) if isinstance(command, list) else None
    return fields.get("function") or typed


def _default_model_name(fields: Mapping[str, Any]) -> str:
    """An application is known by its code or its endpoint."""
    named = code_name(fields) or fields.get("endpoint") or "application"
    return str(named)[-MAX_NAME:] if fields.get("provider") in APPLICATIONS else ""


def require_fields(
    prompt: Prompt, provider: str, inputs: Iterable[tuple[str, Any]], *, field: str
) -> None:
    """Refuses cases whose input lacks something that the template names, or would not be sent.

    It also refuses tools and a schema that the provider cannot take.
    """
    if unfit := list(prompt_faults(provider, prompt.plain_tools, prompt.output_schema)):
        raise InvalidInput({"provider": unfit})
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


def require_judge(judge: object, judged_cases: Sequence[str]) -> None:
    if judged_cases and not judge:
        raise InvalidInput(
            {"judge": [f"{listing('with a judge check', judged_cases)[0]} {_NAME_A_JUDGE}"]}
        )


class Checked(Protocol):
    @property
    def checks_digest(self) -> str: ...

    @property
    def needs_judge(self) -> bool: ...

    @property
    def needs_user(self) -> bool: ...


def judge_version(judge: Mapping[str, Any] | None) -> str:
    """Digests a judge's settings. Its timeout, its prices and a spelt-out default do not count."""
    settings = without_redacted_version(judge or {})
    if judge and settings != judge:
        kept = str(judge["runConfig"][REDACTED_VERSION])
        version = kept.partition("-")[0]
        if kept == _sealed(version, settings):  # otherwise the settings were edited since
            return version
    return _digest_of_judge(settings)


def user_version(model: Mapping[str, Any] | None) -> str:
    """Digests the settings of a user's model as those of a judge, and how it is asked."""
    return short_digest([judge_version(model), FRAME_DIGEST])


def stored_judge(judge: Mapping[str, Any]) -> dict[str, Any]:
    """Takes the secrets out of a judge's settings or a userModel's, and keeps their version.

    Every key of its runConfig is in that version, and so in the digests that baselines hold.
    """
    options = judge.get("runConfig")
    scrubbed = without_secrets(options)
    if scrubbed == options or not isinstance(options, Mapping):
        return dict(judge)
    settings = without_redacted_version({**judge, "runConfig": scrubbed})
    kept = {REDACTED_VERSION: _sealed(judge_version(judge), settings)}
    return settings | {"runConfig": settings["runConfig"] | kept}


def without_redacted_version(judge: Mapping[str, Any]) -> dict[str, Any]:
    options = judge.get("runConfig")
    if not isinstance(options, Mapping):
        return dict(judge)
    return {**judge, "runConfig": {k: v for k, v in options.items() if k != REDACTED_VERSION}}


def _sealed(version: str, judge: Mapping[str, Any]) -> str:
    return f"{version}-{short_digest([version, _digest_of_judge(judge)])}"


def _digest_of_judge(judge: Mapping[str, Any]) -> str:
    given = {key: value for key, value in judge.items() if key != "pricing"}
    given["provider"] = given.get("provider") or DEFAULT_PROVIDER
    given["modelName"] = str(given.get("modelName") or "").strip()
    options = given.get("runConfig")
    if isinstance(options, Mapping):
        given["runConfig"] = {
            k: v for k, v in options.items() if k != "timeoutSeconds" and v is not None
        }
    return judge_digest({k: v for k, v in given.items() if v not in (None, "", {})})


def checks_under_models(case: Checked, judge: str, user: str, *, pairwise: bool = False) -> str:
    """The checks digest that is part of `rubricVersion`, given the versions of both models."""
    checks = checks_under_judge(case, judge, pairwise=pairwise)
    return short_digest([checks, user]) if case.needs_user else checks


def checks_under_judge(case: Checked, version: str, *, pairwise: bool = False) -> str:
    if pairwise and case.checks_digest in UNCHECKED_DIGESTS:
        return UNCHECKED_DIGESTS[case.checks_digest]
    if not case.needs_judge:
        return case.checks_digest
    return judged_checks_digest(case.checks_digest, version)
