import math

import pytest
from scipy.stats import binomtest

from evaluation.calibration.judging import stratum_of
from evaluation.calibration.rate import Member, Population, Rates, Stratum, Tally
from evaluation.checks.result import CheckResult, undecided

PASSED, FAILED, UNDECIDED, OTHER_CHECKS = Stratum


def test_the_interval_combines_wilsons_by_the_strata_weights():
    rates = Rates.of([Tally(PASSED, 800, 40, 34), Tally(FAILED, 200, 20, 5)])
    one, other = (binomtest(*n).proportion_ci(method="wilson") for n in ((34, 40), (5, 20)))
    assert (rates.judged, rates.corrected) == pytest.approx((0.8, 0.73))
    assert rates.low == pytest.approx(
        0.73 - math.hypot(0.8 * (0.85 - one.low), 0.2 * (0.25 - other.low))
    )
    assert rates.high == pytest.approx(
        0.73 + math.hypot(0.8 * (one.high - 0.85), 0.2 * (other.high - 0.25))
    )


@pytest.mark.parametrize(
    ("stratum", "corrected", "room"),
    [(FAILED, None, 0.2), (UNDECIDED, 0.8, 0.2), (OTHER_CHECKS, 0.8, 0)],
)
def test_a_stratum_with_no_label_never_counts_as_passing(stratum, corrected, room):
    rates = Rates.of([Tally(PASSED, 80, 10, 10), Tally(stratum, 20, 0, 0)])
    assert (rates.judged, rates.corrected) == (0.8, corrected)
    assert (rates.low, rates.high) == pytest.approx((0.8 * 0.7225, 0.8 + room), abs=1e-4)


def population(failures):
    strata = (FAILED if number in failures else PASSED for number in range(2000))
    return Population(Member.of(str(n), 0, stratum) for n, stratum in enumerate(strata))


def draw(source, count):
    labels = {}
    for _ in range(count):
        labels[source.next_to_label(labels).key] = True
    return labels


def test_a_rare_stratum_is_drawn_from_more_than_its_share_and_in_no_pattern():
    order = "".join("f" if int(key) < 100 else "p" for key in draw(population(range(100)), 200))
    assert 25 < order.count("f") < 50  # its share would be 10
    assert len({len(gap) for gap in order.split("f")}) > 6


def test_labels_drawn_under_another_judge_do_not_tilt_todays_strata():
    labels = {key: int(key) >= 100 for key in draw(population(range(100)), 200)}
    (tally,) = population(()).rates(labels, {}).tallies
    assert sum(labels.values()) / len(labels) < 0.88
    assert tally.labelled > 150
    assert tally.passed / tally.labelled == pytest.approx(0.95, abs=0.03)


def test_the_queue_ends_and_never_draws_what_other_checks_failed():
    small = Population([Member.of("a", 0, OTHER_CHECKS), Member.of("b", 0, UNDECIDED)])
    assert small.next_to_label({}).key == "b"
    assert small.next_to_label({"b"}) is None
    assert Population([]).rates({}, {}) is None


def check(kind, passed, reason="No.", **more):
    more = {"question_key": "q"} | more
    return CheckResult(kind, "t", passed, False, None, None, None if passed else reason, **more)


YES, NO, OPEN = check("judge", True), check("judge", False), check("judge", False, undecided("t"))


@pytest.mark.parametrize(
    ("status", "checks", "expected"),
    [
        ("PASSED", [YES, YES, check("contains", True)], PASSED),
        ("FAILED", [YES, NO], FAILED),
        ("ERROR", [OPEN, NO], FAILED),
        ("ERROR", [OPEN, YES], UNDECIDED),
        ("ERROR", [YES, check("python", False, undecided("t"))], UNDECIDED),
        ("PENDING", [], UNDECIDED),
        ("FAILED", [NO, check("contains", False)], OTHER_CHECKS),
        ("FAILED", [check("judge", False, question_key=None)], OTHER_CHECKS),
        ("FAILED", [check("judge", False, answer_unread=True)], OTHER_CHECKS),
        ("FAILED", [], OTHER_CHECKS),
    ],
)
def test_an_answers_stratum(status, checks, expected):
    assert stratum_of(status, checks) is expected
