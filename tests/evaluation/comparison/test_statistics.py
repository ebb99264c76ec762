import json
import random
from collections import Counter
from dataclasses import replace
from itertools import product
from math import prod

import numpy as np
import pytest
import scipy  # loads scipy.stats on first use, which spares the other workers a second

from evaluation.comparison.compare import compare_results
from evaluation.comparison.statistics.counts import Table, pooled_p_drop, worse_beyond_chance
from evaluation.comparison.statistics.signflip import SignFlip
from tests.evaluation.builders import ERROR, PASS, batch, fail, folded


def suite(cases):
    return batch(*(folded(*runs, name=f"case {n}") for n, runs in enumerate(cases)))


def measured(pairs, **options):
    old, new = zip(*pairs, strict=True)
    return compare_results(suite(old), suite(new), **options).statistics


def passing(passes, runs=5):
    return [PASS] * passes + [fail()] * (runs - passes)


def moved(differences):
    return [([fail(50)], [fail(round(50 + change, 2))]) for change in differences]


def varied(size, seed=1, shift=0):
    chance = random.Random(seed)
    return [chance.randint(-3000, 3000) / 100 + shift for _ in range(size)]


def scipy_p(differences, alternative="less", resamples=np.inf):
    return scipy.stats.permutation_test(
        (np.array(differences, dtype=float),),
        lambda sample, axis: np.round(np.sum(sample, axis=axis), 8),
        permutation_type="samples",
        alternative=alternative,
        n_resamples=resamples,
        rng=1,
    ).pvalue


SMALL = [
    [0] * 8,
    [-10] * 6,
    [10] * 7,
    [-20, -20, -20, 0, 0, 0, 0, 20, -40],
    [0] * 9 + [-50],
    *(varied(size, seed=size, shift=-10) for size in (6, 9, 12)),
]


@pytest.mark.parametrize("differences", [*SMALL, [-5, 5], [-1, -2, 3]])
def test_the_p_value_and_mean_are_scipys(differences):
    found = measured(moved(differences))
    assert found.p_value == pytest.approx(scipy_p(differences))
    assert found.mean_difference == pytest.approx(np.mean(differences))


@pytest.mark.parametrize("differences", SMALL)
def test_the_interval_ends_where_scipys_test_starts_to_reject(differences):
    low, high = measured(moved(differences)).interval
    data, step = np.array(differences), 1e-5
    assert scipy_p(data - high - step) <= 0.025 < scipy_p(data - high + step)
    assert scipy_p(data - low + step, "greater") <= 0.025 < scipy_p(data - low - step, "greater")


@pytest.mark.parametrize(("size", "tolerance"), [(60, 0.015), (400, 0.03)])
def test_drawn_figures_are_close_to_scipys(size, tolerance):
    differences = varied(size, shift=-1) + [0] * 10
    found = measured(moved(differences))
    assert found.p_value == pytest.approx(scipy_p(differences, resamples=9999), abs=tolerance)
    low, high = scipy.stats.ttest_1samp(differences, 0).confidence_interval()
    assert found.interval == pytest.approx((low, high), abs=(high - low) / 20)


def test_equal_changes_give_the_exact_sign_test_however_many():
    found = measured(moved([-10] * 230 + [10] * 190 + [0] * 50))
    assert found.p_value == pytest.approx(
        scipy.stats.binomtest(190, 420, alternative="less").pvalue
    )


@pytest.mark.parametrize("size", [15, 40, 320])
def test_the_interval_excludes_zero_exactly_when_the_test_rejects(size):
    chance, seen = random.Random(size), set()
    for _ in range(25):
        differences = [round(chance.gauss(-20 / size**0.5, 10)) for _ in range(size)]
        drop = SignFlip(differences)
        assert (drop.interval()[1] < 0) == (drop.p_drop <= 0.025)
        seen.add(drop.p_drop <= 0.025)
    assert seen == {True, False}


def test_a_drawn_p_value_can_reach_a_tiny_alpha_and_is_never_zero():
    assert 0 < measured(moved(varied(400, shift=-15))).p_value < 1e-9
    assert SignFlip([-1] * 2000).p_drop > 0


@pytest.mark.parametrize(("new", "worse"), [(fail(), 0), (PASS, 1)])
def test_a_single_case_has_a_p_value_and_no_interval(new, worse):
    found = measured([([PASS], [new])])
    assert found.p_value == scipy.stats.binomtest(worse, 1, alternative="less").pvalue
    assert found.interval is None
    assert "too few cases" in found.summary()[0]


def test_five_cases_have_no_interval():
    assert measured(moved([-10] * 5)).interval is None


