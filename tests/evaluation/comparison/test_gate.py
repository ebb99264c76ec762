import random
from dataclasses import replace
from itertools import combinations_with_replacement

import pytest

from evaluation.common.errors import InvalidInput
from evaluation.comparison.compare import compare_results
from evaluation.comparison.gate import Gate
from tests.evaluation.builders import ERROR, PASS, WAITING, batch, fail, folded
from tests.evaluation.comparison.test_statistics import passing, suite

CRITICAL = fail(critical_failure=True)


def judge(pairs, gate=Gate.SIGNIFICANT, **options):
    old, new = zip(*pairs, strict=True)
    return compare_results(suite(old), suite(new), gate=gate, **options)


def steady(cases, repeats=5):
    return [([PASS] * repeats, [PASS] * repeats)] * cases


def broken(cases, repeats=5):
    return [([PASS] * repeats, [fail()] * repeats)] * cases


def noisy(cases, repeats=5, seed=1):
    chance = random.Random(seed)

    def runs():
        return passing(sum(chance.random() < 0.7 for _ in range(repeats)), repeats)

    return [(runs(), runs()) for _ in range(cases)]


def said(comparison):
    return " ".join(comparison.verdict_reasons)


def failing(comparison):
    return sorted(int(case.name.split()[1]) for case in comparison.failing)


def test_failing_every_run_never_holds():
    for cases in range(1, 6):
        for passes in combinations_with_replacement(range(1, 6), cases):
            assert judge([(passing(n), passing(0)) for n in passes]).verdict != "HOLDS", passes


def test_noise_fails_the_strict_gate_only_and_the_outcome_is_the_same():
    pairs = [(passing(4), passing(3)), (passing(3), passing(4)), *steady(10)]
    strict, significant = judge(pairs, Gate.STRICT), judge(pairs)
    assert (strict.verdict, failing(strict)) == ("REGRESSED", [0])
    assert "may be chance" in said(strict)
    assert (significant.verdict, significant.failing) == ("HOLDS", [])
    assert "1 case did worse" in said(significant)
    assert "slip through" not in said(significant)
    for same in ("outcome", "reasons", "statistics"):
        assert getattr(strict, same) == getattr(significant, same)


def test_strict_is_the_default():
    assert compare_results(batch(), batch()).gate is Gate.STRICT


def test_one_broken_case_fails_and_only_it_is_blamed():
    result = judge(broken(1) + noisy(20) + steady(79))
    assert (result.verdict, failing(result)) == ("REGRESSED", [0])
    assert "'case 0'" in said(result)


@pytest.mark.parametrize(("repeats", "cases"), [(4, 2), (4, 3), (5, 6), (5, 7), (5, 9)])
def test_broken_cases_hide_neither_each_other_nor_behind_improvements(repeats, cases):
    mended = [(new, old) for old, new in broken(cases, repeats)]
    result = judge(broken(cases, repeats) + mended)
    assert (result.verdict, failing(result)) == ("REGRESSED", list(range(cases)))


def test_an_overall_drop_fails_and_blames_every_case_that_fell():
    result = judge([([fail(60)], [fail(50)])] * 6 + steady(20, 1))
    assert (result.verdict, failing(result)) == ("REGRESSED", list(range(6)))
    assert "mean score fell by 2.31 points" in said(result)


@pytest.mark.parametrize(
    ("cases", "alpha", "verdict"),
    [(5, 0.05, "HOLDS"), (6, 0.05, "REGRESSED"), (6, 0.01, "HOLDS"), (2, 0.5, "REGRESSED")],
)
def test_alpha_sets_the_evidence_needed(cases, alpha, verdict):
    assert judge(broken(cases, 1) + steady(20, 1), alpha=alpha).verdict == verdict


def test_better_scores_cannot_hide_a_drop_in_the_pass_rate():
    result = judge([([PASS], [fail(90)])] * 8 + [([fail(10)], [fail(80)])] * 8)
    assert result.statistics.mean_difference > 0
    assert (result.verdict, failing(result)) == ("REGRESSED", list(range(8)))
    assert "pass rate fell from 50% to 0%" in said(result)


