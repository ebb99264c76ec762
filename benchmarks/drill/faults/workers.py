"""A worker that is killed, stopped or paused, and a cancellation at the last moment."""

import signal
import time
from functools import partial

from benchmarks.drill.faults.freezing import freeze_when
from benchmarks.drill.rig import SHORT_LEASE_SECONDS
from benchmarks.drill.script import CASES
from benchmarks.drill.trial import Trial
from benchmarks.drill.waiting import expect


def end_worker(trial: Trial, how: signal.Signals) -> None:
    rig, batch = trial.rig, trial.begin()
    rig.worker.send_signal(how)
    if how == signal.SIGTERM:
        expect("the worker stopping", lambda: trial.logged("Stopping"))
        trial.release()
    else:
        batch.in_flight = batch.concurrency
    expect("its exit", lambda: rig.worker.poll() == (0 if how == signal.SIGTERM else -how))
    rig.keep_only(trial.resume(batch, rig.start_worker))


def pause_worker(trial: Trial, *, in_transaction: bool) -> None:
    rig, batch = trial.rig, trial.begin()
    batch.in_flight = batch.concurrency
    freeze_when(rig.worker, lambda: rig.database.is_locked(batch.id) == in_transaction)
    wake = partial(rig.worker.send_signal, signal.SIGCONT)
    if in_transaction and not rig.team:
        # SQLite's one write lock cannot be taken from a live process, so all wait for it.
        rig.start_worker()
        time.sleep(SHORT_LEASE_SECONDS)
        trial.resume(batch, wake)
    else:
        trial.resume(batch, rig.start_worker)
        wake()
        expect("it giving way", lambda: trial.logged(f"batch={batch.id} was taken over"))


def race_cancel(trial: Trial) -> None:
    batch = trial.begin(stored=len(CASES) - 1, held=1)
    if trial.chance.random() < 0.7:
        trial.release()
        time.sleep(trial.chance.uniform(0, 0.015 * batch.concurrency))
    if trial.rig.flow.post(f"/evaluation-batches/{batch.id}/cancel")["status"] != batch.ending:
        batch.ending = "CANCELLED"
