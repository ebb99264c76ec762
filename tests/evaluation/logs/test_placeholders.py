import io
import json

import pytest

from evaluation.logs.collecting import Collection
from evaluation.logs.placeholders import replaced
from tests.evaluation.logs.support import chat, collect, lines

KEY = "sk-" + "a1B2" * 8


def one(value):
    return replaced(value, lambda kind, value: 1)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        *(("EMAIL", each) for each in ("Ann.O'Neil+x@mail.example.co.uk", "jörg@müller.example")),
        *(("CARD", each) for each in ("4111111111111111", "5555-5555-5555-4444")),
        *(("CARD", each) for each in ("4111 1111 1111 1111", "3782 822463 10005")),
        *(("IBAN", each) for each in ("DE89370400440532013000", "GB82 WEST 1234 5698 7654 32")),
        *(("IBAN", each) for each in ("be68 5390 0754 7034",)),
        *(("PHONE", each) for each in ("+1 (415) 555-0132", "(415) 555-0132", "415.555.0132")),
        *(("PHONE", each) for each in ("+44 (0)20 7946 0958", "020 7946 0958", "07700900123")),
        *(("PHONE", each) for each in ("+4915123456789", "06 12 34 56 78", "030/12345678")),
        *(("PHONE", each) for each in ("612 34 56 78", "(11) 91234-5678", "98765 43210")),
        *(("PHONE", each) for each in ("138 1234 5678", "8 (912) 345-67-89", "55 1234 5678")),
        *(
            ("PHONE", each)
            for each in ("０９０－１２３４－５６７８", "٠٥٠١٢٣٤٥٦٧", "0 532 123 45 67")
        ),
        *(("PHONE", each) for each in ("+49 (0) 30 / 123 456-78", "0171 - 1234567", "601 234 567")),
        *(("KEY", each) for each in (KEY, "AKIA" + "A1" * 8, "ghp_" + "x9" * 18)),
        ("KEY", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmVk"),
        ("KEY", "-----BEGIN RSA PRIVATE KEY-----\nMIIB\n-----END RSA PRIVATE KEY-----"),
    ],
)
@pytest.mark.parametrize(
    "frame", ["{}", "Use {}.", "('{}') then", "是{}です", r"x\n{}\n", "{} then"]
)
def test_a_value_is_found_wherever_it_stands(kind, value, frame):
    assert one(frame.format(value)) == frame.format(f"[{kind}_1]")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("2024 4111 1111 1111 1111 123", "2024 [CARD_1] 123"),
        ("My phone number is 4155550132.", "My phone number is [PHONE_1]."),
        ("password: hunter2024.", "password: [KEY_1]."),
        ("我的手机号是13812345678", "我的手机号是[PHONE_1]"),
        ("Mi teléfono es 612345678", "Mi teléfono es [PHONE_1]"),
        ("415-555-0132/415-555-0133", "[PHONE_1]/[PHONE_1]"),
        ("Phone for the order: 415-555-0132", "Phone for the order: [PHONE_1]"),
        ("Password: Hunter!Two", "Password: [KEY_1]"),
        ("{'password': 'correcthorse'}", "{'password': '[KEY_1]'}"),
        ("**API key:** abcd1234efgh", "**API key:** [KEY_1]"),
        ("Authorization: Basic dXNlcjpwYXNz", "Authorization: Basic [KEY_1]"),
        ({"phones": {"home": [4155550132.0]}}, {"phones": {"home": ["[PHONE_1]"]}}),
        ({"password": 123456, "privateKey": "x"}, {"password": "[KEY_1]", "privateKey": "[KEY_1]"}),
        ({"type": "phone", "value": 4155550132}, {"type": "phone", "value": "[PHONE_1]"}),
        ("Bearer 9f8e7d6c5b4a", "Bearer [KEY_1]"),
        ("postgres://app:s3cret@db.example/x", "postgres://app:[KEY_1]@db.example/x"),
        ('{"to": "ann\\u0040example.com"}', '{"to": "[EMAIL_1]"}'),
        ({"card": 4111111111111111, "n": 7}, {"card": "[CARD_1]", "n": 7}),
        (
            {"homePhone": 4155550132, "api_key": "abc"},
            {"homePhone": "[PHONE_1]", "api_key": "[KEY_1]"},
        ),
        ({"ann@example.com": None}, {"[EMAIL_1]": None}),
    ],
)
def test_context_helps_and_the_rest_is_kept(given, expected):
    assert one(given) == expected == one(expected)


