"""Try a running server end to end, on a real model.

    python scripts/smoke.py --model qwen3:4b batch comparison

Each flow makes a workflow of its own and archives it afterwards. The flows check the registry,
not the model: a poor answer is fine, but no answer fails.
"""

import argparse
import os
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from typing import Any

from api_client import Api, Failed, require_answer

PROMPTS = (
    'Answer with "status", copied from the order, and a short "reply" that names the carrier.',
    'Answer with a short, friendly "reply".',
)
# Longer than the 2 s between a worker's looks at the queue.
PICKUP_SECONDS = 3
MOST_WORKERS = 16


def expect(what: str, actual: object, wanted: object) -> None:
    if actual != wanted:
        raise Failed(f"Expected {what} to be {wanted!r}, but it was {actual!r}.")


class Trial:
    """One flow's workflow. Batches are named by their paths."""

    def __init__(self, api: Api, flow: str, model: str) -> None:
        self.api, self.model = api, model
        self.path = f"/{api.post('', {'name': f'Smoke {flow} {uuid.uuid4().hex[:8]}'})['id']}"
        self.prompts = [
            self.add("prompt-versions", version=f"v{number}", promptText=text)
            for number, text in enumerate(PROMPTS, 1)
        ]
        self.batches: list[str] = []

    def add(self, kind: str, **fields: Any) -> int:
        return self.api.post(f"{self.path}/{kind}", fields)["id"]

    def add_cases(self, count: int, *, enabled: bool = True) -> list[int]:
        return [
            self.add(
                "evaluation-cases",
                name=f"order {number}{'' if enabled else ', disabled'}",
                taskType="order-status",
                enabled=enabled,
                inputPayload={"order": {"id": number, "status": "IN_TRANSIT", "carrier": "DHL"}},
                expectedOutput={"status": "IN_TRANSIT"},
                requiredFacts=["DHL"],
                forbiddenClaims=["refund"],
            )
            for number in range(1, count + 1)
        ]

    def settings(self, provider: str, prompt: int = 0) -> dict[str, Any]:
        return {
            "promptVersionId": self.prompts[prompt],
            "provider": provider,
            "modelName": self.model,
            "runConfig": {"numPredict": 48},
        }

    def start(self, provider: str = "OLLAMA", *, prompt: int = 0, repeats: int = 1) -> str:
        fields = self.settings(provider, prompt) | {"temperature": 0, "repeats": repeats}
        batch_id = self.add("evaluation-batches", **fields)
        self.batches.append(f"{self.path}/evaluation-batches/{batch_id}")
        return self.batches[-1]

    def finish(self, batch: str) -> list[Any]:
        """Waits for every run to be answered, and holds the totals to the runs."""
        ended, runs = self.api.wait(batch), self.api.answered_runs(batch)
        passed = sum(run["passed"] for run in runs)
        status = "COMPLETED" if passed == len(runs) else "COMPLETED_WITH_FAILURES"
        expect("the batch's status", ended["status"], status)
        expect("the number of runs", len(runs), ended["totalRuns"])
        expect("passedRuns", ended["passedRuns"], passed)
        expect("failedRuns", ended["failedRuns"], len(runs) - passed)
        return runs

    def start_long(self) -> str:
        """A batch that is under way, with far more calls left than a flow waits for."""
        batch = self.start(repeats=50)
        seen = self.api.wait(batch, until=lambda seen: seen["completedRuns"] > 0)
        for run in self.api.get(f"{batch}/runs?status=ERROR"):
            require_answer(run)
        expect("the long batch's status", seen["status"], "RUNNING")
        return batch

    def compare(self, baseline: str, candidate: str) -> Any:
        first, second = (batch.rpartition("/")[2] for batch in (baseline, candidate))
        query = f"baselineBatchId={first}&candidateBatchId={second}"
        return self.api.get(f"{self.path}/evaluation-batches/compare?{query}")

    def cancel_all(self) -> None:
        # Newest first, so that a freed worker does not start on the next.
        for batch in reversed(self.batches):
            self.api.post(f"{batch}/cancel")

    def close(self) -> None:
        self.cancel_all()
        self.api.patch(self.path, {"status": "ARCHIVED"})


def batch_flow(trial: Trial) -> str:
    cases = trial.add_cases(3)
    trial.add_cases(1, enabled=False)
    runs = trial.finish(trial.start())
    expect("the cases that ran", [run["evaluationCaseId"] for run in runs], cases)
    expect("every answer being stored", all(run["rawOutput"] is not None for run in runs), True)
    return f"scores {[run['score'] for run in runs]}"


