from decimal import Decimal

import pytest

from evaluation.comparison.results import RunScore, Totals
from tests.evaluation.builders import ERROR, PASS, WAITING, batch, fail, folded


@pytest.mark.parametrize(
    ("runs", "status", "passed", "score", "counts"),
    [
        ([], "PENDING", None, None, (0, 0, 0)),
        ([RunScore("OUTPUT_CAPTURED", None)], "PENDING", None, None, (0, 0, 0)),
        ([PASS, WAITING], "PENDING", None, 100, (1, 1, 0)),
        ([PASS, PASS], "PASSED", True, 100, (2, 2, 0)),
        ([PASS, PASS, fail()], "FAILED", False, Decimal("66.67"), (3, 2, 0)),
        ([PASS, fail(50), ERROR], "ERROR", False, 75, (3, 1, 1)),
        ([ERROR, ERROR], "ERROR", False, 0, (2, 0, 2)),
    ],
)
def test_repeats_fold_into_one_result(runs, status, passed, score, counts):
    case = folded(*runs)
    assert (case.status, case.passed, case.score) == (status, passed, score)
    assert (case.runs, case.passes, case.errors) == counts


def test_a_case_points_at_the_run_worth_reading():
    first = RunScore("PASSED", Decimal(100), run_id=1)
    assert folded(first, PASS).run_id == 1
    case = folded(first, fail(run_id=2, critical_failure=True), fail(run_id=3))
    assert (case.run_id, case.critical_failures) == (2, 1)


def test_totals_count_runs_and_average_errors_as_zero():
    cases = [folded(PASS, ERROR), folded(fail(50), WAITING, name="b")]
    assert batch(*cases, repeats=2).totals == Totals(4, 3, 1, 1, 1, Decimal(50))


def test_there_is_no_average_before_the_first_result():
    assert batch(folded(WAITING)).totals == Totals(1, 0, 0, 0, 0, None)
