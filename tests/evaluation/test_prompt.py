from evaluation.prompt import render_prompt


def test_the_input_is_indented_readable_and_in_its_authors_order():
    prompt = render_prompt("Classify.", {"z": "配達", "a": 1})
    assert '{\n  "z": "配達",\n  "a": 1\n}' in prompt
    assert "one JSON object" in prompt


def test_braces_are_never_expanded():
    prompt = render_prompt('Reply as {"a": {input}}', {"q": "{instructions}"})
    assert 'Reply as {"a": {input}}' in prompt
    assert '"q": "{instructions}"' in prompt
