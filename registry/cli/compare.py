from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from evaluation.casefiles import CaseFileError
from evaluation.comparison.differences import is_older
from evaluation.comparison.gate import Verdict
from evaluation.comparison.results import run_fault
from evaluation.gating.shell import command, set_flags
from evaluation.gating.steps import (
    differences,
    folder_of,
    step_to_be_strict,
    step_to_finish,
    step_to_rescore,
    steps_for_differences,
)
from evaluation.rendering.explain import explain
from evaluation.rendering.findings import Step
from evaluation.reports.answers import answers_path, load_answers
from evaluation.reports.baselines import load_baseline
from evaluation.reports.format import load_report
from evaluation.reports.origin import overrides_of
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import Report, ReportError
from evaluation.suites.comparing import comparable
from evaluation.suites.warnings import baseline_warnings
from registry.cli.options import FILE, gate_options, split_options
from registry.cli.output import conclude, warn


@click.command()
@click.argument("baseline_path", metavar="BASELINE", type=FILE)
@click.argument("report_path", metavar="CANDIDATE", type=FILE)
@gate_options
def compare(baseline_path: Path, report_path: Path, **given: Any) -> None:
    """Compare two report files. Needs no database.

    Exits 0 when the candidate holds, 1 when it regressed, 2 for a bad file and 3 for no verdict.
    """
    options, destinations = split_options(given)
    destinations.empty_earlier_results()
    destinations.check(baseline_path, report_path)
    baseline, candidate = comparable(load_baseline(baseline_path), load_report(report_path))
    warnings = baseline_warnings(baseline, candidate)
    warn(*warnings)
    findings = explain(baseline, candidate, _evidence(candidate, report_path), **options.comparing)

    home = folder_of(report_path, "reports")
    folder = home or folder_of(baseline_path, "baselines")
    suite = folder / candidate.suite_file if folder and candidate.suite_file else Path("SUITE")
    found = differences(baseline, candidate)
    if run_fault(candidate.results):
        steps = [step_to_finish(candidate, report_path, suite)]
    elif found.ruleset_differs and is_older(candidate.results.ruleset_version):
        steps = [step_to_rescore(report_path, suite, "candidate")]
    elif found and not (found.only_added and options.allow_new_cases):
        again = command("compare", baseline_path, report_path, *options.flags())
        elsewhere = ("--baseline", baseline_path) * (not folder_of(baseline_path, "baselines"))
        refresh = command("refresh", suite, *elsewhere, *set_flags(overrides_of(candidate)))
        steps = steps_for_differences(baseline, candidate, refresh, again=again)
    elif (
        not all(threshold.met for threshold in findings.thresholds)
        or candidate.results.partial_of
        or candidate.results.stopping_rule
    ):
        steps = []
    elif findings.verdict is Verdict.REGRESSED:
        approve = command("approve", report_path, *(() if home else ("--suite", suite)))
        steps = [Step("If this change is intended, approve it:", approve)]
    elif candidate.results.checks_nothing:
        steps = []
    else:
        steps = [step_to_be_strict(baseline_path, report_path, options)]
    paths = {"baseline": baseline_path, "report": report_path}
    steps = steps if findings.exit_code else []
    conclude(replace(findings, paths=paths, steps=steps, warnings=warnings), destinations)


def _evidence(report: Report, path: Path) -> RecordedRuns:
    """A report has all that its verdict needs, so a bad file only costs the details."""
    try:
        return load_answers(report, path) if answers_path(path).exists() else RecordedRuns()
    except (ReportError, CaseFileError) as error:
        click.echo(f"Warning: {error}", err=True)
        return RecordedRuns()
