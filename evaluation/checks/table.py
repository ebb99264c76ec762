"""The types that a case's `checks` may name, and the validation of that list."""

from collections.abc import Mapping
from typing import Any

from evaluation.checks.custom import CheckSpec, CustomCheck
from evaluation.checks.dates import Date
from evaluation.checks.final_answer import FinalAnswer
from evaluation.checks.judged import Judge
from evaluation.checks.python import Python
from evaluation.checks.records import Records
from evaluation.checks.simple import (
    Contains,
    Equals,
    JsonSchema,
    MaxLength,
    Number,
    OneOf,
    Regex,
    Set,
)
from evaluation.checks.tool_calls import ToolCalls
from evaluation.common.errors import suggest
from evaluation.common.specs import Schema, fields_of, item_faults, schema_of
from evaluation.common.text import clip

CHECK_TYPES: dict[str, type[CustomCheck]] = {
    kind.type: kind
    for kind in (
        Equals,
        Contains,
        Regex,
        OneOf,
        Number,
        Date,
        JsonSchema,
        MaxLength,
        FinalAnswer,
        Set,
        Records,
        ToolCalls,
        Judge,
        Python,
    )
}


CHECKS_EXAMPLE = '[{"type": "contains", "value": "sorry"}]'
ONLY_IN_A_SUITE = "Only a suite file can name code, since the server never runs any."


def build_check(item: Mapping[str, Any], case: Mapping[str, Any] | None = None) -> CustomCheck:
    """Builds the check of an item that `check_list_faults` accepted for this case's fields."""
    return CHECK_TYPES[item["type"]](item, case)


def value_faults(item: Mapping[str, Any], case: Mapping[str, Any] | None) -> list[str]:
    return CHECK_TYPES[item["type"]].value_faults(item, case)


def check_list_faults(
    items: list[Any], case: Mapping[str, Any] | None = None, *, may_name_code: bool = False
) -> list[str]:
    """Each message counts its check from 1. Without a `case`, no reference is looked up."""
    first: dict[tuple[str, ...], tuple[int, bool]] = {}

    def faults(number: int, item: Any) -> list[str]:
        if found := _key_faults(item):
            return found
        if item["type"] == Python.type and not may_name_code:
            return [ONLY_IN_A_SUITE]
        if case is None and "valueFrom" in item:
            return []
        if found := value_faults(item, case):
            return found
        check = build_check(item, case)
        other, negate = first.setdefault(check.identity[:-1], (number, check.negate))
        if negate != check.negate:
            return [f"It is the opposite of check {other}, so no answer can pass. Keep one."]
        return []

    return item_faults("Check", (faults(*each) for each in enumerate(items, 1)))


def check_schema() -> Schema:
    """The JSON Schema of one item of `checks`."""
    by_type = [
        {
            "if": {"properties": {"type": {"const": name}}, "required": ["type"]},
            "then": schema_of(kind.Spec) | {"oneOf": [{"required": [k]} for k in _sources(kind)]},
        }
        for name, kind in CHECK_TYPES.items()
    ]
    common = schema_of(CheckSpec)["properties"] | {"type": {"enum": list(CHECK_TYPES)}}
    return {"type": "object", "properties": common, "required": ["type"], "allOf": by_type}


def _sources(kind: type[CustomCheck]) -> list[str]:
    return [key for key in (kind.value_key, "valueFrom") if key in fields_of(kind.Spec)]


def _key_faults(item: Any) -> list[str]:
    """What is wrong with all but the value, which may depend on the case."""
    if not isinstance(item, dict):
        return ['Must be an object, such as {"type": "contains", "value": "sorry"}.']
    name, listed = item.get("type"), f" The types are {', '.join(CHECK_TYPES)}."
    if not isinstance(name, str):
        return [f"It needs a type.{listed}"]
    if (kind := CHECK_TYPES.get(name)) is None:
        hint = suggest(name, CHECK_TYPES) or listed
        if name.lower().startswith("not"):  # The suggestion alone would drop the 'not'.
            hint += " Add negate: true for the opposite."
        return [f"Unknown type '{clip(name)}'.{hint}"]
    faults = kind.Spec.fault_list({k: v for k, v in item.items() if k != kind.value_key})
    if kind.value_key in item and "valueFrom" in item:
        faults.append(f"Give {kind.value_key} or valueFrom, not both.")
    elif kind.value_key not in item and item.get("valueFrom") is None:
        faults.append(f"The type {name} needs a {kind.value_key}.")
    return faults
