"""The speed benchmark's suite for Inspect, in whose own environment this file runs.

As a script, it prints the names of the cases that passed in the log under `logs/`.
"""

import json
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log_sample_summaries
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, scorer
from inspect_ai.solver import TaskState, generate, prompt_template


@scorer(metrics=[accuracy()])
def checks() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        text = state.output.completion
        passed = (
            json.loads(text)["status"] == target.text
            and all(fact in text.lower() for fact in state.metadata["requiredFacts"])
            and not any(claim in text.lower() for claim in state.metadata["forbiddenClaims"])
        )
        return Score(value=CORRECT if passed else INCORRECT)

    return score


@task
def bench() -> Task:
    suite = json.loads(Path("suite.json").read_text())
    samples = [
        Sample(
            id=case["name"],
            input=case["inputPayload"]["message"],
            target=case["expectedOutput"]["status"],
            metadata={key: case[key] for key in ("requiredFacts", "forbiddenClaims")},
        )
        for case in suite["cases"]
    ]
    template = suite["promptText"].replace("{{message}}", "{prompt}")
    return Task(samples, solver=[prompt_template(template), generate()], scorer=checks())


if __name__ == "__main__":
    for sample in read_eval_log_sample_summaries(next(Path("logs").glob("*.eval"))):
        if sample.scores["checks"].value == CORRECT:
            print(sample.id)
