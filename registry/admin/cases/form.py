"""The forms that edit a case and try it. Only what was edited is sent, so the rest stays."""

import re
from collections.abc import Mapping
from typing import Any

from django import forms

from evaluation.cases.case import FIELDS, Rules, User
from evaluation.checks.matching import MatchMode
from evaluation.common.specs import camel, fields_of, snake
from evaluation.common.values import MISSING, nfc
from evaluation.experiments.settings import Settings
from providers import CODE_PROVIDERS, Attachment
from registry.admin.cases.check_rows import Checks
from registry.admin.cases.rows import (
    MOST_ROWS,
    Pairs,
    Rows,
    Turns,
    TypedRows,
    as_typed,
    same,
    to_box,
)
from registry.admin.shared.experiment_forms import PromptChoice
from registry.admin.shared.forms import Lines, ServiceForm, Text, one_line
from registry.models import MANUAL, CaseRevision, EvaluationCase, PromptVersion, Workflow
from registry.models.experiments import ExperimentRow, provider_choices
from registry.services.imports import DEFAULT_TASK_TYPE

_CONTENT = [field for key, field in FIELDS.items() if key not in ("name", "scoringRules", "user")]
_BOXED = {snake(field.key): field for field in (*_CONTENT, *fields_of(Rules, User).values())}
RULES, OF_USER = Rules.__struct_fields__, User.__struct_fields__
NAMES = ("name", "task_type", "enabled", *_BOXED)
MATCH_MODES = {
    MatchMode.WORD_START: "At the start of a word: refund finds refunded",
    MatchMode.WORD: "As whole words",
    MatchMode.SUBSTRING: "Anywhere, even inside a word",
}


class Ticked(forms.Field):
    """The values that are ticked, of those that the template offers."""

    widget = forms.CheckboxSelectMultiple


