"""A prompt on a model with its settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from evaluation.cases.case import Case
from evaluation.common.digests import short_digest
from evaluation.common.errors import InvalidInput
from evaluation.common.jsontext import dumps
from evaluation.common.naming import camel
from evaluation.common.values import canonical_members, canonical_object
from evaluation.experiments.judge_settings import DEFAULT_PROVIDER, judge_version
from evaluation.experiments.prompt import OutputFormat, Prompt
from evaluation.experiments.validation import (
    MANUAL,
    default_model_name,
    experiment_faults,
    prompt_faults,
)
from providers import APPLICATIONS, ModelSettings, Request, effective_config, without_secrets

# In the order that a report lists them.
_MODEL_FIELDS = (
    *("provider", "model_name", "model_version", "endpoint", "function", "temperature"),
    *("run_config", "judge", "detected_model_version", "pricing"),
)


@dataclass(frozen=True)
class Experiment:
    """Use `from_fields` for values that are not yet validated."""

    prompt: Prompt
    version: str
    """The prompt's label."""
    model_name: str
    provider: str = DEFAULT_PROVIDER
    model_version: str | None = None
    endpoint: str | None = None
    temperature: float | None = None
    run_config: dict[str, Any] | None = None
    judge: dict[str, Any] | None = None
    detected_model_version: str | None = None
    """What the server said of the model's weights, when the user gave no `model_version`."""
    pricing: dict[str, Any] | None = None
    concurrency: int = 1
    repeats: int = 1
    function: str | None = None
    """What a PYTHON experiment called. It is a record, and is never run from here."""
    thresholds: list[dict[str, Any]] | None = None
    stopping_rule: dict[str, Any] | None = None
    """Of `repeats: auto` against a baseline. `repeats` is then 1, and the rule asks for more."""

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "Experiment":
        """Builds one from the API's field names, or raises InvalidInput with every fault."""
        given = {"provider": DEFAULT_PROVIDER, **fields}
        given["modelName"] = (given.get("modelName") or "").strip() or default_model_name(given)
        given["modelVersion"] = (given.get("modelVersion") or "").strip() or None
        given["endpoint"] = given.get("endpoint") or None
        if faults := experiment_faults(given) | prompt_faults(given):
            raise InvalidInput(faults)
        if given.get("temperature") is not None:
            given["temperature"] = float(given["temperature"])  # as a database gives it back
        return cls.stored(given)

    @classmethod
    def stored(cls, fields: Mapping[str, Any]) -> "Experiment":
        """Builds one from what `as_fields` gave."""
        names = ("version", *_MODEL_FIELDS, "concurrency", "repeats", "thresholds")
        values = {n: fields[camel(n)] for n in (*names, "stopping_rule") if camel(n) in fields}
        return cls(prompt=Prompt.from_fields(fields), **values)

    def as_fields(self) -> dict[str, Any]:
        counts = {"concurrency": self.concurrency, "repeats": self.repeats}
        limits: dict[str, Any] = {"thresholds": self.thresholds, "stoppingRule": self.stopping_rule}
        limits = {key: value for key, value in limits.items() if value}
        # Every key of the judge's runConfig is in its version, so that is kept whole.
        judge = {"judge": self.judge} if self.judge else {}
        return self.prompt_fields() | self.model_fields() | judge | counts | limits

    def prompt_fields(self) -> dict[str, Any]:
        return {"version": self.version, **self.prompt.as_fields()}

    def model_fields(self) -> dict[str, Any]:
        """As a report shows them."""
        values = {camel(name): getattr(self, name) for name in _MODEL_FIELDS}
        return without_secrets({key: value for key, value in values.items() if value is not None})

    def answered_by(self, model_versions: Sequence[str]) -> "Experiment":
        """With the version that gave its answers, and with none if several did."""
        if self.model_version or not model_versions:
            return self
        version = model_versions[0] if len(model_versions) == 1 else None
        return replace(self, detected_model_version=version)

    @property
    def is_manual(self) -> bool:
        """Whether its answers are produced elsewhere."""
        return self.provider == MANUAL

    @property
    def calls_application(self) -> bool:
        return self.provider in APPLICATIONS

    @property
    def calls_model(self) -> bool:
        return not (self.is_manual or self.calls_application)

    @property
    def model_settings(self) -> ModelSettings:
        return ModelSettings(
            self.provider, self.model_name, self.temperature, self.run_config or {}, self.endpoint
        )

    @property
    def judge_settings(self) -> ModelSettings:
        assert self.judge is not None
        return ModelSettings(
            self.judge.get("provider") or DEFAULT_PROVIDER,
            self.judge["modelName"].strip(),
            self.judge.get("temperature"),
            self.judge.get("runConfig") or {},
            self.judge.get("endpoint"),
        )

    @property
    def judge_pricing(self) -> dict[str, Any] | None:
        return (self.judge or {}).get("pricing")

    @cached_property
    def judge_version(self) -> str:
        return judge_version(self.judge)

    def request(self, case: Case, repeat: int = 0) -> Request:
        """Raises InvalidInput when the case lacks a field that the prompt names."""
        prompt, system = self.prompt.render(case.input_payload)
        json_output = self.prompt.output_format is OutputFormat.JSON
        more = case.messages or (), self.prompt.plain_tools, self.prompt.output_schema
        return Request(prompt, system, json_output, case.input_payload, repeat, *more)

    def request_digest(self, case: Case, request: Request) -> str:
        """Covers all that can shape an answer. Committed answers hold it, so keep it stable."""
        shaping = {
            "prompt": request.prompt,
            "system": request.system,
            "text": None if request.json_output else True,
            "input": case.input_digest,
            "repeat": request.repeat,
        }
        return short_digest(canonical_object(_members(shaping) + self._shaping_settings))

    def would_send(self, request_digest: str | None, case: Case, repeat: int) -> bool:
        """Whether this run makes that very request. Only then may its old answer be kept."""
        try:
            return request_digest == self.request_digest(case, self.request(case, repeat))
        except InvalidInput:
            return False

    @cached_property
    def _shaping_settings(self) -> list[str]:
        settings = {
            "provider": self.provider,
            "modelName": self.model_name,
            "modelVersion": self.model_version,
            "endpoint": self.endpoint,
            "temperature": self.temperature,
            "runConfig": effective_config(self.run_config),
            "function": self.function,
            # As text, because the model sees the order of their keys.
            "tools": self.prompt.tools and dumps(self.prompt.plain_tools),
            "outputSchema": self.prompt.output_schema and dumps(self.prompt.output_schema),
            "maxSteps": self.prompt.tools and self.prompt.most_steps,
        }
        return _members(settings)


def _members(values: Mapping[str, Any]) -> list[str]:
    return canonical_members({key: value for key, value in values.items() if value is not None})
