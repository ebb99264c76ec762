"""The faults. Each strikes running work and waits for a sign that it was felt."""

import random
import signal
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.drill.checks import Evidence
from benchmarks.drill.faults.broker import double_message, flush_redis, stop_redis
from benchmarks.drill.faults.commands import kill_command, kill_ingest
from benchmarks.drill.faults.observing import kill_application, kill_observer, kill_provider
from benchmarks.drill.faults.outages import (
    LONG_LOCK_SECONDS,
    hold_lock,
    outlast_the_lease,
    restart_postgres,
    stop_while_locked,
)
from benchmarks.drill.faults.provider import limit_rate, spoil_calls
from benchmarks.drill.faults.verdicts import kill_at_write, kill_in_delivery, take_receiver_out
from benchmarks.drill.faults.workers import end_worker, pause_worker, race_cancel
from benchmarks.drill.rig import GOOD, Rig
from benchmarks.drill.trial import Trial
from benchmarks.drill.waiting import Missed
from tests.model_server import Drip, Hang, Reset


class Fault(NamedTuple):
    name: str
    inject: Callable[[Trial], None]
    team: int
    """How often it strikes on PostgreSQL and Redis."""
    embedded: int
    default_lease: bool = False


_kill = partial(end_worker, how=signal.SIGKILL)
_pause_locked = partial(pause_worker, in_transaction=True)
_long_lock = partial(hold_lock, seconds=LONG_LOCK_SECONDS)
_kill_at = partial(partial, kill_at_write)
FAULTS = [
    Fault("worker SIGKILL", _kill, 4, 4),
    Fault("worker SIGKILL, default lease", _kill, 1, 1, default_lease=True),
    Fault("worker SIGTERM", partial(end_worker, how=signal.SIGTERM), 3, 3),
    Fault("worker paused", partial(pause_worker, in_transaction=False), 2, 3),
    Fault("worker paused in a transaction", _pause_locked, 2, 2),
    Fault("worker paused in a transaction, default lease", _pause_locked, 1, 0, default_lease=True),
    Fault("lock longer than the lease", hold_lock, 4, 4),
    Fault(f"lock of {LONG_LOCK_SECONDS} s, default lease", _long_lock, 1, 1, default_lease=True),
    Fault("SIGTERM during a lock", stop_while_locked, 3, 3),
    Fault("PostgreSQL restarted", restart_postgres, 4, 0),
    Fault("PostgreSQL down for longer than the lease", outlast_the_lease, 3, 0),
    Fault("SIGKILL of `evalreg run`", kill_command, 3, 3),
    Fault("SIGKILL in an ingest by a worker", partial(kill_ingest, victim="worker"), 2, 2),
    Fault("SIGKILL in an ingest by `evalreg ingest`", partial(kill_ingest, victim="ingest"), 2, 2),
    Fault("SIGKILL in an ingest by `evalreg run`", partial(kill_ingest, victim="run"), 2, 2),
    Fault("Redis stopped", stop_redis, 2, 0),
    Fault("Redis flushed", flush_redis, 2, 0),
    Fault("message doubled", double_message, 2, 2),
    Fault("cancel racing completion", race_cancel, 3, 4),
    Fault("provider hangs", partial(spoil_calls, behaviour=Hang()), 1, 3),
    Fault("provider drips", partial(spoil_calls, behaviour=Drip()), 1, 3),
    Fault("provider resets", partial(spoil_calls, behaviour=Reset()), 2, 3),
    Fault("provider answers 429 for a second", partial(limit_rate, lifts=True), 1, 1),
    Fault("provider answers only 429", partial(limit_rate, lifts=False), 1, 2),
    Fault("application killed in mid-stream", kill_application, 2, 2),
    Fault("observer killed in mid-stream", kill_observer, 1, 2),
    Fault("provider killed in mid-stream", kill_provider, 1, 2),
    Fault("webhook: SIGKILL before the verdict", _kill_at(table="storedcomparison"), 1, 1),
    Fault(
        "webhook: SIGKILL between the verdict and its event", _kill_at(table="webhookevent"), 1, 1
    ),
    Fault("webhook: SIGKILL after the verdict", _kill_at(table="webhookdelivery"), 1, 1),
    Fault("webhook: SIGKILL in the delivery", kill_in_delivery, 1, 1),
    Fault("webhook: receiver down", partial(take_receiver_out, how="down"), 1, 1),
    Fault("webhook: receiver failing", partial(take_receiver_out, how="failing"), 1, 1),
    Fault("webhook: receiver hanging", partial(take_receiver_out, how="hanging"), 1, 1),
]


def strike(rig: Rig, fault: Fault, seed: str) -> tuple[list[Evidence], float | None]:
    """Gives what was seen of each piece of work, and the seconds until work resumed."""
    if fault.default_lease:
        rig.restart(default_lease=True)
    trial, sound = Trial(rig, random.Random(seed)), False
    try:
        fault.inject(trial)
        seen = trial.finish()
        if not (sound := rig.worker.poll() is None and rig.server.poll() is None):
            raise Missed("The worker or the server died.")
    finally:
        trial.release()
        rig.answer, rig.receiver.answer = GOOD, 200
        rig.receiver.start()
        # Processes that came through stay for the next fault, so that damage would add up.
        if sound and not fault.default_lease:
            rig.keep_only(rig.worker)
        else:
            rig.restart()
    return seen, trial.resumed_in
