"""Checking every suite that `run` was given, before any of them makes a call."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from evaluation.casefiles import CaseFileError
from evaluation.comparison.ruling import Policy, Unclaimed
from evaluation.comparison.verdict import decide
from evaluation.engine.environment import read_environment
from evaluation.gating.shell import RunOptions, command
from evaluation.gating.suite_gate import Prepared, prepare
from evaluation.rendering.findings import Findings
from evaluation.reports.format import load_report
from evaluation.reports.report import ReportError
from evaluation.suites.document import parse_override
from evaluation.suites.folders import suites_in, unclaimed_baselines
from evaluation.suites.suite import Suite, load_suite
from registry import __version__
from registry.cli.base import Refused, describe
from registry.cli.options import Destinations
from registry.cli.running import check_suite

Given = TypeVar("Given")
Made = TypeVar("Made")


def prepare_all(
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
    """Refuses with every file's fault, so that one round mends them all."""
    made, faults = [], []
    for item in items:
        try:
            made.append(make(item))
        except (CaseFileError, ReportError, OSError) as error:
            faults.append(describe(error))
    if faults:
        raise Refused("\n\n".join(dict.fromkeys(faults)))
    return made
