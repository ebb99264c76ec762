"""The list of runs, and the routes of their pages."""

from typing import Any

from django.contrib import admin
from django.db.models import Prefetch
from django.template.loader import render_to_string

from registry.admin.runs.actions import Execute, RescoreRun, RunCase
from registry.admin.runs.detail import RunPage
from registry.admin.shared.lists import ReadOnlyList, link
from registry.models import EvaluationRun, Result


class RunAdmin(ReadOnlyList):
    list_display = (
        *("__str__", "case", "in_batch", "prompt_version", "model_name"),
        *("state", "score", "review", "created"),
    )
    list_filter = ("workflow", "status", "provider")
    search_fields = ("evaluation_case__name", "model_name")
    sortable_by = ("created",)
    prefetch: tuple[Any, ...] = (
        *("evaluation_case", "batch", "prompt_version"),
        Prefetch("result", Result.objects.select_related("author")),
    )
    pages = {
        "change": ("<id:pk>/change/", RunPage),
        "start": ("start/", RunCase),
        "execute": ("<id:pk>/execute/", Execute),
        "rescore": ("<id:pk>/rescore/", RescoreRun),
    }

    def case(self, run: EvaluationRun) -> str:
        return link(run.evaluation_case)

    @admin.display(description="batch")
    def in_batch(self, run: EvaluationRun) -> str:
        return link(run.batch)

    def score(self, run: EvaluationRun) -> Any:
        return run.result and run.result.score

    def review(self, run: EvaluationRun) -> str:
        return render_to_string("registry/parts/review.html", {"run": run})
