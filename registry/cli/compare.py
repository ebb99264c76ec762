from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from evaluation.casefiles import CaseFileError
from evaluation.comparison.ruling import Policy
from evaluation.comparison.verdict import decide
from evaluation.gating.steps import spell_after_comparing
from evaluation.rendering.findings import Findings
from evaluation.reports.answers import answers_if_any
from evaluation.reports.approved import load_baseline
from evaluation.reports.format import load_report
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import Report, ReportError
from evaluation.suites.comparing import comparable
from evaluation.suites.warnings import baseline_warnings
from registry.cli.options import FILE, conclude, gate_options, split_options, warn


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
    runs = _evidence(candidate, report_path)
    policy = Policy(**options.comparing, stop_reasons=candidate.failure_reasons)
    ruling = decide(baseline.results, candidate.results, policy)
    steps = [
        spell_after_comparing(step, candidate, report_path, baseline_path, options)
        for step in ruling.steps
    ]
    paths = {"baseline": baseline_path, "report": report_path}
    found = Findings(candidate, ruling, baseline, runs, paths, steps, warnings)
    if ruling.compared.pairwise:
        found = replace(found, baseline_runs=_evidence(baseline, baseline_path))
    conclude(found, destinations)


def _evidence(report: Report, path: Path) -> RecordedRuns:
    """A report has all that its verdict needs, so a bad file only costs the details."""
    try:
        return answers_if_any(report, path)
    except (ReportError, CaseFileError) as error:
        click.echo(f"Warning: {error}", err=True)
        return RecordedRuns()
