"""Unicode's normalisation sorts combining marks in quadratic time, so it gets them in order."""

import unicodedata
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.common.values import nfc, nfkc
from tests.evaluation.builders import make_case, score_output

MARKS = "\u0301\u0316\u0323\u0344\u0f73\uff9e\u05b0\u093e\u2026"


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.text(MARKS, min_size=25, max_size=60), max_size=3), st.sampled_from("a\u1e69\uff76")
)
def test_the_result_is_unicodes_own(runs, letter):
    text = letter + letter.join(runs)
    assert nfc(text) == unicodedata.normalize("NFC", text)
    assert nfkc(text) == unicodedata.normalize("NFKC", text)


@pytest.mark.parametrize("marks", ["\u0301\u0316", "\u0f73", "\u0301\uff9e", "\u0301\u00ad\u0316"])
def test_scoring_leaves_no_long_run_of_marks_to_be_sorted(marks, monkeypatch):
    normalize, disorder = unicodedata.normalize, []

    def counted(form, text):
        decomposed = "".join(normalize(form.replace("C", "D"), char) for char in text)
        classes = map(unicodedata.combining, decomposed)
        disorder.append(sum(first > second > 0 for first, second in pairwise(classes)))
        return normalize(form, text)

    case = make_case(
        requiredFacts=["a"],
        checks=[
            {"type": "maxLength", "value": 9},
            {"type": "regex", "value": "b"},
            {"type": "finalAnswer", "as": "number", "value": 1},
        ],
    )
    monkeypatch.setattr(unicodedata, "normalize", counted)
    score_output(case, "a" + marks * 500, output_format="TEXT")
    assert max(disorder) <= 1
