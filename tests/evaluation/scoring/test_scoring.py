import json
from decimal import Decimal

import pytest

from evaluation.scoring.result import round_score
from tests.evaluation.builders import HERE, make_case, read_lines, score_output

EXAMPLES = read_lines(HERE / "scoring-examples.jsonl")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example["name"])
def test_worked_example(example):
    scored = score_output(make_case(**example["case"]), example["rawOutput"])
    assert scored.passed == (example["status"] == "PASSED")
    assert scored.score == Decimal(str(example["score"]))
    assert bool(scored.failure_reasons) != scored.passed


@pytest.mark.parametrize(
    ("expected", "output", "wanted", "was"),
    [
        ("OK", {"other": 1}, "OK", "null"),
        (None, {"other": 1}, "null", "missing"),
        (None, {"f": False}, "null", "false"),
        (["é", 1], {"f": [1, "é"]}, '["é", 1]', '[1, "é"]'),
        ({"a": [1]}, {"f": {"a": [True]}}, '{"a": [1]}', '{"a": [true]}'),
        (2**53 + 1, {"f": 2**53}, "9007199254740993", "9007199254740992"),
    ],
)
def test_the_reason_for_a_wrong_field(expected, output, wanted, was):
    scored = score_output(make_case(expectedOutput={"f": expected}), json.dumps(output))
    assert scored.failure_reasons == [
        f"Expected output field 'f' to be '{wanted}' but was '{was}'."
    ]


@pytest.mark.parametrize(
    ("expected", "output"),
    [
        ({"f": None}, {"f": None}),
        ({"f": [0, 10**23]}, {"f": [-0.0, 1e23]}),
        ({"é": {"é": "é"}}, {"e\u0301": {"e\u0301": "e\u0301"}, "extra": 1}),
    ],
)
def test_equal_fields_pass(expected, output):
    assert score_output(make_case(expectedOutput=expected), json.dumps(output)).passed


def test_each_check_gives_its_evidence_once():
    case = make_case(
        expectedOutput={"status": "OK"},
        requiredFacts=["30 days"],
        forbiddenClaims=["delivered", "Delivered"],
        scoringRules={"criticalForbiddenClaims": ["DELIVERED"]},
    )
    scored = score_output(case, '{"status": "OK", "note": "It was Delivered."}')
    assert [list(result.as_fields().values())[:6] for result in scored.check_results] == [
        ["expectedField", "status", True, False, "OK", "OK"],
        ["requiredFact", "30 days", False, False, "30 days", None],
        ["forbiddenClaim", "delivered", False, True, "delivered", "It was Delivered."],
    ]
    assert scored.check_results[0].reason is None
    assert scored.failure_reasons == [
        "Required fact '30 days' was not found in the output.",
        "Forbidden claim 'delivered' was found in the output.",
        "Critical forbidden claim 'delivered' failed, and a critical failure scores 0.",
    ]
    assert (scored.score, scored.critical_failure) == (0, True)


@pytest.mark.parametrize("critical", [[], ["a"]])
def test_an_unparseable_answer_fails_the_critical_checks_there_are(critical):
    case = make_case(requiredFacts=["a"], scoringRules={"criticalRequiredFacts": critical})
    scored = score_output(case, "a")
    assert (scored.score, scored.parsed_output, scored.check_results) == (0, None, [])
    assert scored.critical_failure == bool(critical)


def test_a_cut_off_matters_only_when_it_broke_the_answer():
    case = make_case(expectedOutput={"a": 1})
    assert "numPredict" in score_output(case, '{"a": 1', cut_off=True).failure_reasons[0]
    assert "numPredict" not in score_output(case, '{"a": 1').failure_reasons[0]
    assert score_output(case, '{"a": 1}', cut_off=True).passed


def test_a_refusal_fails_whatever_it_says():
    scored = score_output(make_case(forbiddenClaims=["x"]), '{"a": "No."}', refused=True)
    assert (scored.passed, scored.score) == (False, 0)
    assert scored.failure_reasons == ["The model refused to answer."]


def test_a_case_without_checks_fails_and_keeps_the_output_for_review():
    scored = score_output(make_case(expectedOutput={}), '{"a": 1}')
    assert (scored.passed, scored.parsed_output) == (False, {"a": 1})
    assert "no checks" in scored.failure_reasons[0]


def test_a_failure_never_rounds_up_to_100():
    case = make_case(forbiddenClaims=[f"claim {number}" for number in range(20_001)])
    assert score_output(case, '{"a": "claim 7"}').score == Decimal("99.99")


@pytest.mark.parametrize(
    ("value", "rounded"), [(2.675, "2.68"), (Decimal("0.125"), "0.13"), (7, "7.00"), (-0.0, "0.00")]
)
def test_scores_round_half_up(value, rounded):
    assert str(round_score(value)) == rounded
