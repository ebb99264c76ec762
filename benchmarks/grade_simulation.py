"""How often the gates that allow for chance fail, on simulated suites with partial credit.

    python -m benchmarks.grade_simulation

Prints a Markdown table, and exits 1 if a target is missed.
"""

import argparse
import json
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from evaluation.cases.case import Case
from evaluation.comparison.compare import compare_results
from evaluation.comparison.gate import DEFAULT_ALPHA, Gate, Verdict
from evaluation.comparison.results import CaseResult, Results, RunScore
from evaluation.comparison.sequential.course import Course, stopping_rule
from evaluation.experiments.prompt import Prompt
from evaluation.experiments.settings import AUTO_REPEATS
from evaluation.scoring.answer import Answer
from evaluation.scoring.score import score_answer

FEWEST_CATCHES = 0.95

Truth = list[tuple[int, float]]
"""For each case, how many records it can get right, and how often it gets each of them."""


class Scenario(NamedTuple):
    title: str
    before: Truth
    after: Truth | None = None
    """None when nothing changed."""
    least: float | None = None


NOISY, STEADY = [(10, 0.9)] * 100, [(9, 0.9)] * 10 + [(9, 1.0)] * 90
SCENARIOS = [
    Scenario("unchanged; each record is right 90% of the time", NOISY),
    Scenario("the same, with `min: 0.8`", NOISY, least=0.8),
    Scenario("unchanged; no case can pass, and each varies", [(9, 0.9)] * 100),
    Scenario("no case can pass; 90% falls to 85%", [(9, 0.9)] * 100, [(9, 0.85)] * 100),
    Scenario("10 cases vary; 1 steady grade falls from 0.9 to 0.8", STEADY, [*STEADY[:-1], (8, 1)]),
]


@cache
def run_score(right: int, least: float | None) -> RunScore:
    check = {"type": "records", "path": "items", "value": [{"n": n} for n in range(10)]}
    case = Case.of({"name": "a", "inputPayload": {}, "checks": [check | {"min": least}]})
    items = [{"n": n if n < right else None} for n in range(10)]
    return RunScore.of(score_answer(case, Answer(json.dumps({"items": items})), Prompt("")))


@cache
def case_result(number: int, rights: tuple[int, ...], least: float | None) -> CaseResult:
    runs = [run_score(right, least) for right in rights]
    return CaseResult.of(
        name=str(number), input_digest="", checks_digest="", results=runs, repeats=len(runs)
    )


class Rates(NamedTuple):
    """How often the significant gate and `repeats: auto` fail, and how often each cannot tell."""

    fails: float
    unsure: float
    auto_fails: float
    auto_unsure: float
    calls: float

    def meets(self, scenario: Scenario) -> bool:
        stops = self.fails + self.unsure, self.auto_fails + self.auto_unsure
        return min(stops) >= FEWEST_CATCHES if scenario.after else max(stops) <= DEFAULT_ALPHA


def simulate(scenario: Scenario, *, trials: int, seed: int) -> Rates:
    chance, least = random.Random(f"{seed} {scenario.title}"), scenario.least
    after, ends, calls = scenario.after or scenario.before, Counter[tuple[bool, Verdict]](), 0

    def answer(most: int, rate: float) -> int:
        return sum(chance.random() < rate for _ in range(most))

    def run_suite(truth: Truth, repeats: int) -> Results:
        rights = (tuple(sorted(answer(*each) for _ in range(repeats))) for each in truth)
        cases = [case_result(number, each, least) for number, each in enumerate(rights)]
        return Results("rubric", "ruleset", "COMPLETED", cases, repeats)

    for _ in range(trials):
        baseline, fixed = run_suite(scenario.before, AUTO_REPEATS), run_suite(after, AUTO_REPEATS)
        ends[False, compare_results(baseline, fixed, gate=Gate.SIGNIFICANT).verdict] += 1
        first, rule = run_suite(after, 1), stopping_rule(baseline, DEFAULT_ALPHA, None)
        auto = replace(first, cases=(cases := list(first.cases)), stopping_rule=rule)
        while wanted := (course := Course(baseline, auto)).wanted:
            for name, repeat in wanted:
                run = run_score(answer(*after[int(name)]), least)
                cases[int(name)] = cases[int(name)].with_run(repeat, run)
        calls += course.calls
        ends[True, compare_results(baseline, auto).verdict] += 1
    stops = Verdict.REGRESSED, Verdict.NO_VERDICT
    shares = [ends[is_auto, verdict] / trials for is_auto in (False, True) for verdict in stops]
    return Rates._make([*shares, calls / (trials * len(after))])


def main() -> int:
    parser = argparse.ArgumentParser(description="How often the gates fail on simulated grades.")
    parser.add_argument("--trials", type=int, default=500, help="for each row (default 500)")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.trials < 1:
        parser.error("--trials must be at least 1")

    columns = "`significant` fails | no verdict | `auto` fails | no verdict | calls a case"
    print(f"| 100 cases of 10 records | {columns} |\n|---|--:|--:|--:|--:|--:|")
    missed = False
    with ProcessPoolExecutor() as pool:
        rows = pool.map(partial(simulate, trials=options.trials, seed=options.seed), SCENARIOS)
        for scenario, rates in zip(SCENARIOS, rows, strict=True):
            missed |= not rates.meets(scenario)
            title = scenario.title + ("" if rates.meets(scenario) else " (missed)")
            figures = " | ".join(f"{rate:.1%}" for rate in rates[:-1])
            print(f"| {title} | {figures} | {rates.calls:.2f} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
