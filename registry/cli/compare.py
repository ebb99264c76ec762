from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from evaluation.answers import StoredAnswer, answers_path, load_answers
from evaluation.casefiles import CaseFileError
from evaluation.comparison import Verdict
from evaluation.rendering.findings import Step
from evaluation.reports import Report, ReportError, baseline_fault, load_baseline, load_report
from registry.cli.gate import FILE, GateOptions, command, conclude, gate_options, judge
from registry.cli.steps import steps_for_differences


@click.command()
@click.argument("baseline_path", metavar="BASELINE", type=FILE)
@click.argument("report_path", metavar="CANDIDATE", type=FILE)
@gate_options
def compare(baseline_path: Path, report_path: Path, **given: Any) -> None:
    """Compare two report files. Needs no database.

    Exits 0 when the candidate holds, 1 when it regressed, 2 for a bad file and 3 for no verdict.
    """
    options = GateOptions(**given)
    options.check_destinations(baseline_path, report_path)
    baseline, candidate = load_baseline(baseline_path), load_report(report_path)
    findings = judge(baseline, candidate, _evidence(candidate, report_path), options)

    suite = report_path.parent.parent / (candidate.suite_file or "SUITE")
    steps = steps_for_differences(baseline, candidate, baseline_path, suite)
    if baseline_fault(candidate.results):
        resume = command("run", suite, "--resume", report_path)
        steps = [Step("To finish the run, keeping its answers:", resume)]
    elif findings.verdict is Verdict.REGRESSED and not steps:
        steps = [Step("If this change is intended, approve it:", command("approve", report_path))]
    paths = {"baseline": baseline_path, "report": report_path}
    conclude(replace(findings, paths=paths, steps=steps if findings.exit_code else []), options)


def _evidence(report: Report, path: Path) -> list[StoredAnswer]:
    """The verdict never depends on the answers, so a bad file only costs the details."""
    try:
        return load_answers(report, path) if answers_path(path).exists() else []
    except (ReportError, CaseFileError) as error:
        click.echo(f"Warning: {error}", err=True)
        return []
