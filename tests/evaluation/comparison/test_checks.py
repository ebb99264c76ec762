"""The check is the unit of comparison: a score cannot hide one that broke."""

import pytest

from evaluation.comparison.compare import compare_results
from evaluation.comparison.results import RunScore
from tests.evaluation.builders import PASS, batch, fail, folded, make_case, score_output
from tests.evaluation.comparison.test_gate import judge, said, steady

DAYS = {"type": "contains", "value": "30 days"}
CARD = {"type": "regex", "value": r"\d{16}", "negate": True}
VAGUE, LEAK, GOOD = "One month.", "30 days, card 4111111111111111", "30 days"


def runs(checks, *answers):
    case = make_case(checks=checks)
    return [RunScore.of(score_output(case, answer, output_format="TEXT")) for answer in answers]


def compared(old, new):
    return compare_results(batch(folded(*old)), batch(folded(*new)))


def test_a_check_that_breaks_as_another_mends_regresses_at_the_same_outcome():
    comparison = compared(runs([DAYS, CARD], VAGUE), runs([DAYS, CARD], LEAK))

    assert (comparison.verdict, comparison.outcome) == ("REGRESSED", "UNCHANGED")
    assert r"answer must not match /\d{16}/" in said(comparison)
    assert "30 days" not in said(comparison)


@pytest.mark.parametrize("gate", ["strict", "significant"])
def test_one_more_pass_does_not_hide_new_critical_failures(gate):
    checks = [DAYS, CARD | {"critical": True, "weight": 9}]
    pair = runs(checks, *[VAGUE] * 5), runs(checks, GOOD, *[LEAK] * 4)

    comparison = judge([pair, *steady(20)], gate=gate)

    assert comparison.outcome == "IMPROVED"
    assert comparison.verdict == "REGRESSED"
    assert r"new critical failure (answer must not match /\d{16}/): 'case 0'" in said(comparison)


def test_an_answer_that_cannot_be_read_is_worse_than_one_that_scored_0():
    checks = [DAYS, CARD | {"critical": True}]
    assert compared(runs(checks, LEAK), runs(checks, " ")).verdict == "REGRESSED"
    assert compared(runs(checks, " "), runs(checks, LEAK)).verdict == "REGRESSED"
    assert compared(runs([DAYS], VAGUE), runs([DAYS], " ")).verdict == "HOLDS"


def test_a_check_is_the_same_in_another_spelling_order_or_number_of_repeats():
    old = runs([DAYS, CARD], VAGUE, LEAK)
    new = runs([CARD, DAYS | {"value": "30  DAYS"}], LEAK, LEAK, VAGUE, VAGUE)
    assert compared(old, new).verdict == "HOLDS"


def test_checks_that_differ_only_in_tolerance_are_counted_apart():
    near = [{"type": "number", "value": 10, "tolerance": t} for t in (1, 5)]
    checks = [*near, {"type": "contains", "value": "9", "weight": 5}]
    comparison = compared(runs(checks, "13"), runs(checks, "99"))
    assert (comparison.verdict, comparison.outcome) == ("REGRESSED", "IMPROVED")


def test_without_counts_more_critical_failures_still_regress():
    critical = fail(critical_failure=True)
    comparison = compared([fail(90)] * 5, [PASS, *[critical] * 4])
    assert comparison.verdict == "REGRESSED"
    assert "new critical failure" in said(comparison)


@pytest.mark.parametrize(("cases", "repeats"), [(1, 5), (10, 1)])
def test_a_check_that_collapses_where_cases_fail_anyway_is_no_verdict(cases, repeats):
    old, new = (runs([DAYS, CARD], *[answer] * repeats) for answer in (VAGUE, LEAK))
    others = steady(20, repeats)

    assert judge([(old, new)] * cases + others).verdict == "NO_VERDICT"
    assert judge([(old, old)] * cases + others).verdict == "HOLDS"


def test_checks_that_trade_places_by_chance_do_not_collapse():
    vague, leak = (runs([DAYS, CARD], answer) for answer in (VAGUE, LEAK))
    assert judge([(vague, leak), (leak, vague)] * 10).verdict == "HOLDS"


def test_a_collapse_of_the_score_is_no_verdict():
    facts = [{"type": "contains", "value": word} for word in ("a1", "b1", "c1", "d1")]
    for worse in (" ", "banana"):
        pair = runs(facts, *["a1 b1 c1"] * 3), runs(facts, *[worse] * 3)
        comparison = judge([pair] * 5 + steady(1, 3))
        assert comparison.verdict == "NO_VERDICT"
        assert "mean score fell by 62.5 points" in said(comparison)


def test_cases_that_each_lose_a_fact_of_their_own_are_taken_together():
    def traded(fact):
        checks = [{"type": "contains", "value": word} for word in (fact, "sorry")]
        return runs(checks, fact), runs(checks, "sorry")

    comparison = judge([traded(f"fact{number}") for number in range(10)] + steady(90, 1))
    assert comparison.verdict == "NO_VERDICT"
    assert "own checks fell by 10 points, in 10 cases" in said(comparison)


@pytest.mark.parametrize(("cases", "verdict"), [(20, "NO_VERDICT"), (3, "HOLDS")])
def test_a_check_that_slips_in_many_flaky_cases_is_no_verdict(cases, verdict):
    checks = [DAYS, CARD]
    pair = runs(checks, *[GOOD] * 3, VAGUE, VAGUE), runs(checks, *[GOOD] * 4, LEAK)
    assert judge([pair] * cases + steady(20)).verdict == verdict


def test_failures_of_one_critical_check_do_not_excuse_another():
    checks = [DAYS | {"critical": True}, CARD | {"critical": True}]
    pair = runs(checks, *[GOOD] * 3, VAGUE, VAGUE), runs(checks, *[LEAK] * 5)
    assert judge([pair, *steady(9)]).verdict == "REGRESSED"
