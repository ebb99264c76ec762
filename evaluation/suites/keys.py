"""The keys of a suite file, and what can be wrong with them before any other file is read."""

from collections.abc import Iterator
from typing import Any

from evaluation.checks import check_list_faults
from evaluation.checks.python import FUNCTION, FUNCTION_RULE
from evaluation.common.errors import suggest
from evaluation.common.text import clip
from evaluation.comparison.gate import Gate, gate_faults
from evaluation.experiments.thresholds import threshold_faults
from evaluation.experiments.validation import AUTO
from evaluation.reports.report import NAME, NAME_RULE
from providers import APPLICATIONS, PYTHON

TEXT = (str,), "text; put it in quotes"
INTEGER = (int,), "a whole number"
NUMBER = (int, float), "a number"
MAPPING = (dict,), "a mapping of keys to values"
_REPEATS = f"a whole number, or {AUTO}"

MODEL_KEYS = {
    "provider": TEXT,
    "modelName": TEXT,
    "modelVersion": TEXT,
    "endpoint": TEXT,
    "function": TEXT,
    "temperature": NUMBER,
    "runConfig": MAPPING,
    "judge": MAPPING,
    "pricing": MAPPING,
}
PROMPT_KEYS: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys(("version", "promptText", "promptMode", "systemPrompt", "outputFormat"), TEXT),
    "tools": ((str, list), "a file's path or a list of tools"),
    "outputSchema": ((str, dict), "a file's path or a JSON Schema"),
    "maxSteps": INTEGER,
}
PROMPT_DEFAULTS = {"promptMode": "CONTROLLED", "systemPrompt": "", "outputFormat": "JSON"}
KEYS: dict[str, tuple[tuple[type, ...], str]] = {
    "name": TEXT,
    "extends": TEXT,
    "workflow": TEXT,
    "promptFile": TEXT,
    **PROMPT_KEYS,
    **MODEL_KEYS,
    "concurrency": INTEGER,
    "repeats": ((int, str), _REPEATS),
    "maxCalls": INTEGER,
    "gate": TEXT,
    "alpha": NUMBER,
    "cases": ((str, list), "a file's path or a list of cases"),
    "checks": ((list,), "a list of checks"),
    "thresholds": ((list,), "a list of thresholds"),
    "python": TEXT,
    "columns": ((dict, list), "a mapping of their columns to ours, or a list of ours"),
    "sheet": TEXT,
}


def value_faults(given: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in given.items():
        if key not in KEYS:
            advice = suggest(key, KEYS) or f" A suite has: {', '.join(KEYS)}."
            yield clip(key), f"Unknown key.{advice}"
        elif type(value) not in KEYS[key][0]:
            yield key, f"Must be {KEYS[key][1]}."
        elif key == "repeats" and isinstance(value, str) and value != AUTO:
            yield key, f"Must be {_REPEATS}."
        elif key == "name" and not NAME.fullmatch(value):
            yield key, NAME_RULE
        elif key in ("gate", "alpha"):
            yield from ((key, fault) for fault in gate_faults(**{key: value}).get(key, ()))
        elif key == "checks":
            yield from ((key, fault) for fault in check_list_faults(value, may_name_code=True))
        elif key == "thresholds":
            yield from ((key, fault) for fault in threshold_faults(value))
        elif key == "function" and not FUNCTION.fullmatch(value):
            yield key, FUNCTION_RULE
        elif key == "columns" and not all(
            isinstance(to, str) for to in column_mapping(value).values()
        ):
            yield key, "Map each column to a name such as input.message, or to ignore."


def missing_keys(given: dict[str, Any], *, needs_model: bool) -> Iterator[tuple[str, str]]:
    """And those that do not go together."""
    required = {"name": "refund-policy", "cases": "cases.csv"}
    if given.get("provider") == PYTHON:
        required["function"] = "app.py:ask"
    elif "function" in given:
        yield "function", "It goes with `provider: PYTHON`."
    elif needs_model and given.get("provider") not in APPLICATIONS:
        required["modelName"] = "qwen3:4b"
    for key, example in required.items():
        if key not in given:
            yield key, f"Is missing. Add a line such as `{key}: {example}`."
    if given.get("repeats") != AUTO and "maxCalls" in given:
        yield "maxCalls", f"It goes with `repeats: {AUTO}`."
    if given.get("repeats") == AUTO and given.get("gate") == Gate.STRICT:
        yield "gate", f"`repeats: {AUTO}` has the significant gate. Remove this line."
    if "promptFile" in given and "promptText" in given:
        yield "promptFile", "Give either promptFile or promptText, and not both."


def column_mapping(columns: Any) -> dict[str, Any]:
    """A list names the columns by their position."""
    return {str(n): to for n, to in enumerate(columns, 1)} if isinstance(columns, list) else columns
