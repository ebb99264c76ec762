import pytest

from evaluation.checks.matching import MatchMode, Phrase, passages

# A phrase, a JSON value, and the strictest mode that finds the one in the other.
MATCHES = [
    ("refund", "A refund.", "WORD"),
    ("refund", "refunded", "WORD_START"),
    ("delivered", "undelivered", "SUBSTRING"),
    ("delivered", "undelivered, then delivered", "WORD"),
    ("delivered", "not delivered", "WORD"),
    ("order", "ORDER_DELIVERED", "WORD"),
    ("delivered", "\u2714\ufe0fDelivered", "WORD"),
    ("a.c", "abc", None),
    ("STRASSE", "Straße", "WORD"),
    ("file 12", "ﬁle\u00a0１２", "WORD"),
    ("café", "CAFE\u0301", "WORD"),
    ("cafe", "café", None),
    ("can't", "can’t", "WORD"),
    ("доставлен", "недоставлен", "SUBSTRING"),
    ("वितरित", "अवितरित", "SUBSTRING"),
    ("iphone", "新しいiPhoneです", "WORD"),
    ("ส่ง", "จัดส่งแล้ว", "WORD"),
    ("배송", "배송되었습니다", "WORD_START"),
    ("delivered", {"orderDeliveredAt": "noon"}, "WORD"),
    ("error", {"HTTPError": True}, "WORD"),
    ("open", {"cafe\u0301Open": True}, "WORD"),
    ("orderDelivered", {"orderDelivered": True}, "WORD"),
    ("delivered", "orderDelivered", "SUBSTRING"),
    ("delivered", {"UNDELIVERED": True}, "SUBSTRING"),
    ("delivered", {"delivered": 0}, "WORD"),
    ("delivered", [{"delivered": value} for value in (False, None, "", [], {})], None),
    ("true", [True], None),
    ("5", 5, "WORD"),
    ("5", 5.0, "WORD"),
    ("19.90", 19.9, "WORD"),
    ("5", [-5, 5.5, 25], "SUBSTRING"),
    ("5", "0.5 .5 5,000 1,5 \u22125 (-5) 气温-5", "SUBSTRING"),
    ("5", "3-5 days", "WORD"),
    ("5", "ORD-5", "WORD"),
    ("5", "No.5", "WORD"),
    ("5", "4, 5, 6", "WORD"),
    ("5", "5kg", "WORD_START"),
    ("5", "共5个", "WORD"),
    ("5个", "共25个", "SUBSTRING"),
    ("-5", "at -5 degrees", "WORD"),
    ("-5", "3-5", "SUBSTRING"),
    ("$5", "$50 or $5.99", "SUBSTRING"),
    ("30 days", "130 days", "SUBSTRING"),
]


@pytest.mark.parametrize(("phrase", "value", "strictest"), MATCHES)
def test_each_mode_finds_what_a_stricter_one_does(phrase, value, strictest):
    modes = ["WORD", "WORD_START", "SUBSTRING"]
    finding = [mode for mode in modes if Phrase(phrase, MatchMode(mode)).find(passages(value))]
    assert finding == (modes[modes.index(strictest) :] if strictest else [])


def test_a_long_value_is_clipped_around_the_match():
    text = "Some  words.\n" * 500 + "It was DELIVERED." + " More words." * 500
    excerpt = Phrase("delivered", MatchMode.WORD).find(passages(text))
    assert "It was DELIVERED." in excerpt
    assert len(excerpt) < 210


def test_a_blank_phrase_cannot_be_searched_for():
    with pytest.raises(ValueError, match="blank"):
        Phrase(" ", MatchMode.WORD)
