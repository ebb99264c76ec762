import pytest

from evaluation.common.errors import InvalidInput
from evaluation.experiments.prompt import Prompt

INPUT = {"n": 1, "s": "{{n}} \\1", "a": {"b": [None, "é"]}, "x.y": True, "Größe des-ग्राहक": "L"}


def test_the_input_is_indented_readable_and_in_its_authors_order():
    prompt = Prompt("Classify.").render({"z": "配達", "a": 1}).prompt
    assert '{\n  "z": "配達",\n  "a": 1\n}' in prompt
    assert "one JSON object" in prompt


def test_braces_are_never_expanded():
    prompt = Prompt('Reply as {"a": {input}} {{q}}', system="{{q}}").render({"q": "{instructions}"})
    assert 'Reply as {"a": {input}} {{q}}' in prompt.prompt
    assert '"q": "{instructions}"' in prompt.prompt
    assert prompt.system == "{{q}}"


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        (" {{ n }}{{s}}\n", " 1{{n}} \\1\n"),
        ("{{a}} {{a.b.0}} {{a.b[1]}} {{x.y}}", '{"b": [null, "é"]} null é true'),
        ("{{Größe des-ग्राहक}}", "L"),
        ('{"a":{"b":1}} {"x": {{n}}}', '{"a":{"b":1}} {"x": 1}'),
        ('{{"k": {{n}}}}', '{{"k": 1}}'),
        ('{{"{{"}}n}} {{"{%"}} if %} {{n}}', "{{n}} {% if %} 1"),
    ],
)
def test_a_template_is_filled_in_one_pass_with_no_frame(text, sent):
    assert Prompt(text, "TEMPLATE", text).render(INPUT) == (sent, sent)


@pytest.mark.parametrize(
    "stray", ["{{a..b}}", "{{n | upper}}", "{{}}", "{{n}", "{{#if n}}", "{{{n}}}", "{% if n %}"]
)
def test_a_near_placeholder_is_never_sent(stray):
    prompt = Prompt("{{n}}", "TEMPLATE", f"Be {stray}")
    assert stray in Prompt.faults(prompt.as_fields())["systemPrompt"][0]
    with pytest.raises(InvalidInput):
        prompt.render(INPUT)


def test_a_template_must_show_the_case_somewhere():
    assert (
        "no placeholder" in Prompt.faults(Prompt("Hi {n}", "TEMPLATE").as_fields())["promptText"][0]
    )
    assert (
        Prompt.faults(Prompt("Hi", "TEMPLATE", "{{n}}").as_fields())
        == Prompt.faults(Prompt("Hi {{").as_fields())
        == {}
    )


def test_every_missing_field_is_named_once():
    prompt = Prompt("{{m}} {{m}} {{a.b.2}} {{s.0}} {{n}}", "TEMPLATE", "{{s.__class__}}")
    assert prompt.missing_fields(INPUT) == ["m", "a.b.2", "s.0", "s.__class__"]
    with pytest.raises(InvalidInput, match=r"a\.b\.2"):
        prompt.render(INPUT)
