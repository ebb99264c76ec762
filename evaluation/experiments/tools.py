"""A prompt's `tools` and `outputSchema`, in the spellings that applications already have."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from evaluation.common.errors import suggest
from evaluation.common.text import clip

DEFAULT_MAX_STEPS = 8
MAX_STEPS = 100

_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_KEYS = ("name", "description", *_SCHEMA_KEYS, "strict", "type")


def plain_tool(given: Mapping[str, Any]) -> dict[str, Any]:
    """From one that `tool_faults` accepted."""
    tool = given.get("function", given)
    schema = next(filter(None, map(tool.get, _SCHEMA_KEYS)), {"type": "object", "properties": {}})
    optional = {key: tool[key] for key in ("description", "strict") if tool.get(key) is not None}
    return {"name": tool["name"], **optional, "parameters": schema}


def tool_faults(tools: Any) -> list[str]:
    if not isinstance(tools, list):
        return ["Must be a list of tools, each with a name, a description and parameters."]
    faults, names = [], set[str]()
    for number, given in enumerate(tools, 1):
        tool = given.get("function", given) if isinstance(given, dict) else None
        faults += [f"Tool {number}: {fault}" for fault in _faults(tool, names)]
    return faults


def schema_faults(schema: Any) -> list[str]:
    from evaluation.checks import validators

    if not isinstance(schema, dict):
        return ['Must be a JSON Schema, such as {"type": "object", "required": ["status"]}.']
    return list(validators.foreign_schema_faults(json.dumps(schema)))


def output_schema_faults(schema: Any) -> list[str]:
    if isinstance(schema, dict) and schema.keys() & {"schema", "json_schema"}:
        return ["Give the schema itself, without the object that a provider wants around it."]
    return schema_faults(schema)


def _faults(tool: Any, names: set[str]) -> Iterator[str]:
    if not isinstance(tool, dict):
        yield "Must be an object with a name, a description and parameters."
        return
    yield from (f"Unknown key '{clip(k)}'.{suggest(k, _KEYS)}" for k in tool if k not in _KEYS)
    name = tool.get("name")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        yield "Its name must be 1 to 64 letters, digits, '_', '-' and '.'."
    elif name in names:
        yield f"Another tool is named '{name}' too."
    names.add(str(name))
    if not isinstance(tool.get("description"), str | None):
        yield "Its description must be text."
    for key in _SCHEMA_KEYS:
        if tool.get(key) is not None:
            yield from (f"{key}: {fault}" for fault in schema_faults(tool[key]))
