"""How often blame is right, on simulated models whose truth is known.

    python benchmarks/blame_simulation.py

Prints a Markdown table, and exits 1 if a row names an innocent change too often.
"""

import argparse
import random
import sys
from collections import Counter
from typing import NamedTuple

from evaluation.blame.bisection import Count, Halted, Mixture
from evaluation.blame.blaming import DEFAULT_MAX_CALLS
from evaluation.blame.search import Cause, Search

MOST_INNOCENT = 0.05


class Scenario(NamedTuple):
    title: str
    sound: float
    """How often a case fails without the culprits."""
    broken: float
    culprits: int = 1
    """They break it only together."""
    truth: Cause = Cause.CHANGE
    cases: int = 1
    changes: int = 16
    approved: int = 1
    """The baseline's runs of each case, which all passed."""


STEADY = Scenario("one culprit; a steady model", 0, 1)
NOISY = Scenario("one culprit; 10% of answers wrong at random", 0.1, 0.9)
FLAKY = Scenario("no culprit; the case fails half the time", 0.5, 0.5, 0, Cause.NOISE)
SCENARIOS = [
    STEADY,
    NOISY,
    Scenario("one culprit; 20% wrong", 0.2, 0.8),
    Scenario("one culprit among 100 changes; 10% wrong", 0.1, 0.9, changes=100),
    Scenario("one culprit that breaks half the answers", 0, 0.5),
    Scenario("one culprit that breaks 30% of the answers", 0, 0.3),
    Scenario("two culprits that break it together; steady", 0, 1, 2),
    Scenario("two culprits that break it together; 10% wrong", 0.1, 0.9, 2),
    Scenario("one culprit breaks 10 cases; steady", 0, 1, cases=10),
    Scenario("one culprit breaks 10 cases; 10% wrong", 0.1, 0.9, cases=10),
    Scenario("no culprit; the model drifted; 10% wrong", 0.9, 0.9, 0, Cause.DRIFT),
    Scenario("the same, with a baseline of 5 runs", 0.9, 0.9, 0, Cause.DRIFT, approved=5),
    Scenario("no culprit; 10% wrong", 0.1, 0.1, 0, Cause.NOISE),
    FLAKY,
    Scenario("no culprit; the case fails 70% of the time", 0.7, 0.7, 0, Cause.NOISE),
]


def trial(scenario: Scenario, chance: random.Random) -> tuple[list[str], int]:
    """What became of each case, and the calls that it took."""
    culprits = frozenset(chance.sample(range(scenario.changes), scenario.culprits))
    calls = 0

    def ask(case: str, mixture: Mixture, times: int) -> Count:
        nonlocal calls
        if calls + times > DEFAULT_MAX_CALLS:
            raise Halted
        calls += times
        rate = scenario.broken if culprits <= mixture else scenario.sound
        failed = sum(chance.random() < rate for _ in range(times))
        return Count(times - failed, failed)

    cases = {f"case {number}": Count(held=scenario.approved) for number in range(scenario.cases)}
    ends = []
    search = Search(scenario.changes, ask, lambda _: True, lambda: DEFAULT_MAX_CALLS - calls)
    for found in search.run(cases).values():
        if (found.culprit | found.also) - culprits:
            ends.append("innocent")
        elif found.cause is Cause.UNKNOWN:
            ends.append("unknown")
        else:
            is_right = (found.cause, found.culprit) == (scenario.truth, culprits)
            ends.append("right" if is_right else "wrong")
    return ends, calls


def simulate(scenario: Scenario, *, trials: int, seed: int) -> tuple[dict[str, float], list[int]]:
    """The share of cases with each end, and each trial's calls."""
    chance = random.Random(f"{seed} {scenario.title}")
    done = [trial(scenario, chance) for _ in range(trials)]
    ends = Counter(end for each, _ in done for end in each)
    shares = {end: ends[end] / ends.total() for end in ("right", "unknown", "innocent", "wrong")}
    return shares, [calls for _, calls in done]


def main() -> int:
    parser = argparse.ArgumentParser(description="How often blame is right on simulated models.")
    parser.add_argument("--trials", type=int, default=2000, help="for each row (default 2000)")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.trials < 1:
        parser.error("--trials must be at least 1")

    print("| 16 changes | right | `UNKNOWN` | innocent named | otherwise wrong | calls a case |")
    print("|---|--:|--:|--:|--:|--:|")
    missed = False
    for scenario in SCENARIOS:
        shares, calls = simulate(scenario, trials=options.trials, seed=options.seed)
        missed |= shares["innocent"] > MOST_INNOCENT
        figures = " | ".join(f"{share:.2%}" for share in shares.values())
        mean = sum(calls) / len(calls) / scenario.cases
        print(f"| {scenario.title} | {figures} | {mean:.0f} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
