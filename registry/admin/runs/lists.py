"""The list of runs, and the routes of their pages."""

from typing import Any

from django.contrib import admin

from registry.admin.runs.actions import Execute, RunCase
from registry.admin.runs.detail import RunPage
from registry.admin.shared.lists import ReadOnlyList, link
from registry.models import EvaluationRun


class RunAdmin(ReadOnlyList):
    list_display = (
        *("__str__", "case", "in_batch", "prompt_version", "model_name"),
        *("state", "score", "created"),
    )
    list_filter = ("workflow", "status", "provider")
    search_fields = ("evaluation_case__name", "model_name")
    sortable_by = ("created",)
    prefetch = ("evaluation_case", "batch", "prompt_version", "result")
    pages = {
        "change": ("<id:pk>/change/", RunPage),
        "start": ("start/", RunCase),
        "execute": ("<id:pk>/execute/", Execute),
    }

    def case(self, run: EvaluationRun) -> str:
        return link(run.evaluation_case)

    @admin.display(description="batch")
    def in_batch(self, run: EvaluationRun) -> str:
        return link(run.batch)

    def score(self, run: EvaluationRun) -> Any:
        return run.result and run.result.score
