"""The list of cases, and the routes of their pages."""

from django.contrib import admin

from registry.admin.cases.detail import CasePage
from registry.admin.cases.edit import AddCase, EditCase
from registry.admin.cases.files import ImportCases
from registry.admin.shared.lists import ReadOnlyList
from registry.models import EvaluationCase
from registry.templatetags.workspace import badge


class CaseAdmin(ReadOnlyList):
    list_display = ("name", "workflow", "task_type", "checks", "status", "created")
    list_filter = ("workflow", "enabled", "task_type")
    search_fields = ("name", "task_type", "revision__content")
    prefetch = ("workflow", "revision")
    pages = {
        "add": ("add/", AddCase),
        "import": ("import/", ImportCases),
        "change": ("<id:pk>/change/", CasePage),
        "edit": ("<id:pk>/edit/", EditCase),
    }

    def checks(self, case: EvaluationCase) -> int | str:
        return len(case.current.definition.checks) or "none"

    @admin.display(ordering="enabled")
    def status(self, case: EvaluationCase) -> str:
        return badge("ENABLED" if case.enabled else "DISABLED")
