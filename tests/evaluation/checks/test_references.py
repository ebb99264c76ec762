"""References, sets, paths and tool calls."""

import json

import pytest

from evaluation.common.errors import InvalidInput
from evaluation.scoring.answer import Answer
from providers import ToolCall
from tests.evaluation.builders import make_case, questions_for, score_output

PASSAGES = {"answer": "Blue.", "passages": [{"id": "a", "n": [1]}, {"id": 2, "n": [2, 3]}]}
FROM = {"valueFrom": "reference.x"}


def passes(check, output, **fields):
    return score_output(make_case(checks=[check], **fields), json.dumps(output)).passed


def digest(**fields):
    case = make_case(**fields)
    return case.input_digest, case.checks_digest


@pytest.mark.parametrize(
    ("kind", "value", "right", "wrong"),
    [("equals", "a", "a", "b"), ("contains", 18, "is 18", "no"), ("number", "1.5", 1.5, 2)],
)
def test_any_check_takes_its_value_from_the_reference(kind, value, right, wrong):
    check, reference = {"type": kind, "path": "y", **FROM}, {"x": value}
    assert [passes(check, {"y": y}, reference=reference) for y in (right, wrong)] == [True, False]


def test_only_what_can_move_a_score_is_in_the_digests():
    literal = {"type": "equals", "value": "a"}
    plain = digest(checks=[literal])
    more = {"tags": ["t"], "notes": "n", "reference": {"x": "a", "unused": 1}}
    assert digest(checks=[{"type": "equals", "metric": "m", **FROM}], **more) == plain
    assert digest(checks=[{"type": "equals", **FROM}], reference={"x": "b"}) != plain
    assert digest(checks=[literal], messages=[{"role": "user", "content": "Hi"}]) != plain
    assert digest(checks=[literal], toolResults={"find": 1}) != plain


@pytest.mark.parametrize(
    ("match", "results"),
    [
        ("exact", [True, False, False, False]),
        ("includes", [True, True, False, False]),
        ("within", [True, False, True, True]),
    ],
)
def test_a_set_is_compared_in_any_order(match, results):
    check = {"type": "set", "path": "y", "value": ["a", "b"], "match": match}
    answers = (["b", "a", "a"], ["a", "b", "c"], ["a"], [])
    assert [passes(check, {"y": answer}) for answer in answers] == results
    assert not passes(check, {"y": "a"})


@pytest.mark.parametrize(
    ("path", "value", "holds"),
    [
        ("passages[*].id", ["2", "a"], True),
        ("passages[*].n[*]", [3, 2, 1], True),
        ("passages[-1].n", [2, 3], True),
        ("passages[-3].n", [1], False),
        ("passages[*].n[1]", [3], False),
    ],
)
def test_a_path_takes_every_item_or_counts_from_the_end(path, value, holds):
    assert passes({"type": "set", "path": path, "value": value}, PASSAGES) is holds


def test_an_exact_set_with_no_reference_expects_nothing():
    check = {"type": "set", "path": "y", **FROM}
    assert [passes(check, {"y": y}) for y in ([], ["a"])] == [True, False]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"checks": [{"type": "equals", **FROM}], "reference": {"X1": 1}}, "has no reference.x"),
        ({"checks": [{"type": "set", "match": "includes", **FROM}]}, "has no reference.x"),
        ({"checks": [{"type": "set", "match": "within", **FROM}]}, "has no reference.x"),
        (
            {"checks": [{"type": "set", "match": "includes", **FROM}], "reference": {"x": []}},
            "cannot fail",
        ),
        ({"checks": [{"type": "set", **FROM}], "reference": {"x": "['a']"}}, ":list"),
        ({"checks": [{"type": "equals", "value": 1, **FROM}]}, "not both"),
        ({"checks": [{"type": "equals", "valueFrom": "input.q"}]}, "in the case's reference"),
        ({"checks": [{"type": "judge", "criterion": "C.", "show": "reference.x"}]}, "has no ref"),
        ({"checks": [{"type": "python", "function": "a.py:f"}]}, "Only a suite file"),
        ({"checks": [{"type": "equals", "value": 1, "metric": "cost"}]}, "built in"),
        ({"checks": [{"type": "toolCalls", "value": [], "match": "anyOrder"}]}, "cannot fail"),
        ({"checks": [{"type": "toolCalls", "value": [{"name": "f", "argument": {}}]}]}, "list of"),
        ({"tags": ["safety, refunds"]}, "its own line"),
        ({"toolResults": {"f": {"by_arguments": []}}}, "byArguments"),
        ({"messages": [{"role": "tool", "content": "x"}]}, "must follow"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "must be text"),
        (
            {"inputPayload": None, "messages": [{"role": "assistant", "content": "Hi"}]},
            "user's turn",
        ),
    ],
)
def test_a_case_that_could_mislead_is_refused(fields, words):
    with pytest.raises(InvalidInput, match=words):
        make_case(**fields)


def test_the_judge_sees_only_what_show_names():
    def asked(**options):
        check = {"type": "judge", "path": "answer", "criterion": "Is right.", **options}
        case = make_case(checks=[check], reference={"x": "sky colour", "y": "hidden"})
        return case, "".join(q.prompt for q in questions_for(case, json.dumps(PASSAGES)))

    (plain, alone), (shown, beside) = asked(), asked(show=["reference.x", "passages[*].id"])
    assert "sky colour" not in alone
    assert "sky colour" in beside
    assert '["a", 2]' in beside
    assert "hidden" not in beside
    assert plain.checks_digest != shown.checks_digest
    lacking, nothing = asked(show=["sources"], negate=True)
    assert (nothing, score_output(lacking, json.dumps(PASSAGES)).status) == ("", "FAILED")


A1, A2, B = ({"name": n, "arguments": {"x": x, "y": 0}} for n, x in (("a", 1), ("a", 2), ("b", 1)))
WANTS_A1 = {"name": "a", "arguments": {"x": 1}}


@pytest.mark.parametrize(
    ("check", "passing", "failing"),
    [
        ({"value": [WANTS_A1, "b"]}, [[A1, B]], [[B, A1], [A2, B], [A1, B, B], [A1]]),
        ({"value": [WANTS_A1, "b"], "match": "inOrder"}, [[B, A1, A2, B]], [[B, A1]]),
        ({"value": ["a", WANTS_A1], "match": "anyOrder"}, [[A1, B, A2]], [[A1], [A2, A2]]),
        ({"value": []}, [[]], [[B]]),
        ({"value": [], "negate": True}, [[B]], [[]]),
        ({"value": [WANTS_A1, "b"], "negate": True}, [[], [A2]], [[B], [A2, A1], [A1, B, A2]]),
        ({"value": ["a", "b"], "negate": True, "match": "inOrder"}, [[B, A1]], [[A1, B]]),
        ({"value": ["b"], "negate": True}, [], [[{"name": "a", "arguments": "{"}], [{}]]),
    ],
)
def test_tool_calls(check, passing, failing):
    case = make_case(checks=[{"type": "toolCalls", **check}])
    for calls in (*passing, *failing):
        steps = Answer.reported("Done.", list(map(ToolCall.of, calls))).steps
        result = score_output(case, "Done.", output_format="TEXT", steps=steps)
        assert result.passed is (calls in passing), calls
