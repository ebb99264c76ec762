import random
from dataclasses import replace

import pytest

from evaluation.cases.case import NO_CHECKS_DIGESTS
from evaluation.common.errors import InvalidInput
from evaluation.comparison.ranking import rank
from evaluation.comparison.results import NOTHING_CHECKED
from tests.evaluation.builders import ERROR, PASS, batch, fail, folded

RUNS = {"+": PASS, "-": fail(), "!": ERROR}


def variant(marks, repeats=1):
    cases = (folded(*[RUNS[mark]] * repeats, name=f"c{n}") for n, mark in enumerate(marks))
    return batch(*cases, repeats=repeats)


def places(*variants):
    return [standing.place for standing in rank(variants).standings]


def test_variants_are_paired_by_case_and_alpha_is_shared_among_all_pairs():
    best, six_fewer = variant("+" * 30 + "-" * 30), variant("+" * 24 + "-" * 36)
    other_cases = variant("-" * 36 + "+" * 24)

    two = rank([six_fewer, best]).standings
    assert [(s.place, s.p_value) for s in two] == [("WORSE", 2 / 64), ("BEST", None)]
    assert two[1].as_fields()["passRate"] == {
        "rate": 0.5,
        "interval": pytest.approx({"low": 0.3774, "high": 0.6226}, abs=1e-4),
    }
    assert places(best, other_cases) == ["BEST", "WITHIN_CHANCE"]
    assert places(best, six_fewer, best) == ["BEST", "WITHIN_CHANCE", "BEST"]


def test_equal_variants_are_seldom_told_apart_and_a_poor_one_usually_is():
    chance = random.Random(1)

    def drawn(rate):
        return variant(["+-"[chance.random() > rate] for _ in range(60)])

    alarms = sum("WORSE" in places(*(drawn(0.6) for _ in range(6))) for _ in range(100))
    found = sum(places(drawn(0.8), drawn(0.8), drawn(0.4))[2] == "WORSE" for _ in range(20))
    assert alarms <= 5
    assert found >= 18


def test_an_outage_on_the_hard_cases_does_not_make_a_variant_best():
    ranking = rank([variant("++!!"), variant("+++-"), variant("----", repeats=3), variant("!!!!")])

    assert [str(standing) for standing in ranking.standings] == [
        "not ranked: it holds 2 errored runs",
        "best",
        "within chance of the best",
        "not ranked: it holds 4 errored runs",
    ]
    assert ranking.notes == [
        "With 4 cases, no difference can be told from chance. 2 variants take at least 6 cases."
    ]


def test_variants_with_no_checks_are_not_ranked_unless_a_reviewer_scored_one():
    bare, reviewed = (
        batch(folded(run, checks_digest=min(NO_CHECKS_DIGESTS))) for run in (fail(), PASS)
    )

    assert places(bare, bare) == ["NOT_RANKED", "NOT_RANKED"]
    assert rank([bare, bare]).notes == [NOTHING_CHECKED]
    assert places(bare, reviewed) == ["WITHIN_CHANCE", "BEST"]


def test_other_cases_rules_or_judges_are_refused():
    one = variant("++")
    judged = [replace(one, judge_versions=[version]) for version in "ab"]
    for others, cause in (
        ([variant("+++")], "cases are not the same"),
        ([replace(one, ruleset_version="2")], "rules are not the same"),
        (judged, "judge changed"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            rank([one, *others])