class CaseForm(ServiceForm):
    spec_fields = list(_BOXED.values())

    name = forms.CharField()
    task_type = forms.CharField()
    enabled = forms.BooleanField(required=False, label="Enabled: new batches run this case")
    input_payload = Pairs(
        label="Input", add="Add an input", is_input=True, help_text="What the model is given."
    )
    attachments = Ticked(
        required=False, help_text="Images and PDFs for the model. Untick one to remove it."
    )
    messages = Turns(label="Earlier turns", help_text="Sent before the prompt.")
    goal = Text(
        label="Simulated user's goal",
        rows=2,
        required=False,
        empty_value=None,
        help_text="A model plays a user who wants this. The system under test never sees it.",
    )
    tool_results = Pairs(
        label="Tool results", add="Add a tool's result", help_text="What each tool returns."
    )
    expected_output = Pairs(
        label="Expected fields",
        add="Add an expected field",
        help_text="For an answer in JSON. Each is one check.",
    )
    critical_expected_fields = Lines(
        label="Critical fields", rows=2, help_text="Names of expected fields, one to a line."
    )
    required_facts = Lines(rows=2, help_text="Phrases that must appear, one to a line.")
    critical_required_facts = Lines(rows=2, help_text="If one is missing, the score is 0.")
    forbidden_claims = Lines(rows=2, help_text="Phrases that must not appear, one to a line.")
    critical_forbidden_claims = Lines(rows=2, help_text="If one appears, the score is 0.")
    checks = Checks(label="More checks")
    reference = Pairs(
        label="References",
        add="Add a reference",
        help_text="Right answers for checks to read. The model never sees them.",
    )
    tags = Lines(rows=2, help_text="One to a line. Each gets a pass rate.")
    notes = Text(rows=2, required=False, empty_value=None)
    match_mode = forms.ChoiceField(
        label="Phrases match", choices=[(mode.value, text) for mode, text in MATCH_MODES.items()]
    )
    strict_json = forms.BooleanField(required=False, label="Strict JSON: refuse a code fence")
    other_tools = Ticked(required=False)
    # A revision holds neither the task type nor `enabled`, so the form carries their old values.
    opened_task_type = forms.CharField(widget=forms.HiddenInput, required=False)
    opened_enabled = forms.NullBooleanField(widget=forms.HiddenInput)
    opened_revision = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            if isinstance(field, forms.CharField) and not name.startswith("opened"):
                field.widget.attrs["dir"] = "auto"

    def other_fields(self) -> list[forms.BoundField]:
        """The fields that the template gives no place of their own."""
        return [self[name] for name in self.derived if name not in ("max_turns", "tools")]

    def attached(self) -> list[Attachment]:
        return list(map(Attachment.of, self["attachments"].value() or ()))

    def clean(self) -> None:
        if isinstance(self["expected_output"].data, TypedRows):
            self.cleaned_data["critical_expected_fields"] = self._ticked()

    def clean_tags(self) -> list[str]:
        """No tag can hold a comma, so one that is typed parts two tags."""
        parts = (part for line in self.cleaned_data["tags"] for part in re.split("[,;|]", line))
        return [tag for part in parts if (tag := part.strip())]

    def typed(self) -> dict[str, Any]:
        """Initial values that show all that was typed again, and no errors."""
        return {field.name: field.data for field in self}

    def switched(self, name: str) -> dict[str, Any]:
        """Returns what was typed, with one field switched between boxes and JSON.

        It raises ValidationError if the field cannot be switched.
        """
        field, typed = self.fields[name], self.typed()
        assert isinstance(field, Rows)
        value, to_boxes = field.clean(typed[name]), isinstance(typed[name], str)
        other = field.rows_of(value) if to_boxes else field.json_of(value)
        if other is None:
            raise forms.ValidationError("Boxes cannot hold this as it is, so it stays JSON.")
        if name == "expected_output" and isinstance(other, TypedRows):
            critical = self.fields["critical_expected_fields"]
            _tick(other, critical.clean(typed["critical_expected_fields"]))
        elif name == "expected_output":
            typed["critical_expected_fields"] = self._ticked()
        return typed | {name: other}

    def edits(self, current: Mapping[str, Any]) -> dict[str, Any]:
        """The API's fields for what was edited, given the content that the case has now."""
        edited = {name: self._value(name) for name in NAMES if self._is_edited(name)}
        fields = {
            camel(name): value for name, value in edited.items() if name not in (*RULES, *OF_USER)
        }
        if edited.keys() & OF_USER:
            typed = {camel(name): self.cleaned_data[name] for name in OF_USER}
            fields["user"] = {k: v for k, v in typed.items() if v is not None} or None
        if edited.keys() & RULES:
            rules = dict(current.get("scoringRules") or {})
            for name in (name for name in RULES if name in edited):
                rules[camel(name)] = edited[name]
                if edited[name] in ([], False, MatchMode.WORD_START):
                    del rules[camel(name)]
            fields["scoringRules"] = rules or None
        return fields

    def _ticked(self) -> list[str]:
        rows = self["expected_output"].data
        return [key for row in rows if "critical" in row and (key := row.get("key", "").strip())]

    def _is_edited(self, name: str) -> bool:
        """Compares with what a browser sends for the box when nobody touches it."""
        field, typed = self.fields[name], self.cleaned_data[name]
        carried = self.cleaned_data.get(f"opened_{name}")
        opened = self.initial[name] if carried in (None, "") else carried
        if name == "critical_expected_fields":
            return {nfc(one_line(key)) for key in opened} != {nfc(one_line(key)) for key in typed}
        if isinstance(field, Rows):
            return not same(typed, opened or None)
        if isinstance(field, Text):
            return typed != field.clean(as_typed(field.prepare_value(opened) or ""))
        if isinstance(field, forms.CharField):
            return re.sub("[\r\n]", "", typed or "") != re.sub("[\r\n]", "", opened or "")
        return typed != opened

    def _value(self, name: str) -> Any:
        value = self.cleaned_data[name]
        if isinstance(self.fields[name], Lines):
            # An item with a line break in it was shown on one line.
            written = {one_line(item): item for item in self.initial[name]}
            return [written.get(line, line) for line in value]
        return value


def _tick(rows: TypedRows, critical: list[str]) -> None:
    keys = set(map(nfc, critical))
    for row in rows:
        if nfc(row["key"]) in keys:
            row["critical"] = "on"


