from django.db import models

from evaluation.cases.case import MAX_NAME_LENGTH
from registry.models.base import OrderedJSONField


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
