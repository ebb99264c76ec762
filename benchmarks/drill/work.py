"""The work that a fault strikes: a worker's batch, `execute` calls, or an `evalreg run`."""

import json
import random
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks.drill.checks import COMPLETE, OPEN, Evidence, Stored, Told
from benchmarks.drill.rig import EXPECTED, Rig
from benchmarks.drill.script import CASES, Script
from benchmarks.drill.waiting import expect

EXECUTIONS = 10


class Work:
    cases: Sequence[str] = CASES
    ending: str | None = COMPLETE
    in_flight = 0
    """How many answers the fault may cost."""
    script_class = Script

    def __init__(self, rig: Rig, chance: random.Random) -> None:
        self.rig, self.concurrency = rig, chance.choice([1, 4, 8])
        self.script = self.script_class(chance, self.concurrency)
        rig.scripts[self.script.model] = self.script

    def stored(self) -> Stored:
        raise NotImplementedError

    def told(self) -> Told | None:
        """What the user was given apart from the rows, if anything."""
        return None

    def mark(self) -> None:
        """Notes what is safe before the fault."""
        self._before, self._calls_before = self.stored(), len(self.script.calls)

    def finish(self) -> None:
        expect("a final state", lambda: self.stored().status not in OPEN)

    def evidence(self) -> Evidence:
        return Evidence(
            cases=self.cases,
            before=self._before,
            calls_before=self._calls_before,
            after=self.stored(),
            calls=list(self.script.calls),
            ending=self.ending,
            in_flight=self.in_flight,
            told=self.told(),
        )


class Batch(Work):
    id: int

    def start(self, **run_config: Any) -> None:
        settings = {"modelName": self.script.model, "concurrency": self.concurrency}
        self.id = self.rig.flow.queue(**settings, runConfig=run_config)

    def stored(self) -> Stored:
        return self.rig.database.batch(self.id)

    def progress(self) -> int:
        """Answers and results both count, since the results can lag behind every answer."""
        return sum(1 + run.results for run in self.stored().runs)

    def reach(self, runs: int) -> None:
        expect("the batch under way", lambda: len(self.stored().runs) >= runs)
        self.mark()

    def hold_at(self, runs: int) -> None:
        """Returns once that many are scored, and the model is holding back the next calls."""
        self.script.let_through(runs)
        expect("the first results", lambda: sum(self.stored().totals[:3]) >= runs)
        expect("calls in flight", lambda: len(self.script.calls) >= runs + self.concurrency)
        self.mark()


class Command(Batch):
    """An `evalreg run`. When `named`, it has EVALREG_DATABASE_URL, as it must on PostgreSQL."""

    exit_code = 0

    def settings(self) -> dict[str, Any]:
        return {"promptText": "Answer."}

    def variables(self) -> dict[str, str]:
        return {}

    def launch(self, *options: object, named: bool) -> None:
        rig, model = self.rig, self.script.model
        cases = [{"name": name, "inputPayload": {"message": name}, **EXPECTED} for name in CASES]
        settings = self.settings() | {"modelName": model, "concurrency": self.concurrency}
        suite = {"name": model, "workflow": "Suites", "cases": cases, **settings}
        (rig.deployment.folder / f"{model}.yaml").write_text(json.dumps(suite))
        earlier = len(rig.database.batches_of(model))
        env = self.variables() | ({"EVALREG_DATABASE_URL": rig.database.url} if named else {})
        self.process = rig.deployment.start("run", f"{model}.yaml", "--no-compare", *options, **env)
        expect("the command's batch", lambda: len(rig.database.batches_of(model)) > earlier)
        self.id = rig.database.batches_of(model)[-1]
        self.report = max(rig.deployment.folder.glob(f"reports/{model}-*Z.json"))

    def has_reported(self) -> bool:
        return json.loads(self.report.read_text())["status"] not in OPEN

    def told(self) -> Told | None:
        if not self.has_reported():
            return None
        lines = self.report.with_suffix(".answers.jsonl").read_text().splitlines()
        return _told(json.loads(self.report.read_text())["status"], map(json.loads, lines))

    def finish(self) -> None:
        code = self.exit_code
        expect(f"the command's exit with {code}", lambda: self.process.poll() == code)
        super().finish()


class Executions(Work):
    """Single runs, each with a request that is waiting for the model."""

    cases, ending = CASES[:EXECUTIONS], None
    answered = True
    """Whether the requests must get their replies."""

    def start(self) -> None:
        rig, threads = self.rig, ThreadPoolExecutor(EXECUTIONS)
        settings = {"promptVersionId": rig.flow.prompt, "modelName": self.script.model}
        runs = [
            rig.flow.post("/evaluation-runs", evaluationCaseId=rig.flow.case_ids[case], **settings)[
                "id"
            ]
            for case in self.cases
        ]
        self._replies = [
            threads.submit(rig.flow.post, f"/evaluation-runs/{pk}/execute") for pk in runs
        ]
        threads.shutdown(wait=False)
        expect("the executions' calls", lambda: len(self.script.calls) == EXECUTIONS)
        self.mark()

    def stored(self) -> Stored:
        return self.rig.database.single_runs(self.script.model)

    def told(self) -> Told | None:
        return _told(None, (reply.result() for reply in self._replies)) if self.answered else None

    def finish(self) -> None:
        expect("the executions' results", lambda: all(run.result for run in self.stored().runs))


def _told(status: str | None, runs: Any) -> Told:
    told = {run["caseName"]: (run["rawOutput"], run["status"], run["score"]) for run in runs}
    return Told(status, told)