def initial_values(
    case: EvaluationCase | None,
    revision: CaseRevision | None,
    edits: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The form's initial values, with any `edits` in place of what the revision has."""
    task_type, enabled = (case.task_type, case.enabled) if case else (DEFAULT_TASK_TYPE, True)
    given: dict[str, Any] = {"taskType": task_type, "enabled": enabled}
    given["name"] = revision.name if revision else ""
    given |= {**(revision.content if revision else {}), **(edits or {})}
    given |= (given.get("scoringRules") or {}) | (given.get("user") or {})
    blank: dict[str, Any] = {
        n: [] if f.json_type in ("array", "object") else f.default for n, f in _BOXED.items()
    }
    stored = {name: given.get(camel(name)) for name in NAMES}
    return {
        "opened_task_type": task_type,
        "opened_enabled": enabled,
        "opened_revision": revision.pk if revision else "",
        **{name: blank[name] if value is None else value for name, value in stored.items()},
    }


def sections(form: CaseForm, prompt: PromptVersion | None) -> dict[str, dict[str, Any]]:
    placeholders = set(_placeholders(prompt))
    found = {}
    for name, field in form.fields.items():
        if isinstance(field, Rows):
            value = form[name].value()
            rows = value if isinstance(value, TypedRows) else TypedRows()
            stored = not (form.is_bound or isinstance(form.initial[name], TypedRows))
            if name == "expected_output" and stored and rows:
                _tick(rows, form.initial["critical_expected_fields"])
            fixed = placeholders if name == "input_payload" else ()
            found[name] = {
                "field": form[name],
                "is_json": isinstance(value, str),
                "rows": [field.shown(row) | {"fixed": row.get("key") in fixed} for row in rows],
                "additions": [(label, field.shown(row)) for label, row in field.additions],
            }
    return found


def with_blank_inputs(
    initial: dict[str, Any], workflow: Workflow, prompt: PromptVersion | None
) -> dict[str, Any]:
    """Adds a box for each placeholder that the input lacks.

    If the prompt has no placeholders, a new case gets the boxes of the workflow's last case.
    """
    field, payload = CaseForm.base_fields["input_payload"], initial["input_payload"]
    assert isinstance(field, Rows)
    if (rows := field.rows_of(payload)) is None:
        return initial
    paths = _placeholders(prompt)
    lacking = [key for key, path in paths.items() if path.find(payload or {}) is MISSING]
    last: dict[str, Any] = {}
    if not initial["opened_revision"]:
        case = workflow.cases.select_related("revision").order_by("pk").last()
        last = case.current.definition.input_payload if case else {"message": ""}
    for key in (lacking if paths else list(last))[:MOST_ROWS]:
        kind = to_box(last.get(key), trim=False)["kind"]
        rows.append({"key": key, "kind": kind if kind in ("number", "boolean", "list") else "text"})
    return initial | {"input_payload": rows}


def _placeholders(prompt: PromptVersion | None) -> dict[str, Any]:
    """The prompt's placeholders, by the input key that fills each. A key may hold dots."""
    return {".".join(path.steps): path for path in prompt.prompt.placeholders} if prompt else {}


class TrialForm(ServiceForm):
    prefix = "trial"
    spec_fields = [fields_of(Settings)[key] for key in ("judge", "userModel")]
    # Saving the case must not wait for these.
    use_required_attribute = False
    own_direction = ("prompt_version", "model_name", "raw_output")

    prompt_version = PromptChoice()
    provider = forms.ChoiceField(
        choices=[
            choice for choice in provider_choices() if choice[0] not in (*CODE_PROVIDERS, MANUAL)
        ]
    )
    model_name = forms.CharField(required=False)
    endpoint = forms.CharField(
        required=False, empty_value=None, help_text="Its name on the server, if it has one."
    )
    raw_output = Text(
        label="Or paste an answer",
        rows=2,
        required=False,
        empty_value=None,
        help_text="It is scored in place of the model's.",
    )

    def __init__(self, *args: Any, workflow: Workflow, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choice: Any = self.fields["prompt_version"]
        choice.offer(workflow)

    def settings(self, last: ExperimentRow | None) -> dict[str, Any]:
        """What was typed, with the last experiment's options if they still apply."""
        settings = dict(self.cleaned_data)
        if last and last.provider == settings["provider"]:
            settings |= {"temperature": last.temperature, "run_config": last.run_config}
        return settings


def last_experiment(workflow: Workflow) -> ExperimentRow | None:
    """The last batch that the server could run again, or else the last such run."""
    for rows in (workflow.evaluationbatch_set.all(), workflow.evaluationrun_set.filter(batch=None)):
        if last := rows.exclude(provider__in=(*CODE_PROVIDERS, MANUAL)).order_by("pk").last():
            return last
    return None
