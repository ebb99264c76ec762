from functools import cache, cached_property
from typing import Any

from django.db import models

from evaluation.common.specs import Spec, camel
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.settings import (
    DEFAULT_PROVIDER,
    MAX_NAME,
    MAX_TEMPERATURE,
    PROVIDERS,
    Settings,
    judge_version,
    user_version,
)
from providers import CODE_PROVIDERS
from registry.models.base import Leased, OrderedJSONField, Timestamped, between
from registry.models.workflows import PromptVersion, Workflow


def provider_choices() -> list[tuple[str, str]]:
    """The choices come from a function, so that a new provider needs no migration."""
    return [(name, name) for name in PROVIDERS]


class ExperimentRow(Timestamped, Leased):
    """A prompt version on a model with its settings: what runs and batches have in common.

    A column that is named after a field of `Experiment` holds that field.
    """

    workflow = models.ForeignKey(Workflow, models.PROTECT)
    prompt_version = models.ForeignKey(PromptVersion, models.PROTECT)
    provider = models.CharField(max_length=30, choices=provider_choices, default=DEFAULT_PROVIDER)
    model_name = models.CharField(max_length=MAX_NAME)
    model_version = models.CharField(max_length=MAX_NAME, null=True, blank=True)
    # Kept apart from what the user gave, because a tag can move before the next execution.
    detected_model_version = models.CharField(max_length=MAX_NAME, null=True, editable=False)
    endpoint = models.CharField(
        max_length=64,
        null=True,
        blank=True,
        help_text="The name of an endpoint in the server's environment.",
    )
    function = models.TextField(
        null=True,
        blank=True,
        help_text="What a suite's PYTHON provider called. It is never run here.",
    )
    command = OrderedJSONField(
        null=True,
        blank=True,
        help_text="What a suite's COMMAND provider started. It is never run here.",
    )
    observe = models.BooleanField(
        null=True, blank=True, help_text="Whether a suite observed its function or its command."
    )
    temperature = models.FloatField(null=True, blank=True, validators=between(0, MAX_TEMPERATURE))
    run_config = OrderedJSONField(null=True, blank=True)
    judge = OrderedJSONField(
        null=True, blank=True, help_text="The provider and modelName that decide judge checks."
    )
    user_model = OrderedJSONField(
        null=True, blank=True, help_text="The provider and modelName that play simulated users."
    )
    started_at = models.DateTimeField(null=True, editable=False)
    completed_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        abstract = True

    @property
    def runs_code(self) -> bool:
        return self.provider in CODE_PROVIDERS

    @property
    def known_model_version(self) -> str | None:
        return self.model_version or self.detected_model_version

    @classmethod
    @cache
    def columns_of(cls, spec: type[Spec]) -> list[str]:
        return [field.name for field in cls._meta.fields if field.name in spec.__struct_fields__]

    @classmethod
    def values_of(cls, experiment: Experiment) -> dict[str, Any]:
        """The values of this model's columns for an experiment."""
        fields = experiment.as_fields()
        return {n: fields[camel(n)] for n in cls.columns_of(Experiment) if camel(n) in fields}

    def fields_of(self, spec: type[Spec]) -> dict[str, Any]:
        return {camel(name): getattr(self, name) for name in self.columns_of(spec)}

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.columns_of(Settings)}

    @property
    def run_settings(self) -> dict[str, Any]:
        """Leaves out the settings that only a batch has."""
        return {name: getattr(self, name) for name in ExperimentRow.columns_of(Settings)}

    @property
    def experiment(self) -> Experiment:
        return Experiment.of(self.prompt_version.as_fields() | self.fields_of(Experiment))

    @cached_property
    def judge_version(self) -> str:
        return judge_version(self.judge)

    @cached_property
    def user_version(self) -> str:
        return user_version(self.user_model)
