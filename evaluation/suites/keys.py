"""The keys of a suite file: what can be wrong with them, and their JSON Schema for editors."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta

from evaluation.casefiles.columns import COLUMNS
from evaluation.checks.table import CHECKS_EXAMPLE, check_list_faults, check_schema
from evaluation.common.specs import (
    Faults,
    Schema,
    Spec,
    about,
    field_faults,
    fields_of,
    not_blank,
    schema_of,
)
from evaluation.comparison.gate import DEFAULT_ALPHA, MAX_ALPHA, Gate
from evaluation.experiments.experiment import Version
from evaluation.experiments.prompt import Prompt
from evaluation.experiments.settings import AUTO, CODE_KEYS, MAX_NAME, MAX_REPEATS, Settings
from evaluation.reports.report import NAME, NAME_RULE
from providers import APPLICATIONS
from providers.run_config import KEYS as RUN_CONFIG_KEYS

SCHEMA_FILE = "suite.schema.json"
SCHEMA_LINE = f"# yaml-language-server: $schema={SCHEMA_FILE}\n"


def _name_rule(name: str) -> Iterator[str]:
    if not NAME.fullmatch(name):
        yield NAME_RULE


def _checks_rule(checks: list[Any]) -> list[str]:
    return check_list_faults(checks, may_name_code=True)


def _columns_rule(columns: dict[str, Any] | list[Any]) -> Iterator[str]:
    if not all(isinstance(ours, str) for ours in column_mapping(columns).values()):
        yield "Map each column to a name such as input.message, or to ignore."


class SuiteKeys(Spec, frozen=True):
    """The keys that only a file has. A suite also has those of `Prompt` and `Settings`."""

    name: Annotated[str, about(f"Names the reports and the baseline. {NAME_RULE}", rule=_name_rule)]
    cases: Annotated[
        str | list[Any],
        about(
            "A case file, a pattern such as `data/*.jsonl`, or a list of cases.", read_later=True
        ),
    ]
    extends: Annotated[str | None, about("The path of a file with shared settings.")] = None
    workflow: Annotated[
        str | None,
        about(
            "The workflow that holds its batches in the registry. By default it is the `name`.",
            rule=not_blank,
            max_length=MAX_NAME,
        ),
    ] = None
    columns: Annotated[
        dict[str, Any] | list[Any] | None,
        about(
            "Maps the columns of someone else's table to a case's fields.",
            rule=_columns_rule,
            read_later=True,
        ),
    ] = None
    sheet: Annotated[str | None, about("The workbook's sheet that holds the cases.")] = None
    checks: Annotated[
        list[Any],
        about("Checks for every case.", example=CHECKS_EXAMPLE, rule=_checks_rule, read_later=True),
    ] = []
    python: Annotated[str | None, about("The interpreter that runs the suite's functions.")] = None
    commit_tool_results: Annotated[
        bool, about("Whether a baseline holds what an application's tools returned, or a digest.")
    ] = False
    repeats: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_REPEATS)] | Literal["auto"],
        about("How often each case is asked. `auto` asks again only when in doubt."),
    ] = 1
    max_calls: Annotated[
        int | None, about("The most answers that `repeats: auto` may ask for.", ge=1)
    ] = None
    gate: Annotated[
        Gate | None,
        about("`strict`, the default, fails on any worse case. `significant` allows for chance."),
    ] = None
    alpha: Annotated[
        float, about("The significant gate's rate of false alarms.", gt=0, le=MAX_ALPHA)
    ] = DEFAULT_ALPHA
    prompt_file: Annotated[
        str | None, about("The path of the prompt, in place of `promptText`.")
    ] = None
    system_prompt_file: Annotated[
        str | None, about("The path of the system prompt, in place of `systemPrompt`.")
    ] = None
    version: Version | None = None
    tools: Annotated[
        str | list[Any] | None,
        about("The tools that the model may call, or the path of a file with them."),
    ] = None
    other_tools: Annotated[
        list[str], about("Tools that a check may forbid, though `tools` does not list them.")
    ] = []
    output_schema: Annotated[
        str | dict[str, Any] | None,
        about("A JSON Schema that every answer must fit, or the path of a file with it."),
    ] = None


KEYS = fields_of(Prompt, Settings, SuiteKeys)
FILE_KEYS = {"promptText": "promptFile", "systemPrompt": "systemPromptFile"}
"""For each text of a prompt, the key that gives it as a file."""


def takes_text(key: str) -> bool:
    return key in KEYS and KEYS[key].json_type == "string"


def key_faults(given: dict[str, Any], *, needs_model: bool) -> Faults:
    """Finds every fault that shows before any other file is read."""
    faults = field_faults(KEYS, given)
    for key, message in _conflicts(given, needs_model):
        faults.setdefault(key, []).append(message)
    return faults


def _conflicts(given: dict[str, Any], needs_model: bool) -> Iterator[tuple[str, str]]:
    required = {"name": "refund-policy", "cases": "cases.csv"}
    for provider, (key, example) in CODE_KEYS.items():
        if given.get("provider") == provider:
            required[key] = example
        elif key in given:
            needs_model = False
            yield key, f"It goes with `provider: {provider}`."
    if needs_model and given.get("provider") not in APPLICATIONS:
        required["modelName"] = "qwen3:4b"
    for key, example in required.items():
        if key not in given:
            yield key, f"Is missing. Add a line such as `{key}: {example}`."
    if given.get("repeats") != AUTO and "maxCalls" in given:
        yield "maxCalls", f"It goes with `repeats: {AUTO}`."
    if given.get("repeats") == AUTO and given.get("gate") == Gate.STRICT:
        yield "gate", f"`repeats: {AUTO}` has the significant gate. Remove this line."
    for text, file in FILE_KEYS.items():
        if text in given and file in given:
            yield file, f"Give either {file} or {text}, and not both."


def column_mapping(columns: Any) -> dict[str, Any]:
    """A list names the columns by their position."""
    return {str(n): to for n, to in enumerate(columns, 1)} if isinstance(columns, list) else columns


def schema_bytes() -> bytes:
    """The schema requires no key, since any may come from the file that a suite extends."""
    keys = schema_of(Prompt, Settings, SuiteKeys)["properties"]
    checks = {"items": {"$ref": "#/definitions/check"}}
    # A case's fields have many spellings, and `columns` adds more, so no key is refused.
    case: Schema = {column.field: {} for column in COLUMNS} | {"checks": checks}
    run_config = {key: {"description": f"Takes {k.expects}."} for key, k in RUN_CONFIG_KEYS.items()}
    more: dict[str, Schema] = {
        "name": {"pattern": f"^{NAME.pattern}$"},
        "cases": {"items": {"type": "object", "properties": case}},
        "checks": checks,
        "runConfig": {"properties": run_config},
    }
    for key in filter(takes_text, keys):  # The loader reads a whole number as text.
        keys[key] = keys[key] | {"type": ["string", "integer", "null"]}
        if "maxLength" in keys[key]:
            keys[key]["minLength"] = 1
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",  # the draft that editors know best
        "title": "An evalreg suite",
        "type": "object",
        "properties": {key: each | more.get(key, {}) for key, each in keys.items()},
        "additionalProperties": False,
        "definitions": {"check": check_schema()},
    }
    return (json.dumps(schema, indent=2) + "\n").encode()
