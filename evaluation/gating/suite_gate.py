"""What a run of a suite found, in words, with the command to type next."""

from dataclasses import dataclass, replace
from pathlib import Path

from evaluation.common.phrases import counted
from evaluation.comparison.differences import partial_reasons
from evaluation.comparison.gate import Verdict
from evaluation.comparison.results import NOTHING_CHECKED, run_fault
from evaluation.comparison.sequential.rule import too_few_runs
from evaluation.gating.options import RunOptions
from evaluation.gating.run_steps import RunSteps
from evaluation.gating.steps import (
    AFRESH,
    differences,
    steps_for_differences,
)
from evaluation.rendering.explain import explain, with_thresholds
from evaluation.rendering.findings import Findings, Step
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import Report
from evaluation.suites.suite import Suite
from providers import APPLICATIONS

_ONLY_A_PART = "NO VERDICT: a baseline is required, and a partial run cannot pass."


@dataclass(frozen=True)
class SuiteGate:
    suite: Suite
    options: RunOptions
    baseline: Report | None
    kept: RecordedRuns

    @property
    def baseline_path(self) -> Path:
        return self.options.baseline or self.suite.baseline_path

    @property
    def _lacks_baseline(self) -> bool:
        return self.options.needs_baseline and self.baseline is None

    @property
    def _steps(self) -> RunSteps:
        return RunSteps(self.suite, self.options, self.baseline_path)

    def refusal(self, planned: Report) -> Findings | None:
        """Versions are known before any model call is paid for."""
        if self.baseline is None:
            return None
        found, gating = differences(self.baseline, planned), self.options.gating
        if not found or (found.only_added and gating.allow_new_cases):
            return self._nothing_to_check(planned) or self._too_few_runs(self.baseline, planned)
        return replace(
            explain(self.baseline, planned, RecordedRuns(), **gating.comparing),
            headline="NO VERDICT: the suite no longer matches its baseline. No model was called.",
            reasons=[*found.reasons, *self.baseline.results.notes],
            paths={"baseline": self.baseline_path},
            steps=steps_for_differences(
                self.baseline, planned, self._steps.refresh(), again=self._steps.as_typed()
            ),
            ran=False,
        )

    def _too_few_runs(self, baseline: Report, planned: Report) -> Findings | None:
        fault = too_few_runs(baseline.results)
        if not (fault and self.suite.auto) or self.options.outputs:
            return None
        return Findings(
            planned,
            Verdict.NO_VERDICT,
            "NO VERDICT: the baseline has too few runs. No model was called.",
            [f"It {fault}."],
            paths={"baseline": self.baseline_path},
            steps=[Step("To top it up, under its own prompt:", self._steps.refresh())],
            ran=False,
        )

    def _nothing_to_check(self, planned: Report) -> Findings | None:
        if not planned.results.checks_nothing:
            return None
        headline = "NO VERDICT: the suite checks nothing. No model was called."
        return Findings(planned, Verdict.NO_VERDICT, headline, [NOTHING_CHECKED], ran=False)

    def dry_run(self, planned: Report, setup_faults: list[str]) -> Findings:
        """A set-up fault is only a warning, since a job that checks a suite may have no keys."""
        results = planned.results
        calls = 0 if self.options.outputs else max(results.totals.total_runs - len(self.kept), 0)
        size = f"{counted(len(results.cases), 'case')}, {counted(calls, 'model call')}"
        if self._lacks_baseline:
            return self._without_baseline(Findings(planned, None, "", ran=False))
        found = Findings(
            planned,
            None,
            f"DRY RUN: the suite is sound ({size}{' or more' * bool(results.stopping_rule)}).",
            [
                "It matches its baseline." if self.baseline else "It would not be compared.",
                *(self.baseline.results.notes if self.baseline else ()),
                *partial_reasons(results),
                *(f"Calls would fail here. {fault}" for fault in setup_faults),
            ],
            steps=[Step("To run it:", self._steps.as_typed())],
            ran=False,
        )
        if results.partial_of and self.options.needs_baseline:
            return replace(found, verdict=Verdict.NO_VERDICT, headline=_ONLY_A_PART)
        return found

    def findings(self, report: Report, runs: RecordedRuns, path: Path) -> Findings:
        fault = run_fault(report.results)
        if self.baseline:
            found = self._compared(self.baseline, report, runs, path)
        elif fault:
            headline = f"NO VERDICT: the run {fault}."
            found = Findings(
                report, Verdict.NO_VERDICT, headline, report.failure_reasons, runs=runs
            )
        else:
            found = self._not_compared(report, runs, path)
        if fault:
            found = replace(found, steps=[self._steps.finish(report, path)])
        if self.options.resume:
            found = self._after_resuming(found)
        paths = {"baseline": self.baseline_path} if self.baseline else {}
        return replace(found, paths=paths | {"report": path})

    def _compared(
        self, baseline: Report, report: Report, runs: RecordedRuns, path: Path
    ) -> Findings:
        found = explain(baseline, report, runs, **self.options.gating.comparing)
        if found.comparison and found.comparison._held_in_part and not self.options.needs_baseline:
            gated = counted(len(baseline.results.cases), "case")
            found = replace(found, verdict=None, headline=f"PARTIAL: none of {gated} got worse.")
        return replace(found, steps=self._steps.after_comparing(baseline, found, path))

    def _not_compared(self, report: Report, runs: RecordedRuns, path: Path) -> Findings:
        results, compared = report.results, not self.options.no_compare
        met = "this run met its thresholds, and nothing else was gated."
        what = met if results.thresholds else "this run was exploratory, and gated nothing."
        if results.partial_of:
            required = self.options.needs_baseline
            return Findings(
                report,
                Verdict.NO_VERDICT if required else None,
                _ONLY_A_PART if required else f"PARTIAL: {what}",
                [*partial_reasons(results), *["No baseline has these cases."] * compared],
                runs=runs,
                steps=[self._steps.whole()],
            )
        found = Findings(
            report,
            None,
            f"{'NO BASELINE' if compared else 'NOT COMPARED'}: {what}",
            [f"{self.baseline_path} does not exist."] * compared,
            runs=runs,
            steps=self._steps.approval("To make this report the baseline", report, path),
        )
        return with_thresholds(self._without_baseline(found) if self._lacks_baseline else found)

    def _without_baseline(self, found: Findings) -> Findings:
        return replace(
            found,
            verdict=Verdict.NO_VERDICT,
            headline="NO VERDICT: a baseline is required, and there is none.",
            reasons=[f"{self.baseline_path} does not exist."],
        )

    def _after_resuming(self, found: Findings) -> Findings:
        """A pass on stored answers must not read as a pass by today's model."""
        results, kept = found.candidate.results, len(self.kept)
        answers = max(results.totals.total_runs, len(found.runs))
        reasons = [
            *found.reasons,
            f"Kept {kept} of {counted(answers, 'answer')} from {self.options.resume}.",
        ]
        if not kept or found.candidate.model.get("provider") not in APPLICATIONS:
            return replace(found, reasons=reasons)
        gated = (self.baseline.results if self.baseline else results).cases
        asked = (max(results.repeats, len(found.runs.of_case(case.name))) for case in gated)
        if any(len(self.kept.of_case(c.name)) < n for c, n in zip(gated, asked, strict=True)):
            return replace(found, reasons=[*reasons, "Those say nothing about today's code."])
        which = "case" if kept == answers else "case of the baseline"
        reasons.append(f"The application was called for no {which}, so today's code is untested.")
        if not self.options.needs_baseline:
            return replace(found, reasons=reasons)
        return replace(
            found,
            verdict=Verdict.NO_VERDICT,
            headline="NO VERDICT: the application was not called.",
            reasons=reasons,
            steps=[Step(AFRESH, self._steps.again())],
        )
