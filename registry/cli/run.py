import gc
import os
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

import click

from evaluation.engine.environment import read_environment
from evaluation.gating.shell import RunOptions
from evaluation.gating.suite_gate import Prepared
from evaluation.rendering.findings import Findings
from evaluation.rendering.several import Several
from evaluation.suites.filters import Filter
from registry.cli.options import FILE, gate_options, split_options
from registry.cli.output import conclude, warn
from registry.cli.running import check_suite, run_suite
from registry.cli.suites import prepare_all


@click.command()
@click.argument(
    "paths", metavar="SUITE...", type=click.Path(path_type=Path), nargs=-1, required=True
)
@click.option("--dry-run", is_flag=True, help="Check the suite and the versions; call no model.")
@click.option("--resume", type=FILE, metavar="REPORT", help="Keep that report's answers.")
@click.option("--outputs", type=FILE, help="Score answers that were produced elsewhere.")
@click.option("--baseline", type=FILE, help="Compare with this file.")
@click.option(
    "--require-baseline/--no-require-baseline",
    default=lambda: os.environ.get("CI", "").strip().lower() not in ("", "0", "false"),
    help="Treat a missing baseline as no verdict. The default when CI is set.",
)
@click.option("--no-compare", is_flag=True, help="Only write a report.")
@click.option("--only", multiple=True, metavar="PATTERN", help="Run the cases with such a name.")
@click.option("--tag", "tags", multiple=True, help="Run the cases with this tag.")
@click.option("--failed", is_flag=True, help="Run the cases that failed in the latest run.")
@click.option("--limit", type=click.IntRange(min=1), help="Run only the first so many cases.")
@click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a key.")
@click.option("--blame", is_flag=True, help="After a regression, find the change to blame.")
@click.option("--push", is_flag=True, help="Send the run to the registry at EVALREG_URL.")
@gate_options
def run(paths: tuple[Path, ...], dry_run: bool, blame: bool, push: bool, **given: Any) -> None:
    """Run suites, or folders of them, and compare each with its baseline.

    Exits 0 when all hold, 1 when one regressed, 2 for a bad file and 3 for no verdict.
    """
    gating, destinations = split_options(given)
    destinations.empty_earlier_results()
    names = ("resume", "outputs", "baseline", "require_baseline", "no_compare", "overrides")
    options = RunOptions(
        gating,
        filter=Filter(given["only"], given["tags"], given["failed"], given["limit"]),
        **{name: given[name] for name in names},
    )
    several = len(paths) > 1 or paths[0].is_dir()
    _check_usage(options, several=several)
    gc.set_threshold(100_000)  # a run makes few reference cycles, so collect seldom
    suites, unclaimed = prepare_all(paths, options, destinations, dry_run=dry_run)
    stop, found = Event(), []
    for prepared in suites:
        name = f"{prepared.plan.suite.name}: " if several else ""
        warn(*(name + warning for warning in prepared.warnings))
    for prepared in suites:
        findings = replace(_run(prepared, stop, dry_run=dry_run), warnings=prepared.warnings)
        if blame and not stop.is_set():
            from registry.cli.blame import with_blame

            findings = with_blame(findings, prepared.plan.suite)
        if push:
            from registry.cli.push import with_link

            findings = with_link(findings, prepared.plan.suite)
        found.append(findings)
    conclude(Several([*found, *unclaimed]) if several else found[0], destinations)


def _check_usage(options: RunOptions, *, several: bool) -> None:
    if options.resume and options.outputs:
        raise click.UsageError("Give --resume or --outputs, not both.")
    if options.no_compare and options.baseline:
        raise click.UsageError("Give --no-compare or --baseline, not both.")
    source = click.get_current_context().get_parameter_source("require_baseline")
    typed = options.require_baseline and source is click.core.ParameterSource.COMMANDLINE
    if options.no_compare and typed:
        raise click.UsageError("Give --no-compare or --require-baseline, not both.")
    if several and (options.resume or options.outputs or options.baseline):
        raise click.UsageError("--resume, --outputs and --baseline go with one suite's file.")


def _run(prepared: Prepared, stop: Event, *, dry_run: bool) -> Findings:
    plan, gate = prepared.plan, prepared.gate
    if prepared.refusal or dry_run:
        environment = read_environment()
        check_suite(plan, environment)
        return prepared.refusal or gate.dry_run(plan.report, plan.setup_faults(environment))
    if stop.is_set():
        return gate.stopped(plan.report)
    return gate.findings(*run_suite(plan, prepared.kept, stop))
