"""The JSON Schema of a suite file, from the tables that the loader reads. It is for editors."""

import json
from typing import Any

from evaluation.casefiles.columns import COLUMNS
from evaluation.checks.custom import CustomCheck
from evaluation.checks.extraction import KINDS
from evaluation.checks.matching import MatchMode
from evaluation.checks.table import BUILT_IN_METRICS, CHECK_TYPES
from evaluation.common.values import kind_of
from evaluation.comparison.gate import MAX_ALPHA, Gate
from evaluation.experiments import validation
from evaluation.experiments.prompt import OutputFormat, PromptMode
from evaluation.experiments.tools import MAX_STEPS
from evaluation.reports.report import NAME
from evaluation.suites.keys import KEYS, TEXT
from providers.run_config import KEYS as RUN_CONFIG_KEYS

SCHEMA_FILE = "suite.schema.json"
SCHEMA_LINE = f"# yaml-language-server: $schema={SCHEMA_FILE}\n"

Schema = dict[str, Any]

_MEANINGS = {
    "name": "Names the reports and the baseline.",
    "extends": "The path of a file with shared settings.",
    "workflow": "The workflow that holds its batches in the registry. By default, the name.",
    "promptFile": "The path of the prompt, relative to the suite.",
    "version": "The prompt's label. By default, a digest.",
    "promptText": "The prompt, in place of promptFile.",
    "promptMode": "CONTROLLED frames the text and the input. TEMPLATE fills in {{placeholders}}.",
    "systemPrompt": "Sent as the system message.",
    "outputFormat": "JSON requires one object. TEXT accepts prose.",
    "tools": "The tools that the model may call, or the path of a file with them.",
    "outputSchema": "A JSON Schema for the answer, or the path of a file with it.",
    "maxSteps": "The calls to the model that one answer may take.",
    "provider": "The kind of server that gives the answers. By default, OLLAMA.",
    "modelName": "The model, as its server names it.",
    "modelVersion": "Your own label for the model's version.",
    "endpoint": "A name whose address is in EVALREG_ENDPOINT_<NAME>_URL.",
    "function": "With provider PYTHON, the function that answers, as in app.py:ask.",
    "temperature": "Sent only when given.",
    "runConfig": "The model's other settings.",
    "judge": "The model that decides judge checks.",
    "pricing": "The prices of a million tokens, to report a cost.",
    "concurrency": "Model calls at a time.",
    "repeats": "How often each case is tried, or auto.",
    "maxCalls": "The most model calls that a run may make.",
    "gate": "strict fails on any worse case. significant allows for chance.",
    "alpha": "The significant gate's rate of false alarms.",
    "cases": "A case file, a pattern such as data/*.jsonl, or a list of cases.",
    "checks": "Checks for every case.",
    "thresholds": "Limits that a run must meet whatever its baseline.",
    "python": "The interpreter that runs the suite's functions.",
    "columns": "Maps the columns of someone else's table to a case's fields.",
    "sheet": "The workbook's sheet that holds the cases.",
}
_CHOICES = {
    ("contains", "matchMode"): (*(mode.value for mode in MatchMode), None),
    ("finalAnswer", "as"): KINDS,
    ("set", "match"): ("exact", "includes", "within", None),
    ("toolCalls", "match"): ("exact", "inOrder", "anyOrder", None),
}


def schema_bytes() -> bytes:
    return (json.dumps(suite_schema(), indent=2) + "\n").encode()


def suite_schema() -> Schema:
    """It requires no key, since any may come from the file that a suite extends."""
    limits = _limits()
    properties = {
        key: {"description": _MEANINGS[key], **_types(key), **limits.get(key, {})} for key in KEYS
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",  # the draft that editors know best
        "title": "An evalreg suite",
        "type": "object",
        **_only(properties),
        "definitions": {"check": _check()},
    }


def _types(key: str) -> Schema:
    """The loader reads a whole number as text, and null as no value."""
    kinds = (*KEYS[key][0], *[int] * (KEYS[key] is TEXT))
    return {"type": [*("integer" if k is int else kind_of(k()) for k in kinds), "null"]}


