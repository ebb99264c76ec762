"""One edit to many cases: all of them, or none."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from evaluation.casefiles import CaseEntry
from evaluation.cases.groups import MAX_TAG_LENGTH, tag_faults
from evaluation.common.errors import InvalidInput
from evaluation.common.sequences import chunks
from registry.models import EvaluationCase, Workflow
from registry.services.cases import lock_cases
from registry.services.import_changes import Change
from registry.services.imports import store_changes


@transaction.atomic
def enable_cases(*, cases: QuerySet[EvaluationCase], enabled: bool) -> int:
    """Enables or disables the cases, and returns how many it changed."""
    _lock(cases)
    others = cases.exclude(enabled=enabled)
    return others.update(enabled=enabled, follows_suite=False, updated_at=timezone.now())


@transaction.atomic
def tag_cases(*, cases: QuerySet[EvaluationCase], tag: str, tagged: bool = True) -> int:
    """Adds the tag or removes it, and returns how many cases it changed."""
    if tag_faults([tag]):
        rule = f"Type a tag of 1 to {MAX_TAG_LENGTH} characters, with no comma, semicolon or |."
        raise InvalidInput({"tag": [rule]})
    count = 0
    for workflow in _lock(cases):
        for ids in chunks(list(cases.filter(workflow=workflow).values_list("pk", flat=True))):
            changes = []
            for case in EvaluationCase.objects.filter(pk__in=ids).select_related("revision"):
                definition = case.current.definition
                others = [each for each in definition.tags or () if each.strip() != tag]
                has_tag = len(others) < len(definition.tags or ())
                if has_tag != tagged:
                    edited = definition.replace(tags=[*others, tag] if tagged else others)
                    changes.append(Change(CaseEntry(edited), case))
            store_changes(workflow, changes)
            count += len(changes)
    return count


def _lock(cases: QuerySet[EvaluationCase]) -> list[Workflow]:
    """Locks the workflows in order of id, so that two selections cannot wait for each other."""
    workflows = list(Workflow.objects.filter(pk__in=cases.values("workflow")).order_by("pk"))
    for workflow in workflows:
        lock_cases(workflow.pk)
    return workflows
