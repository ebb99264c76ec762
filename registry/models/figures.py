from django.db import models

from evaluation.comparison.trend import MAX_NAME
from registry.models.base import OrderedJSONField
from registry.models.batches import EvaluationBatch


class BatchReading(models.Model):
    """What a trend needs to know of an ended batch's results. It is stored with the verdict."""

    batch = models.OneToOneField(EvaluationBatch, models.PROTECT, related_name="reading")
    ruleset_version = models.CharField(max_length=20, help_text="What scored the results.")
    fault = models.TextField(help_text="Why it has no figures, in words that follow 'the run'.")
    reply_models = OrderedJSONField(help_text="The models that the live replies named.")
    model_versions = OrderedJSONField(help_text="The versions of the weights that answered.")
    replayed = models.BooleanField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Reading of batch {self.batch_id}"


class BatchFigure(models.Model):
    """One `Figure` of an ended batch. A figure that is unknown has no row."""

    batch = models.ForeignKey(
        EvaluationBatch, models.PROTECT, related_name="figures", db_index=False
    )
    kind = models.CharField(max_length=20)
    name = models.CharField(max_length=MAX_NAME)
    value = models.FloatField()
    members = models.BigIntegerField()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["batch", "kind", "name"], name="unique_batch_figure")
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.name} of batch {self.batch_id}"
