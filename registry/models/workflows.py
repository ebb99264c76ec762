from django.db import models

from registry.models.base import Timestamped


class WorkflowStatus(models.TextChoices):
    ACTIVE = "ACTIVE"
    ARCHIVED = "ARCHIVED"


class PromptStatus(models.TextChoices):
    DRAFT = "DRAFT"
    ACTIVE = "ACTIVE"
    DEPRECATED = "DEPRECATED"


class Workflow(Timestamped):
    name = models.CharField(max_length=120)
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
    version = models.CharField(max_length=50)
    version_key = models.TextField(editable=False)
    prompt_text = models.TextField()
    change_notes = models.CharField(max_length=1000, null=True, blank=True)
    status = models.CharField(max_length=20, choices=PromptStatus, default=PromptStatus.DRAFT)

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["workflow", "version_key"], name="unique_version")
        ]

    def __str__(self) -> str:
        return self.version

    def as_fields(self) -> dict[str, str]:
        """What the model is sent, and its label, under the API's field names."""
        return {"version": self.version, "promptText": self.prompt_text}
