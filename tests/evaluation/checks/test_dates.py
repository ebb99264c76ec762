import pytest

from evaluation.checks import check_list_faults
from tests.evaluation.builders import make_case, score_output


def status(text, value="2026-04-03", **options):
    case = make_case(checks=[{"type": "date", "value": value, **options}])
    return score_output(case, text, output_format="TEXT").status


@pytest.mark.parametrize(
    "text",
    [
        *("2026-04-03", "2026/4/3", "20260403", "2026-04-03T23:30:00-08:00", "2026-04-03 09:15"),
        *("3 April 2026", "April 3rd, 2026.", "the 3rd of April 2026", "03-Apr-2026", "3APR2026"),
        *("Fri, 03 Apr 2026 10:00:00 GMT", "April 3, 2026 at 9:15 pm", "**3 April 2026**"),
        *("3. April 2026", "3 avril 2026", "3 de abril de 2026", "3 апреля 2026 г."),
        *("sexta-feira, 3 de abril de 2026", "le vendredi 3 avril 2026", "3 kwietnia 2026 r."),
        *("2026年4月3日", "2026년 4월 3일", "２０２６-０４-０３"),
    ],
)
def test_one_day_passes_in_any_spelling_and_order(text):
    assert [status(text), status(text, order="DMY"), status(text, order="MDY")] == ["PASSED"] * 3
    assert status(text, "2026-03-04") == "FAILED"


@pytest.mark.parametrize(
    "text",
    [
        *("April 2026", "3 April", "2026", "3", "Friday", "today", "in 3 days", "2026-04"),
        *("03/04/26", "3 April 26", "3 or 4 April 2026", "3-5 April 2026", "3 April May 2026"),
        *("before 3 April 2026", "not 3 April 2026", "about 3 April 2026", "3 April 2026?"),
        *("after April 3, 2026", "etwa 3. April 2026", "environ 3 avril 2026", "Mon 3 April 2026"),
        *("2026-04-03 or 2026-04-04", "31 February 2026", "0000-04-03", "2026-13-04"),
    ],
)
def test_what_is_not_one_whole_date_fails_even_when_negated(text):
    assert status(text, order="DMY") == status(text, negate=True) == "FAILED"


def test_a_date_that_reads_two_ways_is_undecided_without_an_order():
    assert status("03/04/2026") == status("03/04/2026", negate=True) == "ERROR"
    assert status("03/04/2026", order="DMY") == status("04/03/2026", order="MDY") == "PASSED"
    assert status("03/04/2026", order="MDY") == status("03/04/2026", order="YMD") == "FAILED"


def test_it_is_decided_when_both_readings_agree_or_only_one_exists():
    assert status("04/04/2026", "2026-04-04") == status("13.04.2026", "2026-04-13") == "PASSED"
    assert status("03/04/2026", "2026-12-25") == "FAILED"


def test_the_numbers_are_never_swapped_to_fit_an_order():
    assert status("13/04/2026", "2026-04-13", order="MDY") == "FAILED"


def test_a_first_of_the_month_in_french():
    assert status("1er avril 2026", "April 1st, 2026") == "PASSED"


def test_a_doubtful_or_partial_value_is_refused():
    def faults(value, **options):
        return " ".join(check_list_faults([{"type": "date", "value": value, **options}]))

    assert "may be 2026-03-04 or 2026-04-03" in faults("03/04/2026")
    assert "not one whole date" in faults("April 2026")
    assert not faults("03/04/2026", order="DMY")


def test_a_month_may_lack_its_accent():
    assert status("3 fevrier 2026", "2026-02-03") == "PASSED"
