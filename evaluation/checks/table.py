"""The types that a case's `checks` may name, and the validation of that list."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from evaluation.checks.custom import SEEN, CustomCheck
from evaluation.checks.final_answer import FinalAnswer
from evaluation.checks.judged import Judge
from evaluation.checks.python import Python
from evaluation.checks.references import names_reference, referred
from evaluation.checks.schema import JsonSchema
from evaluation.checks.sets import Set
from evaluation.checks.simple import Contains, Equals, MaxLength, Number, OneOf, Regex
from evaluation.checks.tool_calls import ToolCalls
from evaluation.common.errors import suggest
from evaluation.common.jsontext import JsonError
from evaluation.common.storable import check_storable
from evaluation.common.text import clip
from evaluation.common.values import MISSING, Path, is_number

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
        FinalAnswer,
        Set,
        ToolCalls,
        Judge,
        Python,
    )
}


BUILT_IN_METRICS = ("passRate", "averageScore", "latencyP50Ms", "latencyP95Ms", "cost", "judgeCost")
ONLY_IN_A_SUITE = "Only a suite file can name code, since the server never runs any."

_COMMON_KEYS = ("path", "negate", "critical", "weight", "metric")
_METRIC = re.compile(r"\w[\w .-]{0,59}(?<! )")


def build_check(spec: Mapping[str, Any], case: Mapping[str, Any] | None = None) -> CustomCheck:
    """From an item that `check_list_faults` accepted for these fields of a case."""
    return CHECK_TYPES[spec["type"]](_bound(spec, case or {}))


def check_list_faults(
    value: Any, case: Mapping[str, Any] | None = None, *, may_name_code: bool = False
) -> list[str]:
    """Each message counts its check from 1. Without a `case`, no reference is looked up."""
    if not isinstance(value, list):
        return ['Must be a list of checks, such as [{"type": "contains", "value": "sorry"}].']
    faults = []
    first: dict[tuple[str, ...], tuple[int, bool]] = {}
    for number, spec in enumerate(value, 1):
        found = list(_faults(spec))
        if not found and spec["type"] == Python.type and not may_name_code:
            found = [ONLY_IN_A_SUITE]
        if not found and (case is not None or "valueFrom" not in spec):
            found = value_faults(spec, case)
            if not found:
                check = build_check(spec, case)
                other, negate = first.setdefault(check.identity[:-1], (number, check.negate))
                if negate != check.negate:
                    found = [_OPPOSITE.format(other)]
        faults += [f"Check {number}: {fault}" for fault in found]
    return faults


_OPPOSITE = "It is the opposite of check {}, so no answer can pass. Keep one."


def value_faults(spec: Mapping[str, Any], case: Mapping[str, Any] | None) -> list[str]:
    """For an item whose keys and options are sound."""
    kind, bound = CHECK_TYPES[spec["type"]], _bound(spec, case or {})
    needed = bound.get(SEEN, {}) | {spec.get("valueFrom"): bound[kind.value_key]}
    if case is not None and (lacking := [p for p, found in needed.items() if found is MISSING]):
        known = [f"reference.{key}" for key in case.get("reference") or ()]
        return [f"The case has no {clip(path)}.{suggest(path, known)}" for path in lacking]
    source = f"{clip(spec['valueFrom'])}: " if "valueFrom" in spec else ""
    return [source + fault for fault in kind.faults(bound)]


def reads_reference(spec: Mapping[str, Any]) -> bool:
    """Whether a sound item reads the case's reference."""
    return "valueFrom" in spec or bool(spec.get("show"))


def _bound(spec: Mapping[str, Any], case: Mapping[str, Any]) -> Mapping[str, Any]:
    kind = CHECK_TYPES[spec["type"]]
    if "valueFrom" in spec:
        value = kind.from_reference(spec, referred(spec["valueFrom"], case))
        spec = {**spec, kind.value_key: value}
    seen = kind.seen_of(spec, case)
    return {**spec, SEEN: seen} if case and seen else spec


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
    sources = (kind.value_key, *["valueFrom"] * kind.takes_reference)
    keys = ("type", *sources, *kind.options, *_COMMON_KEYS)
    for key in spec:
        if key not in keys:
            hint = suggest(key, keys) or f" The keys of {name} are {', '.join(keys)}."
            yield f"Unknown key '{clip(key)}'.{hint}"
    yield from _option_faults(spec)
    yield from kind.option_faults(spec)
    if kind.value_key in spec and "valueFrom" in spec:
        yield f"Give {kind.value_key} or valueFrom, not both."
    elif not spec.keys() & sources:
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
            "path must be text like order.items[0].sku or items[*].sku, with no $. Leave it out "
            "for the whole answer."
        )
    if "valueFrom" in spec and not names_reference(spec["valueFrom"]):
        yield "valueFrom must be a path in the case's reference, such as reference.answer."
    if (metric := spec.get("metric")) in BUILT_IN_METRICS:
        yield f"The metric {metric} is built in. Choose another name."
    elif metric is not None and not (isinstance(metric, str) and _METRIC.fullmatch(metric)):
        yield "metric must be a name of up to 60 letters, digits, spaces, '.', '_' and '-'."
