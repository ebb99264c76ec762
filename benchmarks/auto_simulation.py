"""How often `repeats: auto` fails, and what it costs, on simulated suites whose truth is known.

    python -m benchmarks.auto_simulation

Prints two Markdown tables, and exits 1 if a target is missed.
"""

import argparse
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from decimal import Decimal
from functools import cache, partial
from typing import NamedTuple

from evaluation.comparison.checks import CheckCounts, FailedCheck
from evaluation.comparison.compare import compare_results
from evaluation.comparison.gate import DEFAULT_ALPHA, Verdict
from evaluation.comparison.results import FAILED, PASSED, CaseResult, Results, RunScore
from evaluation.comparison.sequential.course import Course, stopping_rule
from evaluation.experiments.settings import AUTO_REPEATS

Truth = list[tuple[float, ...]]
"""For each case, how often each of its checks holds."""


def cases(*groups: tuple[int, float | tuple[float, ...]]) -> Truth:
    return [r if isinstance(r, tuple) else (r,) for count, r in groups for _ in range(count)]


class Scenario(NamedTuple):
    title: str
    before: Truth
    after: Truth | None = None
    """None when nothing changed."""
    fewest_failures: float = 0
    most_calls: float = 1.8


HUNDRED, THOUSAND = cases((20, 0.7), (80, 1)), cases((200, 0.7), (800, 1))
MIXED = cases((20, (1, 0.7, 0)), (20, (1, 0.7, 1)), (60, (1, 1, 1)))
UNCHANGED = [
    Scenario("unchanged: 100 cases, 20 flaky", HUNDRED),
    Scenario("unchanged: 100 cases, all at 50%", cases((100, 0.5))),
    Scenario("unchanged: 1,000 cases, 200 flaky", THOUSAND),
]
SCENARIOS = [
    *UNCHANGED,
    Scenario("unchanged: 100 cases of three checks, 40 with a flaky one", MIXED, most_calls=2.5),
    Scenario("1 steady case of 100 breaks", HUNDRED, [*HUNDRED[:-1], (0,)], 0.99, 1.3),
    Scenario("1 steady case of 1,000 breaks", THOUSAND, [*THOUSAND[:-1], (0,)], 0.99, 1.3),
    Scenario("of 100, the 20 flaky fall to 40%", HUNDRED, cases((20, 0.4), (80, 1)), 0.93, 2.5),
    Scenario("all 100 fall from 90% to 80%", cases((100, 0.9)), cases((100, 0.8)), 0.93, 2.5),
    Scenario("of 100, 20 steady fall to 70%", HUNDRED, cases((40, 0.7), (60, 1)), 0.85, 2.5),
    Scenario(
        "a steady check breaks in 1 case of 100 that failed anyway",
        *([*HUNDRED[:-1], (1, 0)], [*HUNDRED[:-1], (0, 0)], 0.99, 1.3),
    ),
    Scenario(
        "a flaky check falls to 30% in 20 cases of 100 that failed anyway",
        cases((20, (1, 0.7, 0)), (80, (1, 1, 1))),
        cases((20, (1, 0.3, 0)), (80, (1, 1, 1))),
        fewest_failures=0.75,
        most_calls=AUTO_REPEATS,
    ),
]


@cache
def run_score(held: tuple[bool, ...]) -> RunScore:
    if all(held):
        return RunScore(PASSED, Decimal(100))
    failed = tuple(FailedCheck(str(n), f"check {n}", False) for n, ok in enumerate(held) if not ok)
    score = round(Decimal(100 * sum(held)) / len(held), 2)
    return RunScore(FAILED, score, checks=CheckCounts(failed, 0, len(held)))


@cache
def case_result(number: int, runs: tuple[tuple[bool, ...], ...]) -> CaseResult:
    scores = [run_score(held) for held in runs]
    return CaseResult.of(
        name=str(number), input_digest="", checks_digest="", results=scores, repeats=len(runs)
    )


def answer(rates: tuple[float, ...], chance: random.Random) -> tuple[bool, ...]:
    return tuple([chance.random() < rate for rate in rates])


