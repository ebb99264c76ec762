"""A suite at its gate: all that is checked before its first call, and what its run found."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from evaluation.comparison.gate import Gate
from evaluation.comparison.pairwise import too_small
from evaluation.comparison.ruling import (
    Action,
    DryRun,
    Kept,
    Occasion,
    Planned,
    Policy,
    Ran,
    Stopped,
)
from evaluation.comparison.sequential.course import too_few_runs
from evaluation.comparison.verdict import decide
from evaluation.engine.environment import read_environment
from evaluation.experiments.settings import AUTO, MANUAL
from evaluation.gating.shell import RunOptions
from evaluation.gating.steps import RunSteps
from evaluation.planner import REPLAY, RESUME
from evaluation.rendering.findings import Findings
from evaluation.reports.approved import load_baseline
from evaluation.reports.format import load_report
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import Report
from evaluation.suites.comparing import beside_replayed, comparable
from evaluation.suites.document import suite_error
from evaluation.suites.figures import unknown_figures
from evaluation.suites.plan import Plan, plan_new_run
from evaluation.suites.reuse import ReportAnswers, load_outputs, reuse_answers, with_regressions
from evaluation.suites.rivals import ReportRivals, rivals_in
from evaluation.suites.suite import Suite
from evaluation.suites.warnings import baseline_warnings, suite_warnings, usage_warnings

if TYPE_CHECKING:
    from evaluation.suites.replaying import Replay

_UNTIMED = "Its calls may have stood in a queue, since it had no threshold on latency."


@dataclass(frozen=True)
class SuiteGate:
    """Asks `decide` for the verdict on a suite's run, and writes its next steps as commands."""

    suite: Suite
    options: RunOptions
    baseline: Report | None
    kept: RecordedRuns
    """The answers that the run starts with."""
    replay: "Replay | None" = None
    replayed: int = 0
    """How many of `kept` are the baseline's."""
    rivals: ReportRivals | None = None

    @property
    def baseline_path(self) -> Path:
        return self.options.baseline or self.suite.baseline_path

    def refusal(self, planned: Report, not_resumed: tuple[str, str] | None) -> Findings | None:
        """The verdict, if it is known before any call is paid for."""
        asks_again = self.suite.auto and not self.options.outputs
        lacks_rivals = bool(planned.experiment.pairwise and not self.rivals)
        found = self._decided(Planned(asks_again, not_resumed, lacks_rivals), planned)
        if found.ruling.verdict is None:
            return None
        if any(step.action is Action.REFRESH for step in found.steps):
            return replace(found, paths={"baseline": self.baseline_path})
        return found

    def dry_run(self, planned: Report, setup_faults: list[str]) -> Findings:
        unanswered = max(planned.results.totals.total_runs - len(self.kept), 0)
        calls = 0 if self.options.outputs else unanswered
        judged = bool(self.rivals) or any(case.judged for case in planned.results.cases)
        answers = (run.answer for run in self.kept)
        unknown = unknown_figures(planned.experiment, answers, read_environment(), judged=judged)
        return self._decided(DryRun(calls, setup_faults, unknown), planned)

    def stopped(self, planned: Report) -> Findings:
        return self._decided(Stopped(), planned)

    def findings(self, report: Report, runs: RecordedRuns, path: Path) -> Findings:
        manual = self.baseline and self.baseline.experiment.is_manual
        kept = self._kept(report, runs) if self.options.resume else None
        notes = self.replay.notes(report.results) if self.replay else ()
        found = self._decided(Ran(not (self.options.outputs or manual), kept, notes), report, path)
        paths = {"baseline": self.baseline_path} if self.baseline else {}
        found = replace(found, baseline_runs=self.rivals.runs) if self.rivals else found
        return replace(found, runs=runs, paths=paths | {"report": path})

    def _decided(self, occasion: Occasion, report: Report, path: Path | None = None) -> Findings:
        options, answers = self.options, self.replay.runs if self.replay else None
        baseline = self.baseline and beside_replayed(self.baseline, report, answers)
        policy = Policy(
            occasion,
            **options.gating.comparing,
            baseline_required=options.needs_baseline,
            baseline_sought=None if options.no_compare else str(self.baseline_path),
            stop_reasons=report.failure_reasons,
        )
        ruling = decide(baseline.results if baseline else None, report.results, policy)
        spelling = RunSteps(self.suite, options, self.baseline_path)
        steps = [spelling.spell(step, report, path) for step in ruling.steps]
        return Findings(report, ruling, baseline if ruling.comparison else None, steps=steps)

    def _kept(self, report: Report, runs: RecordedRuns) -> Kept:
        results = report.results
        gated = (self.baseline.results if self.baseline else results).cases
        of_application = report.experiment.calls_application
        called = of_application and any(
            len(self.kept.of_case(case.name)) < max(results.repeats, len(runs.of_case(case.name)))
            for case in gated
        )
        answers = max(results.totals.total_runs, len(runs))
        resumed = len(self.kept) - self.replayed
        return Kept(str(self.options.resume), resumed, answers, of_application, called)


