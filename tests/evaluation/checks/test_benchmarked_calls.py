"""`toolCalls` as function-calling benchmarks need it, a case's own tools, and aliases."""

import json
import random
from itertools import permutations

import pytest

from evaluation.casefiles.problems import CaseFileError
from evaluation.casefiles.reading import read_cases
from evaluation.cases.case import Case
from evaluation.cases.tools import result_for
from evaluation.common.errors import InvalidInput
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import Prompt
from evaluation.experiments.soundness import require_sound
from evaluation.scoring.answer import Answer
from evaluation.scoring.score import score_answer
from providers import ToolCall

TEXT = Prompt(output_format="TEXT")
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"name": "weather", "parameters": CITY}]


def case_of(*checks, **more):
    return Case.from_fields({"name": "a", "inputPayload": {"q": 1}, "checks": [*checks], **more})


def call(name="f", **arguments):
    return {"name": name, "arguments": arguments}


def score(case, made, text="Done.", prompt=TEXT):
    return score_answer(case, Answer.reported(text, list(map(ToolCall.of, made))), prompt)


def passes(value, made, **options):
    return score(case_of({"type": "toolCalls", "value": value, **options}), made).passed


def test_unordered_is_a_true_assignment():
    rng, outcomes = random.Random(1), set()
    for _ in range(400):
        choices = [rng.sample(range(4), rng.randint(1, 3)) for _ in range(rng.randint(1, 4))]
        made = [rng.randrange(4) for _ in range(len(choices) + rng.choice([0, 0, 0, 1, -1]))]
        right = len(made) == len(choices) and any(
            all(n in each for n, each in zip(order, choices, strict=True))
            for order in permutations(made)
        )
        listed = [call(n={"$anyOf": each}) for each in choices]
        assert passes(listed, [call(n=n) for n in made], match="unordered") == right
        outcomes.add(right)
    assert outcomes == {True, False}


UNIT = {"$anyOf": ["C", "celsius"], "$optional": True}
NESTED = {"$anyOf": [[{"unit": UNIT, "n": {"$anyOf": [1, {"$anyOf": [2]}]}}], None]}


@pytest.mark.parametrize(
    ("listed", "given", "loosely", "strictly"),
    [
        ({"unit": UNIT}, {}, True, True),
        ({"unit": UNIT}, {"unit": "celsius"}, True, True),
        ({"unit": UNIT}, {"unit": "F"}, False, False),
        ({"unit": UNIT}, {"unit": None}, False, False),
        ({"unit": UNIT}, {"days": 9}, True, False),
        ({"unit": {"$anyOf": ["C"]}}, {}, False, False),
        ({"n": {"$anyOf": [1]}}, {"n": True}, False, False),
        ({"note": {"$optional": True}}, {"note": "any"}, True, True),
        ({"rows": NESTED}, {"rows": [{"n": 2.0}]}, True, True),
        ({"rows": NESTED}, {"rows": [{"n": 3}]}, False, False),
        ({"rows": NESTED}, {"rows": [{"n": 1, "more": 1}]}, False, False),
        ({"rows": NESTED}, {"rows": [{"n": 1}, {"n": 1}]}, False, False),
        ({"q": {"$regex": "a", "$options": "i"}}, {"q": {"$options": "i", "$regex": "a"}}, 1, 1),
    ],
)
def test_arguments(listed, given, loosely, strictly):
    assert passes([call(**listed)], [call(**given)]) == loosely
    assert passes([call(**listed)], [call(**given)], strictArguments=True) == strictly


def test_only_ignores_other_tools_for_its_own_check():
    writes = {"type": "toolCalls", "value": ["pay"], "only": ["pay", "cancel"]}
    assert score(case_of(writes), ["find", "pay", "find"]).passed
    assert not score(case_of(writes), ["find", "pay", "cancel"]).passed
    never = {"type": "toolCalls", "value": ["find"], "negate": True}
    assert not score(case_of(writes, never), ["find", "pay"]).passed
    made = list(map(ToolCall.of, ["find", "pay", "find", "cancel"]))
    assert case_of(writes).checks[0].first_unexpected(made) == 3


