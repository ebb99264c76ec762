"""One batch, the model that answers it, and the moment at which a fault strikes."""

import json
import random
import re
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

from benchmarks.drill.checks import COMPLETE, OPEN, Evidence, Served, Stored
from benchmarks.drill.rig import CASES, Rig
from tests.model_server import Call
from tests.processes import eventually


class Missed(Exception):
    """Something that the drill waited for never came."""


def expect(what: str, probe: Callable[[], object]) -> None:
    try:
        eventually(probe, seconds=60)
    except AssertionError:
        raise Missed(f"Never seen: {what}.") from None


class Trial:
    """The model holds back the last cases until `release`, so no batch outruns its fault."""

    def __init__(self, rig: Rig, chance: random.Random) -> None:
        self.rig, self.chance = rig, chance
        self.concurrency = chance.choice([1, 4, 8])
        self.ending, self.in_flight = COMPLETE, 0
        self.resumed_in: float | None = None
        self.calls: list[Served] = []
        self.sabotage: Callable[[], object] = lambda: None
        """Gives what the model does in place of answering, or None."""
        self._name = uuid.uuid4().hex
        self._delays = {case: chance.uniform(0, 0.01 * self.concurrency) for case in CASES}
        self._released = threading.Event()
        self._lock = threading.Lock()
        self._followers: list[int] = []
        self._logged = len(rig.worker.output())

    def begin(self, *, stored: int | None = None, held: int = 12, **run_config: Any) -> None:
        """Starts the batch, and returns once some of it is stored."""
        self._held = CASES[-held:]
        self.rig.model.answer = self._answer
        self.batch = self.rig.queue(
            modelName=self._name, concurrency=self.concurrency, runConfig=run_config
        )
        enough = stored or self.chance.randint(1, 30)
        expect("the batch under way", lambda: len(self.stored().runs) >= enough)
        self._before, self._calls_before = self.stored(), len(self.calls)

    def release(self) -> None:
        self._released.set()

    def stored(self) -> Stored:
        return self.rig.stored(self.batch)

    def logged(self, words: str) -> bool:
        """Whether the first worker has said this during the trial."""
        return words in self.rig.worker.output()[self._logged :]

    def queue_another(self) -> None:
        """A batch behind this one, which must finish too."""
        self._followers.append(self.rig.queue(modelName="follower", concurrency=8))

    def resume(self, bring_back: Callable[[], Any]) -> Any:
        """Times from the call of `bring_back` to the next stored answer."""
        had, started = len(self.stored().runs), time.monotonic()
        if had == len(CASES):
            raise Missed("The batch had nothing left to resume.")
        self.release()
        result = bring_back()
        expect("work resuming", lambda: len(self.stored().runs) > had)
        self.resumed_in = time.monotonic() - started
        return result

    def finish(self) -> None:
        self.release()
        expect("a final state", lambda: self.stored().status not in OPEN)
        expect(
            "the next batch completed",
            lambda: all(self.rig.stored(batch).status == "COMPLETED" for batch in self._followers),
        )

    def evidence(self) -> Evidence:
        return Evidence(
            cases=CASES,
            before=self._before,
            calls_before=self._calls_before,
            after=self.stored(),
            calls=list(self.calls),
            ending=self.ending,
            in_flight=self.in_flight,
        )

    def _answer(self, call: Call) -> object:
        if call.body["model"] != self._name:
            return '{"status": "OK"}'
        case = re.findall(r"case-\d+", call.prompt)[0]
        status = "WRONG" if case.endswith("7") else "OK"
        with self._lock:
            fault = self.sabotage()
            output = json.dumps({"status": status, "call": len(self.calls)})
            self.calls.append(Served(case, None if fault else output))
        if case in self._held:
            self._released.wait()
        time.sleep(self._delays[case])
        return fault or output
