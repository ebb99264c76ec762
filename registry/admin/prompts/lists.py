"""The list of prompt versions, and the routes of their pages."""

from django.contrib import admin

from evaluation.common.text import clip
from registry.admin.prompts.detail import PromptPage
from registry.admin.prompts.edit import AddPrompt, EditPrompt
from registry.admin.shared.lists import ReadOnlyList
from registry.models import PromptVersion


class PromptAdmin(ReadOnlyList):
    list_display = ("version", "workflow", "state", "notes", "created")
    list_filter = ("workflow", "status")
    search_fields = ("version", "prompt_text", "change_notes")
    prefetch = ("workflow",)
    pages = {
        "add": ("add/", AddPrompt),
        "change": ("<id:pk>/change/", PromptPage),
        "edit": ("<id:pk>/edit/", EditPrompt),
    }

    @admin.display(description="change notes")
    def notes(self, prompt: PromptVersion) -> str:
        return clip(prompt.change_notes or "", 80)
