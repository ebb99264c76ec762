import json

import pytest

from evaluation.checks import limits
from tests.evaluation.builders import make_case, score_output


def against(schema, items):
    case = make_case(checks=[{"type": "jsonSchema", "path": "a", "value": schema}])
    return score_output(case, json.dumps({"a": items}))


def test_unique_items_are_decided_within_the_limit():
    objects = [{"id": number} for number in range(4000)]
    assert against({"uniqueItems": True}, [*objects, True, 1]).passed
    repeated = against({"uniqueItems": True}, [*objects, {"id": 7.0}])
    assert "items 7 and 4000 are the same" in repeated.failure_reasons[0]


@pytest.mark.parametrize(
    ("schema", "instance"),
    [
        ({"items": True, "unevaluatedItems": False}, list(range(30_000))),
        (
            {"additionalProperties": True, "unevaluatedProperties": False},
            dict.fromkeys(map(str, range(15_000))),
        ),
    ],
    ids=["items", "properties"],
)
def test_a_keyword_that_loops_by_itself_is_stopped(schema, instance, monkeypatch):
    monkeypatch.setattr(limits, "TIME_LIMIT_SECONDS", 0.2)
    assert against(schema, instance).status == "ERROR"


def test_an_answer_with_too_many_values_is_refused_and_long_text_is_not():
    case = make_case(forbiddenClaims=["x"])
    refused = score_output(case, json.dumps({"a": [1] * 100_001}))
    assert (refused.status, refused.check_results) == ("FAILED", [])
    assert "over 100,000 JSON values" in refused.failure_reasons[0]
    assert score_output(case, json.dumps({"a": "1, [" * 100_001})).passed


def test_a_search_with_no_end_of_near_misses_is_undecided():
    result = score_output(make_case(forbiddenClaims=["b"]), "ab" * 100_001, output_format="TEXT")
    assert result.status == "ERROR"
