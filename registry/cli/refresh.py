import gc
from functools import partial
from pathlib import Path
from typing import Any

import click

from evaluation.gating.refreshing import (
    RefreshOptions,
    prepare_refresh,
    refresh_findings,
    refresh_text,
)
from evaluation.reports.approved import OURS, THEIRS
from evaluation.suites.document import parse_override
from evaluation.suites.suite import load_suite
from registry import __version__
from registry.cli.options import FILE
from registry.cli.running import gate_suite


@click.command()
@click.argument("suite_path", metavar="SUITE", type=FILE)
@click.option("--baseline", type=FILE, help="In place of the suite's baseline.")
@click.option("--ours", "side", flag_value=OURS, help="In a merge, take this branch's prompt.")
@click.option("--theirs", "side", flag_value=THEIRS, help="In a merge, take the other's prompt.")
@click.option("--outputs", type=FILE, help="New cases' answers, if they are produced elsewhere.")
@click.option("--resume", type=FILE, metavar="REPORT", help="Keep that refresh's answers too.")
@click.option("--afresh", is_flag=True, help="Ask every case again, as after the model changed.")
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a key.")
def refresh(suite_path: Path, **given: Any) -> None:
    """Write a report of today's cases under the baseline's prompt and settings, to approve.

    The model is called only for new inputs. Exits 3 when an answer is missing, and 1 when a
    case that had to be asked again does worse.
    """
    gc.set_threshold(100_000)
    options = RefreshOptions(**given)
    today = load_suite(suite_path, dict(map(parse_override, options.overrides)), needs_model=False)
    prepared = prepare_refresh(today, options, tool_version=__version__)
    found = gate_suite(prepared.plan, prepared.kept, partial(refresh_findings, prepared))
    click.echo(refresh_text(found), nl=False)
    raise click.exceptions.Exit(found.ruling.exit_code)
