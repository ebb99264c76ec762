"""The types that a case's `checks` may name, and the validation of that list."""

from collections.abc import Iterator, Mapping
from typing import Any

from evaluation.checks.custom import CustomCheck
from evaluation.checks.judged import Judge
from evaluation.checks.schema import JsonSchema
from evaluation.checks.simple import Contains, Equals, MaxLength, Number, OneOf, Regex
from evaluation.common.errors import suggest
from evaluation.common.jsontext import JsonError
from evaluation.common.storable import check_storable
from evaluation.common.text import clip
from evaluation.common.values import Path, is_number

CHECK_TYPES: dict[str, type[CustomCheck]] = {
    kind.type: kind
    for kind in (
        Equals,
        Contains,
        Regex,
        OneOf,
        Number,
        JsonSchema,
        MaxLength,
        Judge,
    )
}


def build_check(spec: Mapping[str, Any]) -> CustomCheck:
    """From an item that `check_list_faults` accepted."""
    return CHECK_TYPES[spec["type"]](spec)


def check_list_faults(value: Any) -> list[str]:
    """What is wrong with a list of checks. Each message counts its check from 1."""
    if not isinstance(value, list):
        return ['Must be a list of checks, such as [{"type": "contains", "value": "sorry"}].']
    faults = []
    first: dict[tuple[str, ...], tuple[int, bool]] = {}
    for number, spec in enumerate(value, 1):
        found = list(_faults(spec))
        if not found:
            check = build_check(spec)
            other, negate = first.setdefault(check.identity[:-1], (number, check.negate))
            if negate != check.negate:
                found = [f"It is the opposite of check {other}, so no answer can pass. Keep one."]
        faults += [f"Check {number}: {fault}" for fault in found]
    return faults


def _faults(spec: Any) -> Iterator[str]:
    try:
        check_storable(spec)
    except JsonError as error:
        yield str(error)
        return
    if not isinstance(spec, dict):
        yield 'Must be an object, such as {"type": "contains", "value": "sorry"}.'
        return
    name, listed = spec.get("type"), f" The types are {', '.join(CHECK_TYPES)}."
    if not isinstance(name, str):
        yield f"It needs a type.{listed}"
        return
    if name not in CHECK_TYPES:
        hint = suggest(name, CHECK_TYPES) or listed
        if name.lower().startswith("not"):  # The suggestion alone would drop the 'not'.
            hint += " Add negate: true for the opposite."
        yield f"Unknown type '{clip(name)}'.{hint}"
        return

    kind = CHECK_TYPES[name]
    keys = ("type", kind.value_key, *kind.options, "path", "negate", "critical", "weight")
    for key in spec:
        if key not in keys:
            hint = suggest(key, keys) or f" The keys of {name} are {', '.join(keys)}."
            yield f"Unknown key '{clip(key)}'.{hint}"
    yield from _option_faults(spec)
    if kind.value_key in spec:
        yield from kind.faults(spec)
    else:
        yield f"The type {name} needs a {kind.value_key}."


def _option_faults(spec: Mapping[str, Any]) -> Iterator[str]:
    for key in ("negate", "critical"):
        if spec.get(key) is not None and not isinstance(spec[key], bool):
            yield f"{key} must be true or false."
    weight, path = spec.get("weight"), spec.get("path")
    if weight is not None and not (is_number(weight) and weight > 0):
        yield "weight must be a number above 0."
    if path is not None and not (isinstance(path, str) and Path.is_valid(path)):
        yield (
            "path must be text like order.items.0.sku, with no $ or *. Leave it out for the "
            "whole answer."
        )
