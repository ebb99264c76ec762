import pytest

from evaluation.checks.parsing import ParseError, parse_output

ACCEPTED = [
    '\ufeff \n{"a": 1}\n',
    '\ufeff\n<think>```json\n{"a": 2}\n```</think>\n\n{"a": 1}',
    '<think></think>```\n{"a": 1}\n```',
    'Sure.\r\n```JSON\r\n{"a": 1}\r\n```\r\nAnything else?',
    '```json {"a": 1}```',
    '[Answer]\n  ````json\n  {"a": 1}\n  ````',
    'In the form {"a": 0}:\n```json\n{"a": 1}\n```\n```python\nuse({"a": 2})\n```',
    '```python\nprint(1)\n```\n```json\n{"a": 1}\n```',
]
REFUSED = [
    (" \n", "blank"),
    ("\u200b\x00\u2060\u3164\u2800\ufe0f", "blank"),
    ("<think>hm</think>\n", "blank after"),
    ("<think>hm</think>\ufeff", "blank after"),
    ('<think>```json\n{"a": 1}\n```', "inside its <think> block"),
    ("{}", "empty JSON object"),
    ("```json\n{}\n```", "empty JSON object"),
    ('[{"a": 1}]', "array"),
    ('```json\n[{"a": 1}]\n```', "array"),
    ("null", "null, not an object"),
    ('Here: {"a": 1}', "not valid JSON"),
    ('{"a": 1} Done.', "Extra data"),
    ("{'a': 1}", "not valid JSON"),
    ('{"a": 2}\n```json\n{"a": 1}\n```', "Extra data"),
    ('```json\n{"a": 1}\n```\n```json\n{"a": 1}\n```', "2 fenced"),
    ('```json\n{"a": 1}\n```\nNo, rather:\n```json\n{"a": ', "2 fenced"),
    ('```json\n{"a": 1}', "never closed"),
    ('```json\n{"a": 1}\n```\nNo, rather: {"a": ', "another JSON object"),
    ("```\nno\n```", "no fenced block"),
    ('```json\n{"a": NaN}\n```', "NaN"),
    ('{"\\u0000": 1, "\\ud800": 2}', "repeated"),
    ('{"caf\\u00e9": 1, "cafe\\u0301": 2}', "repeated"),
]


@pytest.mark.parametrize("raw", ACCEPTED)
def test_wrapping_is_removed(raw):
    assert parse_output(raw) == {"a": 1}


@pytest.mark.parametrize(("raw", "cause"), REFUSED)
def test_nothing_is_repaired(raw, cause):
    with pytest.raises(ParseError, match=cause):
        parse_output(raw)


@pytest.mark.parametrize("wrapper", ["%s", "```json\n%s\n```"])
def test_markup_inside_a_string_is_content(wrapper):
    raw = wrapper % '{"a": "<think>x</think> ```json {} ```"}'
    assert parse_output(raw) == {"a": "<think>x</think> ```json {} ```"}


def test_strict_refuses_a_fence_but_not_thinking():
    assert parse_output('<think>hm</think>{"a": 1}', strict=True) == {"a": 1}
    with pytest.raises(ParseError, match="strictJson"):
        parse_output('```json\n{"a": 1}\n```', strict=True)


def test_unstorable_characters_are_replaced_whether_raw_or_escaped():
    raw = '{"k\\u0000": ["\x00", "\\ud800", "\\ud83d\\ude00"]}'
    assert parse_output(raw) == {"k\ufffd": ["\ufffd", "\ufffd", "😀"]}


@pytest.mark.parametrize("unit", ["`", "``` ", "```\n", "<think>", "[", '{"a":', " \n"])
@pytest.mark.parametrize("prefix", ["", "```json\nx"])
def test_a_model_stuck_in_a_loop_is_refused(prefix, unit):
    with pytest.raises(ParseError):
        parse_output(prefix + unit * 100_000 + "x")
