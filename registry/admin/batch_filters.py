"""The batch list's filters by verdict, branch and commit."""

from typing import Any

from django.contrib import admin
from django.db.models import Max, QuerySet
from django.http import HttpRequest

from evaluation.common.text import clip
from evaluation.comparison.gate import Verdict
from registry.admin.shared.pages import row_from_query
from registry.models import EvaluationBatch, Workflow
from registry.queries.branches import named
from registry.templatetags.workspace import branch_name, words

BRANCHES_OFFERED = 15


class VerdictFilter(admin.SimpleListFilter):
    title = parameter_name = "verdict"

    def lookups(self, *_: Any) -> list[tuple[str, str]]:
        return [(verdict.value, words(verdict)) for verdict in Verdict]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(verdict=v) if (v := self.value()) else queryset


class BranchFilter(admin.SimpleListFilter):
    """Offers the most recently used branches. Any other is reached by a link or a search."""

    title = parameter_name = "branch"

    def lookups(self, request: HttpRequest, *_: Any) -> list[tuple[str, str]]:
        batches = EvaluationBatch.objects.exclude(branch=None)
        if workflow := row_from_query(request, "workflow__id__exact", Workflow.objects.all()):
            batches = batches.filter(workflow=workflow)
        recent = batches.values("branch").annotate(last=Max("pk")).order_by("-last")
        names = [self.value(), *recent.values_list("branch", flat=True)[:BRANCHES_OFFERED]]
        return [(name, clip(branch_name(name), 40)) for name in dict.fromkeys(names) if name]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(named(v)) if (v := self.value()) else queryset


class CommitFilter(admin.SimpleListFilter):
    """Shows only when a link has named a commit, or its start."""

    title = parameter_name = "commit"

    def lookups(self, *_: Any) -> list[tuple[str, str]]:
        return [(commit, commit[:10])] if (commit := self.value()) else []

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(commit__startswith=self.value() or "")
