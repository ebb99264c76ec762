from functools import cached_property
from typing import Any

from django.db import models

from evaluation.experiments.experiment import Experiment
from evaluation.experiments.judge_settings import DEFAULT_PROVIDER, judge_version
from evaluation.experiments.validation import MAX_NAME, MAX_TEMPERATURE, PROVIDERS
from registry.models.base import Leased, OrderedJSONField, Timestamped, between
from registry.models.workflows import PromptVersion, Workflow


def provider_choices() -> list[tuple[str, str]]:
    """A callable, so that a new provider needs no migration."""
    return [(name, name) for name in PROVIDERS]


class ExperimentRow(Timestamped, Leased):
    """A prompt version on a model with its settings: what runs and batches have in common."""

    SETTINGS = (
        *("provider", "model_name", "model_version", "endpoint", "temperature", "run_config"),
        *("judge", "function"),
    )
    EXPERIMENT_FIELDS: tuple[str, ...] = (*SETTINGS, "detected_model_version")
    """The columns that an `Experiment` has under the same names."""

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
    temperature = models.FloatField(null=True, blank=True, validators=between(0, MAX_TEMPERATURE))
    run_config = OrderedJSONField(null=True, blank=True)
    judge = OrderedJSONField(
        null=True, blank=True, help_text="The provider and modelName that decide judge checks."
    )
    started_at = models.DateTimeField(null=True, editable=False)
    completed_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        abstract = True

    @property
    def known_model_version(self) -> str | None:
        return self.model_version or self.detected_model_version

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.SETTINGS}

    @property
    def experiment(self) -> Experiment:
        values = {name: getattr(self, name) for name in self.EXPERIMENT_FIELDS}
        return Experiment(self.prompt_version.prompt, self.prompt_version.version, **values)

    @cached_property
    def judge_version(self) -> str:
        return judge_version(self.judge)
