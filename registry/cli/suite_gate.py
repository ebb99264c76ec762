"""What a run of a suite found, in words, with the command to type next."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from evaluation.common.phrases import counted
from evaluation.comparison.cases import Outcome
from evaluation.comparison.gate import Verdict
from evaluation.comparison.results import NOTHING_CHECKED, run_fault
from evaluation.rendering.explain import explain, with_thresholds
from evaluation.rendering.findings import Findings, Step
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import Report
from evaluation.suites.suite import Suite
from providers import APPLICATIONS
from registry.cli.options import GateOptions
from registry.cli.shell import command
from registry.cli.steps import (
    AFRESH,
    COMPLETE_OUTPUTS,
    RESUME,
    differences,
    step_to_be_strict,
    step_to_rescore,
    steps_for_differences,
)


class Resumed(NamedTuple):
    path: Path
    kept: RecordedRuns
    required: bool
    """Whether a baseline is required, and so the verdict must be about today's code."""


@dataclass(frozen=True)
class SuiteGate:
    suite: Suite
    options: GateOptions
    baseline: Report | None
    baseline_path: Path
    lacks_baseline: bool
    """There is none, and one is required."""
    source: tuple[object, ...]
    """The options that give answers in place of the model."""
    flags: tuple[object, ...]
    """The options that chose the baseline."""
    resumed: Resumed | None = None

    def refusal(self, planned: Report) -> Findings | None:
        """Versions are known before any model call is paid for."""
        if self.baseline is None:
            return None
        found = differences(self.baseline, planned)
        if not found or (found.only_added and self.options.allow_new_cases):
            return self._nothing_to_check(planned) if planned.results.checks_nothing else None
        return replace(
            explain(self.baseline, planned, RecordedRuns(), **self.options.comparing),
            headline="NO VERDICT: the suite no longer matches its baseline. No model was called.",
            reasons=[*found.reasons, *self.baseline.results.notes],
            paths={"baseline": self.baseline_path},
            steps=steps_for_differences(
                self.baseline,
                planned,
                self.baseline_path,
                self.suite.path,
                *self.source,
                again=self._as_typed(),
            ),
            ran=False,
        )

    def _nothing_to_check(self, planned: Report) -> Findings:
        headline = "NO VERDICT: the suite checks nothing. No model was called."
        return Findings(planned, Verdict.NO_VERDICT, headline, [NOTHING_CHECKED], ran=False)

    def dry_run(self, planned: Report, kept: int, setup_faults: list[str]) -> Findings:
        """A set-up fault is only a warning, since a job that checks a suite may have no keys."""
        calls = 0 if self.source else planned.results.totals.total_runs - kept
        size = f"{counted(len(planned.results.cases), 'case')}, {counted(calls, 'model call')}"
        if self.lacks_baseline:
            return self._without_baseline(Findings(planned, None, "", ran=False))
        return Findings(
            planned,
            None,
            f"DRY RUN: the suite is sound ({size}).",
            [
                "It matches its baseline." if self.baseline else "It would not be compared.",
                *(self.baseline.results.notes if self.baseline else ()),
                *(f"Calls would fail here. {fault}" for fault in setup_faults),
            ],
            steps=[Step("To run it:", self._as_typed())],
            ran=False,
        )

    def findings(
        self, report: Report, runs: RecordedRuns, path: Path, *, compared: bool
    ) -> Findings:
        approve = command("approve", path)
        fault = run_fault(report.results)
        if self.baseline:
            found = explain(self.baseline, report, runs, **self.options.comparing)
            found = replace(found, steps=self._after_comparing(self.baseline, found, path))
        elif fault:
            headline = f"NO VERDICT: the run {fault}."
            found = Findings(
                report, Verdict.NO_VERDICT, headline, report.failure_reasons, runs=runs
            )
        else:
            label = "NO BASELINE" if compared else "NOT COMPARED"
            met = "this run met its thresholds, and nothing else was gated."
            exploratory = "this run was exploratory, and gated nothing."
            found = Findings(
                report,
                None,
                f"{label}: {met if report.results.thresholds else exploratory}",
                [f"{self.baseline_path} does not exist."] * compared,
                runs=runs,
                steps=[Step("To make this report the baseline:", approve)]
                * (not report.results.checks_nothing),
            )
            found = with_thresholds(self._without_baseline(found) if self.lacks_baseline else found)
        if fault:
            found = replace(found, steps=[self._finish(report, path)])
        if self.resumed:
            found = self._after_resuming(found, self.resumed)
        paths = {"baseline": self.baseline_path} if self.baseline else {}
        return replace(found, paths=paths | {"report": path})

    def _without_baseline(self, found: Findings) -> Findings:
        return replace(
            found,
            verdict=Verdict.NO_VERDICT,
            headline="NO VERDICT: a baseline is required, and there is none.",
            reasons=[f"{self.baseline_path} does not exist."],
        )

    def _after_resuming(self, found: Findings, resumed: Resumed) -> Findings:
        """A pass on stored answers must not read as a pass by today's model."""
        results, kept = found.candidate.results, len(resumed.kept)
        reasons = [
            *found.reasons,
            f"Kept {kept} of {counted(results.totals.total_runs, 'answer')} from {resumed.path}.",
        ]
        if not kept or found.candidate.model.get("provider") not in APPLICATIONS:
            return replace(found, reasons=reasons)
        gated = (self.baseline.results if self.baseline else results).cases
        if any(len(resumed.kept.of_case(case.name)) < results.repeats for case in gated):
            return replace(found, reasons=[*reasons, "Those say nothing about today's code."])
        which = "case" if kept == results.totals.total_runs else "case of the baseline"
        reasons.append(f"The application was called for no {which}, so today's code is untested.")
        if not resumed.required:
            return replace(found, reasons=reasons)
        return replace(
            found,
            verdict=Verdict.NO_VERDICT,
            headline="NO VERDICT: the application was not called.",
            reasons=reasons,
            steps=[Step(AFRESH, self._again())],
        )

    def _after_comparing(self, baseline: Report, found: Findings, path: Path) -> list[Step]:
        approve = command("approve", path)
        if differences(baseline, found.candidate).judge_differs:
            return [step_to_rescore(self.baseline_path, self.suite.path)]
        if found.candidate.results.checks_nothing:
            return []
        if not all(threshold.met for threshold in found.thresholds):  # approving would not help
            return [Step("Fix the cause and run again:", self._again(*self.source))]
        if found.verdict is Verdict.REGRESSED:
            return [
                Step("Fix the cause and run again:", self._again(*self.source)),
                Step("Or, if the change is intended, make it the baseline:", approve),
            ]
        if found.verdict is Verdict.NO_VERDICT:
            # Approving today's prompt would make the very behaviour in doubt the baseline.
            purpose = (
                "Or raise `repeats`, go back to the baseline's prompt and model, and make a larger "
                "baseline to approve:"
            )
            return [
                step_to_be_strict(self.baseline_path, path, self.options),
                Step(purpose, command("run", self.suite.path, *self.source, "--no-compare")),
            ]
        if found.with_outcome(Outcome.NOT_COMPARABLE):
            return [Step("To gate the new cases from now on:", approve)]
        if found.comparison and found.comparison.outcome is Outcome.IMPROVED:
            if any(case.new_critical_failure for case in found.comparison.cases):
                return []
            return [Step("To protect the improvement, make it the baseline:", approve)]
        return []

    def _finish(self, report: Report, path: Path) -> Step:
        if len(report.results.model_versions) > 1 and not self.source:
            return Step(AFRESH, self._again())
        if self.source:
            return Step(COMPLETE_OUTPUTS, self._again(*self.source))
        return Step(RESUME, self._again("--resume", path))

    def _as_typed(self) -> str:
        return self._again(*(("--resume", self.resumed.path) if self.resumed else self.source))

    def _again(self, *more: object) -> str:
        gating = self.options.flags(gate=self.suite.gate, alpha=self.suite.alpha)
        return command("run", self.suite.path, *more, *self.flags, *gating)
