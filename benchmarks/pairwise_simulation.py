"""How often the pairwise verdict fails and holds, on simulated suites whose truth is known.

    python benchmarks/pairwise_simulation.py

Only the judge is simulated. The questions, the controls, the reading of replies and the verdict
are evalreg's own. Prints a Markdown table, and exits 1 if a target is missed.
"""

import argparse
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from evaluation.cases.case import Case
from evaluation.comparison.gate import Verdict
from evaluation.comparison.preferences import Paired
from evaluation.comparison.results import CaseResult, Results, RunScore
from evaluation.comparison.ruling import Policy
from evaluation.comparison.verdict import decide
from evaluation.engine.run import Run
from evaluation.experiments.pairwise import Pairwise
from evaluation.experiments.prompt import OutputFormat, Prompt
from evaluation.experiments.settings import checks_under_judge
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.scoring.answer import Answer
from evaluation.scoring.pairs import TIE, WINNERS, A, B, answer_digest, read_winner
from evaluation.suites.rivals import Pairing, ReportRivals

MOST_MISTAKES, FEWEST_RIGHT = 0.05, 0.9
REPLIES = {winner: read_winner(f'{{"winner": "{winner}", "reason": "So."}}') for winner in WINNERS}


class Scenario(NamedTuple):
    title: str
    wins: float
    losses: float
    cases: int = 100
    repeats: int = 1
    habit: str = A
    """What the judge says whenever it does not look."""
    careless: float = 0
    """How often it does not look."""
    left_out: float = 0
    """The share of pairs, beside the wins and losses, in which the judge picks the first shown."""
    must_tell: bool = False
    """Whether the right verdict must come, as opposed to only the wrong one staying away."""


SCENARIOS = [
    Scenario("equal: 25% wins, 25% losses", 0.25, 0.25, must_tell=True),
    Scenario("equal: no ties", 0.5, 0.5),
    Scenario("equal: 5% each way", 0.05, 0.05, must_tell=True),
    Scenario("equal: 25% each way, 30 cases", 0.25, 0.25, 30),
    Scenario("equal: 25% each way, 3 repeats", 0.25, 0.25, repeats=3),
    Scenario("equal: 25% each way; the judge says A one time in 20", 0.25, 0.25, careless=0.05),
    Scenario("equal: 20% each way, 10% left out", 0.2, 0.2, left_out=0.1),
    Scenario("equal: 20% each way, 20% left out", 0.2, 0.2, left_out=0.2),
    Scenario("worse: 35% losses that are all left out", 0, 0, left_out=0.35),
    Scenario("worse: 15% wins, 40% losses", 0.15, 0.4, must_tell=True),
    Scenario("worse: no wins, 25% losses", 0, 0.25, must_tell=True),
    Scenario("worse: 15% wins, 40% losses, 30 cases", 0.15, 0.4, 30),
    Scenario("worse: 15%, 40%; the judge says A one time in 20", 0.15, 0.4, careless=0.05),
    Scenario("worse: 15%, 40%; the judge says A half the time", 0.15, 0.4, careless=0.5),
    Scenario("worse: 15%, 40%; the judge always says A", 0.15, 0.4, careless=1),
    Scenario(
        "worse: 15%, 40%; the judge says tie one time in 4", 0.15, 0.4, habit=TIE, careless=0.25
    ),
    Scenario("worse: 15%, 40%; the judge always says tie", 0.15, 0.4, habit=TIE, careless=1),
]


class Rates(NamedTuple):
    regressed: float
    holds: float
    no_verdict: float


