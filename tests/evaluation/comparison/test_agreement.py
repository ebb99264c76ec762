import pytest

from evaluation.comparison.statistics.counts import Agreement, agreement

YES, NO, ONLY_FIRST, ONLY_SECOND = (True, True), (False, False), (True, False), (False, True)


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        # Observed 0.7, by chance 0.5 * 0.6 + 0.5 * 0.4 = 0.5.
        ([YES] * 20 + [ONLY_FIRST] * 5 + [ONLY_SECOND] * 10 + [NO] * 15, (50, 35, 0.7, 0.4)),
        ([YES] * 9 + [ONLY_FIRST], (10, 9, 0.9, 0)),
        ([ONLY_FIRST, ONLY_SECOND], (2, 0, 0, -1)),
        ([YES, NO], (2, 2, 1, 1)),
        ([YES, YES], (2, 2, 1, None)),
        ([], (0, 0, None, None)),
    ],
)
def test_kappa_discounts_chance(pairs, expected):
    assert agreement(iter(pairs)) == Agreement(*expected)
