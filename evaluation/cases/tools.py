"""The tools that a model may call, as a prompt or a case defines them."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import msgspec

from evaluation.common.specs import Spec, about, item_faults

_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def _name_rule(name: str) -> Iterator[str]:
    if not _NAME.fullmatch(name):
        yield "Must be 1 to 64 letters, digits, '_', '-' and '.'."


def schema_rule(schema: dict[str, Any]) -> tuple[str, ...]:
    from evaluation.checks import validators

    return validators.foreign_schema_faults(json.dumps(schema))


_Parameters = Annotated[
    dict[str, Any] | None, about("The JSON Schema of its arguments.", rule=schema_rule)
]


class Tool(Spec, frozen=True):
    """OpenAI, Anthropic and MCP each have their own name for a tool's parameters."""

    name: Annotated[str, about("What the model calls it.", rule=_name_rule)]
    description: str | None = None
    parameters: _Parameters = None
    anthropic_parameters: _Parameters = msgspec.field(default=None, name="input_schema")
    input_schema: _Parameters = None
    strict: Any = None
    type: Any = None


def plain_tool(given: Mapping[str, Any]) -> dict[str, Any]:
    """Gives one spelling to a tool that `tools_rule` accepted."""
    tool = Tool.of(_unwrapped(given))
    schema = tool.parameters or tool.anthropic_parameters or tool.input_schema
    plain = Tool(tool.name, tool.description, strict=tool.strict).as_fields()
    return plain | {"parameters": schema or {"type": "object", "properties": {}}}


def tools_rule(tools: list[Any]) -> list[str]:
    if faults := item_faults("Tool", (Tool.fault_list(_unwrapped(each)) for each in tools)):
        return faults
    names = Counter(_unwrapped(each)["name"] for each in tools)
    return [f"Another tool is named '{name}' too." for name in names if names[name] > 1]


def _unwrapped(given: Any) -> Any:
    return given.get("function", given) if isinstance(given, dict) else given
