"""The schema that editors read accepts and refuses what the loader does."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from evaluation.casefiles import CaseFileError, load_document
from evaluation.checks import check_list_faults, simple, tool_calls
from evaluation.checks.table import CHECK_TYPES
from evaluation.common.specs import fields_of
from evaluation.suites.keys import KEYS, schema_bytes
from evaluation.suites.plan import plan_suite
from evaluation.suites.suite import load_suite

ROOT = Path(__file__).parents[3]
SCHEMA = json.loads(schema_bytes())
EDITOR = Draft7Validator(SCHEMA)

CASE = {"inputPayload": {"a": "b"}, "requiredFacts": ["b"]}
SUITE = {"name": "s", "promptText": "{{a}}", "modelName": "m", "endpoint": "e", "cases": [CASE]}
PRICES = {"inputPerMillion": 1, "outputPerMillion": 0.5}
FLOOR = {"metric": "passRate", "min": 0.5}
# For each key: values that both must accept, and values that both must refuse.
VALUES = {
    "name": (["a.b-c", 7], ["-a", "a b", "a" * 101]),
    "extends": (["shared.json"], [[1]]),
    "workflow": (["w" * 120], ["", "w" * 121]),
    "promptFile": (["shared.json"], []),
    "systemPromptFile": (["shared.json"], []),
    "systemFrom": (["PROMPT", "CASE", "BOTH"], ["both"]),
    "version": ([2, "v" * 50], [1.5, "v" * 51]),
    "promptText": (["Hi"], [[]]),
    "promptMode": (["TEMPLATE", "CONTROLLED"], ["template"]),
    "systemPrompt": (["Hi"], [{}]),
    "outputFormat": (["JSON", "TEXT"], ["XML"]),
    "tools": ([[{"name": "t"}]], [{}]),
    "outputSchema": ([{"type": "object"}], [[]]),
    "maxSteps": ([1, 100], [0, 101, 1.5]),
    "provider": (["OLLAMA", "OPENAI_COMPATIBLE", "HTTP", "MANUAL"], ["openai"]),
    "modelName": (["m" * 120], ["", "m" * 121]),
    "modelVersion": (["1"], [1.5]),
    "endpoint": (["mine"], [[]]),
    "function": (["app:ask"], [[]]),
    "command": ([["node", "app.js"]], ["node app.js"]),
    "observe": ([True, False], ["yes"]),
    "temperature": ([0, 0.5, 2], [-1, 2.1, "0"]),
    "runConfig": ([{"seed": 1, "note": "mine"}], [[]]),
    "judge": (
        [{"modelName": "j", "provider": "OPENAI", "temperature": 0, "pricing": PRICES}],
        [{}, {"modelName": "j", "provider": "HTTP"}, {"modelName": "j", "model": "j"}],
    ),
    "userModel": ([{"modelName": "u"}], [{}, {"modelName": "u", "provider": "HTTP"}]),
    "pairwise": (
        [{"criterion": "It is kinder."}, {"criterion": "It is kinder.", "margin": 0.1}],
        [{}, "It is kinder.", {"criterion": "a", "margin": 0}, {"criterion": "a", "margin": 25}],
    ),
    "pricing": (
        [PRICES, PRICES | {"cachedInputPerMillion": 0}],
        [{"inputPerMillion": 1}, PRICES | {"input": 1}, PRICES | {"inputPerMillion": -1}],
    ),
    "concurrency": ([1, 64, "auto"], [0, 65, "many"]),
    "repeats": ([1, 50, "auto"], [0, 51, "often", 1.5]),
    "maxCalls": ([1, 10**6], [0, "many"]),
    "otherTools": ([["refund"]], ["refund", [1]]),
    "commitToolResults": ([True, False], [1]),
    "gate": (["strict", "significant"], ["lax"]),
    "alpha": ([0.01, 0.5], [0, 0.6]),
    "cases": (
        [[{"input.a": "b", "Required Facts": "b"}]],
        [["b"], [CASE | {"checks": [{"type": "regexp", "value": "b"}]}]],
    ),
    "checks": ([[{"type": "regex", "value": "b"}]], [["b"], [{"value": "b"}]]),
    "thresholds": ([[FLOOR | {"max": 1}]], [[{"min": 1}], [FLOOR | {"least": 1}], [0.5]]),
    "python": (["python3"], [[]]),
    "columns": ([{"inputPayload": "inputPayload"}], ["a"]),
    "sheet": (["Cases"], [[]]),
}
WITH = {
    "maxCalls": {"repeats": "auto"},
    "pairwise": {"judge": {"modelName": "j"}},
    "promptFile": {"promptText": None},
    "function": {"provider": "PYTHON"},
    "command": {"provider": "COMMAND"},
    "observe": {"provider": "PYTHON", "function": "app:ask"},
}
COMMON_KEYS = ("path", "negate", "critical", "weight", "metric")
CHECKS = {
    "equals": {"value": 1},
    "contains": {"value": "a"},
    "regex": {"value": "a"},
    "oneOf": {"value": ["a"]},
    "number": {"value": 1, "tolerance": 1},
    "jsonSchema": {"value": {"type": "object"}},
    "maxLength": {"value": 1},
    "finalAnswer": {"value": "1", "as": "number"},
    "set": {"value": ["a"]},
    "records": {"value": [{"a": 1}], "key": "a", "fields": {"a": {"tolerance": 1}}, "min": 0.5},
    "date": {"value": "2026-04-03", "order": "DMY"},
    "toolCalls": {"value": [{"name": "a"}]},
    "judge": {"criterion": "It is kind.", "show": ["a"]},
    "python": {"function": "a:b", "timeoutSeconds": 1},
}


def loads(folder, fields):
    (folder / "shared.json").write_text('{"temperature": 0}')
    (folder / "suite.json").write_text(json.dumps(fields))
    try:
        return bool(plan_suite(load_suite(folder / "suite.json"), tool_version="0"))
    except CaseFileError:
        return False


def test_it_is_a_schema_with_the_loaders_keys():
    Draft7Validator.check_schema(SCHEMA)

    assert set(SCHEMA["properties"]) == set(VALUES) == set(KEYS)
    limits = {*FLOOR, "tag", "max", "maxIncrease", "figure"}
    assert set(SCHEMA["properties"]["thresholds"]["items"]["properties"]) == limits
    assert not EDITOR.is_valid(SUITE | {"model": "m"})


def test_it_agrees_with_the_loader_on_each_keys_values(tmp_path):
    for key, (good, bad) in VALUES.items():
        unset = [] if key in SUITE or key in WITH else [None]
        for expected, values in (
            (True, [*good, *unset]),
            (False, [*bad, "yes" if good[0] is True else True]),
        ):
            for value in values:
                fields = SUITE | WITH.get(key, {}) | {key: value}
                assert EDITOR.is_valid(fields) == expected, (key, value)
                assert loads(tmp_path, fields) == expected, (key, value)


@pytest.mark.parametrize("name", CHECK_TYPES)
def test_it_agrees_with_the_loader_on_a_checks_keys(name):
    sound = {"type": name, **CHECKS[name]}
    options = {key for kind in CHECK_TYPES.values() for key in fields_of(kind.Spec)}
    foreign = options - {*fields_of(CHECK_TYPES[name].Spec)}
    matches = [*simple._WORDING, *tool_calls._MATCHES]
    changes = [
        *({key: "a"} for key in foreign),
        *({key: value} for key in COMMON_KEYS for value in ("a", True, 0, 2, None)),
        *({"match": match} for match in matches),
        *({"as": kind} for kind in ("number", "text", "date", None)),
        {"valueFrom": "reference.a"},
    ]
    bare = {key: value for key, value in sound.items() if key != CHECK_TYPES[name].value_key}

    for check in (sound, bare, bare | changes[-1], *(sound | change for change in changes)):
        accepted = not check_list_faults([check], may_name_code=True)
        assert EDITOR.is_valid({"checks": [check]}) == accepted, check


def test_it_accepts_the_starter_and_every_example():
    paths = [*ROOT.glob("examples/*/suite.yaml"), ROOT / "registry/data/starter/suite.yaml"]

    assert len(paths) > 1
    for path in paths:
        EDITOR.validate(load_document(path.read_bytes(), filename=path.name))
