from dataclasses import replace
from pathlib import Path

import click

from evaluation.common.phrases import listing
from evaluation.comparison.pairwise import find
from evaluation.comparison.results import ERROR, baseline_fault
from evaluation.comparison.ruling import Action, Policy, Rescored
from evaluation.comparison.succession import REGRESSED_KEY
from evaluation.comparison.verdict import decide
from evaluation.gating.shell import command
from evaluation.gating.steps import spelt, step_to_finish
from evaluation.planner import LEAVE_OUT, REFUSE, RESCORE
from evaluation.rendering.findings import Findings, Step
from evaluation.rendering.text import error_blocks, totals_rows
from evaluation.rendering.wrapping import labelled, wrap
from evaluation.reports.approved import load_baseline
from evaluation.reports.format import load_report
from evaluation.reports.report import Report, overrides_of
from evaluation.suites.comparing import comparable
from evaluation.suites.document import without_keys
from evaluation.suites.plan import Plan, plan_suite
from evaluation.suites.reuse import ReportAnswers, Reuse, reuse_answers
from evaluation.suites.rivals import rivals_in
from evaluation.suites.suite import Suite, load_suite
from registry import __version__
from registry.cli.base import Refused
from registry.cli.options import FILE
from registry.cli.running import run_suite

# These come from the suite, whatever the report was run with.
_TODAYS_KEYS = (
    "name",
    "workflow",
    "cases",
    "columns",
    "sheet",
    "checks",
    "thresholds",
    "judge",
    "userModel",
    "pairwise",
)
# These keys of a report's origin describe its answers, and so go with them.
_LASTING = ("purpose", "target", REGRESSED_KEY)


@click.command()
@click.argument("report_path", metavar="REPORT", type=FILE)
@click.option("--suite", "suite_path", type=FILE, required=True, help="Has today's checks.")
def rescore(report_path: Path, suite_path: Path) -> None:
    """Score a report's answers under today's checks, into a new report.

    The model under test is never called. The new report keeps the old one's prompt and settings.
    Exits 3 when the checks could not decide an answer, as when the judge is down.
    """
    today, old = load_suite(suite_path, needs_model=False), load_report(report_path)
    if old.results.stopping_rule or not old.results.finished:
        step = step_to_finish(old, report_path, suite_path)
        raise Refused(f"{report_path}\n{baseline_fault(old.results)}.\n{step}")
    plan, reuse = _plan(today, old, report_path)
    kept = reuse.kept
    same_prompt = old.experiment.prompt_fields() == today.experiment.prompt_fields()
    del today  # The plan has its own copy of the cases, and a large suite has no room for two.
    report, scored, path = run_suite(plan, kept)

    before = {case.name: (case.status, case.score) for case in old.results.cases}
    moved = [
        case.name
        for case in report.results.cases
        if before[reuse.old_names.get(case.name, case.name)] != (case.status, case.score)
    ]
    notes = [
        *listing("with another result", sorted(moved)),
        *listing("left out for lack of an answer", reuse.cases_to(LEAVE_OUT)),
    ]
    if plan.rivals and (pairwise := plan.experiment.pairwise):
        found = find(pairwise, plan.rivals.results, report.results, plan.suite.alpha)
        notes += [f"Against the baseline's answers: {found}.", *found.reasons]
    if not same_prompt:
        notes.append("The suite's prompt has changed. These are the answers to the report's.")
    errored = (
        run for case in report.results.cases if case.errors for run in scored.of_case(case.name)
    )
    undecided = any(
        run.result and run.result.status == ERROR and run.answer.raw_output is not None
        for run in errored
    )
    ruling = decide(None, report.results, Policy(Rescored(len(kept), notes, undecided)))
    (then,) = ruling.steps
    source = path if report.results.finished else report_path
    steps = {
        Action.APPROVE: spelt(then, command("approve", path)),
        Action.RESCORE: spelt(then, command("rescore", source, "--suite", suite_path)),
        Action.FINISH: step_to_finish(report, path, suite_path),
    }
    lines = [
        f"{ruling.headline}\n",
        *(labelled(*row) for row in totals_rows(old.results, report.results)),
        *(wrap(note, "  ", "    ") for note in ruling.reasons),
        *(f"\n{block}" for block in error_blocks(Findings(report, ruling, runs=scored))),
        f"\nReport:   {path}\n",
        str(steps[then.action]),
    ]
    click.echo("\n".join(lines))
    raise click.exceptions.Exit(ruling.exit_code)


def _plan(today: Suite, old: Report, path: Path) -> tuple[Plan, Reuse]:
    """Plans today's cases that the report answers, under the report's prompt and settings."""
    suite = replace(
        today.giving_no_answers(),
        experiment=today.experiment.asking_as(old.experiment),
        partial_of=old.results.partial_of and len(today.pending.cases),
        overrides=without_keys(overrides_of(old), *_TODAYS_KEYS),
    )
    reuse = reuse_answers(today, suite.experiment, RESCORE, [ReportAnswers.load(path, old)])
    if stale := reuse.cases_to(REFUSE):
        asked = listing("would now be asked differently", stale)[0]
        purpose = f"{asked} Old answers cannot stand for them. To call the model where needed:"
        baseline = [] if path.resolve() == today.baseline_path.resolve() else ["--baseline", path]
        raise Refused(str(Step(purpose, command("refresh", today.path, *baseline))))
    if not reuse.sources:
        raise Refused(f"{path} answers none of the cases of {today.path}.")
    lasting = {key: old.origin[key] for key in _LASTING if key in old.origin}
    plan = plan_suite(suite.only(reuse.sources), tool_version=__version__)
    if plan.experiment.pairwise and today.baseline_path.exists():
        approved = comparable(load_baseline(today.baseline_path), plan.report, plan.suite)[0]
        plan = plan.judged_against(rivals_in(approved))
    return plan.continuing(old).with_origin(**lasting), reuse
