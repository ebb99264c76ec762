"""Where an answer's calls depart from those that a check lists."""

import random

import pytest

from evaluation.checks import ParsedAnswer, ToolCalls
from providers import ToolCall

MATCHES = ("exact", "inOrder", "anyOrder", "unordered")


def departures(listed, made, **options):
    check = ToolCalls({"type": "toolCalls", "value": listed, **options})
    return [tuple(each) for each in check.departures(list(map(ToolCall.of, made)))]


def pay(**arguments):
    return {"name": "pay", "arguments": arguments}


@pytest.mark.parametrize("match", MATCHES)
def test_only_the_call_that_is_missing_or_differs_is_named(match):
    listed = ["find", pay(id=7, unit={"$anyOf": ["EUR", "CHF"]}), "tell"]
    assert departures(listed, ["find", "tell"], match=match) == [("missing", 1, None, ())]
    made = ["find", pay(id=8, unit="CHF", memo="x"), "tell"]
    assert departures(listed, made, match=match) == [("differs", 1, 1, ["id"])]
    strictly = departures(listed, made, match=match, strictArguments=True)
    assert strictly == [("differs", 1, 1, ["id", "memo"])]


@pytest.mark.parametrize(
    ("made", "options", "found"),
    [
        ("bca", {"match": "inOrder"}, [("out of order", 0, 2, [])]),
        ("axbc", {}, [("not expected", None, 1, ())]),
        ("cbaa", {"match": "unordered"}, [("not expected", None, 3, ())]),
        ("xabbc", {"only": list("abc")}, [("not expected", None, 3, ())]),
        ("xc", {"negate": True}, [("forbidden", 2, 1, ())]),
    ],
)
def test_the_other_ways_to_depart(made, options, found):
    assert departures(list("abc"), made, **options) == found


def test_there_is_a_departure_just_when_the_check_fails():
    rng, failures = random.Random(1), 0
    values = [1, 2, {"$anyOf": [1, 2]}, {"$anyOf": [1], "$optional": True}, [1], {"k": 1}]

    def calls(most, values):
        return [
            {
                "name": rng.choice("aab"),
                "arguments": {n: rng.choice(values) for n in rng.sample("xy", rng.randint(0, 2))},
            }
            for _ in range(rng.randint(0, most))
        ]

    for _ in range(3000):
        options = {"match": rng.choice(MATCHES), "only": rng.choice([None, None, ["a"]])}
        options[rng.choice(["negate", "strictArguments"])] = rng.random() < 0.4
        check = ToolCalls({"type": "toolCalls", "value": calls(3, values), **options})
        made = list(map(ToolCall.of, calls(5, [1, 1, 2, [1], {"k": 1}])))
        found = check.departures(made)
        assert check.examine(ParsedAnswer("", None, {}, calls=made)).passed == (not found)
        assert all(each.arguments for each in found if each.kind == "differs")
        failures += bool(found)
    assert 500 < failures < 2500
