"""Grades in the gates, the figures and the thresholds."""

import json
from dataclasses import replace
from functools import cache

import pytest

from evaluation.comparison.compare import compare_results
from evaluation.comparison.metrics import held_to_thresholds, label_figures
from evaluation.comparison.ranking import rank
from evaluation.comparison.results import RunScore
from evaluation.comparison.sequential.course import Course, baseline_digest, stopping_rule
from evaluation.comparison.succession import name_worse
from evaluation.comparison.unguarded import name_unguarded
from evaluation.comparison.verdict import scores_zero_everywhere
from evaluation.experiments.thresholds import Threshold, unknown_names
from tests.evaluation.builders import batch, folded, make_case, score_output

UNREAD = None


@cache
def graded_case(least=None, negate=False, first=0):
    records = [{"n": n} for n in range(first, first + 10)]
    check = {"type": "records", "path": "items", "value": records, "metric": "items"}
    return make_case(checks=[check | {"min": least, "negate": negate}])


@cache
def answer(right, **options):
    """One answer with that many of its ten records right."""
    items = [{"n": n if n < right else -1} for n in range(10)] if right is not UNREAD else None
    text = json.dumps({"items": items}) if items else "I cannot read it."
    return RunScore.of(score_output(graded_case(**options), text))


def side(*cases, **options):
    """Each case is one answer's right records, or a list of those."""
    runs = [each if isinstance(each, list) else [each] for each in cases]
    groups = graded_case(**options).groups
    results = (
        folded(*(answer(right, **options) for right in each), name=f"c{n:02}", groups=groups)
        for n, each in enumerate(runs)
    )
    return batch(*results, repeats=len(runs[0]))


def verdict(old, new, gate="strict", **options):
    return compare_results(side(*old, **options), side(*new, **options), gate=gate).verdict


@pytest.mark.parametrize("least", [None, 0.5])
@pytest.mark.parametrize(("old", "new"), [(9, 8), (10, 9), (6, 0), (3, UNREAD), ([9, 9], [9, 8])])
def test_a_lower_grade_regresses_whether_both_sides_pass_or_fail(old, new, least):
    assert verdict([old], [new], least=least) == "REGRESSED"
    assert name_worse([side(old, least=least)], side(new, least=least))
    better = compare_results(side(new, least=least), side(old, least=least))
    assert (better.verdict, better.outcome) == ("HOLDS", "IMPROVED")


def test_the_reason_names_both_grades():
    (case,) = compare_results(side(9), side(7)).cases
    assert case.reasons == ["The grade is lower for items (records): 0.9 -> 0.7."]


def test_equal_means_hold_over_any_number_of_answers():
    assert verdict([[1, 1, 1]], [[0, 0, 3]]) == verdict([7], [[7] * 7]) == "HOLDS"


def test_a_better_case_or_check_hides_no_lower_grade():
    assert verdict([9, 1], [8, 10]) == "REGRESSED"
    case = make_case(checks=[{"type": "set", "path": p, "value": [1, 2, 3, 4]} for p in "ab"])
    old, new = (
        batch(folded(RunScore.of(score_output(case, text))))
        for text in ('{"a": [1, 2, 3], "b": [1]}', '{"a": [1, 2], "b": [1, 2, 3, 4]}')
    )
    compared = compare_results(old, new)
    assert compared.verdict == "REGRESSED"
    assert "1 case with a lower grade for a (set): 'a'." in compared.verdict_reasons


def test_a_negated_check_is_gated_by_its_passes_alone():
    assert verdict([3], [1], negate=True, least=0.5) == "HOLDS"
    assert verdict([3], [5], negate=True, least=0.5) == "REGRESSED"


@pytest.mark.parametrize("least", [None, 0.5])
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([9] * 12, [8] * 12, "REGRESSED"),
        ([9, 8] * 6, [8, 9] * 6, "HOLDS"),
        ([9] * 12, [8] + [9] * 11, "HOLDS"),
        ([[9] * 5] * 12, [[8] * 5] + [[9] * 5] * 11, "REGRESSED"),
        ([[9] * 5] * 12, [[8] * 5] * 3 + [[9] * 5] * 9, "REGRESSED"),
        ([[9] * 5] + [[8, 9, 9, 9, 8]] * 11, [[6] * 5] + [[8, 9, 9, 9, 8]] * 11, "NO_VERDICT"),
        ([[9] * 5] * 12, [8] * 12, "NO_VERDICT"),
    ],
)
def test_the_significant_gate_tests_grades_against_chance(old, new, expected, least):
    assert verdict(old, new, "significant", least=least) == expected


def test_a_collapse_of_too_few_cases_to_prove_is_no_pass():
    assert verdict([9] * 8, [1] * 4 + [9] * 4, "significant") == "NO_VERDICT"


