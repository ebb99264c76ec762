from dataclasses import replace

from evaluation.cases.groups import Groups
from evaluation.comparison import trend
from evaluation.comparison.results import Replayed, StoppingRule
from evaluation.experiments.usage import Usage
from tests.evaluation.builders import ERROR, PASS, batch, fail, folded


def figures(results, **changes):
    return {(f.kind, f.name): f.value for f in trend.figures_of(replace(results, **changes))}


def test_what_is_unknown_is_left_out_and_a_free_answer_is_not():
    results = batch(folded(PASS), folded(fail(), name="b"))
    assert figures(results) == {("passRate", ""): 0.5}
    assert figures(results, usage=Usage(cost=0))["cost", ""] == 0
    replayed = {"usage": Usage(latency_p50_ms=1), "replayed": Replayed(1, 2)}
    assert figures(results, **replayed) == {("passRate", ""): 0.5}


def test_a_rare_error_is_left_out_and_is_a_gap_only_for_a_small_group():
    common, rare = Groups(tags=("all",)), Groups(tags=("all", "rare"))
    cases = [folded(PASS, name=str(number), groups=common) for number in range(48)]
    lost = folded(ERROR, name="lost", groups=Groups(tags=("all", "rare", "alone")))
    results = batch(*cases, folded(PASS, name="kept", groups=rare), lost)

    found = figures(results, usage=Usage(cost=98))

    assert found == {("passRate", ""): 1, ("tag", "all"): 1, ("cost", ""): 2}
    assert not figures(batch(*cases, lost))


def test_a_run_with_an_outage_or_that_stopped_has_no_figures():
    assert not figures(batch(folded(PASS), folded(ERROR, name="b")))
    assert not figures(batch(folded(PASS), status="CANCELLED"))


def test_cost_is_the_same_with_more_cases_and_repeats():
    small = batch(folded(PASS))
    large = batch(folded(PASS, PASS), folded(PASS, PASS, name="b"), repeats=2)
    assert figures(small, usage=Usage(cost=2)) == figures(large, usage=Usage(cost=8))


def test_the_later_trials_of_doubtful_cases_do_not_count():
    doubtful = folded(fail(), name="b").with_run(1, fail()).with_run(2, fail())
    rule = {"stopping_rule": StoppingRule("digest", 0.05), "first_usage": Usage(cost=2)}
    found = figures(batch(folded(PASS), doubtful), usage=Usage(cost=4), **rule)
    assert found == {("passRate", ""): 0.5, ("cost", ""): 1}


def test_only_the_largest_tags_are_kept(monkeypatch):
    monkeypatch.setattr(trend, "MOST_TAGS", 2)
    cases = [folded(PASS, name=name, groups=Groups(tags=(name, "shared"))) for name in "abc"]
    assert [name for kind, name in figures(batch(*cases)) if kind == "tag"] == ["shared", "a"]
