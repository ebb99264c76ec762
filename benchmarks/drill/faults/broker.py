"""A broker that is down, loses messages or doubles them."""

import signal

from benchmarks.drill.trial import Trial
from benchmarks.drill.waiting import expect


def stop_redis(trial: Trial) -> None:
    batch = trial.begin()
    trial.rig.redis.stop(signal.SIGKILL)
    try:
        trial.queue_another()
        trial.finish()
    finally:
        trial.rig.redis.start()
    _expect_listening(trial, batch.id)


def flush_redis(trial: Trial) -> None:
    rig, batch = trial.rig, trial.begin()
    trial.queue_another()
    # A busy worker takes up to two messages ahead; the rest are there to be lost.
    for _ in range(3):
        rig.send_message(batch.id)
    expect("a message to lose", rig.undelivered)
    rig.redis.ask("FLUSHALL")
    trial.finish()
    _expect_listening(trial, batch.id)


def double_message(trial: Trial) -> None:
    rig, batch = trial.rig, trial.begin()
    rig.start_worker()
    for _ in range(4):
        rig.send_message(batch.id)
    expect("the messages delivered", lambda: not rig.undelivered())


def _expect_listening(trial: Trial, batch: int) -> None:
    trial.rig.send_message(batch)
    expect("the worker listening again", lambda: not trial.rig.undelivered())
