"""An observed application, its observer and its provider, each lost in the middle of a stream."""

import json
import os
import random
import re
import signal
import sys
from dataclasses import replace
from typing import Any

from benchmarks.drill import application
from benchmarks.drill.checks import Evidence
from benchmarks.drill.rig import Rig
from benchmarks.drill.script import CASES, Script
from benchmarks.drill.trial import HELD_BACK, Trial
from benchmarks.drill.waiting import expect
from benchmarks.drill.work import Command
from evaluation.reports.answers import load_answers
from evaluation.reports.format import load_report
from tests.model_server import Broken, Call, Hang, Reset, Tools
from tests.processes import kill

NO_VERDICT = 3


class AgentScript(Script):
    """Each case takes two calls. The first asks for a tool, with the case's name."""

    def answer(self, call: Call) -> object:
        is_first = len(call.body["messages"]) == 1
        return Tools([("find", {"case": call.prompt})]) if is_first else super().answer(call)


class Observed(Command):
    script_class = AgentScript

    def __init__(self, rig: Rig, chance: random.Random) -> None:
        super().__init__(rig, chance)
        file = application.__file__
        self.code: dict[str, Any] = chance.choice(
            [
                {"provider": "PYTHON", "function": f"{file}:answer", "python": sys.executable},
                {"provider": "COMMAND", "command": [sys.executable, file]},
            ]
        )
        self.struck: list[str] = []

    def settings(self) -> dict[str, Any]:
        forbids = {"type": "toolCalls", "value": [{"name": application.FORBIDDEN}], "negate": True}
        return self.code | {"observe": True, "checks": [forbids]}

    def variables(self) -> dict[str, str]:
        return {application.MODEL: self.script.model}

    def break_streams(self, then: Hang | Reset) -> list[int]:
        """Stops a stream in each slot at a forbidden call. Gives the processes that read them."""
        (folder := self.rig.deployment.folder / self.script.model).mkdir()
        spoilt = [Broken(Tools([(application.FORBIDDEN, {})]), then)] * self.concurrency
        self.script.sabotage = lambda: spoilt.pop() if spoilt else None
        self.script.let_through(len(CASES) - HELD_BACK)
        calls = self.script.calls
        expect("the spoilt streams", lambda: sum(not c.output for c in calls) == self.concurrency)
        self.struck = [call.case for call in calls if not call.output]
        if isinstance(then, Hang):
            expect("their readers", lambda: len(os.listdir(folder)) == self.concurrency)
        return list(map(int, os.listdir(folder)))

    def evidence(self) -> Evidence:
        booked = {}
        if self.has_reported():
            for run in load_answers(load_report(self.report), self.report):
                seen = [run.answer.transcript, [call.request for call in run.answer.model_calls]]
                booked[run.case_name] = set(re.findall(r"case-\d+", json.dumps(seen)))
        return replace(super().evidence(), struck=self.struck, booked=booked)


def _begin(trial: Trial) -> Observed:
    work = trial.add(Observed)
    work.script.let_through(stored := trial.chance.randint(1, 30))
    work.launch(named=False)
    work.hold_at(stored)
    return work


def kill_application(trial: Trial) -> None:
    work = _begin(trial)
    work.exit_code = NO_VERDICT
    for process in work.break_streams(Hang()):
        os.kill(process, signal.SIGKILL)


def kill_provider(trial: Trial) -> None:
    """Its connections are reset, as those of a killed server are."""
    work = _begin(trial)
    work.exit_code = NO_VERDICT
    work.break_streams(Reset())


def kill_observer(trial: Trial) -> None:
    """It lives in `evalreg run`, whose application outlives it for a moment and still answers."""
    killed, most = _begin(trial), len(CASES) - HELD_BACK
    killed.break_streams(Hang())
    kill(killed.process)
    killed.ending, killed.exit_code = "ERROR", -signal.SIGKILL
    killed.in_flight = killed.concurrency
    trial.finish()

    resumed = trial.add(Observed)
    resumed.script, resumed.code = killed.script, killed.code
    resumed.concurrency = resumed.in_flight = killed.concurrency
    resumed.script.let_through(most)
    resumed.launch("--resume", killed.report, named=False)
    resumed.reach(most)
