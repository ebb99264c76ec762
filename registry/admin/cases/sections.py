"""The case form's rows, ready for its template."""

from typing import Any

from evaluation.common.values import MISSING
from registry.admin.cases.boxes import to_box
from registry.admin.cases.forms import CaseForm, tick
from registry.admin.cases.rows import MOST_ROWS, Rows, TypedRows
from registry.models import PromptVersion, Workflow


def sections(form: CaseForm, prompt: PromptVersion | None) -> dict[str, dict[str, Any]]:
    placeholders = set(_placeholders(prompt))
    found = {}
    for name, field in form.fields.items():
        if isinstance(field, Rows):
            value = form[name].value()
            rows = value if isinstance(value, TypedRows) else TypedRows()
            stored = not (form.is_bound or isinstance(form.initial[name], TypedRows))
            if name == "expected_output" and stored and rows:
                tick(rows, form.initial["critical_expected_fields"])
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
    """Adds a box for each placeholder that the input lacks. With none, a new case gets the boxes
    of the workflow's last one.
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
    """By the key that fills each. A path also finds a key with dots in it."""
    return {".".join(path.steps): path for path in prompt.prompt.placeholders} if prompt else {}
