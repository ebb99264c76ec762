"""How often the corrected interval holds a run's true pass rate, and how wide it is.

Each trial makes a run with a known truth and an imperfect judge. A faultless reviewer works through
the product's own queue, and the product's own code gives the interval. It is set beside Wilson's
interval for as many labels, drawn from the whole run with no judge.

    python -m benchmarks.calibration_simulation [--trials N] [--seed N]
"""

import argparse
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

from evaluation.calibration.rate import Member, Population, Stratum
from evaluation.comparison.statistics.counts import wilson

FEWEST_COVERED = 0.94


class Scenario(NamedTuple):
    title: str
    good: float
    """The share of the answers that are good."""
    false_passes: float
    """The share of the bad answers that the judge passes."""
    false_fails: float
    labels: int = 100
    answers: int = 1000
    reworded: bool = False
    """Whether the first half of the labels were drawn under another judge, twice as often wrong."""
    is_useful: bool = True
    """A judge that knows nothing cannot narrow the interval, and must still not mislead."""


SCENARIOS = [
    Scenario("70% good; the judge errs on 10% of each kind", 0.7, 0.1, 0.1),
    Scenario("the same, with 40 labels", 0.7, 0.1, 0.1, labels=40),
    Scenario("the same, with 300 labels", 0.7, 0.1, 0.1, labels=300, answers=3000),
    Scenario("the same, reworded after 50 labels", 0.7, 0.1, 0.1, reworded=True),
    Scenario("60% good; a lenient judge passes 40% of the bad", 0.6, 0.4, 0.02),
    Scenario("80% good; a harsh judge fails 25% of the good", 0.8, 0.05, 0.25),
    Scenario("90% good; the judge errs on 5% of each kind", 0.9, 0.05, 0.05),
    Scenario("70% good; the judge tosses a coin", 0.7, 0.5, 0.5, is_useful=False),
]


class Rates(NamedTuple):
    covered: float
    width: float
    width_alone: float
    """That of the labels with no judge."""
    judge_is_off_by: float

    def meets(self, scenario: Scenario) -> bool:
        is_narrower = self.width < self.width_alone or not scenario.is_useful
        return self.covered >= FEWEST_COVERED and is_narrower


def judged(
    truth: dict[str, bool], scenario: Scenario, errs: int, chance: random.Random
) -> Population:
    def stratum(is_good: bool) -> Stratum:
        wrong = errs * (scenario.false_fails if is_good else scenario.false_passes)
        return Stratum.PASSED if is_good != (chance.random() < wrong) else Stratum.FAILED

    return Population(Member.of(key, 0, stratum(is_good)) for key, is_good in truth.items())


def simulate(scenario: Scenario, *, trials: int, seed: int) -> Rates:
    chance, rows = random.Random(f"{seed} {scenario.title}"), []
    for trial in range(trials):
        keys = (f"{seed} {trial} {number}" for number in range(scenario.answers))
        truth = {key: chance.random() < scenario.good for key in keys}
        true_rate = sum(truth.values()) / len(truth)
        last = judged(truth, scenario, 1, chance)
        first = judged(truth, scenario, 2, chance) if scenario.reworded else last
        labels: dict[str, bool] = {}
        for number in range(scenario.labels):
            drawn = (first if 2 * number < scenario.labels else last).next_to_label(labels)
            assert drawn is not None
            labels[drawn.key] = truth[drawn.key]
        rates = last.rates(labels, {})
        assert rates is not None
        alone = sum(chance.sample(list(truth.values()), scenario.labels)) / scenario.labels
        low, high = wilson(alone, scenario.labels)
        covers = rates.low <= true_rate <= rates.high
        rows.append((covers, rates.high - rates.low, high - low, abs(rates.judged - true_rate)))
    return Rates(*(sum(column) / trials for column in zip(*rows, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description="How often the corrected interval is right.")
    parser.add_argument("--trials", type=int, default=2000, help="for each row (default 2000)")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.trials < 1:
        parser.error("--trials must be at least 1")

    print("| 100 labels | covers the truth | width | width of the labels alone | judge is off by |")
    print("|---|--:|--:|--:|--:|")
    missed = False
    with ProcessPoolExecutor() as pool:
        rows = pool.map(partial(simulate, trials=options.trials, seed=options.seed), SCENARIOS)
        for scenario, rates in zip(SCENARIOS, rows, strict=True):
            met = rates.meets(scenario)
            missed |= not met
            figures = " | ".join(f"{rate:.1%}" for rate in rates)
            print(f"| {scenario.title}{'' if met else ' (missed)'} | {figures} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
