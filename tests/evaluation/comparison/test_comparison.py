from dataclasses import replace
from decimal import Decimal

import pytest

from evaluation.comparison.cases import compare_case
from evaluation.comparison.compare import compare_results
from evaluation.comparison.differences import Differences, version_differences
from evaluation.comparison.results import RunScore
from tests.evaluation.builders import ERROR, PASS, WAITING, batch, fail, folded


def suite(status="COMPLETED", ruleset="1", **runs):
    cases = [folded(run, name=name) for name, run in runs.items()]
    return batch(*cases, status=status, ruleset=ruleset)


def decision(comparison):
    return comparison.outcome, comparison.verdict


def test_a_regressed_run_gives_both_reasons():
    comparison = compare_case(folded(RunScore("PASSED", Decimal("0.92"))), folded(fail(0.60)))
    assert comparison.score_delta == Decimal("-0.32")
    assert comparison.reasons == [
        "Candidate failed while baseline passed.",
        "Candidate score is lower than baseline score.",
    ]


@pytest.mark.parametrize(
    ("old", "new", "outcome", "verdict"),
    [
        ([PASS], [PASS], "UNCHANGED", "HOLDS"),
        ([fail(50)], [fail(50)], "UNCHANGED", "HOLDS"),
        ([fail(50)], [fail(60)], "IMPROVED", "HOLDS"),
        ([fail(60)], [fail(50)], "REGRESSED", "REGRESSED"),
        ([fail(90)], [RunScore("PASSED", Decimal(10))], "IMPROVED", "HOLDS"),
        ([RunScore("PASSED", Decimal(10))], [fail(90)], "REGRESSED", "REGRESSED"),
        ([WAITING], [PASS], "NOT_COMPARABLE", "NO_VERDICT"),
        ([PASS], [WAITING], "NOT_COMPARABLE", "NO_VERDICT"),
        ([ERROR], [PASS], "NOT_COMPARABLE", "NO_VERDICT"),
        ([ERROR], [ERROR], "NOT_COMPARABLE", "NO_VERDICT"),
        ([PASS], [ERROR], "REGRESSED", "NO_VERDICT"),
        ([fail()], [ERROR], "REGRESSED", "NO_VERDICT"),
        ([PASS, fail()], [fail(90), fail(90)], "REGRESSED", "REGRESSED"),
        ([PASS, fail(50)], [fail(), PASS], "REGRESSED", "REGRESSED"),
        ([PASS, fail()], [PASS, PASS, fail(), fail()], "UNCHANGED", "HOLDS"),
        ([PASS, PASS], [PASS, ERROR], "REGRESSED", "NO_VERDICT"),
        ([PASS, PASS], [fail(), ERROR], "REGRESSED", "REGRESSED"),
    ],
)
def test_one_case(old, new, outcome, verdict):
    comparison = compare_results(batch(folded(*old)), batch(folded(*new)))
    assert decision(comparison) == (outcome, verdict)
    assert comparison.reasons
    [case] = comparison.cases
    assert case.outcome == outcome
    assert bool(case.reasons) == (verdict != "HOLDS")


@pytest.mark.parametrize(
    "edit", [{"case_id": 2}, {"name": "b"}, {"input_digest": "x"}, {"checks_digest": "x"}]
)
def test_another_case_or_revision_is_not_comparable(edit):
    old = folded(PASS, case_id=1)
    new = replace(old, **edit)
    assert compare_case(old, new).outcome == "NOT_COMPARABLE"
    comparison = compare_results(batch(old), batch(new), allow_new_cases=True)
    assert decision(comparison) == ("NOT_COMPARABLE", "NO_VERDICT")
    assert "'a'" in " ".join(comparison.reasons)


def test_unchanged_has_its_exact_reason():
    comparison = compare_results(suite(a=PASS, b=fail()), suite(b=fail(), a=PASS))
    assert comparison.reasons == ["Candidate batch matched baseline score and run outcome counts."]


def test_a_better_average_does_not_hide_a_regression():
    comparison = compare_results(suite(a=PASS, b=fail()), suite(a=fail(90), b=PASS))
    assert decision(comparison) == ("REGRESSED", "REGRESSED")
    assert comparison.score_delta == 45
    assert comparison.reasons == ["1 case regressed: 'a'.", "1 case improved: 'b'."]