@dataclass(frozen=True)
class Prepared:
    plan: Plan
    kept: RecordedRuns
    gate: SuiteGate
    warnings: list[str]
    refusal: Findings | None
    """The verdict, if it is known that no call could change it."""


def prepare(suite: Suite, options: RunOptions, *, tool_version: str, offline: bool) -> Prepared:
    """Does all that comes before the first call, or raises CaseFileError or ReportError.

    Unless `offline`, the servers are asked for their models' versions.
    """
    given = options.gating
    gating = replace(given, gate=given.gate or suite.gate, alpha=given.alpha or suite.alpha)
    if suite.auto and gating.gate == Gate.STRICT:
        fault = f"`{AUTO}` has the significant gate. Leave --gate out, or --set repeats=5."
        raise suite_error(suite.path, {"repeats": [fault]})
    options, baseline = replace(options, gating=gating), _baseline(suite, options)
    plan = plan_new_run(_with_source(suite, options), tool_version=tool_version)
    warnings = [*suite_warnings(plan), *baseline_warnings(baseline, plan.report)]
    warnings += usage_warnings(baseline, plan.report)
    baseline = baseline and comparable(baseline, plan.report, plan.suite)[0]
    if baseline and not baseline.results.cases and suite.partial_of:
        baseline = None  # it has none of these cases
    if pairwise := plan.experiment.pairwise:
        warnings += too_small(pairwise, len(plan.report.results.cases), gating.alpha or suite.alpha)
        plan = plan.judged_against(rivals_in(baseline) if baseline else None)
    asks_again = suite.auto and not options.outputs
    if baseline and asks_again and not too_few_runs(baseline.results):
        plan = plan.against(baseline.results, gating.alpha or suite.alpha)

    plan = plan.compared_with(baseline, **gating.comparing)
    if baseline and options.baseline:  # A top-up names no baseline, and must find this one.
        plan = plan.with_origin(baselineFile=os.path.relpath(options.baseline, suite.path.parent))

    kept = load_outputs(options.outputs, suite) if options.outputs else RecordedRuns()
    not_resumed = None
    if options.resume:
        stored = load_report(options.resume)
        answers = [ReportAnswers.load(options.resume, stored)]
        reuse = reuse_answers(plan.suite, plan.experiment, RESUME, answers, offline=offline)
        kept = reuse.kept
        sought = options.baseline or suite.baseline_path
        if options.no_compare and (named := stored.origin.get("baselineFile")):
            sought = suite.path.parent / str(named)
        plan = with_regressions(plan, stored, kept, sought)
        untimed = plan.experiment.lacks_timing_in(stored.experiment)
        refusal = _UNTIMED if untimed else reuse.refusal
        not_resumed = (str(options.resume), refusal) if refusal else None
    if not offline and plan.suite.listed.files.named:
        plan.require_sight(read_environment())
    planned, resumed = plan.report, len(kept)
    if options.replay:
        plan, kept = _with_replay(plan, baseline, kept, offline=offline)
    if baseline and baseline.results.judge_versions and plan.needs_judge and not offline:
        versions = plan.judge_versions(read_environment())
        planned = replace(planned, results=replace(planned.results, judge_versions=versions))
    gate = SuiteGate(
        plan.suite, options, baseline, kept, plan.replay, len(kept) - resumed, plan.rivals
    )
    return Prepared(plan, kept, gate, warnings, gate.refusal(planned, not_resumed))


def _with_replay(
    plan: Plan, baseline: Report | None, kept: RecordedRuns, *, offline: bool
) -> tuple[Plan, RecordedRuns]:
    """An answer that is resumed wins over the baseline's, so that replay hides no regression."""
    from evaluation.suites.replaying import Replay

    experiment, replay = plan.experiment, Replay(baseline, plan.experiment)
    if experiment.calls_model:
        same = reuse_answers(plan.suite, experiment, REPLAY, [replay.answers], offline=offline).kept
        if not len(kept):
            return replace(plan, replay=replay), same
        for run in same:
            if all(each.repeat != run.repeat for each in kept.of_case(run.case_name)):
                kept.add(run)
    return replace(plan, replay=replay), kept


def _baseline(suite: Suite, options: RunOptions) -> Report | None:
    path = options.baseline or suite.baseline_path
    # A named baseline that is missing is a mistake, unless the caller said what that means.
    expected = os.path.lexists(path) or (options.baseline and not options.require_baseline)
    return load_baseline(path) if expected and not options.no_compare else None


def _with_source(suite: Suite, options: RunOptions) -> Suite:
    if options.outputs:
        manual = suite.experiment.replace(provider=MANUAL, endpoint=None, function=None)
        return replace(suite.giving_no_answers(), experiment=manual)
    if suite.experiment.is_manual:
        fault = "MANUAL calls no model. Give its answers with --outputs FILE."
        raise suite_error(suite.path, {"provider": [fault]})
    return suite
