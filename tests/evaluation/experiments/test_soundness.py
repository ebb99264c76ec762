"""A new run is refused if it would not send, or check, what its author wrote."""

import pytest

from evaluation.cases.case import Case
from evaluation.common.errors import InvalidInput
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.soundness import require_sound

OLD, ASKED = {"role": "system", "content": "Old."}, {"role": "user", "content": "Hi"}
TEMPLATE = {"promptMode": "TEMPLATE", "promptText": "Answer {{q}}"}
TEXT = {"outputFormat": "TEXT"}
CLOSED = {"type": "object", "properties": {"a": {}}, "additionalProperties": False}


def experiment(**fields):
    return Experiment.of({"version": "v", "modelName": "m", "promptText": "Answer."} | fields)


def case(**fields):
    return Case.from_fields({"name": "c", "inputPayload": {"q": "Why?", "shop": "Fern"}} | fields)


def showing(path):
    check = {"type": "judge", "criterion": "It is right.", "show": [path]}
    return {"checks": [check], "reference": {"gold": "x"}}


@pytest.mark.parametrize(
    ("settings", "fields", "words"),
    [
        ({"systemPrompt": "New."}, {"messages": [OLD]}, "systemFrom: PROMPT"),
        ({"systemPrompt": "New."}, {"messages": [ASKED, OLD | {"role": "developer"}]}, "BOTH"),
        ({"promptText": "Answer {{q}}"}, {}, "promptMode: TEMPLATE"),
        ({"promptText": "Answer {{{ q }}}"}, {}, "holds {{q}}"),
        ({"promptText": "Answer {{q | upper}}"}, {}, "holds {{q}}"),
        ({"promptText": "Answer {{vars.q}}"}, {}, "holds {{vars.q}}"),
        ({"systemPrompt": "Serve {{shop.name}}"}, {}, "holds {{shop.name}}"),
        (TEMPLATE | {"systemPrompt": "Serve {shop}."}, {}, "Write {{shop}}"),
        (TEMPLATE, {"messages": [ASKED | {"content": "At {{shop}}"}]}, "only the prompt"),
        ({"tools": [{"name": "f", "description": "Asks {{shop}}"}]}, {}, "only the prompt"),
        ({}, {"forbiddenClaims": ["{{shop}}"]}, "checks are not templates"),
        ({"provider": "HTTP"}, {"checks": [{"type": "contains", "value": "{{q}}"}]}, "A check"),
        (TEMPLATE | TEXT, showing("passages"), "`show` has 'passages'"),
        (TEMPLATE, showing("gold"), "reference.KEY"),
        (TEMPLATE, showing("input.shop"), "`show` has"),
        ({"outputSchema": CLOSED}, showing("passages"), "`show` has"),
    ],
)
def test_what_would_not_be_tested_is_refused(settings, fields, words):
    with pytest.raises(InvalidInput) as caught:
        require_sound(experiment(**settings), [case(**fields)], field="cases")

    (fault,) = caught.value.fields["cases"]
    assert words in fault
    assert "'c'" in fault


@pytest.mark.parametrize(
    ("settings", "fields"),
    [
        ({}, {"messages": [OLD]}),
        ({"systemPrompt": "New."}, {"messages": [ASKED]}),
        ({"systemPrompt": "New.", "systemFrom": "BOTH"}, {"messages": [OLD]}),
        ({"systemPrompt": "New.", "provider": "HTTP"}, {"messages": [OLD]}),
        ({"promptText": 'Write {{other}}, {q} and {{"q": 1}}.'}, {"requiredFacts": ["{{other}}"]}),
        (TEMPLATE | {"systemPrompt": 'Keep {{"{{"}}shop}}, {q} and {other}.'}, {}),
        ({}, {"checks": [{"type": "regex", "value": r"\{\{q\}\}", "negate": True}]}),
        (TEXT | {"promptText": "List your passages in JSON."}, showing("passages")),
        (TEXT | {"provider": "HTTP"}, showing("passages")),
        (TEXT, showing("reference.gold")),
        ({}, showing("passages")),
        ({"outputSchema": CLOSED}, showing("a")),
    ],
)
def test_what_is_meant_is_accepted(settings, fields):
    assert require_sound(experiment(**settings), [case(**fields)], field="cases") is None


def test_system_from_picks_what_is_sent_and_only_both_keeps_the_digest():
    logged, sent, digests = case(messages=[OLD, ASKED]), {}, {}
    for choice in (None, "BOTH", "PROMPT", "CASE"):
        asking = experiment(systemPrompt="New.", systemFrom=choice)
        request = asking.request(logged)
        sent[choice] = request.system, list(request.messages)
        digests[choice] = asking.request_digest(logged, request)
        assert asking.asks_like(experiment(systemPrompt="New.")) == (choice in (None, "BOTH"))
        assert asking.request(case()).system == "New."

    assert sent[None] == sent["BOTH"] == ("New.", [OLD, ASKED])
    assert (sent["PROMPT"], sent["CASE"]) == (("New.", [ASKED]), (None, [OLD, ASKED]))
    assert digests[None] == digests["BOTH"]
    assert len(set(digests.values())) == 3


def test_a_prompt_that_no_case_would_send_is_refused():
    talk = case(inputPayload={}, messages=[ASKED])

    with pytest.raises(InvalidInput, match="never be sent"):
        require_sound(experiment(), [talk], field="cases", whole=True)
    require_sound(experiment(), [talk, case()], field="cases", whole=True)
    require_sound(experiment(), [talk], field="cases")


def test_a_misspelt_forbidden_tool_is_refused():
    agent = experiment(tools=[{"name": "refund_order"}, {"name": "find_order"}])

    def forbidding(name):
        return [case(checks=[{"type": "toolCalls", "value": [{"name": name}], "negate": True}])]

    with pytest.raises(InvalidInput, match="Did you mean 'refund_order'"):
        require_sound(agent, forbidding("refundOrders"), field="cases")
    require_sound(agent, forbidding("refund_order"), field="cases")
    require_sound(agent, forbidding("delete_account"), field="cases")
