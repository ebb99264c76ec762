"""Running a suite in this process, with progress, into a report file."""

import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import click

from evaluation.reports.answers import StoredAnswer
from evaluation.reports.report import Report
from evaluation.reports.writing import ReportFile
from evaluation.suites.suite import Suite
from registry.models import EvaluationBatch
from registry.queries import reports
from registry.services import suites
from registry.services.database import migrate, with_retries

PLAIN_LINES = 10


class Executed(NamedTuple):
    report: Report
    answers: list[StoredAnswer]
    path: Path


def execute(suite: Suite, planned: Report, kept: suites.Answers) -> Executed:
    # The report tells of failed runs; the log would only say it again.
    logging.getLogger("registry").setLevel(logging.WARNING)
    logging.getLogger("registry.services.results").setLevel(logging.ERROR)
    migrate()
    with_retries(lambda: suites.check_suite(suite))
    file = ReportFile(suite.path.parent, suite.name)
    file.begin(planned, kept.values())
    batch, lease = with_retries(lambda: suites.open_suite(suite, kept))
    if lease:
        stop = threading.Event()
        with _interruptible(stop), _progress(suite, batch, file.path) as show:
            suites.run_suite(batch, lease, stop=stop, on_answers=file.append, on_progress=show)
            show()
    batch.refresh_from_db()
    answers = list(reports.stored_answers(batch))
    report = reports.report_of(batch, name=suite.name, answers=answers)
    report = replace(report, suite_file=planned.suite_file)
    file.finish(report, answers)
    return Executed(report, answers, file.path)


@contextmanager
def _interruptible(stop: threading.Event) -> Iterator[None]:
    def interrupt(*_: Any) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()
        click.echo(
            "\nStopping once the calls in flight are stored. Ctrl-C again stops now.", err=True
        )

    previous = {n: signal.signal(n, interrupt) for n in (signal.SIGINT, signal.SIGTERM)}
    with suppress(KeyboardInterrupt):
        yield
    for number, handler in previous.items():
        signal.signal(number, handler)


@contextmanager
def _progress(suite: Suite, batch: EvaluationBatch, path: Path) -> Iterator[Callable[[], None]]:
    """A bar on a terminal, and a line for each tenth elsewhere."""
    total, terminal = batch.total_runs, sys.stderr.isatty()
    kept = f", {batch.completed_runs:,} kept" if batch.completed_runs else ""
    click.echo(f"Running {suite.name}: {total:,} runs{kept}.", err=True)
    if not terminal:
        click.echo(f"Writing {path}", err=True)  # what to resume, should the job be killed
    bar = click.progressbar(length=total, file=sys.stderr, show_pos=True, hidden=not terminal)
    shown = 0

    def show() -> None:
        nonlocal shown
        counters = ["passed_runs", "failed_runs", "errored_runs"]
        with_retries(lambda: batch.refresh_from_db(fields=counters))
        done = batch.completed_runs
        bar.update(done - shown)
        if not terminal and done * PLAIN_LINES // total > shown * PLAIN_LINES // total:
            click.echo(f"{done:,} of {total:,} done, {batch.passed_runs:,} passed.", err=True)
        shown = done

    with bar:
        yield show
    click.echo(err=True)
