"""A worker that is killed around a verdict, and a receiver that is out when its event comes."""

import uuid

from benchmarks.drill.faults.freezing import freeze_when
from benchmarks.drill.news import News, unheard
from benchmarks.drill.rig import GOOD, Flow
from benchmarks.drill.trial import Trial
from benchmarks.drill.waiting import Missed, expect
from tests.model_server import Status

ANSWERS = {"HOLDS": GOOD, "REGRESSED": '{"status": "WRONG"}', "NO_VERDICT": Status(400)}


class Story:
    """A workflow of its own, in which a batch is bad news and then two batches hold."""

    def __init__(self, trial: Trial) -> None:
        self.rig = trial.rig
        self._flow = Flow(self.rig, uuid.uuid4().hex, ["a", "b"])
        self._first = first = self._flow.queue(modelName="m")
        expect("the first batch", lambda: self.rig.database.verdict(first).is_stored)
        self._flow.post("/baselines", batchId=first, name="live")
        self._to_come = [trial.chance.choice(["REGRESSED", "NO_VERDICT"]), "HOLDS", "HOLDS"]
        self._wanted: dict[int, str] = {}
        # So the fault strikes the bad news or the recovery.
        if trial.chance.random() < 0.5:
            self.queue()
            self.await_delivery()

    def queue(self) -> None:
        """The drill never reads the batch through the API, which would store its verdict."""
        verdict = self._to_come.pop(0)
        self.rig.answer = ANSWERS[verdict]
        self._wanted[self._flow.queue(modelName="m")] = verdict

    def await_verdicts(self) -> None:
        database = self.rig.database
        expect("the verdict", lambda: all(database.verdict(pk).is_stored for pk in self._wanted))

    def await_delivery(self) -> None:
        self.await_verdicts()
        expect("an empty outbox", lambda: not self.rig.database.owes_events())

    def finish_batches(self) -> None:
        self.await_verdicts()
        while self._to_come:
            self.queue()
            self.await_verdicts()

    def judge(self) -> None:
        self.finish_batches()
        self.await_delivery()
        stored = {pk: self.rig.database.verdict(pk) for pk in self._wanted}
        # The last fault's batch may be news too, and its event may arrive only now.
        posts = [p for p in self.rig.receiver.posts if p.message["batchId"] >= self._first]
        if problems := list(unheard(News(self._wanted, stored, posts))):
            raise Missed(" ".join(problems))


def kill_at_write(trial: Trial, *, table: str) -> None:
    """The worker dies inside the transaction that is about to add a row to this table."""
    rig, story = trial.rig, Story(trial)
    rig.database.set_trap(table)
    try:
        story.queue()
        freeze_when(rig.worker, rig.database.is_trapped)
    finally:
        rig.keep_only(None)
        rig.database.remove_trap()
    rig.keep_only(rig.start_worker())
    story.judge()


def kill_in_delivery(trial: Trial) -> None:
    rig, story = trial.rig, Story(trial)
    had, rig.receiver.answer = len(rig.receiver.posts), None
    story.queue()
    expect("the request", lambda: len(rig.receiver.posts) > had)
    rig.keep_only(None)
    rig.receiver.answer = 200
    rig.keep_only(rig.start_worker())
    rig.start_worker()
    story.judge()


def take_receiver_out(trial: Trial, *, how: str) -> None:
    """Batches go on meanwhile, and half of the time their worker is killed and replaced too."""
    rig, story = trial.rig, Story(trial)
    if how == "down":
        rig.receiver.stop()
    else:
        rig.receiver.answer = {"failing": trial.chance.choice([500, 503]), "hanging": None}[how]
    story.finish_batches()
    expect("a failed attempt", lambda: trial.logged("webhook=TEAM"))
    if trial.chance.random() < 0.5:
        rig.keep_only(None)
        rig.keep_only(rig.start_worker())
    rig.receiver.answer = 200
    rig.receiver.start()
    story.judge()
