import gc
from pathlib import Path

import click

from evaluation.casefiles import CaseFileError
from evaluation.common.phrases import counted, listing
from evaluation.comparison.gate import Verdict
from evaluation.comparison.results import run_fault
from evaluation.engine.environment import read_environment
from evaluation.gating.shell import command
from evaluation.rendering.findings import EXIT_CODES, Findings, Step, changes
from evaluation.rendering.text import error_blocks, steps_text, totals_rows
from evaluation.rendering.wrapping import labelled, wrap
from evaluation.reports.answers import load_answers
from evaluation.reports.format import load_report
from evaluation.reports.merging import OURS, THEIRS, Approved, conflict_sides, load_approved
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import DETECTED_VERSION, Report
from evaluation.suites.outputs import load_outputs
from evaluation.suites.plan import Plan, plan_suite
from evaluation.suites.refreshing import (
    approved_answers,
    case_changes,
    keep_recent_answers,
    lacking,
    under_baseline,
)
from evaluation.suites.reuse import asks_alike, keep_answers
from evaluation.suites.running import Finished
from evaluation.suites.suite import Suite, load_suite
from providers import PYTHON
from registry import __version__
from registry.cli.base import Refused
from registry.cli.options import FILE
from registry.cli.running import run_suite


@click.command()
@click.argument("suite_path", metavar="SUITE", type=FILE)
@click.option("--baseline", "baseline_path", type=FILE, help="In place of the suite's baseline.")
@click.option("--ours", "side", flag_value=OURS, help="In a merge, take this branch's prompt.")
@click.option("--theirs", "side", flag_value=THEIRS, help="In a merge, take the other's prompt.")
@click.option("--outputs", type=FILE, help="New cases' answers, if they are produced elsewhere.")
@click.option("--resume", type=FILE, metavar="REPORT", help="Keep that refresh's answers too.")
@click.option("--afresh", is_flag=True, help="Ask every case again, as after the model changed.")
def refresh(
    suite_path: Path,
    baseline_path: Path | None,
    side: str | None,
    outputs: Path | None,
    resume: Path | None,
    afresh: bool,
) -> None:
    """Write a report of today's cases under the baseline's prompt and settings, to approve.

    The model is called only for new inputs. Exits 3 when an answer is missing.
    """
    gc.set_threshold(100_000)
    today = load_suite(suite_path)
    chosen = [*("--baseline", baseline_path) * bool(baseline_path), *[f"--{side}"] * bool(side)]
    again = command("refresh", suite_path, *chosen)
    sides = _sides(today, baseline_path or today.baseline_path, side, again)
    baseline = sides[0].report
    plan = _plan(today, baseline)
    kept = RecordedRuns() if afresh else approved_answers(plan, sides)
    approved, new = len(kept), lacking(plan, kept)
    if resume:
        keep_answers(plan, kept, load_answers(load_report(resume), resume))
    elif not afresh:
        keep_recent_answers(plan, kept, baseline)
    if outputs:
        _add_outputs(plan, kept, outputs)
    if missing := lacking(plan, kept):
        _check_callable(plan, missing, again)
        if not afresh:
            _check_version(plan, baseline, again)
    reports = [each.report for each in sides]
    del sides

    finished = run_suite(plan, kept)
    notes = [*case_changes([each.results for each in reports], finished.report.results)]
    notes = [*["It draws on both sides of the merge."] * (len(reports) > 1), *notes]
    if plan.experiment.calls_application or plan.experiment.is_manual:
        notes += listing("answered by today's application, and so not gated", new)
    if not (plan.experiment.is_manual or asks_alike(plan.report, _planned(today))):
        notes.append(
            "The suite's prompt or settings differ. After the approval, run it to gate them."
        )
    asked = len(finished.runs) - len(kept)
    counts = f"{counted(len(kept), 'answer')} kept, {asked:,} asked for"
    if len(kept) > approved and not outputs:
        notes.append(f"{len(kept) - approved:,} of the kept answers are from earlier reports.")
    flags = " --afresh" * afresh
    _conclude(baseline, finished, counts, notes or ["No case changed."], again + flags, outputs)


