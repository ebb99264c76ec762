"""An output schema as each server takes it. The caller checks the answer against the original."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

_BY_NAME = ("properties", "$defs", "definitions")
_NESTED = ("items", "prefixItems", "anyOf", "allOf", "oneOf")
_NOT_STRICT = {"oneOf", "allOf", "not", "if", "patternProperties", "uniqueItems", "prefixItems"}
_NOT_ANTHROPIC = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "not"),
    *("minLength", "maxLength", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
}

Schema = Mapping[str, Any]


def for_openai(schema: Schema) -> dict[str, Any]:
    """Strict mode answers 400 unless every object is closed and needs all its properties."""
    strict = all(
        not _NOT_STRICT & part.keys()
        and (
            not _is_object(part)
            or (
                part.get("additionalProperties") is False
                and set(part.get("required", ())) == set(part.get("properties", ()))
            )
        )
        for part in _parts(schema)
    )
    return {"name": "answer", "schema": schema, "strict": strict}


def for_anthropic(schema: Any) -> Any:
    """Anthropic refuses open objects, `oneOf` and most bounds."""
    if isinstance(schema, list):
        return list(map(for_anthropic, schema))
    if not isinstance(schema, Mapping):
        return schema
    kept = {
        "anyOf" if key == "oneOf" else key: _within(key, value, for_anthropic)
        for key, value in schema.items()
        if key not in _NOT_ANTHROPIC
    }
    if "minItems" in kept:
        kept["minItems"] = min(kept["minItems"], 1)
    return kept | {"additionalProperties": False} if _is_object(schema) else kept


def _within(key: str, value: Any, change: Callable[[Any], Any]) -> Any:
    if key in _BY_NAME:
        return {name: change(inner) for name, inner in value.items()}
    return change(value) if key in _NESTED else value


def _parts(schema: Any) -> Iterator[Schema]:
    for part in schema if isinstance(schema, list) else [schema]:
        if isinstance(part, Mapping):
            yield part
            for key in _BY_NAME:
                yield from _parts(list(part.get(key, {}).values()))
            for key in _NESTED:
                yield from _parts(part.get(key))


def _is_object(schema: Schema) -> bool:
    return schema.get("type") == "object" or "properties" in schema
