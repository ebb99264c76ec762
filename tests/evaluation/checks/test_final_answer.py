"""Taking the final answer out of prose. The rows are model-labelled."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.checks.answers.extraction import final_answer, reference_answer
from evaluation.checks.answers.statements import Unclear
from evaluation.checks.final_answer import KINDS
from evaluation.common.errors import InvalidInput
from tests.evaluation.builders import make_case, score_output

seeded = settings(max_examples=300, derandomize=True, deadline=None, database=None)


def checked(kind, value, answer, **options):
    case = make_case(
        inputPayload={"q": "She sells eggs for 7 days."},
        reference={"answer": value},
        checks=[{"type": "finalAnswer", "as": kind, "valueFrom": "reference.answer", **options}],
    )
    return score_output(case, answer, output_format="TEXT").check_results[0]


@pytest.mark.parametrize(
    ("answer", "taken"),
    [
        ("18", "18"),
        ("9 * 2 = 18, and 18 - 4 = 14\n#### 18", "18"),
        ("She has 9 and doubles them.\nA: 18", "18"),
        ("#### Step 1\nShe has 9.\n#### Result\nShe makes $18.", "18"),
        ("First 9. So $\\boxed{18}$ dollars, for 2 people.", "18"),
        ("\\boxed{\\text{18 eggs}}", "18"),
        ("**Final Answer:**\n\n18", "18"),
        ("The answer is 18. Check: 18 / 2 = 9.", "18"),
        ("The answer is 18, because 9 and 9 make that.", "18"),
        ("Answer: 20. Wait, I slipped.\nFinal answer: 18", "18"),
        ("The answer is not 20 but 18.", "18"),
        ("She has 9 eggs, so she earns $18.", "18"),
        ("That is 9 x 2 = 18 dollars.", "18"),
        ("She makes $18 in 7 days. I hope this helps!", "18"),
        ("With 3 hens she makes **18** from 9 eggs.", "18"),
        ("La respuesta es 18.", "18"),
        ("\u7b54\u6848\u662f18\u3002", "18"),
        ("The total is $1,200.00.", "1200"),
        ("Her loss is -$50.", "-50"),
        ("It is \u22125 degrees.", "-5"),
        ("\\boxed{\\frac{3}{4}}", "3/4"),
        ("That leaves 2\u00bd cups.", "2 1/2"),
        ("Die Antwort ist 2,5.", "2,5"),
        ("It costs $1.5 million.", "1.5 million"),
        ("About 10^6.", "10^6"),
        ("Answer:\nShe sells 16 - 7 = 9 eggs.\nShe makes 9 * 2 = $18 every day.", "18"),
        (
            "Here is how to get the answer:\n\n1. She has 16.\n2. She sells 9.\n\nShe makes $18.",
            "18",
        ),
        ("She makes **$18** a day.\n\nThis is her daily income.", "18"),
        ("<answer>18</answer>", "18"),
        ("\\boxed{90^\\circ}", "90"),
        ("\\boxed{2\\frac{1}{2}}", "2 1/2"),
        ("\\boxed{2\\sqrt{2}}", "2\\sqrt{2}"),
    ],
)
def test_a_number_is_taken_and_shown(answer, taken):
    assert checked("number", 0, answer).actual == taken


@pytest.mark.parametrize(
    "answer",
    [
        "First 9 * 2 = 18. Then 18 + 2 = 20.",
        "She sells 18 eggs.\n#### 20",
        "She sells 18 eggs at $2, so she earns $36.",
        "The answer to step 1 is 18.\nThe total is 20.",
        "Step 1: the answer is 18.\nThen she has 20.",
        "Step 1: 9 * 2 = 18",
        "She has 18 eggs. I cannot work out the rest.",
        "The answer is 18 or 20.",
        "It is either 20 or 18.",
        "It is 18-20.",
        "The answer is between 20 and 18.",
        "The answer is 18 (or maybe 20).",
        "\\boxed{20} or \\boxed{18}",
        "The answer is 18. Wait, it is 20.",
        "The answer is 18. It could also be 20.",
        "It is 20. Or maybe 18.",
        "The answer is not 18.",
        "She bought 18 apples as well as 2 pears, for 20 fruits in total.",
        "The answer is 18.\n\nWait, I made a mistake. She sells 10 eggs.\nSo she makes $20 a day.",
        "The answer is 18. However, I forgot the muffins, so the correct total is 20.",
        "The answer is 18 as written, or 20 with tax.",
        "She has 18 eggs left, but the price is not given so I cannot determine the total.",
        "\\boxed{20}\nor\n\\boxed{18}",
        "\\boxed{\\sqrt{18}}",
        "\\boxed{18\\pi}",
        "The answer is negative 18.",
        "The answer is 18k.",
        "The answer is -18.",
        "The answer is 18.5.",
        "The answer is 18/5.",
        "The answer is 18 million.",
        "The answer is 18^2.",
        "<think>It is 18.</think>I do not know.",
    ],
)
def test_a_step_or_a_hedge_never_passes_for_18(answer):
    assert not checked("number", "9 * 2 = 18\n#### 18", answer).passed


@pytest.mark.parametrize("piece", ["9", "(", "{", "9^{", "1,"])
def test_half_a_megabyte_of_one_piece_fails(piece):
    assert not checked("number", 9, f"\\boxed{{{piece * (500_000 // len(piece))}}}").passed


def test_a_hedge_fails_a_negated_check_too():
    assert not checked("number", 5, "18 or 20", negate=True).passed
    for answer in ("\\boxed{4} and \\boxed{5}", "\\boxed{x > 4}", "The answer is 4-6."):
        assert not checked("number", 5, answer, negate=True).passed
    assert checked("number", 5, "18", negate=True).passed


@pytest.mark.parametrize(
    ("value", "answer", "options"),
    [
        ("$1,200.00", "1200", {}),
        (0.75, "It is 3/4.", {}),
        (1e-07, "0.0000001", {}),
        (["#### 5", "#### 18"], "18", {}),
        (3.14159, "About 3.14.", {"tolerance": 0.01}),
        ("#### 18", "RESULT=18; took 20 ms", {"pattern": r"RESULT=(\d+)"}),
        (18, '{"total": 18}', {}),
        (18, '{"steps": 3, "total": "so 18"}', {"path": "total"}),
    ],
)
def test_the_reference_is_read_in_the_same_way(value, answer, options):
    assert checked("number", value, answer, **options).passed


@pytest.mark.parametrize(
    "answer",
    [
        *("B", "b", "(B)", "**B**", "B. Paris", "B) Paris, unlike C", "Answer: b"),
        "A is too small and C is off topic, so the answer is (B).",
        "I think it is B.",
        "Consider each option:\nA) Paris is one.\nB) Rome is one.\n\nTherefore, **B** is it.",
        "Let me evaluate the answer:\nA) Paris - no.\nB) Rome - yes.\nSo B.",
        "Answer: B) Both A and C",
        "The answer is B. A common wrong answer is C.",
        "A good choice would be B.",
        "B is right. A is wrong.",
        "A) Rome is in Italy.\nB) Paris is in France.\nTherefore, B.",
        "The correct option is **B**, since C lies in Spain.",
        "\\boxed{B}",
        "Je choisis B sans h\u00e9siter.",
        "A resposta correta \u00e9 B.",
        "\u6211\u9009B\u3002",
        "\u042f \u0432\u044b\u0431\u0438\u0440\u0430\u044e B.",
    ],
)
def test_an_option_is_taken(answer):
    assert checked("choice", "(B)", answer).actual == "B"


@pytest.mark.parametrize(
    "answer",
    [
        *("B or C", "The answer is B or C.", "**B** or **C**", "It is not B.", "Both B and C."),
        "A) Rome\nB) Paris",
        "The answer is B. Wait, it is C.",
        "B is wrong.",
        "The answer is B. Wait, no. It is C.",
        "We can rule out B.",
        "None of the above; B is close but wrong.",
        "B is tempting, but the answer is C.",
        "B. Or maybe C.",
        "Vitamin B12 is the one.",
    ],
)
def test_a_hedge_never_passes_for_an_option(answer):
    assert not checked("choice", "B", answer).passed


@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        ("card_arrival", True),
        ('"Card arrival".', True),
        ("The intent is `card_arrival`.", True),
        ("This message is about **card_arrival**, as it asks when.", True),
        ("card_arrival\nThe customer asks when the card will come.", True),
        ("card_arrival\n\nThe customer asks when or how the card will come.", True),
        ("**Topic:** card_arrival", True),
        ("Intent: card_arrival\nReason: The intent is clear from the text.", True),
        ("<answer>card_arrival</answer>", True),
        ("It is **card_arrival** at first glance, but overall card_linking.", False),
        ("card_arrival\nWait, on reflection I would say that it is card_linking.", False),
        ("card_arrival_late", False),
        ("card_arrival or card_linking", False),
        ("card_arrival\ncard_linking", False),
        ("It is not **card_arrival** at all.", False),
        ("Label: card_linking, not card_arrival", False),
    ],
)
def test_a_label_must_stand_alone(answer, passes):
    assert checked("text", "card_arrival", answer).passed is passes


@pytest.mark.parametrize(
    ("kind", "value", "words"),
    [
        ("number", "many", "gives no final answer"),
        ("choice", 2, "is read as a choice"),
        ("number", "not 5", "does not commit"),
        ("number", [], "Must be the right answer"),
        ("letter", "B", "as: Must be one of"),
    ],
)
def test_a_reference_that_cannot_be_read_is_refused(kind, value, words):
    with pytest.raises(InvalidInput, match=words):
        checked(kind, value, "18")


@pytest.mark.parametrize(
    ("pattern", "answer", "passes"),
    [
        (r"Pick: [A-Z]", "Pick: B", True),
        (r"Pick: (.*)", "Pick: (B)", True),
        (r"Pick: (.*)", "Pick: not B", False),
        (r"Pick: (.*)", "Pick: B or K", False),
    ],
)
def test_what_a_pattern_finds_is_read_whole(pattern, answer, passes):
    assert checked("choice", "B", answer, pattern=pattern).passed is passes


@pytest.mark.parametrize(
    ("kind", "reference", "key"),
    [
        ("number", "$1,200.50", "2401/2"),
        ("number", "The answer is 2,5.", "5/2"),
        ("number", "2\\frac{1}{2}", "5/2"),
        ("number", "1.5 million", "1500000"),
        ("number", "50%", "50"),
        ("number", "It cannot be 4 and may not exceed $\\boxed{5}$. But 6 is close.", "5"),
        ("number", "Of 20, 2 passed. So 18 did not.", "18"),
        ("number", "12m", "12"),
        ("number", "eighteen (18)", "18"),
        ("number", "up to 30 days", "30"),
        ("number", "2.5E-4", "2.5e-4"),
        ("number", "18K", "18k"),
        ("number", "x = 1 + \\sqrt{5}", "1+\\sqrt{5}"),
        ("number", "\\boxed{6\\pi \\text{ cm}}", "6\\picm"),
        ("number", "\\left(3, \\frac{\\pi}{2}\\right)", "\\left(3,\\frac{\\pi}{2}\\right)"),
        ("choice", "b) No", "B"),
        ("choice", "Statement B", "B"),
        ("text", "Card_Arrival \U0001f44d", "card arrival \U0001f44d"),
        ("text", "Yes, because it is", "yes, because it is"),
    ],
)
def test_a_reference_keeps_the_key_that_baselines_hold_a_digest_of(kind, reference, key):
    assert reference_answer(reference, kind).key == key


OPENINGS = ["", "She has {0} eggs. ", "The answer is {0}. Let me check that.\n", "\\boxed{{{0}}}\n"]
STATEMENTS = ["The answer is {}.", "**Answer:** {}", "So $\\boxed{{{}}}$.", "<answer>{}</answer>"]
CHANGED = [
    *("-{}", "{}x", "{}^2", "2^{{{}}}", "\\sqrt{{{}}}", "\\frac{{{}}}{{7}}", "{}.5", "{}\\pi"),
    *("({}, 1)", "x > {}", "{} or 1", "not {}", "more than {}", "{} million", "1{}", "{} + y"),
]


@seeded
@given(
    st.integers(2, 10**6),
    st.sampled_from(OPENINGS),
    st.sampled_from(STATEMENTS),
    st.sampled_from(CHANGED),
    st.sampled_from(["", " I hope this helps!", "\nCheck: {0} + 0 is fine."]),
)
def test_a_final_statement_of_another_value_never_passes(right, opening, statement, changed, end):
    assert checked("number", right, statement.format(right) + end.format(right)).passed
    wrong = opening.format(right) + statement.format(changed.format(right)) + end.format(right)
    assert not checked("number", right, wrong).passed


PIECES = r"""1 0 2,5 1,000 .5 1e9 x e A B) ( ) [ ] { } \{ \} | , . ! ^ _ - + * ** / = < : $ % \frac
\sqrt \log \sin \infty \binom \boxed{ \text{ \, {,} million one so is not answer: <answer>
</answer> ² ½ ٢ 万 π""".split()  # noqa: SIM905


@seeded
@given(st.lists(st.sampled_from([*PIECES, " ", " ", "\n"]), max_size=12).map("".join))
def test_any_text_is_read_or_unclear(text):
    for kind in KINDS:
        for reply in (text, f"\\boxed{{{text}}}", f"The answer is {text}"):
            with suppress(Unclear):
                assert final_answer(reply, kind).key
