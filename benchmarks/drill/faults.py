"""The faults. Each strikes a running batch and waits for a sign that it was felt."""

import os
import random
import signal
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.drill.checks import Evidence
from benchmarks.drill.rig import CASES, SHORT_LEASE_SECONDS, Rig
from benchmarks.drill.trial import Missed, Trial, expect
from tests.model_server import Drip, Hang, Reset, Status


def end_worker(trial: Trial, how: signal.Signals) -> None:
    rig = trial.rig
    trial.begin()
    rig.worker.send_signal(how)
    if how == signal.SIGTERM:
        expect("the worker stopping", lambda: trial.logged("Stopping"))
        trial.release()
    else:
        trial.in_flight = trial.concurrency
    expect("its exit", lambda: rig.worker.poll() == (0 if how == signal.SIGTERM else -how))
    rig.keep_only(trial.resume(rig.start_worker))


def pause_worker(trial: Trial, *, in_transaction: bool) -> None:
    rig = trial.rig
    trial.begin()
    trial.in_flight = trial.concurrency
    _freeze(trial, in_transaction)
    wake = partial(rig.worker.send_signal, signal.SIGCONT)
    if in_transaction and not rig.team:
        # SQLite's one write lock cannot be taken from a live process, so all wait for it.
        rig.start_worker()
        time.sleep(SHORT_LEASE_SECONDS)
        trial.resume(wake)
    else:
        trial.resume(rig.start_worker)
        wake()
        expect("it giving way", lambda: trial.logged(f"batch={trial.batch} was taken over"))


def _freeze(trial: Trial, in_transaction: bool) -> None:
    worker, deadline = trial.rig.worker, time.monotonic() + 60
    while time.monotonic() < deadline:
        if trial.rig.is_locked(trial.batch) == in_transaction:
            worker.send_signal(signal.SIGSTOP)
            os.waitpid(worker.pid, os.WUNTRACED)
            time.sleep(0.1)  # for a statement that it had already sent
            if trial.rig.is_locked(trial.batch) == in_transaction:
                return
            worker.send_signal(signal.SIGCONT)
    raise Missed("The worker was never caught at the right moment.")


def stop_redis(trial: Trial) -> None:
    trial.begin()
    trial.rig.redis.stop(signal.SIGKILL)
    try:
        trial.queue_another()
        trial.finish()
    finally:
        trial.rig.redis.start()
    _expect_listening(trial)


def flush_redis(trial: Trial) -> None:
    rig = trial.rig
    trial.begin()
    trial.queue_another()
    # A busy worker takes up to two messages ahead; the rest are there to be lost.
    for _ in range(3):
        rig.send_message(trial.batch)
    expect("a message to lose", rig.undelivered)
    rig.redis.ask("FLUSHALL")
    trial.finish()
    _expect_listening(trial)


def _expect_listening(trial: Trial) -> None:
    trial.rig.send_message(trial.batch)
    expect("the worker listening again", lambda: not trial.rig.undelivered())


def restart_postgres(trial: Trial) -> None:
    rig = trial.rig
    trial.begin()
    rig.postgres.stop(trial.chance.choice([signal.SIGINT, signal.SIGQUIT]))
    try:
        expect("the worker waiting", lambda: trial.logged("Waiting for the database"))
        time.sleep(trial.chance.uniform(0, SHORT_LEASE_SECONDS + 1))
    finally:
        rig.postgres.start()
    # The server's first request must work, on whatever connections it has.
    trial.resume(lambda: rig.get(f"/evaluation-batches/{trial.batch}"))


def double_message(trial: Trial) -> None:
    rig = trial.rig
    trial.begin()
    rig.start_worker()
    for _ in range(4):
        rig.send_message(trial.batch)
    expect("the messages delivered", lambda: not rig.undelivered())


def race_cancel(trial: Trial) -> None:
    trial.begin(stored=len(CASES) - 1, held=1)
    if trial.chance.random() < 0.7:
        trial.release()
        time.sleep(trial.chance.uniform(0, 0.015 * trial.concurrency))
    if trial.rig.post(f"/evaluation-batches/{trial.batch}/cancel")["status"] != trial.ending:
        trial.ending = "CANCELLED"


def spoil_calls(trial: Trial, behaviour: object) -> None:
    """A few calls in a row go wrong, and every case must still get its answer."""
    # Few enough to be used up before any case has run out of tries.
    stalls = isinstance(behaviour, Hang | Drip)
    spoilt = [behaviour] * (min(trial.concurrency, 4) if stalls else trial.chance.randint(3, 5))
    trial.begin(timeoutSeconds=3)
    trial.sabotage = lambda: spoilt.pop() if spoilt else None
    trial.release()
    expect("a spoilt call", lambda: any(not call.output for call in trial.calls))


def limit_rate(trial: Trial, *, lifts: bool) -> None:
    trial.begin()
    trial.sabotage = lambda: Status(429, headers={"retry-after-ms": "50"})
    trial.release()
    expect("a 429", lambda: any(not call.output for call in trial.calls))
    if lifts:
        time.sleep(1)
        trial.sabotage = lambda: None
    else:
        trial.ending = "ERROR"
        expect("the reason", lambda: trial.logged("ended ERROR Rate limited"))


class Fault(NamedTuple):
    name: str
    inject: Callable[[Trial], None]
    team: int
    """How often it strikes on PostgreSQL and Redis."""
    embedded: int
    default_lease: bool = False


_kill = partial(end_worker, how=signal.SIGKILL)
_pause_locked = partial(pause_worker, in_transaction=True)
FAULTS = [
    Fault("worker SIGKILL", _kill, 7, 7),
    Fault("worker SIGKILL, default lease", _kill, 2, 2, default_lease=True),
    Fault("worker SIGTERM", partial(end_worker, how=signal.SIGTERM), 5, 5),
    Fault("worker paused", partial(pause_worker, in_transaction=False), 3, 4),
    Fault("worker paused in a transaction", _pause_locked, 4, 2),
    Fault("worker paused in a transaction, default lease", _pause_locked, 1, 0, default_lease=True),
    Fault("Redis stopped", stop_redis, 5, 0),
    Fault("Redis flushed", flush_redis, 5, 0),
    Fault("PostgreSQL restarted", restart_postgres, 8, 0),
    Fault("message doubled", double_message, 3, 3),
    Fault("cancel racing completion", race_cancel, 5, 5),
    Fault("provider hangs", partial(spoil_calls, behaviour=Hang()), 2, 4),
    Fault("provider drips", partial(spoil_calls, behaviour=Drip()), 2, 4),
    Fault("provider resets", partial(spoil_calls, behaviour=Reset()), 2, 4),
    Fault("provider answers 429 for a second", partial(limit_rate, lifts=True), 1, 1),
    Fault("provider answers only 429", partial(limit_rate, lifts=False), 2, 2),
]


def strike(rig: Rig, fault: Fault, seed: str) -> tuple[Evidence, float | None]:
    """Runs one batch through a fault. Gives what was seen, and the seconds until work resumed."""
    if fault.default_lease:
        rig.keep_only(rig.start_worker(default_lease=True))
    trial, sound = Trial(rig, random.Random(seed)), False
    try:
        fault.inject(trial)
        trial.finish()
        if not (sound := rig.worker.poll() is None):
            raise Missed("The worker died.")
    finally:
        trial.release()
        # A worker that came through stays for the next fault, so that damage would add up.
        rig.keep_only(rig.worker if sound and not fault.default_lease else rig.start_worker())
    return trial.evidence(), trial.resumed_in