def run_suite(truth: Truth, repeats: int, chance: random.Random) -> Results:
    results = [
        case_result(number, tuple(sorted(answer(rates, chance) for _ in range(repeats))))
        for number, rates in enumerate(truth)
    ]
    return Results("rubric", "ruleset", "COMPLETED", results, repeats)


def gate(baseline: Results, truth: Truth, chance: random.Random) -> tuple[Verdict, float]:
    """Gives the product's procedure the runs that it asks for. It also counts the calls a case."""
    rule = stopping_rule(baseline, DEFAULT_ALPHA, None)
    candidate, calls = replace(run_suite(truth, 1, chance), stopping_rule=rule), len(truth)
    results = candidate.cases
    assert isinstance(results, list)
    while wanted := Course(baseline, candidate).wanted:
        calls += len(wanted)
        for name, repeat in wanted:
            run = run_score(answer(truth[int(name)], chance))
            results[int(name)] = results[int(name)].with_run(repeat, run)
    return compare_results(baseline, candidate).verdict, calls / len(truth)


class Rates(NamedTuple):
    fails: float
    unsure: float
    calls: float

    def meets(self, scenario: Scenario) -> bool:
        """Withholding a verdict stops a release too, so it counts as a false alarm."""
        sound = scenario.after or self.fails + self.unsure <= DEFAULT_ALPHA
        sharp = self.fails >= scenario.fewest_failures
        return bool(sound) and sharp and self.calls <= scenario.most_calls


def simulate(scenario: Scenario, *, trials: int, seed: int) -> Rates:
    chance = random.Random(f"{seed} {scenario.title}")
    before, after = scenario.before, scenario.after or scenario.before
    ends = [gate(run_suite(before, AUTO_REPEATS, chance), after, chance) for _ in range(trials)]
    verdicts = [verdict for verdict, _ in ends]
    fails, unsure = (verdicts.count(v) / trials for v in (Verdict.REGRESSED, Verdict.NO_VERDICT))
    return Rates(fails, unsure, sum(calls for _, calls in ends) / trials)


def false_alarms(number: int, *, scenario: Scenario, trials: int, seed: int) -> float:
    """The share of unchanged candidates that one kept baseline stops."""
    chance = random.Random(f"{seed} {scenario.title} {number}")
    baseline = run_suite(scenario.before, AUTO_REPEATS, chance)
    verdicts = [gate(baseline, scenario.before, chance)[0] for _ in range(trials)]
    return 1 - verdicts.count(Verdict.HOLDS) / trials


def main() -> int:
    parser = argparse.ArgumentParser(description="What `repeats: auto` finds, and what it costs.")
    parser.add_argument("--trials", type=int, default=2000, help="for each row (default 2000)")
    parser.add_argument("--baselines", type=int, default=100, help="kept ones (default 100)")
    parser.add_argument("--candidates", type=int, default=200, help="for each (default 200)")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if min(options.trials, options.baselines, options.candidates) < 1:
        parser.error("Every count must be at least 1")

    print("| Flaky cases pass 70% of the time | Fails | No verdict | Calls a case | Target |")
    print("|---|--:|--:|--:|---|")
    missed = False
    with ProcessPoolExecutor() as pool:
        rows = pool.map(partial(simulate, trials=options.trials, seed=options.seed), SCENARIOS)
        for scenario, rates in zip(SCENARIOS, rows, strict=True):
            least = scenario.fewest_failures
            target = f"fails at least {least:.0%}" if least else "stops at most 5%"
            target += f", {scenario.most_calls} calls"
            if not rates.meets(scenario):
                missed = True
                target += " (missed)"
            figures = f"{rates.fails:.2%} | {rates.unsure:.2%} | {rates.calls:.2f}"
            print(f"| {scenario.title} | {figures} | {target} |", flush=True)

        print("\n| False alarms of one kept baseline | Median | 95th centile |\n|---|--:|--:|")
        for scenario in UNCHANGED[:2]:
            kept = partial(
                false_alarms, scenario=scenario, trials=options.candidates, seed=options.seed
            )
            alarms = sorted(pool.map(kept, range(options.baselines)))
            median, high = (alarms[(centile * len(alarms) - 1) // 100] for centile in (50, 95))
            print(f"| {scenario.title} | {median:.1%} | {high:.1%} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
