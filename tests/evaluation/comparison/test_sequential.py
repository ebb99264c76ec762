"""The procedure of `repeats: auto`, given runs by hand."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from evaluation.comparison.checks import CheckCounts, FailedCheck
from evaluation.comparison.compare import compare_results
from evaluation.comparison.sequential.course import (
    CASE_SHARE,
    CHECK_SHARE,
    GO_ON_BELOW,
    LOOK_SHARES,
    LOOKS,
    SCORE_SHARE,
    Course,
    baseline_digest,
    stopping_rule,
    streak_needed,
)
from tests.evaluation.builders import ERROR, PASS, WAITING, batch, fail, folded


def failing(*keys):
    """A run in which these of a case's three checks failed."""
    checks = tuple(FailedCheck(key, key, False) for key in keys)
    return fail(round(100 - 100 * len(keys) / 3), checks=CheckCounts(checks, 0, 3))


FAIL = fail(checks=CheckCounts((FailedCheck("only", "only", False),), 0, 1))
UNREADABLE = fail(checks=CheckCounts(unchecked=1))
FLAKY = [PASS, PASS, PASS, PASS, FAIL]


def names(count):
    return [f"case {number:03}" for number in range(count)]


def baseline_of(steady=9, **runs):
    """Cases that passed all five runs, beside those whose five runs are given by name."""
    runs = {name: [PASS] * 5 for name in names(steady)} | (runs or {"a": [PASS] * 5})
    return batch(*(folded(*each, name=name) for name, each in runs.items()), repeats=5)


def among_flaky():
    """One steady case, "a", beside nine flaky ones that keep the pass rate out of doubt."""
    return baseline_of(0, **dict.fromkeys(names(9), FLAKY), a=[PASS] * 5)


class Trial:
    """A candidate that is given the runs that its course asks for.

    `scripts` has a case's runs by its name. The last one repeats, and other cases always pass.
    """

    def __init__(self, baseline, scripts, *, alpha=0.05, max_calls=None):
        self.baseline, self.scripts, self.rounds = baseline, scripts, []
        self.rule = stopping_rule(baseline, alpha, max_calls)
        self.cases = {case.name: folded(WAITING, name=case.name) for case in baseline.cases}

    @property
    def candidate(self):
        return replace(batch(*self.cases.values()), stopping_rule=self.rule)

    @property
    def course(self):
        return Course(self.baseline, self.candidate)

    @property
    def verdict(self):
        return self.compare().verdict

    @property
    def runs(self):
        return Counter(name for wanted in self.rounds for name, _ in wanted)

    def compare(self, baseline=None, **options):
        return compare_results(baseline or self.baseline, self.candidate, **options)

    def give(self, wanted):
        self.rounds.append(wanted)
        for name, repeat in wanted:
            script = self.scripts.get(name, [PASS])
            run = script[min(repeat, len(script) - 1)]
            self.cases[name] = self.cases[name].with_run(repeat, run)
        return self

    def step(self, rounds=1):
        for _ in range(rounds):
            self.give(self.course.wanted)
        return self

    def finish(self):
        while self.course.wanted:
            self.step()
        return self


def named(suspects):
    return [suspect.new.name for suspect in suspects]


def said(comparison):
    return " ".join(comparison.verdict_reasons)


def test_every_case_is_asked_once_and_no_more_when_nothing_failed():
    trial = Trial(baseline_of(), {}).finish()

    assert trial.rounds == [[(name, 0) for name in (*names(9), "a")]]
    assert (trial.course.calls, trial.course.looks, trial.verdict) == (10, 1, "HOLDS")


def test_nothing_is_asked_again_until_every_first_run_is_in():
    trial = Trial(baseline_of(), {"a": [FAIL]}).give([(name, 0) for name in ("a", *names(8))])

    assert (trial.course.wanted, trial.verdict) == ([("case 008", 0)], "NO_VERDICT")


