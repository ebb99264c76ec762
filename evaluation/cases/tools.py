"""The tools that a model may call, and the results that a case stores for them."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import msgspec

from evaluation.checks.arguments import argument_faults, has_arguments
from evaluation.common.specs import Spec, about, camel, item_faults
from evaluation.common.text import clip
from evaluation.common.values import MISSING

_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_CHOICES = "byArguments"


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


def tools_in(document: Any) -> Any:
    """The tools of a document, which may be their list, one tool, or a request that has them."""
    if not (isinstance(document, dict) and document):
        return document
    return document.get("tools", document.get("functions", [document]))


def tools_rule(tools: list[Any]) -> list[str]:
    if faults := item_faults("Tool", (Tool.fault_list(_unwrapped(each)) for each in tools)):
        return faults
    names = Counter(_unwrapped(each)["name"] for each in tools)
    return [f"Another tool is named '{name}' too." for name in names if names[name] > 1]


def _unwrapped(given: Any) -> Any:
    return given.get("function", given) if isinstance(given, dict) else given


def result_for(results: Mapping[str, Any], name: str, arguments: Any) -> Any:
    """Returns the first stored result that fits a tool call, or MISSING."""
    given = results.get(name, MISSING)
    if not (isinstance(given, dict) and _CHOICES in given):
        return given
    fitting = (c for c in given[_CHOICES] if has_arguments(c.get("arguments") or {}, arguments))
    return next((choice["result"] for choice in fitting), MISSING)


def results_rule(results: Mapping[str, Any]) -> list[str]:
    return _choice_faults(results) or [
        fault
        for given in results.values()
        if isinstance(given, dict)
        for choice in given.get(_CHOICES, ())
        for fault in argument_faults(choice.get("arguments", {}))
    ]


def _choice_faults(results: Mapping[str, Any]) -> list[str]:
    return [
        f"For '{clip(name)}', write only {{{_CHOICES}: [{{arguments: {{…}}, result: …}}]}}."
        for name, given in results.items()
        if isinstance(given, dict)
        and any(camel(key).lower() in ("byarguments", "byargument", "byargs") for key in given)
        and not _is_list_of_choices(given)
    ]


def _is_list_of_choices(given: dict[str, Any]) -> bool:
    choices = given.get(_CHOICES)
    if len(given) > 1 or not isinstance(choices, list) or not choices:
        return False
    return all(
        isinstance(choice, dict)
        and choice.keys() - {"arguments"} == {"result"}
        and isinstance(choice.get("arguments", {}), dict)
        for choice in choices
    )
