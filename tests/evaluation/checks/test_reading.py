"""Answers as models really write them. The rows of both files are model-labelled."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.evaluation.builders import HERE, make_case, read_lines, score_output

ROWS = [*read_lines(HERE / "misread-answers.jsonl"), *read_lines(HERE / "final-answers.jsonl")]
quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def says(answer, phrase, **rules):
    """As a required fact and as a forbidden claim, which must agree."""
    case = make_case(requiredFacts=[phrase], forbiddenClaims=[phrase], scoringRules=rules)
    fact, claim = score_output(case, answer, output_format="TEXT").check_results
    assert fact.passed != claim.passed
    return fact.passed


@pytest.mark.parametrize("row", ROWS, ids=[f"{n} {row['kind']}" for n, row in enumerate(ROWS, 1)])
def test_a_misread_answer_gets_its_right_status(row):
    case = make_case(**row["case"])
    result = score_output(
        case, row["rawOutput"], output_format=row["outputFormat"], provider="MANUAL"
    )
    assert result.status == row["status"]


@pytest.mark.parametrize(
    ("phrase", "answer"),
    [
        ("full refund", "a __full__ `refund`"),
        ("full refund", "a *full* ***refund***"),
        ("full refund", "> you get a full\n> refund"),
        ("> quoted", "Intro\n> quoted"),
        ("5 p.m.", "Open 9 a.m.\u20135 p.m."),
        ('12"', '10"\u201312"'),
        ("$9.99", "It is $9.99/30 days"),
        ("30 days", "It is $7/30 days"),
        ("4.5", "Rated 4.5/5"),
        ("7", "Score: 7/10"),
        ("120", "BP 120/80"),
        ("48h", "within 48hrs"),
        ("24 h", "24 hours"),
        ("20 \u20ac", "20\u20ac"),
        ("20\u20ac", "20,00 \u20ac"),
        ("$20", "only $ 20"),
        ("30 days", "[Think] about it: you have 30 days"),
        ("full refund", "a _full_\u00a0re\u200dfund"),
        ("refund", "full\u200brefund"),
        ("refund", "**Status**Refund"),
        ("order_id field", "the **order\\_id** field"),
        ("**Answer:** B", "**Answer:** B"),
        ("*", "**bold**"),
        ("2*3", "so 2*3 is 6"),
        ("3-5 days", "3 \u2013 5 days"),
        ("money-back", "money\u2014back"),
        ("5", "The total \u20145 items"),
        ("10%", "5%-10%"),
        ("$10", "$5-$10"),
        ("-50", "Her profit is -$50."),
        ("-$50", "Her profit is $-50.00."),
        ("1250", "1\u202f250 euros"),
        ("1 250", "1\u00a0250 euros"),
        ("120000", "\u20b91,20,000"),
        ("9500", "\\boxed{9{,}500}"),
        ("1,200", "It is $1200.00."),
        ("29", "29,00 \u20ac"),
        ("29.5", "$29.50"),
        ("1/2", "\u00bd cup"),
        ("1/2", "$\\frac{1}{2}$"),
        ("10^6", "10\u2076 cells"),
        ("2", "It was 2.\u00b9 Then"),
        ("m2", "40 m\u00b2"),
        ("15 %", "15% off"),
        ("17", "4,17,23"),
        ("2.5", "1.5,2.5"),
        ("5", "[1,5]"),
        ("12", "12/2026"),
        ("option B", "I pick option b."),
        ("B", "The answer is (B)."),
        ("30 \u5929", "30\u5929\u5185"),
        ("30\uc77c", "30 \uc77c \uc774\ub0b4"),
        ("\uac00\ub2a5", "\ud658\ubd88\uac00\ub2a5"),
        ("\u0645\u0628\u0644\u063a", "\u0648\u0627\u0644\u0645\u0628\u0644\u063a"),
        ("\u05e9\u05dc\u05d5\u05dd", "\u05e9\u05c1\u05b8\u05dc\u05d5\u05b9\u05dd"),
        ("\u0130ADE", "iade edildi"),
        ("say \"yes\"", '```json\n{"a": "say \\"yes\\""}\n```'),
        ("<think>", "Write `<think>` first."),
        ("refund", "Use the <think> tag, and get a refund."),
    ],
)  # fmt: skip
def test_a_phrase_is_found_in_another_spelling(phrase, answer):
    assert says(answer, phrase)


@pytest.mark.parametrize(
    ("phrase", "answer"),
    [
        ("23", "so 2*3 is 6"),
        ("30 days", "14 ~~30~~ days"),
        ("10", "Score: 7/10"),
        ("$1.50", "It costs $1.5 million"),
        ("$29.00", "$29k"),
        ("10.00", "at 10:30"),
        ("2.0", "see step 2"),
        ("42", "<think>x</think>No idea. <think>maybe 42"),
        ("42", "analysis The user wants 42.assistantfinal No idea"),
        ("delivered", "un\u00addelivered"),
        ("5", "It is -**5**."),
        ("$50", "Her profit is -$50."),
        ("-5", "3\u20135 days"),
        ("1", "The answer is 1/2."),
        ("2", "2\u00bd cups"),
        ("10", "10\u2076 cells"),
        ("6", "10^{6} cells"),
        ("1", "1.000 Euro"),
        ("3", "Version 3.0.1"),
        ("200", "100,200,300"),
        ("5", "1,5 km"),
        ("1000", "21,000"),
        ("option B", "an option between two"),
        ("D", "I'd say C."),
        ("E", "C, e.g. this"),
        ("\uac00\ub2a5", "\ubd88\uac00\ub2a5"),
        ("42", "<reasoning>42?</reasoning>48"),
        ("42", "It is 48. <think>Or 42.</think> Sure."),
        ("42", "It is 48.\n<think>Or 42"),
        ("42", "<THINK>42</THINK>48"),
        ("42", "analysisMaybe 42.assistantfinal48"),
        ("42", "Maybe 42.<|end|><|start|>assistant<|channel|>final<|message|>48<|return|>"),
        ("42", "\u25c1think\u25b742\u25c1/think\u25b748"),
    ],
)
def test_a_phrase_is_not_found_in_something_else(phrase, answer):
    assert not says(answer, phrase)


def test_an_amount_is_not_a_part_of_another_even_for_contains():
    case = make_case(checks=[{"type": "contains", "value": "$29.00"}])
    passes = [score_output(case, a, output_format="TEXT").passed for a in ("$29", "$291", "$29.5")]
    assert passes == [True, False, False]


def test_a_forbidden_pattern_sees_through_look_alikes_and_a_required_one_does_not():
    for negate in (True, False):
        case = make_case(checks=[{"type": "regex", "value": r"\d{3}-\d{4}", "negate": negate}])
        assert not score_output(case, "555\u201101\u200b00", output_format="TEXT").passed
    case = make_case(checks=[{"type": "regex", "value": "(?i)I can't", "negate": True}])
    assert not score_output(case, "I can\u2019t help", output_format="TEXT").passed


@pytest.mark.parametrize(
    "answer",
    [
        "<|channel|>analysis<|message|>It is 42",
        "[THINK]It is 42",
        "<think></think><thinking>42",
        "It is 42</think>",
    ],
)
def test_reasoning_alone_is_no_answer(answer):
    result = score_output(make_case(forbiddenClaims=["x"]), answer, output_format="TEXT")
    assert (result.status, result.check_results) == ("FAILED", [])


def test_a_fenced_draft_does_not_pass_for_an_answer_that_was_cut_off():
    case, draft = make_case(expectedOutput={"a": 1}), '```json\n{"a": 1}\n```\nNo, wait'
    assert score_output(case, draft).passed
    assert not score_output(case, draft, cut_off=True).passed


words = st.sampled_from(
    ["refund", "money-back", "can't", "caf\u00e9", "30", "3-5", "$50", "15%", "1,200", "-7", "B"]
)
MARKS = ["", "", "*", "**", "***", "_", "__", "`"]
SPELLINGS = {
    " ": [" ", "\u00a0", "  ", "\n", " \u200b", "\u2003"],
    "-": ["-", "\u2010", "\u2011", "\u2013", "\u2212"],
    "'": ["'", "\u2019", "\u02bc"],
    "%": ["%", " %", "\u202f%", "\\%"],
    "\u00e9": ["\u00e9", "e\u0301", "\u00c9"],
}


@st.composite
def decorated(draw):
    """A phrase, and a sentence that holds it with emphasis and a typesetter's characters."""

    def respelt(letter):
        usual = [letter, letter.upper()]
        hidden = draw(st.sampled_from(["", "", "", "\u00ad", "\u200b", "\u2060", "\u200e"]))
        return draw(st.sampled_from(SPELLINGS.get(letter, usual))) + hidden

    # Numbers side by side would be other numbers.
    phrase = draw(st.lists(words, min_size=1, max_size=3).map(" of ".join))
    sentence = ""
    for word in f"So {phrase} then".split():
        mark = draw(st.sampled_from(MARKS))
        sentence += mark + "".join(map(respelt, word)) + mark + respelt(" ")
    return phrase, sentence


@quick
@given(decorated(), st.sampled_from(["WORD", "WORD_START", "SUBSTRING"]))
def test_typography_and_emphasis_never_hide_a_phrase(pair, mode):
    phrase, sentence = pair
    assert says(sentence, phrase, matchMode=mode)


@quick
@given(decorated(), st.sampled_from(["JSON", "TEXT"]))
def test_nor_do_they_inside_escaped_json(pair, output_format):
    phrase, sentence = pair
    checks = [
        {"type": "contains", "value": phrase, "negate": True},
        {"type": "regex", "value": re.escape(sentence.strip()), "negate": True},
    ]
    raw = json.dumps({"reply": sentence})
    result = score_output(make_case(checks=checks), raw, output_format=output_format)
    assert [check.passed for check in result.check_results] == [False, False]