@pytest.mark.parametrize(
    ("cases", "alpha", "streak"), [(10, 0.05, 7), (100, 0.05, 11), (10, 0.5, 4)]
)
def test_a_newly_failing_case_is_asked_alone_until_its_streak_proves_it(cases, alpha, streak):
    trial = Trial(baseline_of(cases - 1), {"a": [FAIL]}, alpha=alpha).finish()

    assert trial.rounds[1:] == [[("a", repeat)] for repeat in range(1, streak)]
    assert (trial.course.calls, trial.course.asked) == (cases + streak - 1, {"a": streak})
    assert (trial.verdict, [case.name for case in trial.compare().failing]) == ("REGRESSED", ["a"])


@pytest.mark.parametrize("failures", [1, 6])
def test_one_pass_before_the_streak_is_long_enough_clears_a_suspect(failures):
    trial = Trial(among_flaky(), {"a": [FAIL] * failures + [PASS]}).finish()

    assert (named(trial.course.cleared), trial.course.asked) == (["a"], {"a": failures + 1})
    assert trial.verdict == "HOLDS"
    assert ("before recovering" in said(trial.compare())) == (failures >= 5)


def test_a_cleared_suspect_can_still_fail_by_the_pass_rate():
    trial = Trial(baseline_of(), {"a": [FAIL] * 6 + [PASS]}).finish()

    assert (trial.course.broken, trial.course.rate_dropped, trial.verdict) == (
        [],
        True,
        "REGRESSED",
    )
    assert trial.course.calls == trial.runs.total() == 9 * trial.course.looks + 7


def test_a_critical_check_that_failed_five_times_before_recovering_does_not_hold():
    critical = fail(critical_failure=True, checks=CheckCounts((FailedCheck("c", "c", True),), 0, 1))

    assert Trial(among_flaky(), {"a": [critical] * 5 + [PASS]}).finish().verdict == "NO_VERDICT"


def test_a_run_that_stops_in_mid_streak_has_no_verdict():
    trial = Trial(baseline_of(), {"a": [FAIL]}).step(6)

    assert (trial.course.wanted, trial.verdict) == ([("a", 6)], "NO_VERDICT")


@pytest.mark.parametrize(
    ("before", "now", "suspected", "broken"),
    [
        (FLAKY, [FAIL], False, False),
        ([failing("x")] * 5, [failing("x")], False, False),
        ([failing("x")] * 4 + [failing("y")], [failing("x", "y")], False, False),
        ([failing("x")] * 4 + [UNREADABLE], [failing("x", "y")], False, False),
        ([failing("x")] * 5, [failing("x", "y")], True, True),
        ([failing("x")] * 5, [failing("y")], True, True),
        ([failing("x")] * 5, [UNREADABLE], True, True),
        ([failing("x")] * 5, [failing("y"), UNREADABLE, failing("y")], True, True),
        ([failing("x")] * 5, [failing("y"), failing("z"), failing("y")], True, False),
        ([PASS] * 5, [failing("y"), failing("z"), failing("y")], True, True),
    ],
)
def test_only_what_never_failed_in_the_baseline_makes_a_streak(before, now, suspected, broken):
    course = Trial(baseline_of(a=before), {"a": now}).finish().course

    assert ("a" in course.asked, named(course.broken) == ["a"]) == (suspected, broken)


def test_a_check_needs_a_longer_streak_since_a_case_divides_its_share_among_its_checks():
    trial = Trial(baseline_of(a=[failing("x")] * 5), {"a": [failing("x", "y")]}).finish()

    level = 0.05 * 0.05 / 10 / 3
    assert trial.course.asked == {"a": streak_needed(5, level)} == {"a": 10}


def test_after_three_failures_each_only_ten_suspects_go_on():
    # Other cases that now pass keep the pass rate from deciding first.
    mended = {f"mended {number}": [FAIL] * 5 for number in range(30)}
    trial = Trial(baseline_of(12, **mended), dict.fromkeys(names(12), (FAIL,))).finish()

    assert [len(wanted) for wanted in trial.rounds] == [42, 12, 12, *[10] * 6]
    assert (named(trial.course.broken), named(trial.course.unsettled)) == (
        names(10),
        names(12)[10:],
    )
    assert [case.name for case in trial.compare().failing] == names(12)


