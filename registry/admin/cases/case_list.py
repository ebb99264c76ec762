"""The list of cases, and the routes of their pages."""

import re
from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.helpers import ActionForm
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join

from evaluation.common.errors import InvalidInput
from evaluation.common.phrases import counted
from registry.admin.cases.edit import AddCase, CasePage, EditCase
from registry.admin.cases.importing import ImportCases
from registry.admin.cases.preview import input_excerpt
from registry.admin.shared.lists import ReadOnlyList
from registry.admin.shared.pages import IdConverter
from registry.models import EvaluationCase
from registry.queries.case_lists import search_cases, tags_of, with_tag
from registry.services import selections
from registry.templatetags.workspace import badge

MOST_TAGS_OFFERED = 100

Cases = QuerySet[EvaluationCase]


class TagFilter(admin.SimpleListFilter):
    title = parameter_name = "tag"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterator[tuple[str, str]]:
        cases = EvaluationCase.objects.all()
        if re.fullmatch(IdConverter.regex, workflow := request.GET.get("workflow__id__exact", "")):
            cases = cases.filter(workflow=int(workflow))
        # Django drops a filter with no choices, and would then list every case.
        chosen = [tag] if (tag := self.value()) else []
        return ((tag, tag) for tag in dict.fromkeys(tags_of(cases)[:MOST_TAGS_OFFERED] + chosen))

    def queryset(self, request: HttpRequest, queryset: Cases) -> Cases:
        return with_tag(queryset, tag) if (tag := self.value()) else queryset


class SelectionForm(ActionForm):
    tag = forms.CharField(
        label="Tag:", required=False, widget=forms.TextInput({"dir": "auto", "size": 14})
    )


class CaseAdmin(ReadOnlyList):
    list_display = ("named", "input", "tags", "of_workflow", "checks", "status")
    list_filter = ("workflow", "enabled", TagFilter, "task_type")
    search_fields = ("search_text",)
    search_help_text = 'Searches names and values. Put a "whole phrase" in quotes.'
    prefetch = ("workflow", "revision")
    actions = ("enable", "disable", "add_tag", "remove_tag")
    action_form = SelectionForm
    pages = {
        "add": ("add/", AddCase),
        "import": ("import/", ImportCases),
        "change": ("<id:pk>/change/", CasePage),
        "edit": ("<id:pk>/edit/", EditCase),
    }

    class Media:
        css = {"all": ("registry/authoring.css",)}

    def get_search_results(
        self, request: HttpRequest, queryset: Cases, search_term: str
    ) -> tuple[Cases, bool]:
        if re.fullmatch(f"#{IdConverter.regex}", search_term.strip()):
            return super().get_search_results(request, queryset, search_term)
        return search_cases(queryset, search_term), False

    def get_paginator(self, request: HttpRequest, queryset: Any, per_page: int, *_: Any) -> Any:
        """Counts every case, because "Select all" must say how many it changes."""
        return Paginator(queryset, per_page)

    @admin.display(description="name", ordering="name_key")
    def named(self, case: EvaluationCase) -> str:
        return _own_direction(case.name)

    def input(self, case: EvaluationCase) -> str:
        line = '<div dir="auto"><bdi class="quiet">{}</bdi> {}</div>'
        return format_html_join("", line, input_excerpt(case.current.definition))

    def tags(self, case: EvaluationCase) -> str:
        tags = case.current.definition.tags or ()
        return format_html_join(" ", '<span class="tag" dir="auto">{}</span>', zip(tags))

    @admin.display(description="workflow", ordering="workflow")
    def of_workflow(self, case: EvaluationCase) -> str:
        return _own_direction(case.workflow.name)

    def checks(self, case: EvaluationCase) -> int | str:
        return len(case.current.definition.checks) or "none"

    @admin.display(ordering="enabled")
    def status(self, case: EvaluationCase) -> str:
        return badge("ENABLED" if case.enabled else "DISABLED")

    @admin.action(description="Enable", permissions=["add"])
    def enable(self, request: HttpRequest, cases: Cases) -> None:
        count = selections.enable_cases(cases=cases, enabled=True)
        messages.success(request, f"Enabled {counted(count, 'case')}.")

    @admin.action(description="Disable", permissions=["add"])
    def disable(self, request: HttpRequest, cases: Cases) -> None:
        count = selections.enable_cases(cases=cases, enabled=False)
        messages.success(request, f"Disabled {counted(count, 'case')}.")

    @admin.action(description="Add the tag", permissions=["add"])
    def add_tag(self, request: HttpRequest, cases: Cases) -> None:
        _tag(request, cases, tagged=True)

    @admin.action(description="Remove the tag", permissions=["add"])
    def remove_tag(self, request: HttpRequest, cases: Cases) -> None:
        _tag(request, cases, tagged=False)


def _tag(request: HttpRequest, cases: Cases, *, tagged: bool) -> None:
    tag = request.POST.get("tag", "").strip()
    try:
        count = selections.tag_cases(cases=cases, tag=tag, tagged=tagged)
    except InvalidInput as error:
        messages.error(request, f"Nothing was changed. {error.fields['tag'][0]}")
    else:
        done = f"Added '{tag}' to" if tagged else f"Removed '{tag}' from"
        messages.success(request, f"{done} {counted(count, 'case')}.")


def _own_direction(text: str) -> str:
    return format_html('<div dir="auto">{}</div>', text)
