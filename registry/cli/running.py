"""Running a suite in this process, into a report and a journal."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from threading import Event
from typing import TYPE_CHECKING, Any

import click

from evaluation.engine.engine import EngineOptions
from evaluation.engine.environment import read_environment, stall_seconds
from evaluation.engine.recorder import Recorder
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.writing import ReportFile
from evaluation.suites.plan import Plan
from evaluation.suites.running import Finished, SuiteRun, kept_runs
from providers import Environment
from registry.cli.base import Refused, describe
from registry.cli.progress import Progress
from registry.environment import home
from registry.inbox.embedded import EmbeddedRegistry
from registry.inbox.journal import Journal
from registry.inbox.suites import check_version, start_journal

if TYPE_CHECKING:
    from registry.cli.named_registry import NamedRegistry


def check_suite(plan: Plan, environment: Environment) -> None:
    """Refuses what `run_suite` would, and stores nothing."""
    with closing(_open(environment)) as registry:
        check_version(registry, plan)


def run_suite(plan: Plan, kept: RecordedRuns, stop: Event | None = None) -> Finished:
    """Runs the plan's calls and stores their results. It sets `stop` if a signal comes."""
    environment = read_environment()
    with plan.suite.started(environment.shell) as code:
        options = EngineOptions(environment, stall_seconds(environment), stop or Event(), code=code)
        return _record(plan, kept, options)


def _record(plan: Plan, kept: RecordedRuns, options: EngineOptions) -> Finished:
    with closing(_open(options.environment)) as registry:
        check_version(registry, plan)
        file = ReportFile(plan.suite.path.parent, plan.suite.name)
        try:
            file.write(plan.report, kept)
            journal = start_journal(registry, plan, kept_runs(plan, kept))
        except BaseException:
            file.discard()
            raise
    with closing(journal), closing(file), _stopping_on_signals(options):
        if isinstance(registry, EmbeddedRegistry):
            return _run(plan, kept, file, journal, options)
        with registry.following(journal, file, options.stop):
            return _run(plan, kept, file, journal, options)


def _open(environment: Environment) -> "EmbeddedRegistry | NamedRegistry":
    if not environment.get("EVALREG_DATABASE_URL"):
        return EmbeddedRegistry(home(environment))
    from registry.cli.named_registry import NamedRegistry

    return NamedRegistry()


def _run(
    plan: Plan,
    kept: RecordedRuns,
    file: ReportFile,
    journal: Journal,
    options: EngineOptions,
) -> Finished:
    listeners: list[Recorder] = [journal]
    with ExitStack() as stack:
        may_call = plan.baseline or (len(kept) < plan.total_runs and not plan.experiment.is_manual)
        if plan.needs_judge or may_call:
            progress = Progress(plan, len(kept), file.path)
            listeners.append(stack.enter_context(progress))
        try:
            finished = SuiteRun(plan, kept, file, options, listeners).run()
        except OSError as error:
            journal.end("ERROR", [f"The report could not be written. {describe(error)}"])
            raise
    journal.end(finished.report.results.status, finished.report.failure_reasons)
    if journal.fault:
        raise Refused(f"{describe(journal.fault)}\nThe answers so far are with {file.path}.")
    return finished


@contextmanager
def _stopping_on_signals(options: EngineOptions) -> Iterator[None]:
    """The first signal stops new calls, and the second abandons those in flight."""

    def interrupt(*_: Any) -> None:
        if not options.stop.is_set():
            options.stop.set()
            message = "\nStopping once the calls in flight are stored. Ctrl-C again stops now."
            click.echo(message, err=True)
        elif not options.abandon.is_set():
            options.abandon.set()
        else:
            raise KeyboardInterrupt

    previous = {n: signal.signal(n, interrupt) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
