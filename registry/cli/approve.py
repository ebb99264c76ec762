import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from evaluation.casefiles import CaseFileError
from evaluation.common.phrases import counted, listing
from evaluation.comparison.cases import Outcome, name_violations, name_worse_checks
from evaluation.comparison.differences import version_differences
from evaluation.comparison.metrics import held_to_thresholds, threshold_reasons
from evaluation.comparison.results import NOTHING_CHECKED, baseline_fault
from evaluation.comparison.ruling import Policy
from evaluation.comparison.succession import name_found_worse, name_worse
from evaluation.comparison.unguarded import name_unguarded
from evaluation.comparison.verdict import ALL_ZERO_WARNING, decide, scores_zero_everywhere
from evaluation.comparison.with_pairwise import name_losses
from evaluation.gating.shell import command
from evaluation.gating.steps import folder_of, step_to_finish
from evaluation.rendering.application import change_lines
from evaluation.rendering.findings import changes
from evaluation.rendering.text import change_rows, totals_rows
from evaluation.rendering.wrapping import labelled, wrap
from evaluation.reports.answers import answers_if_any, answers_path, find_answers, load_answers
from evaluation.reports.approved import conflict_sides, in_conflict, replace_baseline
from evaluation.reports.calls import calls_path
from evaluation.reports.format import load_report
from evaluation.reports.report import Report, ReportError, git, uncommitted
from evaluation.suites.comparing import comparable
from evaluation.suites.reuse import differs_from_suite
from evaluation.suites.suite import Suite, baseline_path, load_suite
from registry.cli.base import Refused
from registry.cli.options import FILE, warn

FILES_SHOWN = 10


@click.command()
@click.argument("report_paths", metavar="REPORT", type=FILE, nargs=-1, required=True)
@click.option("--suite", "suite_path", type=FILE, help="Put the baseline beside this suite.")
@click.option("--no-answers", is_flag=True, help="Keep the model's answers out of the repository.")
def approve(report_paths: tuple[Path, ...], suite_path: Path | None, no_answers: bool) -> None:
    """Make a report the baseline of its suite."""
    report_path = max(report_paths)
    if len(report_paths) > 1:  # a pattern such as reports/*.json
        newest = command("approve", report_path, *(("--suite", suite_path) if suite_path else ()))
        raise Refused(f"Approve one report, not {len(report_paths)}. The last by name:\n  {newest}")
    report = load_report(report_path)
    if fault := baseline_fault(report.results):
        _, suite = _home(report, report_path, suite_path)
        step = step_to_finish(report, report_path, suite.path if suite else None)
        raise Refused(f"{report_path}\n{fault}, so it cannot be a baseline.\n{step}")
    if report.results.checks_nothing:
        raise Refused(f"{report_path}\ncannot be a baseline. {NOTHING_CHECKED}")
    if new_answers := None if no_answers else find_answers(report_path):
        # Checked before the suite is loaded, so that the two are never in memory together.
        load_answers(report, report_path)
    folder, suite = _home(report, report_path, suite_path)
    target = baseline_path(folder, report.name)
    if report.results.pairwise and not new_answers:
        warn("`pairwise` needs the baseline's answers, so no run against this one has a verdict.")
    elif not (new_answers or no_answers):
        warn("The report has no answers beside it, so this baseline cannot be rescored.")

    merging = in_conflict(target)
    summary = list(_what_changes(target, report, suite))
    withhold = report.experiment.calls_application and not (suite and suite.commit_tool_results)
    replace_baseline(target, report_path, new_answers, withhold=withhold)
    files = target, answers_path(target), calls_path(target)
    touched = [file for file in files if file.exists() or _tracked(file)]

    click.echo("\n".join([f"APPROVED: {target}\n", *summary, ""]))
    if scores_zero_everywhere(report.results):
        warn(ALL_ZERO_WARNING)
    warn(*name_unguarded(report.results))
    if replayed := report.results.replayed:
        warn(
            f"{replayed.calls:,} of its {counted(replayed.out_of, 'model call')} came from the old "
            "baseline, not from today's model. The new baseline has no latency."
        )
    warn(*threshold_reasons(report.results, held_to_thresholds(report.results)))
    if suite:
        _warn_about(suite, report, merging=merging)
    click.echo("Mark the conflict as resolved:" if merging else "Commit it:")
    click.echo(f"  {shlex.join(['git', 'add', *map(str, touched)])}")
    if not merging:
        click.echo(f'  git commit -m "Approve a baseline for {report.name}"')


def _home(report: Report, path: Path, suite_path: Path | None) -> tuple[Path, Suite | None]:
    """The folder that holds `baselines/`, and the suite if it can be found."""
    if suite_path:
        suite = load_suite(suite_path, needs_model=False)
        if suite.name != report.name:
            raise Refused(f"{path} is a report of {report.name}, but the suite is {suite.name}.")
        return suite_path.parent, suite
    if (folder := folder_of(path, "reports")) is None:
        raise Refused(f"{path} is not in a reports/ folder. Say where it belongs with --suite.")
    if report.suite_file:
        with suppress(OSError, CaseFileError):
            return folder, load_suite(folder / report.suite_file, needs_model=False)
    return folder, None


def _what_changes(target: Path, report: Report, suite: Suite | None) -> Iterator[str]:
    old, others, notes = None, list[Report](), ["This is the first baseline."]
    try:
        if sides := conflict_sides(target):
            old, *others = (side.report for side in sides.values())
        elif target.exists():
            old = load_report(target)
    except ReportError:
        notes = ["The old baseline was unreadable, so there is nothing to compare with."]
    yield from (labelled(*row) for row in totals_rows(old.results if old else None, report.results))
    if old:
        yield from (labelled("changed", change) for change in changes(old, report))
        if report.path and calls_path(report.path).exists():
            found = change_lines(old, answers_if_any(report, report.path))
            yield from (labelled(*row) for row in change_rows(found))
        old, report = comparable(old, report, suite)
        comparison = decide(old.results, report.results, Policy()).compared
        cases = comparison.cases
        notes = [
            *name_losses(comparison),
            *name_violations(cases),
            *version_differences(old.results, report.results).reasons,
            *old.results.notes,
            *name_worse_checks(cases),
            *name_worse([side.results for side in (old, *others)], report.results),
            *name_found_worse(report.results),
            *comparison.spending.reasons,
            *listing("now better", [c.name for c in cases if c.standing is Outcome.IMPROVED]),
        ] or ["No case's result changes."]
    yield from (wrap(note, "  ", "    ") for note in notes)


def _warn_about(suite: Suite, report: Report, *, merging: bool) -> None:
    if suite.pending.rubric_version != report.results.rubric_version:
        warn("The suite's cases are not those of this report, so its next run has no verdict.")
    refreshed = report.origin.get("purpose") == "refresh"
    if not refreshed and differs_from_suite(report, suite):
        warn("The suite's prompt or settings are not this report's. Put the report's in the suite.")
    if not (merging or refreshed) and (dirty := uncommitted(suite.files)):
        shown, more = ", ".join(map(str, dirty[:FILES_SHOWN])), len(dirty[FILES_SHOWN:])
        warn(
            f"Uncommitted changes in {shown}{f' and {more:,} more' if more else ''}. Commit them "
            "first: a change and its new baseline belong in separate commits."
        )


def _tracked(path: Path) -> bool:
    return bool(git(path.parent, "ls-files", "--", path.name))
