"""Workflows and their prompt versions."""

from typing import Any

from django.db import transaction

from evaluation.cases.case import name_key
from evaluation.common.errors import InvalidInput
from evaluation.common.specs import camel
from evaluation.experiments.prompt import (
    PROMPT_COLUMNS,
    OutputFormat,
    Prompt,
    PromptMode,
    default_format,
    derived_version,
)
from registry.errors import Duplicate
from registry.models import PromptVersion, Workflow
from registry.services.validation import save_unique, validate

PROMPT_FIELDS_THAT_CHANGE = ("status", "change_notes")


def create_workflow(**fields: Any) -> Workflow:
    return _save_workflow(Workflow(**fields))


def ensure_workflow(*, name: str) -> Workflow:
    named = Workflow.objects.filter(name_key=name_key(name.strip()))
    try:
        validate(Workflow(name=name))
        return named.first() or create_workflow(name=name)
    except Duplicate:
        return named.get()


@transaction.atomic
def update_workflow(*, workflow: Workflow, **changes: Any) -> Workflow:
    workflow = Workflow.objects.select_for_update(no_key=True).get(pk=workflow.pk)
    for name, value in changes.items():
        setattr(workflow, name, value)
    return _save_workflow(workflow)


@transaction.atomic
def remember_import_choices(*, workflow: Workflow, choices: dict[str, Any]) -> None:
    row = Workflow.objects.filter(pk=workflow.pk)
    known = row.select_for_update(no_key=True).get().import_choices or {}
    row.update(import_choices=known | choices)


@transaction.atomic
def add_other_tools(*, workflow: Workflow, names: list[str]) -> None:
    workflow = Workflow.objects.select_for_update(no_key=True).get(pk=workflow.pk)
    workflow.other_tools = [*(workflow.other_tools or ()), *names]
    _save_workflow(workflow)


def _save_workflow(workflow: Workflow) -> Workflow:
    workflow.name = workflow.name.strip()
    workflow.main_branch = (workflow.main_branch or "").strip() or None
    workflow.name_key = name_key(workflow.name)
    workflow.other_tools = list(dict.fromkeys(workflow.other_tools or ())) or None
    validate(workflow)
    save_unique(workflow, field="name", message=f"A workflow named '{workflow.name}' exists.")
    return workflow


def create_prompt_version(*, workflow: Workflow, **fields: Any) -> PromptVersion:
    shape = {"tools": fields.get("tools"), "schema": fields.get("output_schema")}
    fields.setdefault(
        "output_format", default_format(mode=fields.get("prompt_mode"), **shape).value
    )
    prompt = PromptVersion(workflow=workflow, **fields)
    prompt.version = prompt.version.strip()
    prompt.version_key = name_key(prompt.version)
    _validate_prompt(prompt)
    save_unique(
        prompt, field="version", message=f"Version '{prompt.version}' exists in this workflow."
    )
    return prompt


def store_prompt(*, workflow: Workflow, version: str, prompt: Prompt) -> PromptVersion:
    """Returns the version of that name, and makes it from `prompt` if there is none."""
    fields = {"outputFormat": str(prompt.output_format)} | prompt.as_fields()
    columns = {name: fields[camel(name)] for name in PROMPT_COLUMNS if camel(name) in fields}
    named = workflow.prompt_versions.filter(version_key=name_key(version))
    try:
        return named.first() or create_prompt_version(workflow=workflow, version=version, **columns)
    except Duplicate:
        return named.get()


def ensure_no_prompt(*, workflow: Workflow) -> PromptVersion:
    """Returns the empty prompt version, which a suite with no prompt also gets."""
    prompt = Prompt("", PromptMode.NONE, output_format=OutputFormat.TEXT)
    return store_prompt(
        workflow=workflow, version=derived_version(prompt.as_fields()), prompt=prompt
    )


@transaction.atomic
def update_prompt_version(*, prompt_version: PromptVersion, **changes: Any) -> PromptVersion:
    prompt = PromptVersion.objects.select_for_update(no_key=True).get(pk=prompt_version.pk)
    faults = {
        camel(name): ["This cannot change, because runs depend on it. Create a new version."]
        for name, value in changes.items()
        if name not in PROMPT_FIELDS_THAT_CHANGE and value != getattr(prompt, name)
    }
    if faults:
        raise InvalidInput(faults)
    for name, value in changes.items():
        setattr(prompt, name, value)
    validate(prompt)
    prompt.save()
    return prompt


def _validate_prompt(prompt: PromptVersion) -> None:
    prompt.system_prompt = prompt.system_prompt or None
    prompt.tools, prompt.output_schema = prompt.tools or None, prompt.output_schema or None
    validate(prompt, Prompt.faults({camel(name): getattr(prompt, name) for name in PROMPT_COLUMNS}))
