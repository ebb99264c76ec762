"""A suite that lists no tools has nothing to hold a forbidden name against, and says so."""

import json

import pytest

from evaluation.suites.plan import plan_new_run
from evaluation.suites.suite import load_suite
from evaluation.suites.warnings import suite_warnings

CALLS = {"type": "toolCalls", "value": ["refund"]}


@pytest.mark.parametrize(
    ("keys", "others", "is_warned"),
    [({}, [], True), ({"otherTools": ["refund"]}, [], False), ({}, [CALLS], False)],
)
def test_a_forbidden_name_is_confirmed_or_warned_of(tmp_path, keys, others, is_warned):
    cases = [
        {"inputPayload": {"q": n}, "requiredFacts": ["ok"], "checks": [check]}
        for n, check in enumerate([CALLS | {"negate": True}, *others])
    ]
    suite = {"name": "s", "provider": "HTTP", "endpoint": "app", "cases": cases} | keys
    (path := tmp_path / "suite.json").write_text(json.dumps(suite))
    warnings = suite_warnings(plan_new_run(load_suite(path), tool_version="0"))
    assert any("add `otherTools: [refund]`" in each for each in warnings) == is_warned
