"""JSON Schema, held to this project's terms: no network, no hang, no keyword silently ignored.

Schemas arrive as JSON text, so that one shared by every case is prepared once.
"""

import json
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from fractions import Fraction
from functools import cache, lru_cache
from itertools import islice
from typing import Any

import jsonschema
from jsonschema.exceptions import SchemaError, ValidationError, best_match
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from evaluation.checks import patterns
from evaluation.checks.limits import Undecided, time_left, time_limit
from evaluation.common.errors import suggest
from evaluation.common.text import clip
from evaluation.common.values import canonical

_ERRORS_WEIGHED = 1000
_LATEST = "json-schema.org/draft/2020-12/schema"
_DRAFTS: dict[str, Any] = {
    "json-schema.org/draft-07/schema": jsonschema.Draft7Validator,
    "json-schema.org/draft/2019-09/schema": jsonschema.Draft201909Validator,
    _LATEST: jsonschema.Draft202012Validator,
}
_UNKNOWN_DRAFT = "$schema must name draft-07, 2019-09 or 2020-12. Leave it out for the last."
_COMPANIONS = {"then": "if", "else": "if", "minContains": "contains", "maxContains": "contains"}
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
# Keywords that describe, or that another keyword reads.
_PASSIVE = frozenset(
    {"$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$comment", "$defs", "definitions"}
    | {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"}
    | {"then", "else", "minContains", "maxContains", "discriminator"}
)
_DATE_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")
# The library checks other formats only when optional packages happen to be installed.
_FORMATS = jsonschema.FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])


@_FORMATS.checks("date-time", raises=ValueError)
def _is_date_time(value: object) -> bool:
    if not isinstance(value, str):
        return True
    return bool(_DATE_TIME.fullmatch(value.upper()) and datetime.fromisoformat(value.upper()))


def violation(schema_text: str, instance: Any) -> str | None:
    """The most telling way in which the instance breaks the schema, or None."""
    validator = _validator(schema_text)
    with time_limit():
        try:
            error = best_match(islice(validator.iter_errors(instance), _ERRORS_WEIGHED))
        except (Unresolvable, AttributeError, TypeError) as failure:
            # The library trips on a few legal schemas, which must not cost the run its answer.
            raise Undecided(f"The validator failed on it: {clip(str(failure))}.") from None
    if error is None:
        return None
    where = ".".join(map(str, error.absolute_path))
    return f"At {clip(where) or 'the top'}: {clip(error.message, 300)}."


@lru_cache(maxsize=256)
def schema_faults(schema_text: str) -> tuple[str, ...]:
    schema, draft = _read(schema_text)
    if draft is None:
        return (_UNKNOWN_DRAFT,)
    if faults := tuple(dict.fromkeys(_faults(schema, draft, _keyword_faults))):
        return faults
    if all(
        key not in draft.VALIDATORS or (key != "const" and key != "not" and value in ({}, []))
        for key, value in schema.items()
    ):
        return ("The schema asks for nothing. Add a keyword such as type or required.",)
    try:
        for probe in (None, {}, []):  # type: ignore[var-annotated]
            violation(schema_text, probe)
    except Undecided as error:
        return (f"The schema cannot be applied. {error}",)
    return ()


@lru_cache(maxsize=256)
def foreign_schema_faults(schema_text: str) -> tuple[str, ...]:
    """Checks a schema written for a provider, which may have keywords and formats of its own."""
    schema, draft = _read(schema_text)
    if draft is None:
        return (_UNKNOWN_DRAFT,)
    return tuple(dict.fromkeys(_faults(schema, draft, _pattern_faults)))


def _read(schema_text: str) -> tuple[dict[str, Any], Any]:
    """`$schema` is taken out: on meeting it, the library goes back to its own validator."""
    schema = json.loads(schema_text)
    name = str(schema.pop("$schema", _LATEST))
    return schema, _DRAFTS.get(name.split("://")[-1].removesuffix("#"))


def _faults(
    root: dict[str, Any], draft: Any, of_part: Callable[..., Iterator[str]]
) -> Iterator[str]:
    specification = specification_with(draft.META_SCHEMA["$schema"])
    resolver = Registry().with_resource("", specification.create_resource(root)).resolver()
    # A reference can lead anywhere in the document, so its target is inspected too.
    targets: list[Any] = [root]
    seen: set[int] = set()
    used: set[str] = set()
    while targets:
        pending = [targets.pop()]
        if id(pending[0]) in seen:
            continue
        try:
            draft.check_schema(pending[0], format_checker=None)
        except SchemaError as error:
            where = clip(".".join(map(str, error.absolute_path))) or "the top"
            yield f"The schema is not valid at {where}: {clip(error.message, 200)}."
            return
        while pending:
            schema = pending.pop()
            if not isinstance(schema, dict) or id(schema) in seen:
                continue
            seen.add(id(schema))
            used.update(schema)
            yield from of_part(schema, draft, is_root=schema is root)
            pending += specification.subresources_of(schema)
            if "dependencies" in draft.VALIDATORS:  # The library misses those after a list.
                pending += schema.get("dependencies", {}).values()
            for key in _REFERENCES:
                if not isinstance(reference := schema.get(key), str):
                    continue
                shown = f"{key} '{clip(reference)}'"
                if not reference.startswith("#"):
                    yield f"{shown} is outside the schema, and nothing is fetched. Use $defs."
                    continue
                try:
                    targets.append(resolver.lookup(reference).contents)
                except (Unresolvable, ValueError, TypeError, AttributeError):
                    yield f"{shown} leads nowhere. Point it at a part of the schema."
    if {"patternProperties", "unevaluatedProperties"} <= used:
        yield "unevaluatedProperties cannot go with patternProperties. Use additionalProperties."