def comparison_flow(trial: Trial) -> str:
    cases = trial.add_cases(2)
    baseline, candidate = trial.start(), trial.start(prompt=1)
    pairs = zip(trial.finish(baseline), trial.finish(candidate), strict=True)
    deltas = [after["score"] - before["score"] for before, after in pairs]
    outcome = "REGRESSED" if min(deltas) < 0 else "IMPROVED" if max(deltas) > 0 else "UNCHANGED"
    comparison = trial.compare(baseline, candidate)
    expect("the outcome", comparison["outcome"], outcome)
    expect("the number of cases compared", len(comparison["caseComparisons"]), len(cases))

    # A model may answer both prompts alike, so a regression is also staged with given answers.
    good, bad = trial.start("MANUAL"), trial.start("MANUAL", prompt=1)
    for batch, status in ((good, "IN_TRANSIT"), (bad, "LOST")):
        text = f'{{"status": "{status}", "reply": "DHL has it."}}'
        outputs = [{"evaluationCaseId": case, "rawOutput": text} for case in cases]
        trial.api.post(f"{batch}/outputs", outputs)
    expect("the verdict on worse answers", trial.compare(good, bad)["verdict"], "REGRESSED")
    expect("the verdict on better answers", trial.compare(bad, good)["verdict"], "HOLDS")
    return f"v2 against v1 is {outcome}"


def cancel_queued_flow(trial: Trial) -> str:
    trial.add_cases(10)
    trial.start_long()
    for _ in range(MOST_WORKERS):
        batch = trial.start(repeats=50)
        time.sleep(PICKUP_SECONDS)
        if trial.api.get(batch)["status"] == "QUEUED":
            break
    else:
        raise Failed(f"No batch stayed queued behind {MOST_WORKERS} others.")
    expect("the status on cancelling", trial.api.post(f"{batch}/cancel")["status"], "CANCELLED")
    trial.cancel_all()
    trial.start_long()  # workers go oldest first, so they have now passed the cancelled batch
    after = trial.api.get(batch)
    expect("the status afterwards", after["status"], "CANCELLED")
    expect("startedAt", after["startedAt"], None)
    expect("its runs", trial.api.get(f"{batch}/runs"), [])
    return "it never started"


def cancel_running_flow(trial: Trial) -> str:
    trial.add_cases(10)
    batch = trial.start_long()
    asked = trial.api.post(f"{batch}/cancel")
    expect("the status on cancelling", asked["status"], "CANCEL_REQUESTED")
    ended, runs = trial.api.wait(batch), trial.api.answered_runs(batch)
    expect("the final status", ended["status"], "CANCELLED")
    expect("the runs kept", len(runs), ended["completedRuns"])
    expect("stopping early", asked["completedRuns"] <= len(runs) < ended["totalRuns"], True)
    return f"stopped after {len(runs)} of {ended['totalRuns']} runs"


def openai_flow(trial: Trial) -> str:
    [case] = trial.add_cases(1)
    run_id = trial.add("evaluation-runs", evaluationCaseId=case, **trial.settings("OPENAI"))
    path = f"{trial.path}/evaluation-runs/{run_id}"
    run = trial.api.post(f"{path}/execute")
    require_answer(run)
    expect("having an answer", bool(run["rawOutput"]), True)
    expect("the stored run", trial.api.get(path), run)
    return f"score {run['score']}"


FLOWS: dict[str, Callable[[Trial], str]] = {
    "batch": batch_flow,
    "comparison": comparison_flow,
    "cancel-queued": cancel_queued_flow,
    "cancel-running": cancel_running_flow,
    "openai": openai_flow,
}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("flows", nargs="*", help=f"any of {', '.join(FLOWS)}; all by default")
    parser.add_argument("--url", default="http://127.0.0.1:8080", help="the server's address")
    parser.add_argument("--model", required=True, help="a model in the server's Ollama")
    parser.add_argument("--openai-model", help="the model for the openai flow, if it differs")
    parser.add_argument("--token", help="an editor's token; EVALREG_TOKEN by default")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each wait")
    arguments = parser.parse_args()
    if unknown := [flow for flow in arguments.flows if flow not in FLOWS]:
        parser.error(f"There is no flow {unknown[0]!r}. Choose from {', '.join(FLOWS)}.")
    token = arguments.token or os.environ.get("EVALREG_TOKEN")
    api = Api(arguments.url, token=token, timeout=arguments.timeout)

    failures = 0
    for flow in arguments.flows or FLOWS:
        model = (flow == "openai" and arguments.openai_model) or arguments.model
        try:
            with closing(Trial(api, flow, model)) as trial:
                summary = FLOWS[flow](trial)
            print(f"ok      {flow}: {summary}", flush=True)
        except Failed as error:
            failures += 1
            print(f"FAILED  {flow}: {error}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
