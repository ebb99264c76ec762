"""`evalreg push` and `run --push`."""

import gzip
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO

import click

from evaluation.cases.attached import distinct_files
from evaluation.common.sequences import chunks
from evaluation.engine.environment import read_environment
from evaluation.gating.shell import command
from evaluation.gating.suite_gate import Prepared
from evaluation.rendering.findings import Findings
from evaluation.reports.format import load_report
from evaluation.suites.plan import Plan
from evaluation.suites.sources import Sources
from evaluation.suites.suite import Suite
from registry.cli.base import Refused, describe
from registry.cli.options import FILE, warn
from registry.cli.remote import Remote, RemoteError
from registry.cli.remote_files import send_files
from registry.inbox import events, pushes
from registry.inbox.events import Event

suite_option = click.option(
    "--suite", "suite_path", type=FILE, help="Has the report's cases, if it is not found."
)
baseline_option = click.option(
    "--baseline", "baseline_path", type=FILE, help="What it was compared with, if it is not found."
)


@click.command()
@click.argument("report_path", metavar="REPORT", type=FILE)
@suite_option
@baseline_option
def push(report_path: Path, suite_path: Path | None, baseline_path: Path | None) -> None:
    """Send a run to the registry at EVALREG_URL, and print its link.

    It needs an editor's token in EVALREG_TOKEN. Sending a run again stores nothing twice.
    """
    try:
        click.echo(_send(report_path, baseline_path, suite_path))
    except RemoteError as error:
        raise Refused(f"{error}\n{_again(report_path, baseline_path, suite_path)}") from None


def with_link(found: Findings, prepared: Prepared) -> Findings:
    """Push the run, or its refusal. A push that fails is a warning, and leaves the verdict."""
    plan, report, baseline = prepared.plan, found.paths.get("report"), found.paths.get("baseline")
    if not (report or prepared.refusal):
        return found
    try:
        if report:
            return replace(found, link=_send(report, baseline, plan.suite))
        refused = _packed(pushes.refusal_events(plan, found.ruling))
        return replace(found, link=_post(Remote(read_environment()), plan, refused))
    except Exception as error:
        warn(f"The run was not pushed. {describe(error)}")
        if report:
            click.echo(f"{_again(report, baseline, plan.suite.path)}\n", err=True)
        return replace(found, warnings=[*found.warnings, "The run was not pushed. See the log."])


def _send(report_path: Path, baseline_path: Path | None, suite: Suite | Path | None) -> str:
    remote = Remote(read_environment())
    sources = Sources(load_report(report_path), suite)
    body = _packed(chain(pushes.run_events(sources), baseline_events(sources, baseline_path)))
    return _post(remote, sources.plan(), body)


def _post(remote: Remote, plan: Plan, body: bytes) -> str:
    """Returns the run's link, and prints the registry's warnings."""
    send_files(remote, distinct_files(entry.case for entry in plan.suite.entries()))
    headers = {"Content-Type": pushes.MEDIA_TYPE, "Content-Encoding": "gzip"}
    reply = remote.json(pushes.PATH, body, headers)
    # The link goes into a terminal and a Markdown summary.
    if not isinstance(reply, dict) or not re.fullmatch(r"/[\w/?=&-]*", str(reply.get("page"))):
        raise remote.no_registry()
    warn(*map(str, reply.get("warnings") or ()))
    return remote.link(reply["page"])


def _again(report_path: Path, baseline_path: Path | None, suite_path: Path | None) -> str:
    named = ["--suite", suite_path] if suite_path else []
    if baseline_path:
        named += ["--baseline", baseline_path]
    return f"To try again, which stores nothing twice:\n  {command('push', report_path, *named)}"


def write_events(stream: IO[bytes] | gzip.GzipFile, written: Iterator[Event]) -> None:
    for chunk in chunks(written, 100):
        stream.write(events.encode(chunk))


def baseline_events(sources: Sources, given: Path | None) -> Iterator[Event]:
    baseline = sources.baseline(given)
    if baseline is None and sources.report.origin.get("baseline"):
        warn("The baseline that this run was compared with was not found. Add it with --baseline.")
    yield from pushes.snapshot_events(baseline)


def _packed(written: Iterator[Event]) -> bytes:
    body = io.BytesIO()
    with gzip.GzipFile(fileobj=body, mode="wb", compresslevel=6) as packed:
        write_events(packed, written)
    if body.tell() > pushes.BODY_LIMIT_MB * 2**20:
        raise Refused(f"Packed, the run is over the limit of {pushes.BODY_LIMIT_MB} MB.")
    return body.getvalue()
