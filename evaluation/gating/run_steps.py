"""The commands to type after a run of a suite, with the options that it was given."""

from dataclasses import dataclass, replace
from pathlib import Path

from evaluation.comparison.cases import Outcome
from evaluation.comparison.gate import Verdict
from evaluation.gating.options import RunOptions
from evaluation.gating.shell import command
from evaluation.gating.steps import (
    AFRESH,
    COMPLETE_OUTPUTS,
    FIX,
    RESUME,
    TOP_UP,
    differences,
    step_for_changed_cases,
    step_to_be_strict,
)
from evaluation.rendering.findings import Findings, Step
from evaluation.reports.report import Report
from evaluation.suites.filters import Filter
from evaluation.suites.suite import Suite

BLAME = "To find the change to blame:"


@dataclass(frozen=True)
class RunSteps:
    suite: Suite
    options: RunOptions
    baseline_path: Path

    def after_comparing(self, baseline: Report, found: Findings, path: Path) -> list[Step]:
        report, source = found.candidate, self.options.source_flags
        if differences(baseline, report).judge_differs:
            return [step_for_changed_cases(self.refresh())]
        if report.results.checks_nothing or not (comparison := found.comparison):
            return []
        fix = Step(FIX, self.again(*source))
        if not all(threshold.met for threshold in found.thresholds):  # approving would not help
            return [fix]
        if found.verdict is Verdict.REGRESSED:
            intended = "Or, if the change is intended, make it the baseline"
            return [
                *self._blame(baseline, found, path),
                fix,
                *self.approval(intended, report, path),
            ]
        if comparison._held_in_part:
            return [self.whole()]
        if found.verdict is Verdict.NO_VERDICT:
            return self._in_doubt(found, path)
        if found.with_outcome(Outcome.NOT_COMPARABLE):
            return self.approval("To gate the new cases from now on", report, path)
        better = comparison.outcome is Outcome.IMPROVED and found.improved
        if better and not any(case.new_critical_failure for case in comparison.cases):
            return self.approval("To protect the improvement, make it the baseline", report, path)
        return []

    def approval(self, purpose: str, report: Report, path: Path) -> list[Step]:
        if report.results.partial_of or report.results.checks_nothing:
            return []
        if report.results.stopping_rule:
            top_up = self._run("--resume", path, "--no-compare")
            return [Step(f"{purpose}. {TOP_UP}", top_up)]
        return [Step(f"{purpose}:", command("approve", path))]

    def finish(self, report: Report, path: Path) -> Step:
        if source := self.options.source_flags:
            return Step(COMPLETE_OUTPUTS, self.again(*source))
        if len(report.results.model_versions) > 1:
            return Step(AFRESH, self.again())
        return Step(RESUME, self.again("--resume", path))

    def whole(self) -> Step:
        unfiltered = replace(self, options=replace(self.options, filter=Filter()))
        return Step("To run every case:", unfiltered.again(*self.options.source_flags))

    def refresh(self) -> str:
        options = self.options
        return command("refresh", self.suite.path, *options.baseline_flags, *options.override_flags)

    def as_typed(self) -> str:
        resume = self.options.resume
        return self.again(*(("--resume", resume) if resume else self.options.source_flags))

    def again(self, *more: object) -> str:
        options = self.options
        chosen = [*["--no-compare"] * options.no_compare, *options.baseline_flags]
        gating = options.gating.flags(gate=self.suite.gate, alpha=self.suite.alpha)
        return self._run(*more, *chosen, *gating, *options.filter.flags())

    def _run(self, *more: object) -> str:
        return command("run", self.suite.path, *self.options.override_flags, *more)

    def _blame(self, baseline: Report, found: Findings, path: Path) -> list[Step]:
        elsewhere = self.options.outputs or baseline.model.get("provider") == "MANUAL"
        line = command("blame", self.suite.path, "--report", path, *self.options.baseline_flags)
        return [Step(BLAME, line)] if found.regressed and not elsewhere else []

    def _in_doubt(self, found: Findings, path: Path) -> list[Step]:
        if found.comparison and (course := found.comparison._course):
            raised = f"maxCalls={2 * (course.rule.max_calls or 0) + course.cases}"
            options = replace(self.options, overrides=(*self.options.overrides, raised))
            more = replace(self, options=options).again("--resume", path)
            return [Step("To allow more calls, keeping these answers:", more)] * course.capped
        # Approving today's prompt would make the very behaviour in doubt the baseline.
        purpose = (
            "Or raise `repeats`, go back to the baseline's prompt and model, and make a larger "
            "baseline to approve:"
        )
        larger = command("run", self.suite.path, *self.options.source_flags, "--no-compare")
        return [
            step_to_be_strict(self.baseline_path, path, self.options.gating),
            Step(purpose, larger),
        ]
