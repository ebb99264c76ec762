"""A schema as each server takes it. The caller checks answers and calls against the original."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

_DEFINITIONS = ("$defs", "definitions")
_BY_NAME = ("properties", *_DEFINITIONS)
_NESTED = ("items", "prefixItems", "anyOf", "allOf", "oneOf")
_NOT_STRICT = {"oneOf", "allOf", "not", "if", "patternProperties", "uniqueItems", "prefixItems"}
_NOT_ANTHROPIC = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "not"),
    *("minLength", "maxLength", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
}
_KEPT_BY_OLLAMA = {"type", "description", "enum", "anyOf", "items", "properties", "required"}
_SAYS_NOTHING = {"title", "$schema", "$id", "$comment", *_DEFINITIONS}
_WRAPPER = "evalreg_answer"
_WRAPPED = re.compile(rf'\s*\{{\s*"{_WRAPPER}"\s*:(.*)\}}\s*', re.DOTALL)

Schema = Mapping[str, Any]


def for_openai(schema: Schema) -> dict[str, Any]:
    """Strict mode answers 400 unless every object is closed and needs all its properties.

    It also needs an object at the root, and takes no other keyword beside a `$ref`.
    """
    schema = _inlined(schema, schema, lambda part: len(part) > 1)
    strict = _has_object_root(schema) and all(map(_can_be_strict, _parts(schema)))
    return {"name": "answer", "schema": schema, "strict": strict}


def with_object_root(schema: Schema) -> Schema:
    """Makes any other root the one property of an object, which `unwrapped` takes off again."""
    if _has_object_root(_inlined(schema, schema, lambda part: part is schema)):
        return schema

    def moved(part: Schema) -> Schema:
        target = part.get("$ref", "")
        if re.match(r"#($|/(?!\$defs/|definitions/))", target):
            part = {**part, "$ref": f"#/properties/{_WRAPPER}{target[1:]}"}
        return _changing_parts(part, moved)

    inner = dict(moved(schema))
    outer = {key: inner.pop(key) for key in ("$schema", "$id", *_DEFINITIONS) if key in inner}
    closed = {"required": [_WRAPPER], "additionalProperties": False}
    return {"type": "object", "properties": {_WRAPPER: inner}, **closed, **outer}


def unwrapped(text: str) -> str:
    wrapped = _WRAPPED.fullmatch(text)
    return wrapped[1].strip() if wrapped else text


def for_anthropic(schema: Schema) -> Schema:
    """Anthropic refuses open objects, `oneOf` and most bounds, so the bounds are described."""
    refused = [key for key in schema if key in _NOT_ANTHROPIC]
    if schema.get("minItems", 0) > 1:
        kept = _described(schema, [*refused, "minItems"]) | {"minItems": 1}
    else:
        kept = _described(schema, refused)
    kept = _changing_parts(_with_any_of(kept), for_anthropic)
    return kept | {"additionalProperties": False} if _is_object(schema) else kept


def has_map(schema: Schema) -> bool:
    """Whether an object takes keys that the schema does not name, and closing it would lose it."""
    return any(
        part.get("patternProperties")
        or (isinstance(others := part.get("additionalProperties"), Mapping) and others)
        or (_is_object(part) and not part.get("properties") and others is not False)
        for part in _parts(schema)
    )


def for_ollama_tool(parameters: Schema) -> Schema:
    """Ollama silently drops most keywords of a property, so the model is told them in words."""

    def reduced(part: Schema) -> Schema:
        part = _with_any_of({key: part[key] for key in part if key not in _SAYS_NOTHING})
        dropped = [key for key in part if key not in _KEPT_BY_OLLAMA]
        return _changing_parts(_described(part, dropped), reduced)

    whole = _inlined(parameters, parameters, lambda part: True)
    return _changing_parts({key: whole[key] for key in whole if key not in _DEFINITIONS}, reduced)


def _can_be_strict(part: Schema) -> bool:
    if _NOT_STRICT & part.keys() or ("$ref" in part and len(part) > 1):
        return False
    needs_all = set(part.get("required", ())) == set(part.get("properties", ()))
    return not _is_object(part) or (part.get("additionalProperties") is False and needs_all)


def _inlined(
    part: Schema, root: Schema, chosen: Callable[[Schema], bool], inside: tuple[str, ...] = ()
) -> Schema:
    """Replaces each chosen `$ref` with what it names. A reference to itself stays, on its own."""
    if "$ref" in part and chosen(part):
        if (pointer := part["$ref"]) in inside:
            return {"$ref": pointer}
        if (target := _resolved(pointer, root)) is not None:
            beside = {key: value for key, value in part.items() if key != "$ref"}
            merged = {key: target[key] for key in target if key not in _DEFINITIONS} | beside
            if "properties" in target and "properties" in beside:
                merged["properties"] = target["properties"] | beside["properties"]
            if "required" in target and "required" in beside:
                merged["required"] = list(dict.fromkeys(target["required"] + beside["required"]))
            return _inlined(merged, root, chosen, (*inside, pointer))
    return _changing_parts(part, lambda inner: _inlined(inner, root, chosen, inside))


def _resolved(pointer: str, root: Schema) -> Schema | None:
    start, *names = unquote(pointer).split("/")
    found: Any = root if start == "#" else None
    for name in names:
        members = {str(n): item for n, item in enumerate(found)} if type(found) is list else found
        key = name.replace("~1", "/").replace("~0", "~")
        found = members.get(key) if isinstance(members, Mapping) else None
    return found if isinstance(found, Mapping) else None


def _described(schema: Schema, keys: Iterable[str]) -> dict[str, Any]:
    """Moves these keywords into the description, where the model can still read them."""
    moved = {key: schema[key] for key in keys}
    kept = {key: value for key, value in schema.items() if key not in moved}
    if moved:
        words = json.dumps(moved, ensure_ascii=False)
        kept["description"] = f"{kept.get('description', '')} {words}".strip()
    return kept


def _with_any_of(schema: Schema) -> Schema:
    return {"anyOf" if key == "oneOf" else key: value for key, value in schema.items()}


def _changing_parts(schema: Schema, change: Callable[[Schema], Schema]) -> dict[str, Any]:
    """Copies a schema, and changes each schema that is directly inside it."""

    def changed(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(changed, value))
        return change(value) if isinstance(value, Mapping) else value

    copy = dict(schema)
    for key, value in schema.items():
        if key in _BY_NAME:
            copy[key] = {name: changed(inner) for name, inner in value.items()}
        elif key in _NESTED:
            copy[key] = changed(value)
    return copy


def _parts(schema: Any) -> Iterator[Schema]:
    for part in schema if isinstance(schema, list) else [schema]:
        if isinstance(part, Mapping):
            yield part
            for key in _BY_NAME:
                yield from _parts(list(part.get(key, {}).values()))
            for key in _NESTED:
                yield from _parts(part.get(key))


def _has_object_root(schema: Schema) -> bool:
    is_object = schema.get("type", "object") == "object" and _is_object(schema)
    return is_object and "anyOf" not in schema


def _is_object(schema: Schema) -> bool:
    return schema.get("type") == "object" or "properties" in schema
