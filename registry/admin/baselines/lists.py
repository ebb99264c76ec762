"""The list of approvals."""

from django.contrib import admin

from evaluation.common.text import clip
from registry.admin.shared.lists import ReadOnlyList, link
from registry.models import Baseline


class BaselineAdmin(ReadOnlyList):
    list_display = ("name", "workflow", "of_batch", "score", "approved_by", "why", "created")
    list_filter = ("workflow",)
    search_fields = ("name", "note", "approved_by__username")
    prefetch = ("workflow", "batch", "approved_by")

    @admin.display(description="batch")
    def of_batch(self, baseline: Baseline) -> str:
        return link(baseline.batch)

    def score(self, baseline: Baseline) -> str:
        return f"{baseline.totals['averageScore']:.2f}"

    @admin.display(description="note")
    def why(self, baseline: Baseline) -> str:
        return clip(baseline.note or "", 80)
