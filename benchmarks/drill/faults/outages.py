"""A database that is locked or down."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.drill.rig import SHORT_LEASE_SECONDS
from benchmarks.drill.trial import Trial
from benchmarks.drill.waiting import expect

WAITING = "Waiting for the database"
# What an import of 100,000 cases takes, which is longer than the default lease.
LONG_LOCK_SECONDS = 17
# Long enough for a rival to sweep, and to watch a lease for as long as it does before taking it.
RIVAL_SECONDS = 6
MOST_SECONDS_TO_STOP = 20


def hold_lock(trial: Trial, *, seconds: float | None = None) -> None:
    rig, chance = trial.rig, trial.chance
    batch, _, _ = trial.begin_everything(named=chance.random() < 0.5)
    lock = chance.choice(rig.database.LOCKS)
    with rig.database.locked(lock):
        until = time.monotonic() + (seconds or _longer_than_the_lease(trial))
        # A lock on the answers holds up nobody until the model has answered.
        if "registry_answer" in lock or chance.random() < 0.7:
            trial.release()
        expect("the worker waiting", lambda: trial.logged(WAITING))
        expect("the lease running out", lambda: rig.database.has_lapsed(batch.id))
        time.sleep(max(until - time.monotonic(), 0))
        trial.resume(batch, rig.database.close)


def stop_while_locked(trial: Trial) -> None:
    """One SIGTERM each must end a worker, a server and a command, with answers in hand."""
    rig = trial.rig
    batch, executions, command = trial.begin_everything(named=True)
    executions.answered, command.exit_code = False, 2
    waiting = {rig.worker: 0, rig.server: 0, command.process: command.exit_code}
    said = {process: len(process.output()) for process in waiting}
    with rig.database.locked(trial.chance.choice(rig.database.LOCKS)):
        trial.release()
        expect("the report", command.has_reported)
        expect("all three waiting", lambda: all(WAITING in p.output()[said[p] :] for p in waiting))
        time.sleep(trial.chance.uniform(0, SHORT_LEASE_SECONDS))
        for process in waiting:
            process.send_signal(signal.SIGTERM)
        expect(
            "all three exits",
            lambda: all(process.poll() == code for process, code in waiting.items()),
            seconds=MOST_SECONDS_TO_STOP,
        )
        rig.keep_only(rig.workers[-1])
        trial.resume(batch, rig.database.close)
    rig.start_server()


def restart_postgres(trial: Trial) -> None:
    rig, batch = trial.rig, trial.begin()
    with _postgres_down(trial):
        time.sleep(trial.chance.uniform(0, SHORT_LEASE_SECONDS + 1))
    # The server's first request must work, on whatever connections it has.
    trial.resume(batch, lambda: rig.flow.get(f"/evaluation-batches/{batch.id}"))


def outlast_the_lease(trial: Trial) -> None:
    batch, _, _ = trial.begin_everything()
    had = batch.progress()
    with _postgres_down(trial):
        trial.release()
        time.sleep(_longer_than_the_lease(trial))
    trial.expect_more(batch, had, since=time.monotonic())


@contextmanager
def _postgres_down(trial: Trial) -> Iterator[None]:
    rig = trial.rig
    rig.database.close()
    rig.postgres.stop(trial.chance.choice([signal.SIGINT, signal.SIGQUIT]))
    try:
        expect("the worker waiting", lambda: trial.logged(WAITING))
        yield
    finally:
        rig.postgres.start()


def _longer_than_the_lease(trial: Trial) -> float:
    return SHORT_LEASE_SECONDS + trial.chance.uniform(0.5, RIVAL_SECONDS)
