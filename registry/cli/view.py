import tempfile
import threading
import time
from pathlib import Path

import click

from evaluation.reports.format import load_report
from evaluation.reports.report import run_id
from evaluation.reports.report_files import latest_report
from evaluation.suites.sources import Sources
from evaluation.suites.suite import load_suite
from registry.cli.base import Refused, open_registry
from registry.cli.options import FILE, warn
from registry.cli.push import baseline_events, baseline_option, suite_option, write_events
from registry.cli.serve import serve
from registry.inbox.folder import Inbox
from registry.inbox.pushes import run_events


@click.command()
@click.argument("report_path", metavar="[REPORT]", type=FILE, required=False)
@suite_option
@baseline_option
@click.option("--port", default=0, type=click.IntRange(0, 65535), help="By default, a free one.")
@click.option("--no-browser", is_flag=True, help="Only print the link.")
def view(
    report_path: Path | None,
    suite_path: Path | None,
    baseline_path: Path | None,
    port: int,
    no_browser: bool,
) -> None:
    """Open a run's comparison in the browser. By default, the latest run under this folder.

    If no server is running on this home's registry, it starts one until Ctrl-C.
    """
    page = _page(
        Sources(load_report(report_path or _latest(suite_path)), suite_path), baseline_path
    )
    from registry.services.ingest.inbox import current_inbox

    inbox = current_inbox()
    if inbox.server_address():
        _show(inbox, page, no_browser)
    else:
        threading.Thread(target=_show, args=(inbox, page, no_browser), daemon=True).start()
        click.get_current_context().invoke(serve, port=port)


def _latest(suite_path: Path | None) -> Path:
    if suite_path:
        suites = {(suite_path.parent, load_suite(suite_path, needs_model=False).name)}
    else:
        files = (file for up in ("", "*/", "*/*/") for file in Path().glob(f"{up}reports/*Z.json"))
        suites = {(file.parent.parent, file.stem.rpartition("-")[0]) for file in files}
    found = [report for suite in sorted(suites) if (report := latest_report(*suite))]
    if not found:
        raise Refused("No report was found here. Name one, or make one with `evalreg run SUITE`.")
    latest = max(found, key=lambda path: path.stem.rpartition("-")[2])
    click.echo(f"{'Report:':12}{latest}")
    return latest


def _page(sources: Sources, baseline_path: Path | None) -> str:
    """Stores the run and its baseline, as far as the registry lacks them."""
    open_registry()
    from registry.queries.repositories import batches_of_run, has_all_of, page_of_run
    from registry.services.attachments import store_files
    from registry.services.ingest.pushes import attach_snapshot, receive_push

    report = sources.report
    batch = batches_of_run(run_id(report)).last()
    with (
        tempfile.TemporaryDirectory() as folder,
        (path := Path(folder, "events")).open("w+b") as body,
    ):
        if not (batch and has_all_of(batch, report.results.totals.completed_runs)):
            write_events(body, run_events(sources))
            write_events(body, baseline_events(sources, baseline_path))
            body.seek(0)
            store_files(sources.plan().suite.listed.files.named.values())
            pushed = receive_push(body=body, sender=None)
            warn(*pushed.warnings)
            batch = pushed.batch
        elif baseline_path or not batch.snapshot_id:  # the suite may have changed since
            write_events(body, baseline_events(sources, baseline_path))
            body.flush()
            warn(*attach_snapshot(batch, path))
    return page_of_run(batch)


def _show(inbox: Inbox, page: str, no_browser: bool) -> None:
    import webbrowser

    while not (address := inbox.server_address()):
        time.sleep(0.05)
    click.echo(f"{'Run:':12}{address}{page}")
    if not no_browser:
        webbrowser.open(address + page)
