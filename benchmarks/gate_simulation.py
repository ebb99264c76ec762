"""How often each gate fails, on simulated suites whose truth is known.

    python benchmarks/gate_simulation.py

Prints a Markdown table, and exits 1 if the significant gate misses a target.
"""

import argparse
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from decimal import Decimal
from functools import cache, partial
from typing import NamedTuple

from evaluation.comparison.compare import compare_results
from evaluation.comparison.gate import Gate, Verdict
from evaluation.comparison.results import FAILED, PASSED, CaseResult, Results, RunScore

MOST_FALSE_ALARMS, FEWEST_CATCHES = 0.05, 0.95


class Scenario(NamedTuple):
    title: str
    cases: int = 100
    repeats: int = 5
    flaky: int = 20
    flaky_pass_rate: float = 0.7
    broken: int = 0
    new_repeats: int | None = None
    """The candidate's repeats, where they differ from the baseline's."""

    @property
    def is_small(self) -> bool:
        """Such a suite often cannot tell, and then must not pass or raise a false alarm."""
        return self.cases < 100


SCENARIOS = [
    Scenario("unchanged; 20 cases pass 70% of the time"),
    Scenario("unchanged; every case passes half the time", flaky=100, flaky_pass_rate=0.5),
    Scenario("as the first, and 10 steady cases break", broken=10),
    Scenario("as the first, and 1 steady case breaks", broken=1),
    Scenario("300 cases, 60 flaky, 6 repeats, and 1 steady case breaks", 300, 6, 60, broken=1),
    Scenario("6 cases, 2 flaky, 3 repeats; unchanged", 6, 3, 2),
    Scenario("6 cases that pass half the time, 3 repeats; unchanged", 6, 3, 6, 0.5),
    Scenario("6 cases, 1 flaky, 3 repeats; 5 break", 6, 3, 1, broken=5),
    Scenario("6 cases, 1 flaky, 3 repeats; 2 break", 6, 3, 1, broken=2),
    Scenario("8 cases, 2 flaky, 5 repeats and then 1; unchanged", 8, 5, 2, new_repeats=1),
    Scenario("8 cases, 2 flaky, 5 repeats and then 1; 4 break", 8, 5, 2, broken=4, new_repeats=1),
    Scenario("12 cases, 2 flaky, 1 repeat; 5 break", 12, 1, 2, broken=5),
]


@cache
def case_result(number: int, passes: int, repeats: int) -> CaseResult:
    runs = [RunScore(PASSED, Decimal(100))] * passes
    runs += [RunScore(FAILED, Decimal(0))] * (repeats - passes)
    return CaseResult.of(
        name=f"case {number}", input_digest="", checks_digest="", results=runs, repeats=repeats
    )


def run_suite(scenario: Scenario, broken: int, repeats: int, chance: random.Random) -> Results:
    rates = [scenario.flaky_pass_rate] * scenario.flaky + [0.0] * broken
    rates += [1.0] * (scenario.cases - len(rates))
    cases = [
        case_result(number, sum(chance.random() < rate for _ in range(repeats)), repeats)
        for number, rate in enumerate(rates)
    ]
    return Results("rubric", "ruleset", "COMPLETED", cases, repeats)


class Rates(NamedTuple):
    """How often the strict gate fails, and how often the significant one fails or cannot tell."""

    strict: float
    fails: float
    unsure: float


def simulate(scenario: Scenario, *, trials: int, seed: int) -> Rates:
    chance = random.Random(f"{seed} {scenario.title}")
    verdicts: Counter[tuple[Gate, Verdict]] = Counter()
    for _ in range(trials):
        baseline = run_suite(scenario, 0, scenario.repeats, chance)
        repeats = scenario.new_repeats or scenario.repeats
        candidate = run_suite(scenario, scenario.broken, repeats, chance)
        for gate in Gate:
            verdicts[gate, compare_results(baseline, candidate, gate=gate).verdict] += 1
    return Rates(
        strict=verdicts[Gate.STRICT, Verdict.REGRESSED] / trials,
        fails=verdicts[Gate.SIGNIFICANT, Verdict.REGRESSED] / trials,
        unsure=verdicts[Gate.SIGNIFICANT, Verdict.NO_VERDICT] / trials,
    )


def target_of(scenario: Scenario, rates: Rates) -> tuple[str, bool]:
    """Returns the significant gate's target in words, and whether it is met.

    Withholding a verdict stops a release too, so a large suite cannot meet a target by it.
    """
    fails, unsure = rates.fails, rates.unsure
    if scenario.broken:
        verb, share = ("stops", fails + unsure) if scenario.is_small else ("fails", fails)
        return f"{verb} at least {FEWEST_CATCHES:.0%}", share >= FEWEST_CATCHES
    verb, share = ("fails", fails) if scenario.is_small else ("stops", fails + unsure)
    return f"{verb} at most {MOST_FALSE_ALARMS:.0%}", share <= MOST_FALSE_ALARMS


def main() -> int:
    parser = argparse.ArgumentParser(description="How often each gate fails on simulated suites.")
    parser.add_argument("--trials", type=int, default=2000, help="for each row (default 2000)")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    trials = options.trials
    if trials < 1:
        parser.error("--trials must be at least 1")

    print("| 100 cases, 5 repeats | `strict` fails | `significant` fails | no verdict | target |")
    print("|---|--:|--:|--:|---|")
    missed = False
    with ProcessPoolExecutor() as pool:
        rows = pool.map(partial(simulate, trials=trials, seed=options.seed), SCENARIOS)
        for scenario, rates in zip(SCENARIOS, rows, strict=True):
            target, met = target_of(scenario, rates)
            if not met:
                missed = True
                target += " (missed)"
            figures = " | ".join(f"{rate:.2%}" for rate in rates)
            print(f"| {scenario.title} | {figures} | {target} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
