"""A provider that hangs, drips, resets or limits the rate."""

import time

from benchmarks.drill.trial import Trial
from benchmarks.drill.waiting import expect
from tests.model_server import Drip, Hang, Status


def spoil_calls(trial: Trial, behaviour: object) -> None:
    """A few calls in a row go wrong, and every case must still get its answer."""
    batch = trial.begin(timeoutSeconds=3)
    # Few enough to be used up before any case has run out of tries.
    stalls = isinstance(behaviour, Hang | Drip)
    spoilt = [behaviour] * (min(batch.concurrency, 4) if stalls else trial.chance.randint(3, 5))
    batch.script.sabotage = lambda: spoilt.pop() if spoilt else None
    trial.release()
    expect("a spoilt call", lambda: any(not call.output for call in batch.script.calls))


def limit_rate(trial: Trial, *, lifts: bool) -> None:
    batch = trial.begin()
    batch.script.sabotage = lambda: Status(429, headers={"retry-after-ms": "50"})
    trial.release()
    expect("a 429", lambda: any(not call.output for call in batch.script.calls))
    if lifts:
        time.sleep(1)
        batch.script.sabotage = lambda: None
    else:
        batch.ending = "ERROR"
        expect("the reason", lambda: trial.logged("ended ERROR Rate limited"))