@pytest.mark.parametrize("repeats", [1, 5])
@pytest.mark.parametrize(("passes", "cases"), [(0, 1), (1, 1), (0, 9), (7, 10), (30, 30)])
def test_wilson_intervals_are_scipys_and_count_cases_not_runs(passes, cases, repeats):
    found = measured(
        [([PASS] * repeats, [PASS if n < passes else fail()] * repeats) for n in range(cases)]
    )
    for rate, hits in ((found.baseline_pass_rate, cases), (found.candidate_pass_rate, passes)):
        assert rate.rate == hits / cases
        assert rate.interval == pytest.approx(
            tuple(scipy.stats.binomtest(hits, cases).proportion_ci(method="wilson"))
        )


@pytest.mark.parametrize(("old_runs", "new_runs"), [(1, 1), (5, 5), (3, 8), (8, 3)])
def test_a_cases_p_value_is_fishers(old_runs, new_runs):
    for old, new in product(range(old_runs + 1), range(new_runs + 1)):
        expected = scipy.stats.fisher_exact([[new, new_runs - new], [old, old_runs - old]], "less")
        assert Table(old, old_runs, new, new_runs).p_drop == pytest.approx(expected.pvalue)


def test_the_pooled_test_is_a_sum_of_scipys_hypergeometrics():
    tables = {
        Table(1, 1, 3, 5): 11,
        Table(2, 3, 4, 5): 6,
        Table(0, 2, 1, 4): 1,
        Table(2, 2, 5, 5): 9,
    }
    spread = [1]
    for table in Counter(tables).elements():
        dealt = scipy.stats.hypergeom(table.old_runs + table.new_runs, table.passes, table.new_runs)
        spread = np.convolve(spread, dealt.pmf(range(table.new_runs + 1)))
    observed = sum(table.new_passes * count for table, count in tables.items())
    assert pooled_p_drop(tables) == pytest.approx(spread[: observed + 1].sum())


@pytest.mark.parametrize("totals", [[4], [4, 4], [4, 4, 4, 4], [4, 3, 4, 5]])
def test_the_case_tests_raise_no_more_false_alarms_than_they_account_for(totals):
    alarms, spares = 0, set()
    deals = [
        [(Table(t - new, 4, new, 4), scipy.stats.hypergeom.pmf(new, 8, t, 4)) for new in range(5)]
        for t in totals
    ]
    for deal in product(*deals):
        if chance := prod(p for _, p in deal):
            worse, spare = worse_beyond_chance(Counter(table for table, _ in deal), 0.025)
            alarms += chance * bool(worse)
            spares.add(round(spare, 12))
    (spare,) = spares
    assert 0 < alarms <= 0.025 - spare + 1e-9


def test_cases_that_changed_are_listed_with_their_counts():
    found = measured([(passing(5), passing(0)), (passing(0), passing(5)), (passing(4), passing(3))])
    fields = found.as_fields()
    assert fields["worseCases"] == [
        {
            "name": "case 0",
            "baselinePasses": 5,
            "baselineAnswers": 5,
            "candidatePasses": 0,
            "candidateAnswers": 5,
            "scoreDifference": -100,
            "pValue": 1 / 252,
        }
    ]
    assert [(case.name, case.p_value) for case in found.better_cases] == [("case 1", 1 / 252)]
    assert [case.name for case in found.flaky_cases] == ["case 2"]
    assert "1 case got worse beyond chance: 'case 0'." in found.summary()


def test_errored_runs_are_not_noise():
    found = measured(
        [
            ([PASS] * 3, [PASS, PASS, ERROR]),
            ([PASS] * 3, [ERROR] * 3),
            ([PASS, PASS, ERROR], [fail()] * 3),
        ]
    )
    assert (found.compared_cases, found.mean_difference, found.flaky_cases) == (1, 0, [])
    assert found.candidate_pass_rate.rate == 1


def test_the_numbers_depend_on_neither_order_nor_ids_nor_the_machine():
    old, new = (suite(side) for side in zip(*moved(varied(80)), strict=True))
    found = compare_results(old, new).statistics
    renumbered = (
        batch(*(replace(case, case_id=-n) for n, case in reversed(list(enumerate(side.cases)))))
        for side in (old, new)
    )
    assert compare_results(*renumbered).statistics == found
    assert (found.p_value, found.interval) == (0.657, (-3.124722222222222, 4.81390243902439))


def test_the_fields_are_json_and_the_same_with_nothing_to_compare():
    full = measured(moved(varied(8))).as_fields()
    empty = compare_results(batch(), batch()).statistics
    assert json.loads(json.dumps(full, allow_nan=False)) == full
    assert set(full["interval"]) == set(full["baselinePassRate"]["interval"]) == {"low", "high"}
    assert empty.as_fields().keys() == full.keys()
    assert (empty.compared_cases, empty.p_value, empty.repeats_needed) == (0, None, None)
    assert "no statistics" in empty.summary()[0]
