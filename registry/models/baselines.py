from django.conf import settings
from django.db import models

from evaluation.cases.case import MAX_NAME_LENGTH
from evaluation.comparison.gate import DEFAULT_ALPHA, Gate
from registry.models.base import OrderedJSONField, Timestamped
from registry.models.batches import EvaluationBatch
from registry.models.workflows import Workflow


class Baseline(Timestamped):
    """One approval. The latest row with a name is that name's baseline, unless it is retired."""

    workflow = models.ForeignKey(Workflow, models.PROTECT, related_name="baselines")
    name = models.CharField(max_length=100)
    batch = models.ForeignKey(EvaluationBatch, models.PROTECT, related_name="baselines")
    note = models.CharField(max_length=2000, null=True, blank=True)
    approved_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, editable=False, related_name="+"
    )
    # Results never change and their ids only grow, so one id freezes them all.
    last_result_id = models.BigIntegerField(editable=False)
    totals = OrderedJSONField(editable=False)
    gate = models.CharField(
        max_length=20,
        choices=[(gate.value, gate.capitalize()) for gate in Gate],
        default=Gate.STRICT.value,
        help_text="The gate that the admin holds candidates to.",
    )
    alpha = models.FloatField(
        default=DEFAULT_ALPHA, help_text="The significant gate's rate of false alarms."
    )
    retired_at = models.DateTimeField(null=True, editable=False)
    retired_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, editable=False, related_name="+"
    )

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class Snapshot(models.Model):
    """A repository's baseline, as it came with a push. It is no batch and no approval.

    It never changes, so the batches that came with the same one share the row.
    """

    digest = models.CharField(max_length=64, unique=True, help_text="Of all that was sent.")
    header = OrderedJSONField(help_text="Its report's.")
    notes = OrderedJSONField(help_text="What a comparison must say about its results.")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.header['name']} in the repository"


class SnapshotCase(models.Model):
    snapshot = models.ForeignKey(Snapshot, models.PROTECT, related_name="cases", db_index=False)
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    line = OrderedJSONField(help_text="The case's line in the report.")
    runs = OrderedJSONField(help_text="Its lines in the answers file, if there was one.")

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["snapshot", "name"], name="unique_snapshot_case")
        ]

    def __str__(self) -> str:
        return self.name
