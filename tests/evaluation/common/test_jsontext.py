import datetime
import hashlib

import pytest

from evaluation.common.digests import digest
from evaluation.common.jsontext import JsonError, check_storable, loads
from evaluation.common.text import clean_text


def nested(depth):
    return "[" * depth + "]" * depth


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": {"b": 1, "b": 1}}', "'b' is repeated"),
        ('{"\\u0000": 1, "\\u0000": 2}', "'\ufffd' is repeated"),
        ("[NaN]", "NaN"),
        ("[-Infinity]", "Infinity"),
        ("[1e999]", "Infinity"),
        ("9" * 5000, "digits"),
        (nested(65), "64 levels"),
        ('{"a":' * 100_000, "64 levels"),
        ('{"a": 1,}', "line 1, column"),
        ("", "Expecting value"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_loads_names_what_it_refuses(text, cause):
    with pytest.raises(JsonError, match=cause):
        loads(text)


def test_the_depth_limit_is_the_same_for_text_and_values():
    deepest = loads(nested(64))
    check_storable(deepest)
    with pytest.raises(JsonError, match="64 levels"):
        check_storable([deepest])


def test_brackets_in_a_string_are_not_nesting():
    assert loads(f'["{nested(100)}"]') == [nested(100)]


def test_loads_keeps_key_order_and_long_integers():
    assert list(loads('{"b": 12345678901234567890123, "a": 1.5}').items()) == [
        ("b", 12345678901234567890123),
        ("a", 1.5),
    ]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": [1, {"b": "x\x00"}]}, "Text contains a NUL character at 'a[1].b'."),
        ({"a": {"\ud800": 1}}, "A key contains a lone surrogate at 'a.\ufffd'."),
        ([float("nan")], "NaN is not a JSON number at '[0]'."),
        ({"on": datetime.date(2026, 1, 5)}, "A value of type date is not JSON at 'on'."),
        ({1: "a"}, "The key 1 is not a string."),
        (10**400, "An integer has more than 308 digits."),
    ],
    ids=["nul", "surrogate", "nan", "date", "key", "integer"],
)
def test_check_storable_names_the_path(value, message):
    with pytest.raises(JsonError) as caught:
        check_storable(value)
    assert str(caught.value) == message


def test_a_value_that_contains_itself_is_too_deep():
    loop = []
    loop.append(loop)
    with pytest.raises(JsonError, match="64 levels"):
        check_storable(loop)


def test_clean_text_replaces_only_what_cannot_be_stored():
    assert clean_text("a\x00b\udc00 😀\n") == "a\ufffdb\ufffd 😀\n"


def test_digest_is_of_compact_json_in_key_order():
    assert digest({"b": 1, "a": [2]}) == hashlib.sha256(b'{"b":1,"a":[2]}').hexdigest()