@pytest.mark.parametrize(
    ("check", "fault"),
    [
        ({"value": [call(n={"$anyof": [1]})]}, "'$anyof' is not an operator"),
        ({"value": [call(n=[{"$oneOf": [1]}])]}, "'$oneOf' is not an operator"),
        ({"value": [call(n={"anyOf": [1]})]}, "'anyOf' is not an operator"),
        ({"value": [call(n={"$anyOf": [{"m": {"$optinal": True}}]})]}, "'$optinal' is not"),
        ({"value": [call(n={"$anyOf": [1], "optional": True})]}, "another key beside it"),
        ({"value": [call(n={"$anyOf": 1})]}, "wrong type"),
        ({"value": [call(n={"$anyOf": []})]}, "at least one choice"),
        ({"value": [call(n=[UNIT])]}, "no item of a list"),
        ({"value": [call(**{"$anyOf": [{}]})]}, "the value of one argument"),
        ({"value": ["refund"], "negate": True, "only": ["pay"]}, "`only` lacks 'refund'"),
        ({"value": [], "only": []}, "List the name of each tool"),
        ({"value": ["refund"], "negate": True, "strictArguments": True}, "hide a forbidden call"),
    ],
)
def test_a_check_that_would_not_test_what_it_says_is_refused(check, fault):
    with pytest.raises(InvalidInput) as refused:
        case_of({"type": "toolCalls", **check})
    assert fault in str(refused.value.fields["checks"])


def test_results_are_chosen_by_the_same_operators():
    results = {"f": {"byArguments": [{"arguments": {"unit": UNIT}, "result": 1}, {"result": 2}]}}
    assert [result_for(results, "f", {"unit": unit}) for unit in "CF"] == [1, 2]
    with pytest.raises(InvalidInput, match="not an operator"):
        case_of(toolResults=json.loads(json.dumps(results).replace("anyOf", "anyof")))


def experiment(**more):
    return Experiment.of({"promptText": "Help.", "modelName": "m", "version": "1", **more})


def test_a_name_in_only_must_be_a_tool():
    case = case_of({"type": "toolCalls", "value": [], "only": ["wether"]})
    with pytest.raises(InvalidInput, match="Did you mean 'weather"):
        require_sound(experiment(tools=TOOLS), [case], field="cases")
    require_sound(experiment(tools=TOOLS), [case.replace(tools=[{"name": "wether"}])], field="c")


def test_a_case_has_its_own_tools():
    plain = case_of({"type": "toolCalls", "value": ["weather"]})
    own, asked = plain.replace(tools=TOOLS), experiment(tools=[{"name": "other"}])
    assert [tool["name"] for tool in asked.request(own).tools] == ["weather"]
    other = plain.replace(tools=[{"name": "weather"}])
    assert len({case.input_digest for case in (plain, own, other)}) == 3
    assert score(own, [call("weather", city="Oslo")]).passed
    assert "do not fit its parameters" in score(own, [call("weather")]).failure_reasons[0]
    sides = experiment(), experiment(maxSteps=2)
    assert len({each.request_digest(own, each.request(own)) for each in sides}) == 2


def test_contains_takes_aliases():
    check = {"type": "contains", "valueFrom": "reference.names"}
    names = {"reference": {"names": ["Bombay", "Mumbai", 400001]}}
    for text, found in [("It is mumbai.", True), ("PIN 400001", True), ("Pune", False)]:
        assert score(case_of(check, **names), [], text).passed == found
        assert score(case_of(check | {"negate": True}, **names), [], text).passed != found
    one, listed = (case_of({"type": "contains", "value": value}) for value in ("a", ["a"]))
    assert one.checks_digest == listed.checks_digest
    for blank in ([], ["a", " "]):
        with pytest.raises(InvalidInput):
            case_of({"type": "contains", "value": blank})


def test_json_lines_may_be_named_json():
    lines = b'\xef\xbb\xbf{"q": "a", "tools": 1}\r\n\r\n{"q": "b"}\r\n'
    columns = {"q": "input.q", "*": "ignore"}
    cases = [entry.case for entry in read_cases(lines, filename="a.json", columns=columns)]
    assert [(case.input_payload["q"], case.tools) for case in cases] == [("a", None), ("b", None)]
    with pytest.raises(CaseFileError, match="line 4"):
        read_cases(lines + b"{", filename="a.json", columns=columns)
