"""One fault's work, from its start to the evidence of how it fared."""

import random
import time
from collections.abc import Callable
from typing import Any, TypeVar

from benchmarks.drill.checks import Evidence
from benchmarks.drill.rig import Rig
from benchmarks.drill.script import CASES
from benchmarks.drill.waiting import Missed, expect
from benchmarks.drill.work import Batch, Command, Executions, Work

W = TypeVar("W", bound=Work)

HELD_BACK = 12


class Trial:
    def __init__(self, rig: Rig, chance: random.Random) -> None:
        self.rig, self.chance = rig, chance
        self.resumed_in: float | None = None
        self._works: list[Work] = []
        self._evidence: list[Evidence] = []
        self._followers: list[int] = []
        self._worker, self._logged = rig.worker, len(rig.worker.output())

    def add(self, kind: type[W]) -> W:
        self._works.append(work := kind(self.rig, self.chance))
        return work

    def begin(self, *, stored: int | None = None, held: int = HELD_BACK, **config: Any) -> Batch:
        """Starts a worker's batch, and returns once some of it is stored."""
        batch = self.add(Batch)
        batch.script.let_through(len(CASES) - held)
        batch.start(**config)
        batch.reach(stored or self.chance.randint(1, 30))
        return batch

    def begin_command(self, *, named: bool = False) -> Command:
        command = self.add(Command)
        command.script.let_through(stored := self.chance.randint(1, 30))
        command.launch(named=named)
        command.hold_at(stored)
        return command

    def begin_everything(self, *, named: bool = False) -> tuple[Batch, Executions, Command]:
        """Each kind of work with calls in flight, and a rival worker that looks for its chance."""
        batch, executions = self.add(Batch), self.add(Executions)
        batch.start()
        batch.hold_at(self.chance.randint(1, 30))
        self.rig.start_worker()
        executions.start()
        return batch, executions, self.begin_command(named=named)

    def release(self) -> None:
        for work in self._works:
            work.script.let_through()

    def logged(self, words: str) -> bool:
        """Whether the first worker has said this during the trial."""
        return words in self._worker.output()[self._logged :]

    def queue_another(self) -> None:
        """A batch behind this one, which must finish too."""
        self._followers.append(self.rig.flow.queue(modelName="follower", concurrency=8))

    def resume(self, batch: Batch, bring_back: Callable[[], Any]) -> Any:
        """Times from the call of `bring_back` to the next stored answer or result."""
        had, started = batch.progress(), time.monotonic()
        if had == 2 * len(CASES):
            raise Missed("The batch had nothing left to resume.")
        self.release()
        result = bring_back()
        self.expect_more(batch, had, since=started)
        return result

    def expect_more(self, batch: Batch, had: int, *, since: float) -> None:
        expect("work resuming", lambda: batch.progress() > had)
        self.resumed_in = time.monotonic() - since

    def finish(self) -> list[Evidence]:
        """Lets the work so far end, and gives the evidence of all that has."""
        self.release()
        for work in self._works:
            work.finish()
        expect(
            "the next batch completed",
            lambda: all(self.rig.database.batch(b).status == "COMPLETED" for b in self._followers),
        )
        expect("an empty inbox", lambda: not self.rig.journals())
        self._evidence += [work.evidence() for work in self._works]
        self._works = []
        return self._evidence