def test_checks_that_no_two_cases_share_are_tested_together():
    def own(given):
        checks = ({"type": "set", "path": f"p{n}", "value": [1, 2, 3, 4]} for n in range(20))
        text = json.dumps({f"p{n}": given for n in range(20)})
        runs = (RunScore.of(score_output(make_case(checks=[each]), text)) for each in checks)
        return batch(*(folded(run, name=str(n)) for n, run in enumerate(runs)))

    assert len(compare_results(own([1, 2, 3]), own([1, 2]), gate="significant").failing) == 20


def asked_again(old, answers, **options):
    """`answers` gives the right records of a case's answer, by the numbers of both."""
    baseline = side(*old, **options)
    first = side(*(answers(n, 0) for n in range(len(old))), **options)
    candidate = replace(first, stopping_rule=stopping_rule(baseline, 0.05, None))
    candidate = replace(candidate, cases=(cases := list(candidate.cases)))
    while wanted := Course(baseline, candidate).wanted:
        for name, repeat in wanted:
            n = int(name[1:])
            cases[n] = cases[n].with_run(repeat, answer(answers(n, repeat), **options))
    return compare_results(baseline, candidate)


@pytest.mark.parametrize("least", [None, 0.5])
def test_repeats_auto_follows_one_lower_grade_until_it_is_proved_or_recovers(least):
    old = [[8, 9, 9, 9, 9]] * 10
    broken = asked_again(old, lambda n, _: 7 if n == 3 else 9, least=least)
    assert [case.name for case in broken.failing] == ["c03"]
    assert "below the baseline's lowest" in " ".join(broken.verdict_reasons)
    lucky = asked_again(old, lambda n, repeat: 7 if (n, repeat) == (3, 0) else 9, least=least)
    assert lucky.verdict == "HOLDS"


def test_repeats_auto_follows_a_case_that_only_sometimes_falls_below_min():
    found = asked_again([[10] * 5] * 10, lambda n, r: 10 if n else 7 + 2 * (r % 2), least=0.8)
    assert [case.name for case in found.failing] == ["c00"]


def test_repeats_auto_sees_a_fall_within_each_cases_range():
    assert asked_again([[6, 9, 9, 9, 9]] * 20, lambda *_: 6).verdict == "REGRESSED"


def test_a_stopping_rule_belongs_to_the_baselines_grades():
    assert baseline_digest(side(9)) != baseline_digest(side(8))


def test_variants_that_all_fail_are_ranked_by_their_grades():
    variants = side(*[7] * 12), side(*[9] * 12), side(*[9] * 11, 8)
    places = [standing.place for standing in rank(variants).standings]
    assert places == ["WORSE", "BEST", "WITHIN_CHANCE"]


def figure(results, name):
    limited = replace(results, thresholds=[Threshold("items", min=0.5, figure=name)])
    return held_to_thresholds(limited)[0].value


def test_an_unreadable_answer_counts_against_every_figure():
    results = side(10, 8, UNREAD, least=0.8)
    names = None, "grade", "precision", "recall", "f1", "macroF1"
    assert [figure(results, name) for name in names] == [2 / 3, 0.6, 0.9, 0.6, 0.72, 0.72]
    assert [row.label for row in label_figures(results.cases)[0].rows] == ["n"]


def test_a_figure_of_nothing_is_unknown():
    case = make_case(checks=[{"type": "records", "path": "a", "value": [], "metric": "items"}])
    run = RunScore.of(score_output(case, '{"a": []}'))
    assert figure(batch(folded(run, groups=case.groups)), "f1") is None


def test_a_figure_that_the_metric_lacks_is_refused():
    plain = make_case(checks=[{"type": "contains", "value": "a", "metric": "items"}])
    limit = [Threshold("items", min=0.5, figure="f1")]
    assert "has no f1" in unknown_names(limit, [plain.groups])[0]
    assert not unknown_names(limit, [graded_case().groups])
    assert "figure" in Threshold.faults({"metric": "passRate", "figure": "f1", "min": 1})
    assert "'macroF1'" in str(Threshold.faults({"metric": "a", "figure": "macrof1", "min": 1}))


def test_a_check_that_fails_in_every_case_is_named():
    (nothing,) = name_unguarded(side(0, UNREAD, 0))
    assert nothing.endswith("it guards nothing: items must have the 10 expected records")
    assert "only its grade guards" in name_unguarded(side(9, 0))[0]
    assert not name_unguarded(side(9, 10))
    assert not name_unguarded(side([9, 10]))
    assert not scores_zero_everywhere(side(9))


def test_it_is_named_though_each_case_has_its_own_value():
    def failing(total):
        case = make_case(checks=[{"type": "number", "path": "total", "value": total}])
        return folded(RunScore.of(score_output(case, '{"total": 0}')), name=str(total))

    assert name_unguarded(batch(failing(1), failing(2)))[0].endswith("total must be ...")
