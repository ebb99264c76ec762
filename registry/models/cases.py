import re
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db import models

from evaluation.cases.case import MAX_NAME_LENGTH, MAX_TASK_TYPE, Case, name_key
from evaluation.cases.tools import plain_tool
from evaluation.common.digests import digest
from evaluation.common.values import as_text
from registry.models.attachments import StoredFile, StoredFiles
from registry.models.base import OrderedJSONField, Timestamped
from registry.models.texts import SharedJSONField, Text
from registry.models.workflows import Workflow

SEARCH_FIELDS = ("tag_text", "has_long_value", "search_text")
TAG_SEPARATOR = "|"
# The rest of a longer value is searched where it is stored, so that it is still stored once.
LONGEST_COPIED = 2000
_KEY_OF_A_LOG = re.compile(r"Key [0-9a-f]{12}\.")


class EvaluationCase(Timestamped):
    workflow = models.ForeignKey(Workflow, models.PROTECT, related_name="cases")
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    name_key = models.TextField(editable=False)
    task_type = models.CharField(max_length=MAX_TASK_TYPE)
    enabled = models.BooleanField(default=True)
    # Null only inside the transaction that creates the case and its first revision.
    revision = models.ForeignKey(
        "CaseRevision", models.PROTECT, null=True, editable=False, related_name="+"
    )
    follows_suite = models.BooleanField(
        default=False,
        editable=False,
        help_text="Written by a suite and not edited since, so the suite may update it.",
    )
    last_import = models.CharField(
        max_length=16,
        default="",
        editable=False,
        help_text="A digest of who last imported it from an export, and of the result.",
    )
    # Copied from the revision, and folded in Python: SQLite folds only ASCII.
    tag_text = models.TextField(default="", editable=False)
    has_long_value = models.BooleanField(default=False, editable=False)
    search_text = models.TextField(default="", editable=False)

    class Meta:
        default_permissions = ()
        verbose_name = "case"
        constraints = [
            models.UniqueConstraint(fields=["workflow", "name_key"], name="unique_case_name")
        ]
        # Pages count a workflow's enabled cases, and find the edited ones, without reading all.
        indexes = [
            models.Index(fields=["workflow", "enabled"], name="cases_by_enabled"),
            models.Index(fields=["workflow", "updated_at"], name="cases_by_edit"),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def current(self) -> "CaseRevision":
        assert self.revision is not None
        return self.revision

    @property
    def export_id(self) -> str:
        return export_id(self.pk, self.created_at)

    def index(self, definition: Case) -> None:
        """Sets what searches and the tag filter read."""
        vars(self).update(search_fields(definition, self.task_type))


class CaseRevision(models.Model):
    """What a case said at one time. Identified by content, so an undo returns to the old row."""

    case = models.ForeignKey(
        EvaluationCase, models.PROTECT, related_name="revisions", db_index=False
    )
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    content = SharedJSONField(help_text="The input and the checks, under the API's field names.")
    texts = models.ManyToManyField(Text, editable=False, related_name="revisions")
    files = models.ManyToManyField(StoredFile, editable=False, related_name="revisions")
    digest = models.CharField(max_length=64)
    input_digest = models.CharField(max_length=16)
    checks_digest = models.CharField(max_length=16)
    needs_judge = models.BooleanField(default=False)
    needs_user = models.BooleanField(default=False)
    needs_code = models.BooleanField(default=False)
    groups = OrderedJSONField(null=True, help_text="Its tags, metrics and labels, if it has any.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["case", "digest"], name="unique_revision")]

    def __str__(self) -> str:
        return f"{self.name} ({self.digest[:8]})"

    @cached_property
    def definition(self) -> Case:
        """The case. Only its scoring rules are validated again, so a stricter release reads it."""
        return Case.stored(self.name, self.content, StoredFiles())


def fold(text: str) -> str:
    """Makes texts equal that differ only in letter case, composition or white space."""
    return " ".join(name_key(text).split())


def search_fields(definition: Case, task_type: str) -> dict[str, Any]:
    values = [task_type, *_searched_values(definition)]
    tags = sorted({tag.strip() for tag in definition.tags or ()})
    return {
        "tag_text": TAG_SEPARATOR.join(["", *tags, ""]) if tags else "",
        "has_long_value": max(map(len, values)) > LONGEST_COPIED,
        "search_text": "\n".join(fold(value[:LONGEST_COPIED]) for value in values),
    }


def export_id(pk: int, created_at: datetime) -> str:
    """The id holds the time, so that one from another registry cannot name a case of this one."""
    return f"c{pk}-{digest(created_at.timestamp())[:6]}"


def _searched_values(case: Case) -> Iterator[str]:
    rules, checks = case.rules, case.custom_checks or ()
    without_keywords = {
        "messages": [_said(message.get("content")) for message in case.messages or ()],
        "attachments": [file.name for file in case.attached if file.name != file.neutral_name],
        "tools": [[t["name"], t.get("description")] for t in map(plain_tool, case.tools or ())],
        "user": case.user and case.user.goal,
        "notes": case.notes and _KEY_OF_A_LOG.sub("", case.notes),
        "scoringRules": [rules.critical_required_facts, rules.critical_forbidden_claims],
        "checks": [spec.get("value", spec.get("criterion")) for spec in checks],
    }
    return _leaves(case.as_fields() | without_keywords)


def _said(content: Any) -> Any:
    return [part.get("text") for part in content] if isinstance(content, list) else content


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _leaves(child)
    elif value is not None:
        yield as_text(value)