def test_the_next_suspects_go_on_when_the_first_ten_recover():
    mended = {f"mended {number}": [FAIL] * 5 for number in range(30)}
    scripts = dict.fromkeys(names(11), (*[FAIL] * 4, PASS)) | {"case 011": [FAIL]}

    assert named(Trial(baseline_of(12, **mended), scripts).finish().course.broken) == ["case 011"]


def flaky_baseline():
    return baseline_of(0, **dict.fromkeys(names(20), FLAKY))


@pytest.mark.parametrize(
    ("falling", "script", "looks", "verdict"),
    [
        (3, [FAIL], 1, "HOLDS"),
        (20, [FAIL], 1, "REGRESSED"),
        (7, [FAIL, PASS], 2, "HOLDS"),
        (10, [FAIL], 2, "REGRESSED"),
    ],
)
def test_every_case_is_asked_again_while_the_passes_are_in_doubt(falling, script, looks, verdict):
    trial = Trial(flaky_baseline(), dict.fromkeys(names(falling), script)).finish()

    assert trial.rounds == [[(name, repeat) for name in names(20)] for repeat in range(looks)]
    assert (trial.course.calls, trial.verdict) == (20 * looks, verdict)


@pytest.mark.parametrize(("look", "share"), [(1, 0.1), (2, 0.2), (3, 0.2), (4, 0.2), (5, 0.1)])
def test_a_look_is_held_to_its_share_of_alpha(look, share):
    def course(alpha):
        trial = Trial(flaky_baseline(), dict.fromkeys(names(8), (FAIL,)), alpha=alpha)
        return trial.step(look).course

    just_enough = course(1e-9).p_value / share

    assert course(1e-9).looks == look
    assert [course(just_enough * by).rate_dropped for by in (0.99, 1.01)] == [False, True]


def test_a_lower_score_earns_all_five_looks_though_the_passes_are_the_same():
    before = [failing("x"), failing("y"), failing("z"), failing("x"), failing("y")]
    baseline = baseline_of(0, **dict.fromkeys(names(12), before))

    trial = Trial(baseline, dict.fromkeys(names(12), (failing("x", "y"),))).finish()

    assert (trial.course.looks, trial.course.rate_dropped, trial.verdict) == (5, False, "REGRESSED")
    assert "The mean score fell" in said(trial.compare())


def test_a_baseline_in_which_nothing_passed_cannot_give_a_pass():
    trial = Trial(baseline_of(0, a=[FAIL] * 5), {"a": [FAIL]}).finish()

    assert trial.verdict == "NO_VERDICT"


@pytest.mark.parametrize(
    ("max_calls", "calls", "verdict"),
    [(10, 10, "NO_VERDICT"), (15, 15, "NO_VERDICT"), (16, 16, "REGRESSED"), (99, 16, "REGRESSED")],
)
def test_max_calls_is_never_passed_and_reaching_it_in_doubt_is_no_verdict(
    max_calls, calls, verdict
):
    trial = Trial(baseline_of(), {"a": [FAIL]}, max_calls=max_calls).finish()

    assert (trial.runs.total(), trial.course.calls, trial.verdict) == (calls, calls, verdict)
    assert trial.course.capped == ("maxCalls" in said(trial.compare())) == (verdict == "NO_VERDICT")


def test_a_look_that_max_calls_cannot_pay_for_in_full_is_not_begun():
    trial = Trial(flaky_baseline(), dict.fromkeys(names(10), (FAIL,)), max_calls=39).finish()

    assert (trial.runs.total(), trial.course.capped, trial.verdict) == (20, True, "NO_VERDICT")


def test_max_calls_does_not_withhold_a_verdict_that_needs_no_more():
    assert Trial(baseline_of(), {}, max_calls=10).finish().verdict == "HOLDS"


@pytest.mark.parametrize("failures", [0, 1, 6])
def test_an_error_is_neither_a_failure_nor_a_pass(failures):
    trial = Trial(among_flaky(), {"a": [FAIL] * failures + [ERROR]}).finish()

    assert (trial.runs["a"], trial.course.broken, trial.verdict) == (failures + 1, [], "NO_VERDICT")


