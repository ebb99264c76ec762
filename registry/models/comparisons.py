import zlib
from functools import cached_property
from typing import Any

import msgspec
from django.db import models

from registry.models.base import OrderedJSONField
from registry.models.baselines import Baseline, Snapshot
from registry.models.batches import EvaluationBatch
from registry.models.findings import Findings


class StoredComparison(models.Model):
    """A batch against one baseline that it was held to. Ids give the order, worst verdict first."""

    batch = models.ForeignKey(EvaluationBatch, models.PROTECT, related_name="comparisons")
    baseline = models.ForeignKey(Baseline, models.PROTECT, null=True, related_name="+")
    snapshot = models.ForeignKey(Snapshot, models.PROTECT, null=True, related_name="+")
    gate = models.CharField(max_length=20)
    alpha = models.FloatField()
    verdict = models.CharField(max_length=10)
    findings = OrderedJSONField()

    class Meta:
        default_permissions = ()
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"Batch {self.batch_id} against {self.baseline or self.snapshot}"

    @cached_property
    def found(self) -> Findings:
        return msgspec.convert(self.findings, Findings)


class ComparisonPart(models.Model):
    """A piece of a comparison's long lists, so that a page reads only the piece that it shows."""

    QUEUE = -1
    """The number of the part that has the runs to review. Parts of the cases count from 0."""

    comparison = models.ForeignKey(
        StoredComparison, models.PROTECT, related_name="parts", db_index=False
    )
    number = models.IntegerField()
    packed = models.BinaryField(help_text="JSON, compressed with zlib.")

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["comparison", "number"], name="unique_comparison_part")
        ]

    def __str__(self) -> str:
        return f"Part {self.number} of comparison {self.comparison_id}"

    @classmethod
    def of(cls, number: int, value: Any) -> "ComparisonPart":
        return cls(number=number, packed=zlib.compress(msgspec.json.encode(value)))

    def read(self, shape: Any) -> Any:
        return msgspec.json.decode(zlib.decompress(self.packed), type=shape)
