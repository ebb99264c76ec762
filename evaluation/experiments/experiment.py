"""A prompt on a model with its settings."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Self

from evaluation.cases.case import Case
from evaluation.common.digests import short_digest
from evaluation.common.jsontext import dumps
from evaluation.common.specs import Faults, about, fields_of, not_blank
from evaluation.common.values import canonical_members, canonical_object
from evaluation.experiments.prompt import OutputFormat, Prompt, SystemFrom, Turns
from evaluation.experiments.settings import (
    AUTO,
    AUTO_BY_DEFAULT,
    MANUAL,
    MAX_NAME,
    MAX_REPEATS,
    MAX_VERSION,
    Concurrency,
    Settings,
    judge_version,
    stored_judge,
    user_version,
    without_redacted_version,
)
from evaluation.experiments.thresholds import limit_latency
from providers import APPLICATIONS, ModelSettings, Request, effective_config, without_secrets

Version = Annotated[
    str,
    about(
        "The prompt's label. One that is stored with other text is refused. By default it is a "
        "digest of the prompt.",
        rule=not_blank,
        max_length=MAX_VERSION,
    ),
]

# A report has these elsewhere, or not at all.
_NOT_OF_THE_MODEL = {
    *fields_of(Prompt),
    "version",
    "concurrency",
    "judgeConcurrency",
    "repeats",
    "thresholds",
    "stoppingRule",
}
_OTHER_MODELS = ("judge", "userModel")


class Experiment(Settings, frozen=True, kw_only=True):
    """In JSON, the prompt's fields stand beside the others."""

    prompt: Prompt = Prompt()
    version: Version
    repeats: Annotated[int, about("How often each case is asked.", ge=1, le=MAX_REPEATS)] = 1
    detected_model_version: Annotated[
        str | None,
        about(
            "What the server said of the model's weights, if the user gave no version.",
            max_length=MAX_NAME,
        ),
    ] = None
    stopping_rule: Annotated[
        dict[str, Any] | None,
        about("What `repeats: auto` is held to. `repeats` is then 1, and the rule asks for more."),
    ] = None
    judge_concurrency: Annotated[
        Concurrency | None, about("The judge's `concurrency`, where it is not the model's.")
    ] = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        return super().of({**given, "prompt": given})

    @classmethod
    def faults(cls, given: Mapping[str, Any]) -> Faults:
        of_prompt = {key: given[key] for key in fields_of(Prompt) if key in given}
        others = {key: value for key, value in given.items() if key not in of_prompt}
        return super().faults(others) | Prompt.faults(of_prompt)

    def check(self) -> None:
        """Raises InvalidInput with every fault of an experiment that was put together in code."""
        fields = super().as_fields()
        self.from_fields(fields.pop("prompt") | fields)

    def as_fields(self) -> dict[str, Any]:
        """The fields that may be stored, so with no value of a key such as apiKey."""
        fields = super().as_fields()
        others = {key: stored_judge(fields[key]) for key in _OTHER_MODELS if key in fields}
        return fields.pop("prompt") | without_secrets(fields) | others

    def prompt_fields(self) -> dict[str, Any]:
        return {"version": self.version, **self.prompt.as_fields()}

    def model_fields(self) -> dict[str, Any]:
        """The settings that a report shows under `model`."""
        fields = self.as_fields()
        fields |= {k: without_redacted_version(fields[k]) for k in _OTHER_MODELS if k in fields}
        return {key: value for key, value in fields.items() if key not in _NOT_OF_THE_MODEL}

    def asking_as(self, earlier: "Experiment") -> "Experiment":
        """Takes an earlier experiment's prompt and model, and keeps its own way of scoring."""
        limits = self.thresholds
        if self.lacks_timing_in(earlier):  # A limit would vouch for the earlier answers' times.
            limits = [each for each in limits or () if not limit_latency([each])] or None
        own = {"judge": self.judge, "pairwise": self.pairwise, "thresholds": limits}
        return earlier.replace(**own, user_model=self.user_model).paced_like(self)

    def paced_like(self, other: "Experiment") -> "Experiment":
        return self.replace(
            concurrency=other.concurrency, judge_concurrency=other.judge_concurrency
        )

    def paced_by_provider(self) -> "Experiment":
        """What a suite gets if it names no `concurrency`. The judge goes by its own provider."""
        model, judge = (
            AUTO if each.provider in AUTO_BY_DEFAULT else 1 for each in (self, self.judge or self)
        )
        return self.replace(concurrency=model, judge_concurrency=None if judge == model else judge)

    @property
    def model_concurrency(self) -> Concurrency:
        """No reply says how long it was queued, so `auto` queues none whose time is gated."""
        is_timed = limit_latency(self.thresholds)
        return 1 if is_timed and self.concurrency == AUTO else self.concurrency

    def lacks_timing_in(self, earlier: "Experiment") -> bool:
        """Whether this one limits latency, and the earlier one's calls may have queued."""
        is_new = limit_latency(self.thresholds) and not limit_latency(earlier.thresholds)
        return is_new and self.concurrency == AUTO

    def asks_like(self, other: "Experiment") -> bool:
        """Whether the two would send the same request for the same case."""
        # The shaping settings hold `systemFrom`, wherever it changes a request.
        own, others = (each.prompt.replace(system_from=None) for each in (self, other))
        return (own, self._shaping_settings) == (others, other._shaping_settings)

    def answered_by(self, model_versions: Sequence[str]) -> "Experiment":
        """Records the version that gave the answers, or none if several did."""
        if self.model_version or not model_versions:
            return self
        version = model_versions[0] if len(model_versions) == 1 else None
        return self.replace(detected_model_version=version)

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
    def judge_settings(self) -> ModelSettings:
        assert self.judge is not None
        return self.judge.model_settings

    @cached_property
    def judge_version(self) -> str:
        return judge_version(self.judge.as_fields() if self.judge else None)

    @cached_property
    def user_version(self) -> str:
        return user_version(self.user_model.as_fields() if self.user_model else None)

    def request(self, case: Case, repeat: int = 0) -> Request:
        """Raises InvalidInput when the case lacks a field that the prompt names."""
        prompt, system = self.prompt.render_case(case)
        json_output = self.prompt.output_format is OutputFormat.JSON
        messages: Turns = case.messages or ()
        if messages and not self.calls_application:
            system = system if self.prompt.keeps_system(messages) else None
            messages = self.prompt.kept_turns(messages)
        more = messages, self.prompt.for_case(case).plain_tools, self.prompt.output_schema
        files: dict[str, Any] = {"attachments": case.own_attachments, "files": case.files}
        return Request(prompt, system, json_output, case.input_payload, repeat, *more, **files)

    def request_digest(self, case: Case, request: Request) -> str:
        """Covers all that can shape an answer. Committed answers hold it, so keep it stable."""
        shaping = {
            "prompt": request.prompt,
            "system": request.system,
            "text": None if request.json_output else True,
            "input": case.input_digest,
            "repeat": request.repeat,
            "user": self.user_version if case.user else None,
            "stepsWithOwnTools": self.prompt.most_steps if case.tools else None,
        }
        return short_digest(canonical_object(_members(shaping) + self._shaping_settings))

    @cached_property
    def _shaping_settings(self) -> list[str]:
        system_from = self.prompt.system_from
        settings = {
            "provider": self.provider,
            "modelName": self.model_name,
            "modelVersion": self.model_version,
            "endpoint": self.endpoint,
            "temperature": self.temperature,
            "runConfig": effective_config(self.run_config),
            "function": self.function,
            "command": self.command,
            "observe": self.observe,
            # As text, because the model sees the order of their keys.
            "tools": self.prompt.tools and dumps(self.prompt.plain_tools),
            "outputSchema": self.prompt.output_schema and dumps(self.prompt.output_schema),
            "maxSteps": self.prompt.tools and self.prompt.most_steps,
            "systemFrom": None if system_from in (None, SystemFrom.BOTH) else str(system_from),
        }
        return _members(settings)


def _members(values: Mapping[str, Any]) -> list[str]:
    return canonical_members({key: value for key, value in values.items() if value is not None})