def test_an_error_does_not_hide_another_case_that_broke():
    trial = Trial(baseline_of(), {"a": [FAIL], "case 000": [ERROR]}).finish()

    assert (trial.verdict, [case.name for case in trial.compare().failing]) == ("REGRESSED", ["a"])


def test_an_outage_is_not_asked_again():
    trial = Trial(baseline_of(3, a=FLAKY), dict.fromkeys((*names(3), "a"), (ERROR,))).finish()

    assert (len(trial.rounds), trial.verdict) == (1, "NO_VERDICT")


def test_a_run_that_stopped_in_its_first_round_counts_only_the_calls_that_it_made():
    trial = Trial(baseline_of(7), {})

    trial.give(trial.course.wanted[:4])

    assert trial.course.calls == 4


def test_runs_that_it_did_not_ask_for_are_ignored():
    trial = Trial(baseline_of(), {"a": [PASS, FAIL]}).finish()

    trial.give([("a", repeat) for repeat in range(1, 20)])

    assert (trial.course.calls, trial.course.wanted, trial.verdict) == (10, [], "HOLDS")


@pytest.mark.parametrize("seed", range(20))
def test_a_run_that_is_interrupted_anywhere_takes_the_same_course(seed):
    chance = random.Random(seed)

    def runs(count, rate):
        return [PASS if chance.random() < rate else FAIL for _ in range(count)]

    baseline = baseline_of(0, **{name: runs(5, 0.85) for name in names(8)})
    scripts = {name: runs(12, chance.choice([0.1, 0.7, 0.9, 1])) for name in names(8)}
    whole, resumed = Trial(baseline, scripts).finish(), Trial(baseline, scripts)

    while wanted := resumed.course.wanted:
        resumed.give([chance.choice(wanted)])

    assert resumed.cases == whole.cases
    assert resumed.runs == whole.runs
    assert resumed.course.calls == resumed.runs.total()
    assert (resumed.verdict, said(resumed.compare())) == (whole.verdict, said(whole.compare()))


def test_the_shares_of_alpha_add_up_to_one():
    shares = [CASE_SHARE, CHECK_SHARE, *LOOK_SHARES, SCORE_SHARE]

    assert sum(shares) == pytest.approx(1)
    assert len(LOOK_SHARES) == len(GO_ON_BELOW) + 1 == LOOKS


@pytest.mark.parametrize(("cases", "streak"), [(10, 7), (100, 11), (1000, 19), (10_000, 32)])
def test_a_streak_is_the_shortest_that_no_pass_rate_makes_likely(cases, streak):
    level = 0.05 * 0.1 / cases

    def likeliest(failures):
        return max((n / 1000) ** 5 * (1 - n / 1000) ** failures for n in range(1000))

    assert streak_needed(5, level) == streak
    assert likeliest(streak) <= level < likeliest(streak - 1)


@pytest.mark.parametrize("script", [[PASS], [FAIL]])
@pytest.mark.parametrize(
    ("pairing", "fault"),
    [
        ({"baseline": baseline_of(a=FLAKY)}, "the baseline that it ran against"),
        ({"gate": "strict"}, "the significant gate"),
        ({"alpha": 0.1}, "its own alpha, 0.05"),
    ],
)
def test_any_other_pairing_is_no_verdict(script, pairing, fault):
    comparison = Trial(baseline_of(), {"a": script}).finish().compare(**pairing)

    assert comparison.verdict == "NO_VERDICT"
    assert f"holds only for {fault}" in said(comparison)


def test_the_digest_of_a_baseline_follows_its_results_and_not_their_order():
    runs = [[PASS] * 5, FLAKY, [failing("x")] * 5, [failing("y")] * 5, [UNREADABLE] * 5]
    baselines = [baseline_of(a=each) for each in runs]
    backwards = [replace(each, cases=each.cases[::-1]) for each in baselines]

    assert len(set(map(baseline_digest, baselines))) == len(runs)
    assert list(map(baseline_digest, backwards)) == list(map(baseline_digest, baselines))
