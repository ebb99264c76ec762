import sys
from pathlib import Path

import click

from evaluation.calibration.labels import read_labels
from evaluation.calibration.of_suite import calibrate_suite
from evaluation.calibration.placing import LeftOut
from evaluation.common import jsontext
from evaluation.common.errors import InvalidInput
from evaluation.common.phrases import counted
from evaluation.engine.engine import EngineOptions
from evaluation.engine.environment import read_environment, stall_seconds
from evaluation.experiments.settings import require_judge
from evaluation.gating.shell import command
from evaluation.rendering.calibration import calibration_json, render_calibration
from evaluation.rendering.findings import Step
from evaluation.reports.format import load_report
from evaluation.reports.report import Report
from evaluation.reports.report_files import latest_candidate
from evaluation.suites.document import suite_error
from evaluation.suites.suite import Suite, load_suite
from registry.cli.base import Refused
from registry.cli.options import FILE


@click.command()
@click.argument("suite_path", metavar="SUITE", type=FILE)
@click.option(
    "--labels",
    "labels_path",
    type=FILE,
    required=True,
    help="Has a caseName, passed and perhaps a rawOutput for each answer.",
)
@click.option("--report", "report_path", type=FILE, help="By default, the suite's latest.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON alone on stdout.")
def calibrate(suite_path: Path, labels_path: Path, report_path: Path | None, as_json: bool) -> None:
    """Measure a suite's judge against labels, and correct a report's pass rate by them.

    The judge is asked only what is new about the labelled answers, and the model under test is
    never called. Exits 3 when the judge could not decide one of them, or decided none.
    """
    suite = _judged_suite(suite_path)
    with labels_path.open("rb") as stream:
        labels = read_labels(stream, filename=str(labels_path))
    report = (
        load_report(report_path) if report_path else latest_candidate(suite.path.parent, suite.name)
    )
    environment = read_environment()
    bar = click.progressbar(
        length=len(labels.numbered), file=sys.stderr, show_pos=True, hidden=not sys.stderr.isatty()
    )
    with suite.started(environment.shell) as code, bar:
        options = EngineOptions(environment, stall_seconds(environment), code=code)
        found, calls, is_older = calibrate_suite(suite, labels, report, options, bar.update)

    notes, path = _notes_on(report, is_older), report and report.path
    if as_json:
        own = {"report": path and str(path), "judgeCalls": calls}
        click.echo(jsontext.dumps(calibration_json(found, notes) | own))
    else:
        click.echo(render_calibration(found, str(path), notes))
        click.echo(f"\nThe judge was asked {counted(calls, 'new question')}.")
        if is_older:
            purpose = "To put all of the report's answers to today's judge:"
            click.echo(str(Step(purpose, command("rescore", path, "--suite", suite_path))))
    if LeftOut.UNDECIDED in found.left_out or not found.today.labelled:
        raise click.exceptions.Exit(3)


def _judged_suite(path: Path) -> Suite:
    suite = load_suite(path, needs_model=False).giving_no_answers()
    if not (judged := [case.name for case in suite.pending.cases if case.judged]):
        raise Refused(f"{path} has no check of type judge, so there is nothing to calibrate.")
    try:
        require_judge(suite.experiment.judge, judged)
    except InvalidInput as error:
        raise suite_error(path, error.fields) from None
    return suite


def _notes_on(report: Report | None, is_older: bool) -> list[str]:
    if report is None:
        return ["The suite has no report yet, so there is no pass rate to correct."]
    notes = []
    if is_older:
        notes.append("The report was scored before today's checks, and its rate is as it was then.")
    if report.results.partial_of or not report.results.finished:
        notes.append("The report answers only part of the suite, and its rates are of that part.")
    return notes
