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


SCENARIOS = [
    Scenario("unchanged; 20 cases pass 70% of the time"),
    Scenario("unchanged; every case passes half the time", flaky=100, flaky_pass_rate=0.5),
    Scenario("as the first, and 10 steady cases break", broken=10),
    Scenario("as the first, and 1 steady case breaks", broken=1),
    Scenario("300 cases, 60 flaky, 6 repeats, and 1 steady case breaks", 300, 6, 60, broken=1),
]


@cache
def case_result(number: int, passes: int, repeats: int) -> CaseResult:
    runs = [RunScore(PASSED, Decimal(100))] * passes
    runs += [RunScore(FAILED, Decimal(0))] * (repeats - passes)
    return CaseResult.of(
        name=f"case {number}", input_digest="", checks_digest="", results=runs, repeats=repeats
    )


def run_suite(scenario: Scenario, broken: int, chance: random.Random) -> Results:
    rates = [scenario.flaky_pass_rate] * scenario.flaky + [0.0] * broken
    rates += [1.0] * (scenario.cases - len(rates))
    repeats = scenario.repeats
    cases = [
        case_result(number, sum(chance.random() < rate for _ in range(repeats)), repeats)
        for number, rate in enumerate(rates)
    ]
    return Results("rubric", "ruleset", "COMPLETED", cases, repeats)


def simulate(scenario: Scenario, *, trials: int, seed: int) -> Counter[tuple[Gate, Verdict]]:
    chance = random.Random(f"{seed} {scenario.title}")
    verdicts: Counter[tuple[Gate, Verdict]] = Counter()
    for _ in range(trials):
        baseline = run_suite(scenario, 0, chance)
        candidate = run_suite(scenario, scenario.broken, chance)
        for gate in Gate:
            verdicts[gate, compare_results(baseline, candidate, gate=gate).verdict] += 1
    return verdicts


def main() -> int:
    parser = argparse.ArgumentParser(description="How often each gate fails on simulated suites.")
    parser.add_argument("--trials", type=int, default=2000, help="for each row (default 2000)")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    trials = options.trials
    if trials < 1:
        parser.error("--trials must be at least 1")

    print("| 100 cases, 5 repeats | `strict` fails | `significant` fails | target |")
    print("|---|---|---|---|")
    missed = False
    with ProcessPoolExecutor() as pool:
        rows = pool.map(partial(simulate, trials=trials, seed=options.seed), SCENARIOS)
        for scenario, verdicts in zip(SCENARIOS, rows, strict=True):
            strict = verdicts[Gate.STRICT, Verdict.REGRESSED] / trials
            fails = verdicts[Gate.SIGNIFICANT, Verdict.REGRESSED] / trials
            if scenario.broken:
                target, met = f"at least {FEWEST_CATCHES:.0%}", fails >= FEWEST_CATCHES
            else:
                # Withholding a verdict stops a release too, so it is no way to meet the target.
                stops = (trials - verdicts[Gate.SIGNIFICANT, Verdict.HOLDS]) / trials
                target, met = f"at most {MOST_FALSE_ALARMS:.0%}", stops <= MOST_FALSE_ALARMS
            missed |= not met
            target += "" if met else " (missed)"
            print(f"| {scenario.title} | {strict:.2%} | {fails:.2%} | {target} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
