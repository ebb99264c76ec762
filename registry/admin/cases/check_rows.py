"""The picker of checks: a row of boxes for each type."""

from contextlib import suppress
from typing import Any, NamedTuple

from django import forms

from evaluation.casefiles.cells import CellError
from evaluation.checks import CHECK_TYPES
from evaluation.checks.custom import REFERENCE
from evaluation.common.specs import fields_of
from registry.admin.cases.rows import USUAL, Row, Rows, from_box, kind_choices, same, to_box
from registry.admin.shared.forms import Mappings


class Offer(NamedTuple):
    label: str
    hint: str
    kinds: tuple[str, ...]
    """The kinds of value that it takes. A new check has the first."""
    menus: dict[str, dict[str, str]] = {}
    """Its options that are one of a few words."""


_TEXT = ("text", "json")
_AS = {"text": "A label", "number": "A number", "choice": "A letter, A to Z"}
_ITEMS = {"": "Exactly these", "includes": "At least these", "within": "Only these"}
_CALLS = {"": "Exactly these", "inOrder": "These, in order", "anyOrder": "These, in any order"}
_CALLS |= {"unordered": "Exactly these, in any order"}
_PLACES = {"": "Anywhere", "WORD": "As whole words", "WORD_START": "At a word's start"}
_ORDERS = {"": "Not known", "DMY": "Day first", "MDY": "Month first", "YMD": "Year first"}
_BLANK_CHOICES = {"match": "exact", "matchMode": "SUBSTRING"}
OFFERS = {
    "contains": Offer(
        "Contains a text", "In any letter case", ("text", "list", "json"), {"matchMode": _PLACES}
    ),
    "equals": Offer("Equals a value", "Exactly", USUAL),
    "oneOf": Offer("Is one of a list", "One to a line", ("list", "json")),
    "number": Offer("Is a number", "Such as 12.5", ("number",)),
    "date": Offer("Is a date", "Such as 2026-04-03", _TEXT, {"order": _ORDERS}),
    "finalAnswer": Offer(
        "Ends on the right answer",
        "Taken out of prose",
        ("text", "number", "list", "json"),
        {"as": _AS},
    ),
    "judge": Offer("Meets a criterion, by the judge", "The answer apologises.", _TEXT),
    "maxLength": Offer("Is no longer than", "Characters, or a list's items", ("number",)),
    "regex": Offer("Matches a regular expression", "In Python's syntax", _TEXT),
    "set": Offer("Has the items of a list", "One to a line", ("list", "json"), {"match": _ITEMS}),
    "records": Offer("Has a list of records", '[{"sku": "A1", "price": 9.5}]', ("json",)),
    "toolCalls": Offer("Calls tools", "One to a line", ("tools", "json"), {"match": _CALLS}),
    "jsonSchema": Offer("Fits a JSON Schema", '{"type": "object"}', ("json",)),
}
# The boxes that may stay blank, with their labels and the kinds of their values.
OPTIONS = {
    "path": ("In the field", "text"),
    "tolerance": ("Tolerance", "number"),
    "show": ("Show the judge", "list"),
    "only": ("Count only the tools", "list"),
    "pattern": ("Pattern", "text"),
    "key": ("Pair by the field", "text"),
    "fields": ("Fields' own checks", "json"),
    "min": ("Grade that passes", "number"),
    "weight": ("Weight", "number"),
    "metric": ("Metric", "text"),
}
_HINTS = {"path": "The whole answer", "show": "reference.answer", "weight": "1", "tolerance": "0"}
_HINTS |= {"key": "The best match", "fields": '{"price": {"tolerance": 0.01}}', "min": "1"}
_HINTS |= {"only": "Every tool"}
_FLAGS = ("negate", "critical", "strictArguments")


class Checks(Rows):
    """A list of checks. One that its type's boxes cannot hold is a row of JSON."""

    template = "registry/case/rows/check.html"
    as_json = Mappings()
    additions = [
        (offer.label, {"type": name, "kind": offer.kinds[0]}) for name, offer in OFFERS.items()
    ]

    def shown(self, row: Row) -> dict[str, Any]:
        if (offer := OFFERS.get(name := row.get("type", ""))) is None:
            return {**row}
        kinds = [*kind_choices(offer.kinds, row.get("kind", "")), (REFERENCE, "Reference")]
        options = [
            (key, label, row.get(key, ""), _HINTS.get(key, ""))
            for key, (label, _) in OPTIONS.items()
            if key in _options(name)
        ]
        menus = [(key, menu.items(), row.get(key, "")) for key, menu in offer.menus.items()]
        return {**row, "offer": offer, "kinds": kinds, "options": options, "menus": menus}

    def write(self, value: list[Any]) -> list[Row]:
        return list(map(_row, value))

    def read(self, rows: list[Row]) -> list[Any]:
        specs = []
        for number, row in enumerate(rows, 1):
            try:
                specs.append(_spec(row))
            except CellError as error:
                raise forms.ValidationError(f"Check {number}: {error}") from None
        return specs


def _options(name: str) -> list[str]:
    return [key for key in OPTIONS if key in fields_of(CHECK_TYPES[name].Spec)]


def _row(spec: Any) -> Row:
    with suppress(CellError, KeyError, TypeError):
        offer = OFFERS[name := spec["type"]]
        row = {"type": name, "written": " ".join(spec)}
        if "valueFrom" in spec:
            path = str(spec["valueFrom"]).removeprefix(f"{REFERENCE}.")
            row |= {"kind": REFERENCE, "value": path}
        else:
            row |= to_box(spec[CHECK_TYPES[name].value_key], trim=False, kinds=offer.kinds)
        for key in spec.keys() & OPTIONS:
            row[key] = to_box(spec[key], trim=False, kinds=(OPTIONS[key][1],))["value"]
        for key, menu in offer.menus.items():
            row[key] = spec[key] if spec.get(key) in menu else next(iter(menu))
        row |= {flag: "on" for flag in _FLAGS if spec.get(flag)}
        if row["kind"] in (*offer.kinds, REFERENCE) and same(_spec(row), spec):
            return row
    return to_box(spec, trim=False, kinds=())


def _spec(row: Row) -> Any:
    name, kind, text = row.get("type", ""), row.get("kind", ""), row.get("value", "")
    if name not in OFFERS:
        return from_box("json", text, trim=False)
    spec: dict[str, Any] = {"type": name}
    if kind == REFERENCE:
        path = from_box("text", text, trim=True).removeprefix(f"{REFERENCE}.")
        spec["valueFrom"] = f"{REFERENCE}.{path}"
    else:
        spec[CHECK_TYPES[name].value_key] = from_box(kind, text, trim=False)
    for key in _options(name):
        if row.get(key, "").strip():
            spec[key] = from_box(OPTIONS[key][1], row[key], trim=True)
    order = row.get("written", "").split()
    for key in OFFERS[name].menus:
        if row.get(key) or key in order:
            spec[key] = row.get(key) or _BLANK_CHOICES.get(key)
    spec |= {flag: flag in row for flag in _FLAGS if flag in row or flag in order}
    return {key: None for key in order if key in spec} | spec