def _keyword_faults(schema: dict[str, Any], draft: Any, *, is_root: bool) -> Iterator[str]:
    known = {*draft.VALIDATORS, *_PASSIVE}
    for key in schema:
        if key in ("$schema", "$id") and not is_root:
            yield f"{key} belongs only at the top of the schema. Remove the inner one."
        elif key not in known and not key.startswith("x-"):
            hint = suggest(key, sorted(known)) or " Fields go under properties; notes start x-."
            yield f"The schema's keyword '{clip(key)}' is unknown and would be ignored.{hint}"
    for key, needed in _COMPANIONS.items():
        if key in schema and needed not in schema:
            yield f"{key} would be ignored without {needed} beside it."
    if draft is jsonschema.Draft7Validator and "$ref" in schema:
        for key in sorted(schema.keys() & draft.VALIDATORS.keys() - {"$ref"}):
            yield f"Draft 7 ignores {key} beside $ref. Put both under allOf."
    if "format" in schema and schema["format"] not in _FORMATS.checkers:
        yield (
            f"The format '{clip(schema['format'])}' would not be checked. Use a pattern, or one "
            f"of {', '.join(sorted(_FORMATS.checkers))}."
        )
    if schema.get("enum") == []:
        yield "An empty enum allows nothing. List the values."
    yield from _pattern_faults(schema)


def _pattern_faults(schema: dict[str, Any], *_: Any, **__: Any) -> Iterator[str]:
    for pattern in (schema.get("pattern", ""), *schema.get("patternProperties", ())):
        if fault := patterns.fault(pattern):
            yield fault


@lru_cache(maxsize=256)
def _validator(schema_text: str) -> Any:
    schema, draft = _read(schema_text)
    # Given a registry, the library retrieves nothing.
    return _limited(draft)(schema, registry=Registry(), format_checker=_FORMATS)


@cache
def _limited(draft: Any) -> Any:
    def timed(keyword: Any) -> Any:
        def run(*arguments: Any) -> Any:
            time_left()
            return keyword(*arguments)

        return run

    def additional(validator: Any, allowed: Any, instance: Any, schema: Any) -> Any:
        """Hands over the keys that the patterns match, or the library would search unlimited."""
        if isinstance(instance, dict) and "patternProperties" in schema:
            matched = {
                key: True
                for key in instance
                for pattern in schema["patternProperties"]
                if patterns.search(pattern, key) is not None
            }
            schema = {"properties": schema.get("properties", {}) | matched}
        return draft.VALIDATORS["additionalProperties"](validator, allowed, instance, schema)

    keywords = draft.VALIDATORS | {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": additional,
        "multipleOf": _multiple_of,
        "uniqueItems": _unique_items,
    }
    for name in keywords.keys() & {"unevaluatedItems", "unevaluatedProperties"}:
        keywords[name] = _over_timed_members(keywords[name])
    extend: Any = jsonschema.validators.extend
    return extend(draft, {name: timed(keyword) for name, keyword in keywords.items()})


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[Any]:
    if isinstance(instance, str) and patterns.search(pattern, instance) is None:
        yield ValidationError(f"{clip(instance)!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, given: Any, instance: Any, schema: Any) -> Iterator[Any]:
    for key, value in instance.items() if isinstance(instance, dict) else ():
        for pattern, inner in given.items():
            if patterns.search(pattern, key) is not None:
                yield from validator.descend(value, inner, path=key, schema_path=pattern)


def _multiple_of(validator: Any, step: float, instance: Any, schema: Any) -> Iterator[Any]:
    """Divides the numbers as written, since in floating point 19.99 is no multiple of 0.01."""
    if validator.is_type(instance, "number") and Fraction(str(instance)) % Fraction(str(step)):
        yield ValidationError(f"{instance} is not a multiple of {step}")


def _unique_items(validator: Any, wanted: bool, instance: Any, schema: Any) -> Iterator[Any]:
    """The library compares every pair of objects, with no way to stop it."""
    first: dict[str, int] = {}
    for index, item in enumerate(instance if wanted and isinstance(instance, list) else ()):
        time_left()
        if (earlier := first.setdefault(canonical(item), index)) != index:
            yield ValidationError(f"items {earlier} and {index} are the same")
            return


class _Timed:
    def __iter__(self) -> Iterator[Any]:
        for member in super().__iter__():  # type: ignore[misc]
            time_left()
            yield member


class _TimedList(_Timed, list[Any]):
    pass


class _TimedDict(_Timed, dict[str, Any]):
    pass


_TIMED: dict[type, type] = {list: _TimedList, dict: _TimedDict}


def _over_timed_members(keyword: Any) -> Any:
    """Puts the time limit on a keyword that searches a list once for each member of an instance."""

    def run(validator: Any, value: Any, instance: Any, schema: Any) -> Any:
        timed = _TIMED.get(type(instance))
        return keyword(validator, value, timed(instance) if timed else instance, schema)

    return run
