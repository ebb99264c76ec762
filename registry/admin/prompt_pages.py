"""Prompt versions: their pages, forms and list. The text of a saved version never changes."""

import re
from functools import cached_property
from typing import Any

from django import forms
from django.contrib import admin, messages

from evaluation.common.specs import fields_of
from evaluation.common.text import clip
from evaluation.experiments.prompt import PROMPT_COLUMNS, OutputFormat, Prompt, PromptMode
from registry.admin.shared.diffs import prompt_diff, whole_prompt
from registry.admin.shared.forms import ServiceForm, Text
from registry.admin.shared.lists import ReadOnlyList
from registry.admin.shared.pages import FormPage, Page, WorkflowFormPage, page_of, row_from_query
from registry.models import PromptStatus, PromptVersion, Workflow
from registry.queries.tools import stray_tools
from registry.services import workflows

CASES_READ = 50
_SAVED_AS: dict[str, str] = {
    PromptMode.CONTROLLED: "Each case's input is added to the text.",
    PromptMode.TEMPLATE: "Its placeholders are filled in from each case.",
    PromptMode.NONE: "It has no text.",
    OutputFormat.JSON: "An answer must be a JSON object.",
    OutputFormat.TEXT: "An answer may be any text.",
}


class PromptPage(Page):
    template = "registry/prompt.html"
    section = "promptversion"
    rows = PromptVersion.objects.select_related("workflow")

    def context(self) -> dict[str, Any]:
        prompt = self.row
        previous = prompt.workflow.prompt_versions.filter(pk__lt=prompt.pk).order_by("pk").last()
        return {
            "title": f"Prompt {prompt}",
            "workflow": prompt.workflow,
            "prompt": prompt,
            "previous": previous,
            "diff": previous and prompt_diff(previous, prompt),
            "text": whole_prompt(prompt),
            "batches": prompt.evaluationbatch_set.order_by("-pk")[:10],
        }


class PromptNotesForm(ServiceForm):
    change_notes = Text(rows=2, required=False, empty_value=None)
    status = forms.ChoiceField(choices=PromptStatus.choices)


class PromptForm(PromptNotesForm):
    spec_fields = list(fields_of(Prompt).values())

    version = forms.CharField()
    prompt_text = Text(
        rows=16,
        code=True,
        strip=False,
        required=False,
        help_text="Write {{question}} where an input goes. Once saved, the text cannot change.",
    )
    prompt_mode = forms.ChoiceField(
        required=False,
        choices=[
            ("", "Automatic: a template if it has a {{field}}, and otherwise controlled"),
            (PromptMode.CONTROLLED.value, "Controlled: a fixed frame adds the case's input"),
            (PromptMode.TEMPLATE.value, "Template: sent as written, with {{field}} filled in"),
            (PromptMode.NONE.value, "No text: for an application, or for whole conversations"),
        ],
    )
    output_format = forms.ChoiceField(
        required=False,
        choices=[
            ("", "Automatic: JSON if the text, a schema or the cases ask for it"),
            (OutputFormat.JSON.value, "A JSON object"),
            (OutputFormat.TEXT.value, "Text"),
        ],
    )
    system_prompt = Text(code=True, strip=False, required=False, empty_value=None)
    own_direction = ("prompt_text", "system_prompt", "change_notes")
    field_order = [
        *("version", "system_prompt", "prompt_text", "prompt_mode", "output_format"),
        *("tools", "output_schema", "max_steps", "system_from"),
    ]


def _typed_mode(fields: dict[str, Any]) -> PromptMode:
    prompt = Prompt(fields["prompt_text"], system=fields["system_prompt"])
    if not prompt.text and (prompt.system or fields["tools"]):
        return PromptMode.NONE
    return PromptMode.TEMPLATE if prompt.unfilled else PromptMode.CONTROLLED


def _typed_format(fields: dict[str, Any], workflow: Workflow) -> OutputFormat:
    said = f"{fields['system_prompt'] or ''} {fields['prompt_text']}"
    cases = workflow.cases.select_related("revision").order_by("-pk")[:CASES_READ]
    asks = fields["output_schema"] or re.search("(?i)(?<![a-z])json(?![a-z])", said)
    if asks or any(case.current.definition.expected_output for case in cases):
        return OutputFormat.JSON
    return OutputFormat.TEXT


class AddPrompt(WorkflowFormPage):
    title = "New prompt version"
    section = "promptversion"
    form_class = PromptForm
    button = "Save version"

    @cached_property
    def source(self) -> PromptVersion | None:
        versions = self.workflow.prompt_versions.order_by("pk")
        return row_from_query(self.request, "from", versions) or versions.last()

    def context(self) -> dict[str, Any]:
        lead = self.source and f"Starts from {self.source.version}."
        return super().context() | {"lead": lead}

    def form_options(self) -> dict[str, Any]:
        last = self.workflow.prompt_versions.order_by("pk").last()
        initial = forms.model_to_dict(self.source, list(PROMPT_COLUMNS)) if self.source else {}
        if initial and initial["prompt_mode"] == _typed_mode(initial):
            del initial["prompt_mode"]  # so that it follows the edits to the text
        return {"initial": initial | {"version": _next_version(last.version) if last else "v1"}}

    def save(self, form: PromptForm) -> str:
        fields = form.cleaned_data
        mode = fields["prompt_mode"] = fields["prompt_mode"] or _typed_mode(fields).value
        kind = fields["output_format"] or _typed_format(fields, self.workflow).value
        fields["output_format"] = kind
        prompt = workflows.create_prompt_version(workflow=self.workflow, **fields)
        messages.success(self.request, f"Saved {prompt}. {_SAVED_AS[mode]} {_SAVED_AS[kind]}")
        if prompt.tools and (strays := stray_tools(self.workflow)):
            messages.warning(self.request, " ".join(strays))
        return page_of(prompt)


def _next_version(version: str) -> str:
    """v9 gives v10. A label with no number to raise, such as a digest, gives ""."""
    counted = re.fullmatch(r"(\D*(?:\d+\.)*)(\d{1,6})", version)
    return f"{counted[1]}{int(counted[2]) + 1:0{len(counted[2])}}" if counted else ""


class EditPrompt(FormPage):
    section = "promptversion"
    form_class = PromptNotesForm
    rows = PromptVersion.objects.select_related("workflow")

    def context(self) -> dict[str, Any]:
        return {"title": f"Notes and status of {self.row}", "workflow": self.row.workflow}

    def form_options(self) -> dict[str, Any]:
        return {"initial": forms.model_to_dict(self.row)}

    def save(self, form: PromptNotesForm) -> str:
        workflows.update_prompt_version(prompt_version=self.row, **form.cleaned_data)
        return page_of(self.row)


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