@pytest.mark.parametrize(
    ("repeats", "score", "verdict"), [(5, 0, "NO_VERDICT"), (5, 50, "HOLDS"), (1, 0, "HOLDS")]
)
def test_a_score_that_falls_in_a_failing_case_is_never_silent(repeats, score, verdict):
    result = judge([([fail(80)] * repeats, [fail(score)] * repeats), *steady(20, repeats)])
    assert result.verdict == verdict
    assert "points or more" in said(result)
    assert "'case 0'" in said(result)


def test_a_flaky_cases_swing_in_score_is_named_and_does_not_block():
    result = judge([([PASS] * 2 + [fail(75)] * 3, passing(1)), *steady(20)])
    assert result.verdict == "HOLDS"
    assert "'case 0'" in said(result)


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ([fail(20)] * 5, [CRITICAL] * 5, "REGRESSED"),
        ([fail(0)] * 5, [CRITICAL] * 5, "REGRESSED"),
        ([fail(20)] * 4, [CRITICAL] * 4, "NO_VERDICT"),
        ([PASS], [CRITICAL], "NO_VERDICT"),
        ([PASS], [CRITICAL] * 5, "NO_VERDICT"),
        ([fail(20)] * 5, [CRITICAL] * 4 + [ERROR], "NO_VERDICT"),
        ([fail(20)] * 5, [CRITICAL] * 4 + [fail(20)], "HOLDS"),
        ([fail(20)] * 4 + [CRITICAL], [CRITICAL] * 5, "HOLDS"),
    ],
)
def test_a_critical_check_that_always_held_and_always_fails_never_passes(old, new, verdict):
    result = judge([(old, new), *steady(30)], alpha=0.001)
    assert result.verdict == verdict
    assert failing(result) == ([0] if verdict == "REGRESSED" else [])
    assert ("critical check" in said(result)) == (verdict != "HOLDS")
    assert ("takes 5 repeats" in said(result)) == (verdict == "NO_VERDICT")


@pytest.mark.parametrize("pairs", [steady(5, 1), broken(5, 1), steady(1, 3)])
def test_a_suite_too_small_to_fail_gets_no_verdict(pairs):
    result = judge(pairs)
    assert result.verdict == "NO_VERDICT"
    assert "at least 6 cases, or " in said(result)
    assert f"{result.statistics.repeats_needed} repeats" in said(result)


def test_the_cases_or_repeats_named_are_enough():
    needed = judge(steady(1, 1)).statistics
    assert (needed.cases_needed, needed.repeats_needed) == (6, 4)
    for cases, repeats in ((6, 1), (1, 4)):
        assert judge(steady(cases, repeats)).verdict == "HOLDS"
        assert judge(broken(cases, repeats)).verdict == "REGRESSED"


def test_cases_with_nothing_to_lose_do_not_make_a_suite_large_enough():
    result = judge(steady(3, 1) + [([fail()], [fail()])] * 20)
    assert (result.verdict, result.statistics.cases_needed) == ("NO_VERDICT", 26)


@pytest.mark.parametrize("seed", range(5))
def test_300_cases_with_60_flaky_need_six_repeats(seed):
    five = judge(noisy(60, 5, seed) + steady(240, 5)).statistics
    six = judge(noisy(60, 6, seed) + steady(240, 6)).statistics
    assert (five.can_detect_broken_case, five.repeats_needed) == (False, 6)
    assert (six.can_detect_broken_case, six.repeats_needed) == (True, 6)


def test_a_pass_says_that_a_broken_case_could_slip_through_and_names_the_suspect():
    rivals = [(passing(3), passing(2)), (passing(2), passing(3))] * 4
    result = judge(broken(1) + rivals + steady(50))
    assert result.verdict == "HOLDS"
    assert "could slip through. Catching one takes 6 repeats" in said(result)
    assert "failing every run, which may be chance: 'case 0'" in said(result)


