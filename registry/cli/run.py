import gc
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

import click

from evaluation.casefiles import CaseFileError
from evaluation.comparison.ruling import Policy, Unclaimed
from evaluation.comparison.verdict import decide
from evaluation.engine.environment import read_environment
from evaluation.gating.shell import RunOptions, command
from evaluation.gating.suite_gate import Prepared, prepare
from evaluation.rendering.findings import Findings
from evaluation.rendering.several import Several
from evaluation.reports.format import load_report
from evaluation.reports.report import ReportError
from evaluation.suites.choosing import Filter, suites_in, unclaimed_baselines
from evaluation.suites.document import parse_override
from evaluation.suites.suite import Suite, load_suite
from registry import __version__
from registry.cli.base import Refused, describe
from registry.cli.options import FILE, Destinations, conclude, gate_options, split_options, warn
from registry.cli.running import check_suite, gate_suite

Given = TypeVar("Given")
Made = TypeVar("Made")


@click.command()
@click.argument(
    "paths", metavar="SUITE...", type=click.Path(path_type=Path), nargs=-1, required=True
)
@click.option("--dry-run", is_flag=True, help="Check the suite and the versions; call no model.")
@click.option("--resume", type=FILE, metavar="REPORT", help="Keep that report's answers.")
@click.option("--replay", is_flag=True, help="Answer unchanged model calls from the baseline.")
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
        replay=given["replay"],
        **{name: given[name] for name in names},
    )
    several = len(paths) > 1 or paths[0].is_dir()
    _check_usage(options, several=several)
    gc.set_threshold(100_000)  # a run makes few reference cycles, so collect seldom
    suites, unclaimed = _prepare_all(paths, options, destinations, dry_run=dry_run)
    stop, found = Event(), []
    for prepared in suites:
        name = f"{prepared.plan.suite.name}: " if several else ""
        warn(*(name + warning for warning in prepared.warnings))
    for prepared in suites:
        findings = replace(_run(prepared, stop, dry_run=dry_run), warnings=prepared.warnings)
        if blame and not stop.is_set():
            from registry.cli.blame import with_blame

            findings = with_blame(findings, prepared.plan.suite)
        if push and not dry_run:
            from registry.cli.push import with_link

            findings = with_link(findings, prepared)
        found.append(findings)
    conclude(Several([*found, *unclaimed]) if several else found[0], destinations)


def _check_usage(options: RunOptions, *, several: bool) -> None:
    if options.resume and options.outputs:
        raise click.UsageError("Give --resume or --outputs, not both.")
    if options.replay and (options.outputs or options.no_compare):
        raise click.UsageError("--replay goes with neither --outputs nor --no-compare.")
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
    return gate_suite(plan, prepared.kept, lambda finished: gate.findings(*finished), stop)


def _prepare_all(
    paths: Sequence[Path], options: RunOptions, destinations: Destinations, *, dry_run: bool
) -> tuple[list[Prepared], list[Findings]]:
    """Returns the prepared suites, and a finding for each baseline that none of them claims."""
    overrides = dict(map(parse_override, options.overrides))
    suites = _each(lambda path: load_suite(path, overrides), _suite_paths(paths))
    _refuse_shared_baselines(suites)
    for suite in suites:
        inputs = options.baseline, options.resume, options.outputs, *suite.files
        destinations.check(suite.baseline_path.parent, suite.baseline_path, *inputs)
    folders = [path for path in paths if path.is_dir() and not options.no_compare]
    unclaimed = {path: None for folder in folders for path in unclaimed_baselines(folder, suites)}

    def checked(suite: Suite) -> Prepared:
        prepared = prepare(suite, options, tool_version=__version__, offline=dry_run)
        if len(suites) > 1 and not (dry_run or prepared.refusal):
            check_suite(prepared.plan, environment := read_environment())
            with prepared.plan.suite.started(environment.shell):
                pass
        return prepared

    return _each(checked, _filtered(suites, options)), _each(_unclaimed, unclaimed)


def _suite_paths(paths: Sequence[Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for path in paths:
        if not (inside := suites_in(path) if path.is_dir() else [path]):
            raise Refused(f"{path} holds no suite. To write one:\n  {command('init', path)}")
        found |= {each.parent.resolve() / each.name: each for each in inside}
    return list(found.values())


def _refuse_shared_baselines(suites: Sequence[Suite]) -> None:
    owners: dict[str, Suite] = {}
    for suite in suites:
        # Some file systems fold letter case.
        other = owners.setdefault(str(suite.baseline_path.resolve()).casefold(), suite)
        if other is not suite:
            both = f"{other.path} and {suite.path} are both named {suite.name}"
            raise Refused(f"{both}, so they would share a baseline. Rename one.")


def _filtered(suites: list[Suite], options: RunOptions) -> list[Suite]:
    chosen = options.filter
    if chosen and (unmatched := chosen.unmatched(suites)):
        raise Refused(f"No case matches {', or '.join(unmatched)}.")
    if not (left := [suite for suite in map(chosen.apply, suites) if suite]):
        hint = " No latest report has such a case that failed." if chosen.failed else ""
        raise Refused(f"No case matches {' '.join(map(str, chosen.flags()))}.{hint}")
    return left


def _unclaimed(path: Path) -> Findings:
    baseline = load_report(path)
    ruling = decide(None, baseline.results, Policy(Unclaimed()))
    return Findings(baseline, ruling, paths={"baseline": path})


def _each(make: Callable[[Given], Made], items: Iterable[Given]) -> list[Made]:
    """Calls `make` on each item, and reports all the faults together if any of them fails."""
    made, faults = [], []
    for item in items:
        try:
            made.append(make(item))
        except (CaseFileError, ReportError, OSError) as error:
            faults.append(describe(error))
    if faults:
        raise Refused("\n\n".join(dict.fromkeys(faults)))
    return made
