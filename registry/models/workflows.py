from functools import cached_property

from django.db import models

from evaluation.experiments.prompt import OutputFormat, Prompt, PromptMode
from evaluation.experiments.validation import MAX_NAME, MAX_VERSION
from registry.models.base import Timestamped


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
    workflow = models.ForeignKey(Workflow, models.PROTECT, related_name="prompt_versions")
    version = models.CharField(max_length=MAX_VERSION)
    version_key = models.TextField(editable=False)
    prompt_text = models.TextField()
    prompt_mode = models.CharField(
        max_length=20,
        choices=[(mode.value, mode.capitalize()) for mode in PromptMode],
        default=PromptMode.CONTROLLED.value,
        help_text="CONTROLLED frames the text and the input. TEMPLATE only fills {{fields}}.",
    )
    system_prompt = models.TextField(null=True, blank=True)
    output_format = models.CharField(
        max_length=20,
        choices=[(kind.value, kind.value) for kind in OutputFormat],
        default=OutputFormat.JSON.value,
    )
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
        mode, output_format = PromptMode(self.prompt_mode), OutputFormat(self.output_format)
        return Prompt(self.prompt_text, mode, self.system_prompt or None, output_format)

    def as_fields(self) -> dict[str, str]:
        """What the model is sent, and its label, under the API's names and without defaults."""
        return {"version": self.version, **self.prompt.as_fields()}
