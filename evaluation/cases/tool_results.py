"""A case's `toolResults`: what each tool is made to return."""

from collections.abc import Mapping
from typing import Any

from evaluation.checks.tool_calls import has_arguments
from evaluation.common.naming import camel
from evaluation.common.text import clip
from evaluation.common.values import MISSING

_CHOICES = "byArguments"


def result_for(results: Mapping[str, Any], name: str, arguments: Any) -> Any:
    """The first that fits, or MISSING."""
    given = results.get(name, MISSING)
    if not (isinstance(given, dict) and _CHOICES in given):
        return given
    fitting = (c for c in given[_CHOICES] if has_arguments(c.get("arguments") or {}, arguments))
    return next((choice["result"] for choice in fitting), MISSING)


def result_faults(results: Mapping[str, Any]) -> list[str]:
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