def _limits() -> dict[str, Schema]:
    checks = {"items": {"$ref": "#/definitions/check"}}
    amount = {"type": ["number", "null"], "minimum": 0}
    name = {"minLength": 1, "maxLength": validation.MAX_NAME}
    prices = {"inputPerMillion": {"type": "number"}, "outputPerMillion": {"type": "number"}}
    pricing = {key: amount | prices.get(key, {}) for key in (*prices, "cachedInputPerMillion")}
    settings = {key: {"description": f"Takes {k.expects}."} for key, k in RUN_CONFIG_KEYS.items()}
    model: dict[str, Schema] = {
        "modelName": name,
        "endpoint": {},
        "temperature": amount | {"maximum": validation.MAX_TEMPERATURE},
        "runConfig": {"properties": settings},
        "pricing": _only(pricing, *prices),
    }
    judge = model | {"provider": _one_of(*validation.JUDGE_PROVIDERS)}
    metric = {"type": "string", "examples": list(BUILT_IN_METRICS)}
    threshold = {"metric": metric, "tag": {"type": ["string", "null"]}, "min": amount}
    # A case's fields have many spellings, and `columns` adds more, so no key is refused.
    case: Schema = {column.field: {} for column in COLUMNS} | {"checks": checks}
    count = {"minimum": 1, "maximum": validation.MAX_REPEATS}
    return model | {
        "name": {"pattern": f"^{NAME.pattern}$"},
        "workflow": name,
        "version": {"minLength": 1, "maxLength": validation.MAX_VERSION},
        "promptMode": _one_of(*PromptMode),
        "outputFormat": _one_of(*OutputFormat),
        "maxSteps": {"minimum": 1, "maximum": MAX_STEPS},
        "provider": _one_of(*validation.PROVIDERS),
        "judge": _only({key: judge[key] for key in validation.JUDGE_KEYS}, "modelName"),
        "concurrency": {"minimum": 1, "maximum": validation.MAX_CONCURRENCY},
        "repeats": {"anyOf": [{"type": "integer", **count}, _one_of(validation.AUTO)]},
        "maxCalls": {"minimum": 1},
        "gate": _one_of(*Gate),
        "alpha": {"exclusiveMinimum": 0, "maximum": MAX_ALPHA},
        "cases": {"items": {"type": "object", "properties": case}},
        "checks": checks,
        "thresholds": {"items": {"type": "object", **_only(threshold | {"max": amount}, "metric")}},
    }


def _check() -> Schema:
    flag, text = {"type": ["boolean", "null"]}, {"type": ["string", "null"]}
    common = {
        "type": {"enum": list(CHECK_TYPES)},
        "path": text | {"description": "The part of the answer, as in items[0].sku."},
        "negate": flag | {"description": "Passes when the check does not hold."},
        "critical": flag | {"description": "A failure scores the run 0."},
        "weight": {"type": ["number", "null"], "exclusiveMinimum": 0},
        "metric": text | {"description": "Names a pass rate that it counts towards."},
    }
    by_type = [
        {
            "if": {"properties": {"type": {"const": name}}, "required": ["type"]},
            "then": _keys_of(kind, common),
        }
        for name, kind in CHECK_TYPES.items()
    ]
    return {"type": "object", "properties": common, "required": ["type"], "allOf": by_type}


def _keys_of(kind: type[CustomCheck], common: Schema) -> Schema:
    sources = (kind.value_key, *["valueFrom"] * kind.takes_reference)
    keys: Schema = {key: {} for key in (*common, *sources, *kind.options)}
    choices = {key: list(each) for (name, key), each in _CHOICES.items() if name == kind.type}
    keys |= {key: {"enum": each} for key, each in choices.items()}
    required = (key for key in choices if None not in choices[key])
    return _only(keys, *required) | {"oneOf": [{"required": [key]} for key in sources]}


def _only(properties: Schema, *required: str) -> Schema:
    closed = {"properties": properties, "additionalProperties": False}
    return closed | {"required": list(required)} if required else closed


def _one_of(*choices: str) -> Schema:
    return {"enum": [*map(str, choices), None]}