def side(scenario: Scenario, word: str) -> tuple[Results, list[list[Run]]]:
    """Scores answers that are all different. The judge's opinion of them is drawn later."""
    results, runs, prompt = [], [], Prompt(output_format=OutputFormat.TEXT)
    for number in range(scenario.cases):
        case = Case.from_fields({"name": f"case {number}", "inputPayload": {"n": number}})
        own = [Run(None, case, n, Answer(f"{word} {number} {n}")) for n in range(scenario.repeats)]
        result = CaseResult.of(
            name=case.name,
            input_digest=case.input_digest,
            checks_digest=checks_under_judge(case, "", pairwise=True),
            results=[RunScore.of(run.score(prompt, "OLLAMA", pairwise=True)) for run in own],
            repeats=scenario.repeats,
        )
        paired = Paired.of([answer_digest(run.answer) for run in own])
        results.append(replace(result, paired=paired))
        runs.append(own)
    pairwise = Pairwise("It is more helpful.")
    return Results("rubric", "3", "COMPLETED", results, scenario.repeats, pairwise=pairwise), runs


def simulate(scenario: Scenario, *, trials: int, seed: int) -> Rates:
    chance = random.Random(f"{seed} {scenario.title}")
    (baseline, old_runs), (candidate, new_runs) = side(scenario, "old"), side(scenario, "new")
    answers = RecordedRuns(
        RecordedRun(run.case.name, run.answer, run.repeat)
        for runs in old_runs
        for run in runs
        if run.answer
    )
    cases = [runs[0].case for runs in new_runs]
    pairing = Pairing(ReportRivals(baseline, answers), candidate, lambda _: cases, lambda _: {})
    asked = [[pairing(run)[1] for run in runs] for runs in new_runs]
    shares = {"win": scenario.wins, "loss": scenario.losses, "first": scenario.left_out}
    shares["tie"] = 1 - sum(shares.values())

    def reply(key: str, truth: str) -> str:
        """A question's key ends in the letter of the answer that `truth` is about."""
        if chance.random() < scenario.careless:
            return scenario.habit
        return {"win": key[-1], "loss": B if key[-1] == A else A, "first": A}.get(truth, TIE)

    verdicts: Counter[Verdict | None] = Counter()
    for _ in range(trials):
        judged = []
        for result, of_case in zip(candidate.cases, asked, strict=True):
            paired = result.paired
            for repeat, questions in enumerate(of_case):
                (truth,) = chance.choices(list(shares), list(shares.values()))
                judgements = {
                    each.key: REPLIES[reply(each.key, truth if "\nnew " in each.prompt else "win")]
                    for each in questions
                }
                paired = paired.with_answer(repeat, paired.answer(repeat), judgements)
            judged.append(replace(result, paired=paired))
        verdicts[decide(baseline, replace(candidate, cases=judged), Policy()).verdict] += 1
    order = Verdict.REGRESSED, Verdict.HOLDS, Verdict.NO_VERDICT
    return Rates(*(verdicts[verdict] / trials for verdict in order))


def target_of(scenario: Scenario, rates: Rates) -> tuple[str, bool]:
    """Returns the target in words, and whether it is met."""
    right, wrong = (
        ("holds", "regressed") if scenario.title.startswith("equal") else ("regressed", "holds")
    )
    target, met = f"{wrong} at most {MOST_MISTAKES:.0%}", getattr(rates, wrong) <= MOST_MISTAKES
    if scenario.must_tell:
        target += f", {right} at least {FEWEST_RIGHT:.0%}"
        met = met and getattr(rates, right) >= FEWEST_RIGHT
    return target, met


def main() -> int:
    parser = argparse.ArgumentParser(description="How often the pairwise verdict is right.")
    parser.add_argument("--trials", type=int, default=2000, help="for each row (default 2000)")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.trials < 1:
        parser.error("--trials must be at least 1")

    print("| 100 cases, margin 0.25 | regressed | holds | no verdict | target |")
    print("|---|--:|--:|--:|---|")
    missed = False
    with ProcessPoolExecutor() as pool:
        rows = pool.map(partial(simulate, trials=options.trials, seed=options.seed), SCENARIOS)
        for scenario, rates in zip(SCENARIOS, rows, strict=True):
            target, met = target_of(scenario, rates)
            missed = missed or not met
            figures = " | ".join(f"{rate:.2%}" for rate in rates)
            print(
                f"| {scenario.title} | {figures} | {target}{'' if met else ' (missed)'} |",
                flush=True,
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
