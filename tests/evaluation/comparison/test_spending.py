from dataclasses import replace

import pytest

from evaluation.comparison.ruling import Action, DryRun, Policy, Ran
from evaluation.comparison.verdict import decide
from evaluation.experiments.settings import Settings
from evaluation.experiments.spending import Billing, Spend, packed
from evaluation.experiments.thresholds import Threshold
from evaluation.experiments.usage import Meter
from evaluation.reports.spent import add_spent, spent_fields
from tests.evaluation.builders import ERROR, PASS, batch, folded

HOSTED = {"provider": "OPENAI", "modelName": "gpt-4o"}
LOCAL = {"provider": "OLLAMA", "modelName": "qwen3"}


def price(each):
    return {"pricing": {"inputPerMillion": each, "outputPerMillion": each}}


def side(tokens, *, settings=HOSTED, repeats=1, calls=1, limit="cost", **changes):
    """`tokens` has the input of one trial, by the name of its case."""
    meter, cases = Meter(billing := Billing.of(Settings.of(settings))), []
    for name, sent in tokens.items():
        spends = [Spend(False, *billing.model[:2], None, calls, sent, 0)] * repeats
        meter.add(sent, spends)
        cases.append(folded(*[PASS] * repeats, name=name, spent=packed(spends)))
    limits = [Threshold(limit, max_increase=0.2)] if limit else []
    results = batch(*cases, repeats=repeats)
    return replace(results, usage=meter.usage(), billing=billing, thresholds=limits, **changes)


def after(baseline, candidate, **policy):
    return decide(baseline, candidate, Policy(Ran(), **policy))


def actions(ruling):
    return [step.action for step in ruling.steps]


@pytest.mark.parametrize("metric", ["cost", "inputTokens", "latencyP95Ms"])
@pytest.mark.parametrize(("sent", "code"), [(10, 0), (1200, 0), (1201, 1)])
def test_a_figure_may_rise_to_its_limit(metric, sent, code):
    ruling = after(side({"a": 1000}, limit=metric), side({"a": sent}, limit=metric))
    assert ruling.exit_code == code
    assert ("(+20.1%)" in ruling.reasons[0]) if code else ruling.thresholds[0].met


def test_a_baseline_that_was_not_held_to_a_latency_may_have_queued_and_sets_no_limit():
    ruling = after(side({"a": 1000}), side({"a": 500}, limit="latencyP95Ms"))
    assert ruling.exit_code == 3
    assert Action.APPROVE in actions(ruling)


def test_a_rise_can_be_approved_and_has_no_case_to_blame():
    ruling = after(side({"a": 1}), side({"a": 1}, calls=3, limit="modelCalls"))
    assert ruling.headline == "MISSED: 1 of 1 threshold."
    assert actions(ruling) == [Action.RUN_AGAIN, Action.APPROVE]


def test_a_rise_from_nothing_misses_any_limit():
    assert after(side({"a": 0}), side({"a": 1})).exit_code == 1
    assert after(side({"a": 0}), side({"a": 0})).exit_code == 0


def test_repeats_count_on_neither_side():
    assert after(side({"a": 100}, repeats=5), side({"a": 200})).exit_code == 1
    assert after(side({"a": 100}), side({"a": 100}, repeats=5)).reasons == []


def test_an_added_case_neither_hides_a_rise_nor_makes_one():
    old = side({"a": 100})
    assert after(old, side({"a": 200, "new": 1}), allow_new_cases=True).exit_code == 1
    assert after(old, side({"a": 100, "new": 900}), allow_new_cases=True).exit_code == 0
    timed = side({"a": 100, "new": 1}, limit="latencyP50Ms")
    assert after(old, timed, allow_new_cases=True).exit_code == 3


def test_a_partial_run_is_compared_with_the_same_cases():
    ruling = after(side({"a": 100, "b": 900}), side({"a": 300}, limit=None, partial_of=2))
    assert "input tokens from 100 to 300 (+200%)" in ruling.reasons[-1]


def test_an_errored_case_is_left_out_and_nothing_holds():
    new = side({"a": 100, "b": 100})
    new = replace(new, cases=[new.cases[0], folded(ERROR, name="b")])
    ruling = after(side({"a": 100, "b": 900}), new)
    assert (ruling.exit_code, ruling.thresholds[0].met) == (3, None)
    assert ruling.compared.spending.of("inputTokens").share == 0


def test_one_case_that_moved_is_named_though_the_average_did_not():
    ruling = after(side({"a": 10, "b": 900}), side({"a": 5, "b": 900}))
    assert ruling.reasons == ["1 case whose cost, tokens or calls moved by a fifth or more: 'a'."]


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (LOCAL, LOCAL | price(9), 0),
        (LOCAL | price(1), LOCAL | price(9), 0),
        (HOSTED | price(0.1), HOSTED, 0),
        (LOCAL | price(1), LOCAL | price(9) | {"modelName": "larger"}, 1),
        (HOSTED | {"modelName": "gpt-4o-mini"}, HOSTED, 1),
    ],
)
def test_only_another_model_has_another_price(old, new, code):
    assert after(side({"a": 9}, settings=old), side({"a": 9}, settings=new)).exit_code == code


