"""An `evalreg run` that is killed, and a kill of whatever is ingesting one."""

import signal
import time

from benchmarks.drill.faults.freezing import freeze_when
from benchmarks.drill.script import CASES
from benchmarks.drill.trial import HELD_BACK, Trial
from benchmarks.drill.waiting import Missed, expect
from benchmarks.drill.work import Command
from tests.processes import kill


def kill_command(trial: Trial) -> None:
    """Its batch must keep what was answered, and `--resume` must pay for none of that again."""
    named, most = trial.chance.random() < 0.5, len(CASES) - HELD_BACK
    killed = trial.begin_command(named=named)
    killed.script.let_through(most)
    time.sleep(trial.chance.uniform(0, 0.15))
    kill(killed.process)
    killed.ending, killed.exit_code = "ERROR", -signal.SIGKILL
    killed.in_flight = killed.concurrency
    trial.finish()

    resumed = trial.add(Command)
    resumed.script, resumed.concurrency = killed.script, killed.concurrency
    resumed.in_flight = killed.in_flight
    resumed.script.let_through(most)
    resumed.launch("--resume", killed.report, named=named)
    resumed.reach(most)


def kill_ingest(trial: Trial, *, victim: str) -> None:
    """`victim` names the command that dies while it stores the next piece of the run."""
    rig = trial.rig
    command = trial.begin_command(named=victim == "run")
    rig.keep_only(None)
    rig.database.set_trap("result")
    process = command.process
    try:
        trial.release()
        expect("the report", command.has_reported)
        if victim == "run":
            command.exit_code = -signal.SIGKILL
        else:
            _leave_the_journal(command)
            process = rig.deployment.start(victim)
        freeze_when(process, rig.database.is_trapped)
    finally:
        kill(process)
        rig.database.remove_trap()
    if not rig.journals():
        raise Missed("The ingest had ended before the kill.")
    rig.keep_only(trial.resume(command, rig.start_worker))


def _leave_the_journal(command: Command) -> None:
    """On PostgreSQL the command ingests its own run, unless it is told to stop waiting."""
    if command.rig.team:
        command.process.send_signal(signal.SIGTERM)
        command.exit_code = 2
    expect("the command's exit", lambda: command.process.poll() is not None)
