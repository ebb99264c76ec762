from functools import cached_property

from django.db import models

from evaluation.cases.case import MAX_NAME_LENGTH, MAX_TASK_TYPE, Case
from registry.models.base import OrderedJSONField, Timestamped
from registry.models.texts import SharedJSONField, Text
from registry.models.workflows import Workflow


class EvaluationCase(Timestamped):
    workflow = models.ForeignKey(Workflow, models.PROTECT, related_name="cases")
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    name_key = models.TextField(editable=False)
    task_type = models.CharField(max_length=MAX_TASK_TYPE)
    enabled = models.BooleanField(default=True)
    # Null only inside the transaction that creates the case and its first revision.
    revision = models.ForeignKey(
        "CaseRevision", models.PROTECT, null=True, editable=False, related_name="+"
    )
    follows_suite = models.BooleanField(
        default=False,
        editable=False,
        help_text="Written by a suite and not edited since, so the suite may update it.",
    )

    class Meta:
        default_permissions = ()
        verbose_name = "case"
        constraints = [
            models.UniqueConstraint(fields=["workflow", "name_key"], name="unique_case_name")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def current(self) -> "CaseRevision":
        assert self.revision is not None
        return self.revision


class CaseRevision(models.Model):
    """What a case said at one time. Identified by content, so an undo returns to the old row."""

    case = models.ForeignKey(
        EvaluationCase, models.PROTECT, related_name="revisions", db_index=False
    )
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    content = SharedJSONField(help_text="The input and the checks, under the API's field names.")
    texts = models.ManyToManyField(Text, editable=False, related_name="revisions")
    digest = models.CharField(max_length=64)
    input_digest = models.CharField(max_length=16)
    checks_digest = models.CharField(max_length=16)
    needs_judge = models.BooleanField(default=False)
    needs_code = models.BooleanField(default=False)
    groups = OrderedJSONField(null=True, help_text="Its tags, metrics and labels, if it has any.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["case", "digest"], name="unique_revision")]

    def __str__(self) -> str:
        return f"{self.name} ({self.digest[:8]})"

    @cached_property
    def definition(self) -> Case:
        """Only its scoring rules are validated again, so a stricter release still reads it."""
        return Case.stored(self.name, self.content)