@pytest.mark.parametrize("limit", [{"max_increase": 0.2}, {"max": 1}])
@pytest.mark.parametrize("other", [{"modelName": "larger"}, {"provider": "OPENAI"}])
def test_another_model_does_not_pass_at_the_price_of_the_first(other, limit):
    old, new = (side({"a": 9}, settings=LOCAL | price(1) | each) for each in ({}, other))
    new = replace(new, thresholds=[Threshold("cost", **limit)])

    ruling = after(old, new)

    assert ruling.exit_code == 3
    assert "is new, and `pricing` may be the price of another model" in ruling.reasons[0]
    assert after(new, new).exit_code == 0


@pytest.mark.parametrize(("model", "code"), [("qwen3", 0), ("larger", 3)])
def test_a_baseline_with_no_tokens_for_its_cases_still_shows_a_change_of_model(model, code):
    old = replace(side({"a": 9}, settings=LOCAL | price(1)), cases=[folded(PASS, name="a")])
    new = side({"a": 9}, settings=LOCAL | price(1) | {"modelName": model})

    assert after(old, replace(new, thresholds=[Threshold("cost", max=1)])).exit_code == code


def application(**tokens):
    """One case, which spent these tokens on each model."""
    results = side({"a": 1}, settings={"provider": "HTTP", "modelName": "app"} | price(1))
    spends = [Spend(False, None, model, None, 1, sent, 0) for model, sent in tokens.items()]
    return replace(results, cases=[folded(PASS, name="a", spent=packed(spends))])


@pytest.mark.parametrize(
    ("tokens", "code"),
    [
        ({"small": 90, "large": 12}, 0),
        ({"small": 100}, 0),
        ({"small": 10, "large": 90}, 3),
        ({"small": 90, "huge": 10}, 3),
        ({"small": 90, "large": 90}, 1),
    ],
)
def test_one_pricing_does_not_hide_work_that_moved_between_models(tokens, code):
    assert after(application(small=90, large=10), application(**tokens)).exit_code == code


def test_the_cost_that_a_baseline_recorded_is_not_used():
    old = side({"a": 100})
    ruling = after(replace(old, usage=replace(old.usage, cost=1e-9)), old)
    assert (ruling.exit_code, ruling.compared.priced[0].usage.cost) == (0, 0.00025)


@pytest.mark.parametrize(
    ("old", "new", "words", "action"),
    [
        (side({"a": None}), side({"a": 1}), "The baseline has no such figure", Action.APPROVE),
        (side({"a": 1}), side({"a": None}), "tokens counted", Action.RUN_AGAIN),
        (side({"a": 1}), side({"a": 1}, settings=LOCAL), "known for 'qwen3'", Action.RUN_AGAIN),
    ],
)
def test_an_unknown_figure_on_either_side_never_holds(old, new, words, action):
    ruling = after(old, new)
    assert (ruling.exit_code, actions(ruling)) == (3, [action])
    assert words in ruling.reasons[0]


def test_a_first_run_can_be_approved_unless_it_lacks_the_figure():
    first = after(None, side({"a": 1}), baseline_sought="b.json")
    assert (first.exit_code, actions(first)) == (0, [Action.APPROVE])
    assert "no maxIncrease applies: cost" in first.reasons[-1]

    unseen = after(None, side({"a": None}, settings={"provider": "PYTHON", "modelName": "f"}))
    assert unseen.exit_code == 3
    assert "observe: true" in unseen.reasons[0]


def test_a_threshold_with_both_kinds_of_limit_is_held_to_each():
    new = replace(side({"a": 100}), thresholds=[Threshold("inputTokens", max=99, max_increase=0)])
    ruling = after(side({"a": 100}), new)
    assert [each.met for each in ruling.thresholds] == [False, True]
    assert actions(ruling) == [Action.RUN_AGAIN]


@pytest.mark.parametrize(("model", "cost"), [("gpt-4o", "5.00"), ("gpt-4o-mini", "0.300")])
def test_a_dry_run_prices_the_baseline_s_tokens_for_today_s_model(model, cost):
    planned = side({"a": None}, settings=HOSTED | {"modelName": model})
    ruling = decide(side({"a": 1_000_000}, repeats=5), planned, Policy(DryRun(2)))
    assert f"it would cost about {cost} US dollars." in ruling.reasons[1]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"metric": "passRate", "maxIncrease": 0.1}, "maxIncrease is for cost"),
        ({"metric": "cost", "maxIncrease": 20}, "Write 0.2 for 20%"),
        ({"metric": "cost", "maxIncrease": -1}, "maxIncrease"),
        ({"metric": "modelCalls"}, "or a maxIncrease"),
    ],
)
def test_a_limit_that_guards_nothing_is_refused(fields, words):
    (fault,) = Threshold.fault_list(fields)
    assert words in fault


def test_what_each_case_spent_comes_back_from_a_report():
    judged = [
        Spend(False, None, "m", None, 2, 9, None),
        Spend(True, "openai", "j", None, 1, 9, 0, 0, 4),
    ]
    cases = [folded(PASS, name="b", spent=packed(judged)), *side({"a": 7}).cases]
    read = [replace(case, spent=b"") for case in cases]

    add_spent(read, spent_fields(cases))

    assert [case.spent for case in read] == [case.spent for case in cases]
    assert spent_fields([folded(PASS, spent=packed([Spend()]))]) is None


def test_an_application_that_gives_only_its_total_is_asked_for_steps_to_count_its_calls():
    service = {"provider": "HTTP", "modelName": "shop"}
    results = side({"a": 1}, settings=service, calls=None, limit="modelCalls")
    assert "Give every reply `steps`" in after(results, results).reasons[0]
