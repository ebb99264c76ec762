"""One case at a time. Fields carry the API's names, as they do in case files."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction

from evaluation.cases.case import FIELDS, Case, name_key
from evaluation.checks import Python
from evaluation.common.digests import digest
from evaluation.common.errors import InvalidInput
from registry.models import CaseRevision, EvaluationCase, Workflow
from registry.services.attachments import link_files, taken_in
from registry.services.texts import create_sharing_texts
from registry.services.validation import save_unique, validate


@transaction.atomic
def create_case(*, workflow: Workflow, fields: Mapping[str, Any]) -> EvaluationCase:
    lock_cases(workflow.pk)
    return _save(EvaluationCase(workflow=workflow), fields)


@transaction.atomic
def update_case(*, case: EvaluationCase, fields: Mapping[str, Any]) -> EvaluationCase:
    """Changes the given fields. Earlier runs keep the revision that they ran."""
    lock_cases(case.workflow_id)
    case = EvaluationCase.objects.select_related("revision").get(pk=case.pk)
    case.follows_suite = False
    return _save(case, {"name": case.name, **case.current.content, **fields})


def lock_cases(workflow_id: int) -> None:
    """Makes edits and imports of one workflow's cases take turns."""
    Workflow.objects.select_for_update(no_key=True).get(pk=workflow_id)


def draft_revision(definition: Case) -> CaseRevision:
    # Absent fields are left out, so that a field added later does not change old digests.
    content = {key: value for key, value in definition.as_fields().items() if value not in ([], "")}
    return CaseRevision(
        # An empty object counts as absent, because an export leaves it out.
        digest=digest({key: value for key, value in content.items() if value != {}}),
        name=content.pop("name"),
        content=content,
        input_digest=definition.input_digest,
        checks_digest=definition.checks_digest,
        needs_judge=definition.needs_judge,
        needs_user=definition.needs_user,
        needs_code=definition.needs_code,
        groups=definition.groups.as_fields() or None,
    )


def save_revisions(revisions: Sequence[CaseRevision]) -> None:
    inputs = [(revision, revision.content["inputPayload"]) for revision in revisions]
    create_sharing_texts(CaseRevision, inputs)
    link_files(revisions)


def _save(case: EvaluationCase, fields: Mapping[str, Any]) -> EvaluationCase:
    case.task_type = fields.get("taskType", case.task_type).strip()
    case.enabled = fields.get("enabled", case.enabled)
    case.name = fields["name"].strip()
    try:
        given = {key: fields[key] for key in FIELDS if key in fields}
        definition = Case.from_fields(given, may_name_code=_names_no_new_code(case, fields))
        definition = taken_in(definition)
    except InvalidInput as error:
        validate(case, error.fields)
        raise
    validate(case)
    case.name_key = name_key(case.name)
    case.index(definition)
    save_unique(case, field="name", message=f"A case named '{case.name}' exists in this workflow.")

    revision = draft_revision(definition)
    revision.case = case
    if (known := case.revisions.filter(digest=revision.digest).first()) is None:
        save_revisions([revision])
    case.revision = known or revision
    case.save(update_fields=["revision"])
    return case


def _names_no_new_code(case: EvaluationCase, fields: Mapping[str, Any]) -> bool:
    """A suite's case can be edited here with the `python` checks that it already has."""
    known = case.revision.content.get("checks", ()) if case.revision else ()
    return all(
        spec in known
        for spec in fields.get("checks") or ()
        if isinstance(spec, dict) and spec.get("type") == Python.type
    )
