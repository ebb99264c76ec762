"""The form for a case. It sends only what was edited, so everything else stays as it is."""

import json
from typing import Any

from django import forms

from evaluation.checks import CHECK_TYPES, Python
from evaluation.checks.matching import MatchMode
from evaluation.common.naming import camel
from registry.admin.shared.forms import JsonObject, Lines, Mappings, ServiceForm, Text, one_line
from registry.models import CaseRevision, EvaluationCase
from registry.services.imports import DEFAULT_TASK_TYPE

CONTENT = (
    *("input_payload", "expected_output", "required_facts", "forbidden_claims", "checks"),
    *("reference", "messages", "tool_results", "tags", "notes"),
)
RULES = (
    "critical_expected_fields",
    "critical_required_facts",
    "critical_forbidden_claims",
    "match_mode",
    "strict_json",
)
TYPES = [name for name in CHECK_TYPES if name != Python.type]
MATCH_MODES = {
    MatchMode.WORD_START: "At the start of a word: refund finds refunded",
    MatchMode.WORD: "As whole words",
    MatchMode.SUBSTRING: "Anywhere, even inside a word",
}


class CaseForm(ServiceForm):
    name = forms.CharField()
    task_type = forms.CharField()
    enabled = forms.BooleanField(required=False, label="Enabled: new batches run this case")
    input_payload = JsonObject(
        label="Input",
        rows=6,
        required=False,
        help_text='A JSON object, such as {"message": "Where is it?"}.',
    )
    expected_output = JsonObject(
        label="Expected fields",
        rows=4,
        required=False,
        help_text='A JSON object, such as {"status": "LATE"}. Each key is one check.',
    )
    critical_expected_fields = Lines(
        label="Critical fields", rows=4, help_text="Keys of the expected fields, one to a line."
    )
    required_facts = Lines(help_text="Phrases that must appear, one to a line.")
    critical_required_facts = Lines(help_text="If one is missing, the score is 0.")
    forbidden_claims = Lines(help_text="Phrases that must not appear, one to a line.")
    critical_forbidden_claims = Lines(help_text="If one appears, the score is 0.")
    checks = Mappings(
        label="More checks",
        help_text="One to a line, such as {type: maxLength, value: 240}. Any can add path, negate, "
        f"critical and weight. The types are {', '.join(TYPES)}.",
    )
    reference = JsonObject(
        required=False,
        help_text="The model never sees it. A check reads it with valueFrom: reference.answer.",
    )
    messages = Mappings(
        label="Earlier turns", help_text="One to a line, such as {role: user, content: Hello}."
    )
    tool_results = JsonObject(
        required=False, help_text='What each tool returns, such as {"find_order": {"late": true}}.'
    )
    tags = Lines(help_text="One to a line. Each gets a pass rate.")
    notes = Text(required=False, empty_value=None)
    match_mode = forms.ChoiceField(
        label="Phrases match", choices=[(mode.value, text) for mode, text in MATCH_MODES.items()]
    )
    strict_json = forms.BooleanField(required=False, label="Strict JSON: refuse a code fence")
    # A revision holds neither the task type nor `enabled`, so the form carries their old values.
    opened_task_type = forms.CharField(widget=forms.HiddenInput, required=False)
    opened_enabled = forms.NullBooleanField(widget=forms.HiddenInput)
    opened_revision = forms.CharField(widget=forms.HiddenInput, required=False)

    def edits(self, current: dict[str, Any]) -> dict[str, Any]:
        """The API's fields for what was edited, given the content that the case has now."""
        edited = {
            name: value
            for name in ("name", "task_type", "enabled", *CONTENT, *RULES)
            if json.dumps(value := self._value(name)) != json.dumps(self._opened(name))
        }
        fields = {camel(name): value for name, value in edited.items() if name not in RULES}
        if edited.keys() & RULES:
            rules = dict(current.get("scoringRules") or {})
            for name in (name for name in RULES if name in edited):
                rules[camel(name)] = edited[name]
                if edited[name] in ([], False, MatchMode.WORD_START):
                    del rules[camel(name)]
            fields["scoringRules"] = rules or None
        return fields

    def _opened(self, name: str) -> Any:
        carried = self.cleaned_data.get(f"opened_{name}")
        return self.initial[name] if carried in (None, "") else carried

    def _value(self, name: str) -> Any:
        value = self.cleaned_data[name]
        if isinstance(self.fields[name], Lines):
            # An item with a line break in it was shown on one line.
            written = {one_line(item): item for item in self.initial[name]}
            return [written.get(line, line) for line in value]
        return value


def initial_values(case: EvaluationCase | None, revision: CaseRevision | None) -> dict[str, Any]:
    content = revision.content if revision else {}
    given = content | (content.get("scoringRules") or {})
    blank: dict[str, Any] = {"match_mode": MatchMode.WORD_START.value, "strict_json": False}
    blank |= dict.fromkeys(
        ("input_payload", "expected_output", "reference", "tool_results", "notes")
    )
    given["inputPayload"] = given.get("inputPayload") or None
    stored = {name: given.get(camel(name)) for name in (*CONTENT, *RULES)}
    task_type, enabled = (case.task_type, case.enabled) if case else (DEFAULT_TASK_TYPE, True)
    return {
        "name": revision.name if revision else "",
        "task_type": task_type,
        "enabled": enabled,
        "opened_task_type": task_type,
        "opened_enabled": enabled,
        "opened_revision": revision.pk if revision else "",
        **{name: blank.get(name, []) if value is None else value for name, value in stored.items()},
    }
