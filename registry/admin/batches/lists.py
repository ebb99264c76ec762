"""The list of batches, and the routes of their pages."""

from typing import Any

from django.contrib import admin

from registry.admin.baselines.approve import Approve
from registry.admin.batches.actions import Cancel, Rescore, Retry, StartBatch, TopUp
from registry.admin.batches.detail import BatchPage, Progress
from registry.admin.shared.lists import ReadOnlyList
from registry.models import EvaluationBatch


class BatchAdmin(ReadOnlyList):
    list_display = (
        *("__str__", "workflow", "prompt_version", "model_name"),
        *("state", "passed", "score", "latency", "cost", "created"),
    )
    list_filter = ("workflow", "status", "provider")
    search_fields = ("model_name", "prompt_version__version", "workflow__name")
    prefetch = ("workflow", "prompt_version")
    pages = {
        "add": ("add/", StartBatch),
        "change": ("<id:pk>/change/", BatchPage),
        "progress": ("<id:pk>/progress/", Progress),
        "cancel": ("<id:pk>/cancel/", Cancel),
        "retry": ("<id:pk>/retry/", Retry),
        "top_up": ("<id:pk>/top-up/", TopUp),
        "rescore": ("<id:pk>/rescore/", Rescore),
        "approve": ("<id:pk>/approve/", Approve),
    }

    @admin.display(description="runs passed")
    def passed(self, batch: EvaluationBatch) -> str:
        return f"{batch.passed_runs:,} of {batch.total_runs:,}"

    @admin.display(description="score")
    def score(self, batch: EvaluationBatch) -> Any:
        return f"{batch.errored_runs:,} errored" if batch.errored_runs else batch.average_score

    @admin.display(description="latency p50")
    def latency(self, batch: EvaluationBatch) -> str | None:
        return batch.known_usage.rows().get("Latency p50")

    def cost(self, batch: EvaluationBatch) -> str | None:
        return batch.known_usage.rows().get("Cost")