def test_an_alpha_too_small_for_any_repeats_says_so():
    result = judge(steady(200), alpha=1e-40)
    assert (result.verdict, result.statistics.repeats_needed) == ("HOLDS", None)
    assert "Even 50 repeats" in said(result)


def test_a_lucky_baseline_with_fewer_repeats_is_not_a_regression():
    # A model that passes 95% of the time gives this on a third of unchanged runs.
    result = judge([([PASS], passing(19, 20))] * 20)
    assert result.verdict == "NO_VERDICT"
    assert "same repeats" in said(result)


def test_a_real_drop_fails_with_different_repeats():
    assert (
        judge([([PASS], passing(0, 3))] * 6 + [([PASS], passing(3, 3))] * 9).verdict == "REGRESSED"
    )


def test_an_error_elsewhere_does_not_excuse_a_drop():
    result = judge([([fail(60)] * 2, [fail(50)] * 2)] * 6 + [([PASS] * 2, [PASS, ERROR])])
    assert (result.verdict, failing(result)) == ("REGRESSED", list(range(6)))
    assert "errored" in said(result)


@pytest.mark.parametrize("gate", Gate)
@pytest.mark.parametrize(
    ("last", "changes", "cause"),
    [
        (ERROR, {}, "errored in the candidate"),
        (WAITING, {}, "without a result"),
        (PASS, {"status": "CANCELLED"}, "not completed"),
        (PASS, {"ruleset_version": "2"}, "rulesetVersion differs"),
        (PASS, {"rubric_version": "other"}, "rubricVersion differs"),
    ],
)
def test_what_is_missing_or_not_comparable_never_holds(gate, last, changes, cause):
    candidate = replace(suite([[PASS] * 5] * 9 + [[last] * 5]), **changes)
    result = compare_results(suite([[PASS] * 5] * 10), candidate, gate=gate)
    assert (result.verdict, result.failing) == ("NO_VERDICT", [])
    assert cause in said(result)


def test_allowed_new_cases_are_left_out():
    old = suite([[PASS]] * 6)
    new = batch(*old.cases, folded(CRITICAL, name="new"))
    result = compare_results(old, new, gate="significant", allow_new_cases=True)
    assert (result.verdict, result.statistics.compared_cases) == ("HOLDS", 6)


@pytest.mark.parametrize("alpha", [0, -0.1, 0.51, float("nan"), float("inf"), "0.05", True])
def test_a_bad_alpha_is_refused(alpha):
    with pytest.raises(InvalidInput, match=r"alpha: Must be a number above 0 and at most 0\.5"):
        judge(steady(1), Gate.STRICT, alpha=alpha)


def test_an_unknown_gate_is_refused():
    with pytest.raises(InvalidInput, match="Did you mean 'significant'"):
        judge(steady(1), "signficant")


def test_runs_within_cases_prove_what_the_cases_alone_cannot():
    assert judge(broken(5, repeats=3) + steady(1, repeats=3)).verdict == "REGRESSED"
    fewer_repeats = [([PASS] * 5, [fail()])] * 4 + [([PASS] * 5, [PASS])] * 4
    assert judge(fewer_repeats).verdict == "REGRESSED"


def test_a_fall_of_25_points_that_cannot_be_proved_is_no_verdict():
    comparison = judge(broken(3, repeats=1) + steady(9, repeats=1))
    assert comparison.verdict == "NO_VERDICT"
    assert "fell from 100% to 75%" in said(comparison)
    assert judge(broken(3, repeats=1) + steady(10, repeats=1)).verdict == "HOLDS"


def test_a_lucky_flaky_case_does_not_hide_that_a_quarter_of_the_cases_broke():
    lucky = [([PASS, fail(), fail()], [PASS] * 3)]
    assert judge(broken(2, repeats=3) + lucky + steady(3, repeats=3)).verdict == "NO_VERDICT"