def test_an_improvement_does_not_hide_an_outage():
    comparison = compare_results(suite(a=ERROR, b=fail()), suite(a=ERROR, b=PASS))
    assert decision(comparison) == ("NOT_COMPARABLE", "NO_VERDICT")


@pytest.mark.parametrize(
    "candidate",
    [suite(a=fail(), b=ERROR), suite(a=fail(), c=PASS), suite("CANCELLED", a=fail(), b=WAITING)],
)
def test_a_real_regression_shows_through_other_trouble(candidate):
    assert compare_results(suite(a=PASS, b=PASS), candidate).verdict == "REGRESSED"


@pytest.mark.parametrize(
    ("baseline", "candidate", "reason"),
    [
        (suite(a=PASS), suite("CANCELLED", a=PASS), "Candidate batch is CANCELLED"),
        (suite("RUNNING", a=PASS), suite(a=PASS), "Baseline batch is RUNNING"),
        (suite(a=PASS), suite(ruleset="2", a=fail()), "rulesetVersion"),
        (suite(a=PASS), replace(suite(a=PASS), rubric_version="x"), "rubricVersion"),
        (suite(a=PASS, b=fail()), suite(a=PASS), "1 case removed: 'b'."),
        (suite(a=PASS), suite(a=PASS, b=PASS), "1 case added: 'b'."),
        (suite(), suite(), "no cases"),
    ],
)
def test_a_refusal_says_why(baseline, candidate, reason):
    comparison = compare_results(baseline, candidate)
    assert decision(comparison) == ("NOT_COMPARABLE", "NO_VERDICT")
    assert reason in " ".join(comparison.reasons)


@pytest.mark.parametrize(
    ("candidate", "verdict"),
    [
        (suite(a=PASS, new=fail()), "HOLDS"),
        (suite(a=fail(), new=PASS), "REGRESSED"),
        (suite(a=PASS, new=ERROR), "NO_VERDICT"),
        (suite(a=PASS, new=WAITING), "NO_VERDICT"),
        (suite(new=PASS), "NO_VERDICT"),
        (suite(ruleset="2", a=PASS, new=PASS), "NO_VERDICT"),
    ],
)
def test_allowing_new_cases_gates_the_old_ones(candidate, verdict):
    comparison = compare_results(suite(a=PASS), candidate, allow_new_cases=True)
    assert (comparison.verdict, comparison.added) == (verdict, ["new"])


def test_only_new_cases_are_nothing_to_compare():
    assert compare_results(suite(), suite(a=PASS), allow_new_cases=True).verdict == "NO_VERDICT"


def test_cases_pair_by_id_when_both_sides_have_ids_and_otherwise_by_name():
    rows = batch(folded(PASS, name="a", case_id=10), folded(PASS, name="b", case_id=9))
    assert [case.name for case in compare_results(rows, rows).cases] == ["b", "a"]
    mixed = compare_results(rows, suite(b=PASS, a=PASS))
    assert [(case.name, case.case_id) for case in mixed.cases] == [("a", 10), ("b", 9)]
    assert mixed.verdict == "HOLDS"


def test_a_case_listed_twice_is_refused():
    with pytest.raises(ValueError, match="twice"):
        compare_results(suite(a=PASS), batch(folded(fail()), folded(PASS)))


def test_a_reason_names_ten_cases_at_most():
    names = [f"c{number:02}" for number in range(22)]
    old, new = suite(**dict.fromkeys(names, PASS)), suite(**dict.fromkeys(names, fail()))
    assert compare_results(old, new).reasons[0].endswith("'c09' and 12 more.")


def test_differences_are_known_without_results():
    baseline = suite(a=PASS, b=PASS, c=PASS)
    planned = batch(
        folded(WAITING, name="a", input_digest="x"),
        folded(WAITING, name="b", checks_digest="x"),
        folded(WAITING, name="d"),
        ruleset="2",
    )
    assert version_differences(baseline, planned) == Differences(
        ["d"], ["c"], ["a"], ["b"], ruleset_differs=True, rubric_differs=True, judge_differs=False
    )
    assert not version_differences(baseline, suite(a=WAITING, b=WAITING, c=WAITING))
