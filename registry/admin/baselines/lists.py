"""The list of approvals."""

from django.contrib import admin
from django.utils.html import format_html

from evaluation.common.text import clip
from registry.admin.baselines.retire import Retire
from registry.admin.shared.lists import ReadOnlyList, link
from registry.models import Baseline
from registry.templatetags.workspace import when


class BaselineAdmin(ReadOnlyList):
    list_display = (
        *("name", "workflow", "of_batch", "score", "gate"),
        *("approved_by", "why", "created", "retired"),
    )
    list_filter = ("workflow",)
    search_fields = ("name", "note", "approved_by__username")
    prefetch = ("workflow", "batch", "approved_by")
    pages = {"retire": ("<id:pk>/retire/", Retire)}

    @admin.display(description="batch")
    def of_batch(self, baseline: Baseline) -> str:
        return link(baseline.batch)

    def score(self, baseline: Baseline) -> str:
        return f"{baseline.totals['averageScore']:.2f}"

    @admin.display(description="note")
    def why(self, baseline: Baseline) -> str:
        return format_html('<span dir="auto">{}</span>', clip(baseline.note or "", 80))

    def retired(self, baseline: Baseline) -> str:
        return when(baseline.retired_at)