@pytest.mark.parametrize(
    "text",
    [
        "Order 4111111111111112 and 1234567890, on 2026-01-05 09:30:00 or 05.01.2026 10:00",
        "It costs 1,234,567.89 or 1 234 567, or 0.4111111111111111, at 192.168.100.1001",
        "550e8400-e29b-41d4-a716-446655440000 at 1767603600000, ISBN 978-3-16-148410-0",
        "Install react@18.2.0, ask @ann, or read sk-learn-compatible-estimators",
        "My password is incorrect, and DE00370400440532013000 too",
        '{"a":1}',
        {"phone": {"type": "integer", "maximum": 9999999999}, "phone_verified_at": 1767603600},
        "Order 0123456789, invoice no. 0451-234567, ISBN 0306406152, EAN 4000000000006",
        "My phone never came, order 12345678. It was 612 345 678 € or +1 234 567.89",
        "An iPhone 12345678 at +51.5073509 on 01-02-26 10 30, or 20260105103005, in logo@2x.png",
        '{"order":{"id":"0123456789"},"token":"ETH","max_tokens":100,"price":12345678.0}',
    ],
)
def test_other_numbers_and_words_are_left_alone(text):
    assert one(text) == text


def test_placeholders_are_consistent_in_all_that_is_collected():
    ann, bob = "ann@example.com", "bob@example.com"
    call = {"function": {"name": "mail", "arguments": json.dumps({"to": ann.upper()})}}
    messages = [
        {"role": "system", "content": f"Copy {bob}. Use {KEY}"},
        {"role": "user", "content": f"Mail {ann}, not {bob}"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "content": f"Sent to {ann}"},
        {"role": "assistant", "content": f"{ann} has it."},
    ]
    log = [{"id": ann, "messages": messages, "feedback": bob}, chat(f"I am {bob}", "Hi")]
    (first, second), collection = collect(log)
    assert "example" not in json.dumps([first, second]).lower()
    assert first["reference"] == {
        "logged": "[EMAIL_1] has it.",
        "loggedCalls": [{"name": "mail", "arguments": {"to": "[EMAIL_1]"}}],
    }
    assert second["messages"][0]["content"] == "I am [EMAIL_2]"
    assert collection.system == "Copy [EMAIL_2]. Use [KEY_1]"
    assert collection.tally.replaced == {"EMAIL": 2, "KEY": 1}
    assert collect(log, redact=False)[0][0]["reference"]["logged"] == f"{ann} has it."


def test_a_value_that_one_part_of_a_case_gives_away_is_replaced_in_all():
    def log(number):
        call = {"function": {"name": "find", "arguments": {"phone": f"+1{number}"}}}
        messages = [
            {"role": "user", "content": f"I am {number}, with the password: hunter2024"},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "content": "Found"},
            {"role": "assistant", "content": f"{number} has hunter2024"},
        ]
        return [{"messages": messages}]

    (case,), _ = collect(log(4155550132))
    assert case["reference"]["logged"].startswith("[PHONE_1] has [KEY_1]")
    # Not even the key depends on the number.
    assert collect(log(2125550199))[0] == [case]
    assert collect(log(4155550132), known=[case])[0] == []


def test_the_answer_to_a_question_for_a_number_is_one():
    (case,), _ = collect([chat("Help", "What is your phone number?", "4155550132", "Thanks")])
    assert case["messages"][-1]["content"] == "[PHONE_1]"


def test_tags_and_notes_do_not_say_who_it_was():
    feedback = {"userName": "Ann Lee", "reviewer": "ann", "userId": "ann", "userScore": 1}
    with Collection() as collection:
        collection.read(io.BytesIO(lines(chat("Q", "A", feedback=feedback))), "ann@example.com.log")
        (case,) = collection.new_cases()
    assert "ann" not in json.dumps(case.as_fields()).lower()
    assert "userScore:1" in case.tags
