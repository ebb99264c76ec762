"""Running a suite in this process, into a report and a journal."""

import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Self

import click

from evaluation.comparison.ruling import Ruling
from evaluation.engine.engine import EngineOptions
from evaluation.engine.environment import read_environment, stall_seconds
from evaluation.engine.run import NullRecorder, Recorder, Scored
from evaluation.rendering.findings import Findings
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report_files import ReportFile
from evaluation.reports.verdict_line import note_verdict
from evaluation.suites.plan import Plan
from evaluation.suites.running import Finished, SuiteRun, kept_runs
from providers import Environment
from registry.cli.base import Refused, describe
from registry.environment import home
from registry.inbox.embedded import EmbeddedRegistry
from registry.inbox.journal import Journal
from registry.inbox.suites import check_version, start_journal

if TYPE_CHECKING:
    from registry.cli.named_registry import NamedRegistry

PLAIN_LINES = 10
Rule = Callable[[Finished], Ruling | None]


def check_suite(plan: Plan, environment: Environment) -> None:
    """Refuses a prompt whose version is stored with other text, as `run_suite` would."""
    with closing(_open(environment)) as registry:
        check_version(registry, plan)


def gate_suite(
    plan: Plan, kept: RecordedRuns, find: Callable[[Finished], Findings], stop: Event | None = None
) -> Findings:
    """Does as `run_suite` does, and tells the registry the verdict, since it lacks the baseline."""
    found: list[Findings] = []

    def rule(finished: Finished) -> Ruling:
        found.append(find(finished))
        return found[0].ruling

    run_suite(plan, kept, stop, rule)
    return found[0]


def run_suite(
    plan: Plan, kept: RecordedRuns, stop: Event | None = None, rule: Rule = lambda _: None
) -> Finished:
    """Runs the plan's calls and stores their results. It sets `stop` if a signal comes."""
    environment = read_environment()
    with plan.suite.started(plan.variables(environment)) as code:
        options = EngineOptions(environment, stall_seconds(environment), stop or Event(), code=code)
        return _record(plan, kept, options, rule)


def _record(plan: Plan, kept: RecordedRuns, options: EngineOptions, rule: Rule) -> Finished:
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
            return _run(plan, kept, file, journal, options, rule)
        with registry.following(journal, file, options.stop):
            return _run(plan, kept, file, journal, options, rule)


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
    rule: Rule,
) -> Finished:
    listeners: list[Recorder] = [journal]
    with ExitStack() as stack:
        may_call = plan.baseline or (len(kept) < plan.total_runs and not plan.experiment.is_manual)
        if plan.needs_judge or may_call:
            progress = _Progress(plan, len(kept), file.path)
            listeners.append(stack.enter_context(progress))
        try:
            finished = SuiteRun(plan, kept, file, options, listeners).run()
        except OSError as error:
            journal.end("ERROR", [f"The report could not be written. {describe(error)}"])
            raise
    ruling = None
    try:
        if ruling := rule(finished):
            note_verdict(finished.path, ruling)
    finally:
        journal.end(finished.report.results.status, finished.report.failure_reasons, ruling)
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


class _Progress(NullRecorder):
    """A recorder that only counts results."""

    def __init__(self, plan: Plan, kept: int, report_path: Path) -> None:
        name, total, self._repeats = plan.suite.name, plan.total_runs, plan.experiment.repeats
        self._asked_again, self._pairwise = 0, plan.experiment.pairwise
        self._total, self._done, self._passed = total, 0, 0
        self._terminal = sys.stderr.isatty()
        size = "1 run" if total == 1 else f"{total:,} runs"
        if plan.baseline:
            size += ", and more while in doubt"
        click.echo(f"Running {name}: {size}{f', {kept:,} kept' if kept else ''}.", err=True)
        if not self._terminal:
            click.echo(f"Writing {report_path}", err=True)  # what to resume if the job is killed
        self._bar = click.progressbar(
            length=total, file=sys.stderr, show_pos=True, hidden=not self._terminal
        )

    def __enter__(self) -> Self:
        self._bar.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._bar.__exit__(None, None, None)
        click.echo(err=True)

    def record_results(self, scored: Sequence[Scored]) -> None:
        self._note_later(sum(run.repeat >= self._repeats for run, _ in scored))
        scored = [each for each in scored if each.run.repeat < self._repeats]
        shown = self._done * PLAIN_LINES // self._total
        self._done += len(scored)
        self._passed += sum(result.passed for _, result in scored)
        self._bar.update(len(scored))
        if not self._terminal and self._done * PLAIN_LINES // self._total > shown:
            passed = "" if self._pairwise else f", {self._passed:,} passed"
            click.echo(f"{self._done:,} of {self._total:,} done{passed}.", err=True)

    def _note_later(self, runs: int) -> None:
        """Counts the runs that a stopping rule adds. Their total is unknown, so they get no bar."""
        before, self._asked_again = self._asked_again, self._asked_again + runs
        if self._terminal and runs:
            self._bar.label = f"Asked again: {self._asked_again:,}"
            self._bar.render_progress()
        elif runs and (not before or before // self._total < self._asked_again // self._total):
            click.echo(f"Asking again: {self._asked_again:,} so far.", err=True)
