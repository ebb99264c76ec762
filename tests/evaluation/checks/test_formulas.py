"""Mathematics is compared by value, and no formula can take long or fill the memory."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from evaluation.checks.answers import quantities
from evaluation.checks.answers.extraction import final_answer
from evaluation.checks.answers.formulas import tokens, value_of
from evaluation.checks.answers.quantities import NoValue, same


def value(text):
    return value_of(list(tokens(text, is_formula=True)), decimal_comma=False)


EQUAL = [
    (r"\frac12", "0.5"),
    (r"-2^2", "-4"),
    (r"2^3^2", "512"),
    (r"-1\frac12", "-1.5"),
    (r"\binom{10}{3}", "120"),
    (r"\sqrt[3]{27}", "3"),
    (r"\log_2 8", "3"),
    (r"\sin 2x", r"2\sin x\cos x"),
    (r"e^{i\pi}", "-1"),
    (r"\frac{1}{x} + 1", r"\frac{x+1}{x}"),
    ("x > 4", "4 < x"),
    (r"[0,1) \cup (2,\infty)", r"(2,+\infty) \cup [0,1)"),
]


@pytest.mark.parametrize(("first", "second"), EQUAL)
def test_two_spellings_of_one_value_are_the_same(first, second):
    assert same(value(first), value(second))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("|x|", "x"),
        ("x^{100} + 1", "x^{100}"),
        ("2^{2024} - 1", "2^{2024}"),
        ("e^{-200}", "0"),
        (r"\pi", "3.14159265358979"),
        (r"\log 2", r"\ln 2"),
        ("x", "y"),
        (r"x \ge 4", "x > 4"),
        ("1, 1, 2", "1, 2, 2"),
        (r"\infty", r"-\infty"),
    ],
)
def test_values_that_are_only_alike_differ(first, second):
    assert not same(value(first), value(second))


@pytest.mark.parametrize(
    "formula",
    [
        *("9^9^9^9", "1e999999999", "(10^{999})!", "999999!", "((999!)!)!", "e^e^e^e^e^e"),
        *(r"\sin(10^{4000})", r"\binom{10^{99}}{10^{98}}", r"\sqrt[10^{-99}]{2}", "x^{9^{99}}"),
        *("(" * 60 + "1" + ")" * 60, "-" * 100 + "1", "9" * 5000, "999!*" * 40 + "1"),
        *("1/0", r"\ln 0", "0^0", "__import__('os')"),
    ],
    ids=lambda formula: formula[:20],
)
def test_a_huge_deep_or_undefined_formula_has_no_value(formula):
    with pytest.raises(NoValue):
        value(formula)


def test_threads_agree():
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda pair: same(*map(value, pair)), EQUAL * 4))


def test_plain_numbers_need_no_library(monkeypatch):
    quantities._mpmath.cache_clear()
    monkeypatch.setitem(sys.modules, "mpmath", None)
    for reply in ("With y = 2z, so x = 18.", r"\boxed{\frac{36}{2}}", "Answer: 1.8e1 m/s^2"):
        assert final_answer(reply, "number").value == 18
    with pytest.raises(ImportError):
        value(r"\sqrt{2}")
