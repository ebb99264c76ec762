from functools import cached_property
from typing import Any

from django.db import models

from evaluation.common.specs import camel
from evaluation.experiments.prompt import (
    MAX_STEPS,
    PROMPT_COLUMNS,
    OutputFormat,
    Prompt,
    PromptMode,
)
from evaluation.experiments.settings import MAX_NAME, MAX_VERSION
from registry.models.base import OrderedJSONField, Timestamped, between


class WorkflowStatus(models.TextChoices):
    ACTIVE = "ACTIVE"
    ARCHIVED = "ARCHIVED"


class PromptStatus(models.TextChoices):
    DRAFT = "DRAFT"
    ACTIVE = "ACTIVE"
    DEPRECATED = "DEPRECATED"


class Workflow(Timestamped):
    name = models.CharField(max_length=MAX_NAME)
    # Folded in Python: SQLite's LOWER() knows only ASCII.
    name_key = models.TextField(unique=True, editable=False)
    description = models.CharField(max_length=1000, null=True, blank=True)
    status = models.CharField(max_length=20, choices=WorkflowStatus, default=WorkflowStatus.ACTIVE)
    main_branch = models.CharField(
        max_length=300,
        null=True,
        blank=True,
        help_text="The branch that the overview leads with, if it is neither main nor master.",
    )
    other_tools = OrderedJSONField(
        null=True, blank=True, help_text="The names of tools that no prompt lists."
    )
    import_choices = OrderedJSONField(
        null=True, editable=False, help_text="What was chosen for each header in earlier imports."
    )

    class Meta:
        default_permissions = ()
        # These four cover the whole registry, in the API and the admin alike.
        permissions = [
            ("read", "Can read the registry"),
            ("edit", "Can write and run"),
            ("review", "Can record results"),
            ("approve", "Can approve baselines"),
        ]

    def __str__(self) -> str:
        return self.name


class PromptVersion(Timestamped):
    DEMANDS = ("output_format", "tools", "output_schema")

    workflow = models.ForeignKey(Workflow, models.PROTECT, related_name="prompt_versions")
    version = models.CharField(max_length=MAX_VERSION)
    version_key = models.TextField(editable=False)
    prompt_text = models.TextField(blank=True)
    prompt_mode = models.CharField(
        max_length=20,
        choices=[(mode.value, mode.capitalize()) for mode in PromptMode],
        default=PromptMode.CONTROLLED.value,
        help_text="CONTROLLED frames the text and the input. TEMPLATE only fills {{fields}}. "
        "NONE has no text.",
    )
    system_prompt = models.TextField(null=True, blank=True)
    output_format = models.CharField(
        max_length=20,
        choices=[(kind.value, kind.value) for kind in OutputFormat],
        default=OutputFormat.JSON.value,
    )
    tools = OrderedJSONField(null=True, blank=True)
    output_schema = OrderedJSONField(null=True, blank=True)
    max_steps = models.PositiveSmallIntegerField(
        null=True, blank=True, validators=between(1, MAX_STEPS)
    )
    system_from = models.CharField(max_length=20, null=True, blank=True)
    change_notes = models.CharField(max_length=1000, null=True, blank=True)
    status = models.CharField(max_length=20, choices=PromptStatus, default=PromptStatus.DRAFT)

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["workflow", "version_key"], name="unique_version")
        ]

    def __str__(self) -> str:
        return self.version

    @cached_property
    def prompt(self) -> Prompt:
        return Prompt.of({camel(name): getattr(self, name) for name in PROMPT_COLUMNS})

    @cached_property
    def demands(self) -> Prompt:
        """The part of the prompt that scoring reads, so that a query can leave out the texts."""
        return Prompt.of({camel(name): getattr(self, name) for name in self.DEMANDS})

    def as_fields(self) -> dict[str, Any]:
        """What the model is sent, and its label, under the API's names and without defaults."""
        return {"version": self.version, **self.prompt.as_fields()}