def _sides(today: Suite, path: Path, side: str | None, again: str) -> list[Approved]:
    """The one whose prompt and settings are taken comes first."""
    if not (sides := conflict_sides(path)):
        if side:
            raise Refused(f"--{side} goes with a merge conflict, and {path} has none.")
        if not path.exists():
            raise Refused(f"{path} does not exist. To make one:\n  {command('run', today.path)}")
        return [load_approved(path)]
    first, *others = sorted(sides, key=lambda name: name != side)
    if not side and others and not asks_alike(sides[OURS].report, sides[THEIRS].report):
        found = "; ".join(changes(sides[OURS].report, sides[THEIRS].report))
        planned = _planned(today)
        steps = [
            Step(
                f"To take {name}{', as the suite has now' * asks_alike(each.report, planned)}:",
                f"{again} --{name}",
            )
            for name, each in sides.items()
        ]
        differ = f"The two sides of {path} differ in their prompt or settings: {found}."
        raise Refused(f"{wrap(differ)}\n{steps_text(steps)}")
    return [sides[name] for name in (first, *others)]


def _planned(today: Suite) -> Report:
    return plan_suite(today, tool_version=__version__).report


def _plan(today: Suite, baseline: Report) -> Plan:
    _planned(today)  # so that a fault of the suite's own is not put down to the baseline
    try:
        return plan_suite(under_baseline(today, baseline), tool_version=__version__).for_purpose(
            "refresh"
        )
    except CaseFileError as error:
        faults = " ".join(problem.message for problem in error.problems)
        advice = (
            f"Today's cases cannot be asked under the baseline's prompt and settings. {faults} "
            "To gate the new prompt, keep the inputs that the old one needs until it is approved."
        )
        raise Refused(wrap(advice)) from None


def _add_outputs(plan: Plan, kept: RecordedRuns, path: Path) -> None:
    """A file may answer every case. Those that the baseline answered keep its answer."""
    if not plan.experiment.is_manual:
        raise Refused("--outputs goes with a baseline that was made from --outputs.")
    for run in load_outputs(path, plan.suite):
        if run.repeat not in {each.repeat for each in kept.of_case(run.case_name)}:
            kept.add(run)


def _check_callable(plan: Plan, missing: list[str], again: str) -> None:
    code, unanswered = plan.suite.code, listing("with no answer", missing)[0]
    if plan.experiment.is_manual:
        purpose = f"{unanswered} The baseline's were produced elsewhere. Give these too:"
        raise Refused(steps_text([Step(purpose, f"{again} --outputs FILE")]))
    if plan.experiment.provider == PYTHON and not (code and code.function):
        raise Refused(
            wrap(f"{unanswered} The baseline's came from a function, and the suite has none.")
        )


def _check_version(plan: Plan, baseline: Report, again: str) -> None:
    was = baseline.results.model_versions or baseline.model.get(DETECTED_VERSION, "").split()
    now = plan.model_versions(read_environment()) if was else []
    if now and list(was) != now:
        purpose = (
            f"The model's version has moved ({was[0]} -> {now[0]}), and a baseline cannot mix two. "
            "No model was called. To ask every case again under the baseline's prompt, and see "
            "what the new version changes:"
        )
        raise Refused(steps_text([Step(purpose, f"{again} --afresh")]))


def _conclude(
    baseline: Report,
    finished: Finished,
    counts: str,
    notes: list[str],
    again: str,
    outputs: Path | None,
) -> None:
    report, runs, path = finished
    headline = f"REFRESHED: {counted(len(report.results.cases), 'case')}; {counts}."
    step = Step("To make this report the baseline:", command("approve", path))
    if fault := run_fault(report.results):
        headline = f"NO VERDICT: the refreshed report {fault}."
        source = ("--outputs", outputs) if outputs else ("--resume", path)
        step = Step("Fix the cause, then:", again + command(*source).removeprefix("evalreg"))
    figures = [labelled(*row) for row in totals_rows(baseline, report)[:2]]
    blocks = [
        headline,
        "\n".join(wrap(note, "  ", "    ") for note in (*report.failure_reasons, *notes)),
        "\n".join(figures),
        *error_blocks(Findings(report, None, "", runs=runs)),
        f"Report:   {path}",
        steps_text([step]),
    ]
    click.echo("\n\n".join(blocks))
    if fault:
        raise click.exceptions.Exit(EXIT_CODES[Verdict.NO_VERDICT])
