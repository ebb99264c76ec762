"""Running a suite into a report. It needs no database."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from evaluation.comparison.results import Results
from evaluation.comparison.sequential.course import Course
from evaluation.engine.engine import UNFINISHED, Engine, EngineOptions
from evaluation.engine.run import Recorder, Recorders, Run
from evaluation.experiments.usage import Usage
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import Report
from evaluation.reports.report_files import ReportFile
from evaluation.suites.plan import Plan
from evaluation.suites.recording import ReportRecorder
from evaluation.suites.rivals import pairing_of

# A few suspects are asked dozens of times, and a large suite should not be read again for each.
CASES_HELD = 200


class Finished(NamedTuple):
    report: Report
    runs: RecordedRuns
    path: Path


class SuiteRun:
    """Runs a plan, starting from the `kept` answers. `listeners` hear all that is recorded."""

    def __init__(
        self,
        plan: Plan,
        kept: RecordedRuns,
        file: ReportFile,
        options: EngineOptions,
        listeners: Sequence[Recorder] = (),
    ) -> None:
        self._plan, self._kept, self._file = plan, kept, file
        self._recorder = ReportRecorder(plan, file)
        self._asked: dict[str, Run] = {}
        if plan.replay:
            listeners = [*listeners, plan.replay]
            options = replace(options, intercept=plan.replay.intercept)
        results, rivals = plan.report.results, plan.rivals
        pairing = pairing_of(rivals, results, plan.suite, kept) if rivals else None
        self._engine = Engine(
            plan.experiment,
            Recorders([self._recorder, *listeners]),
            replace(options, any_thread=True),
            answered=kept_runs(plan, kept),
            unanswered=() if plan.experiment.is_manual else self._unanswered(),
            next_round=self._next_round if plan.baseline else None,
            more_questions=pairing,
        )

    def run(self) -> Finished:
        engine, runs = self._engine, self._recorder.runs
        engine.run()
        cancelled = engine.cancelled or (engine.stopped and self._is_unfinished())
        engine.score_the_rest()
        report = self._report(self._recorder.results(), cancelled)
        self._file.write(report, runs)
        if self._recorder.fault and cancelled:
            raise self._recorder.fault
        return Finished(report, runs, self._file.path)

    def _report(self, results: Results, cancelled: bool) -> Report:
        totals, reasons = results.totals, []
        if cancelled:
            status = "CANCELLED"
        elif totals.completed_runs == totals.total_runs and not self._wanted():
            clean = totals.passed_runs == totals.total_runs
            status = "COMPLETED" if clean else "COMPLETED_WITH_FAILURES"
        elif self._plan.experiment.is_manual and not self._engine.gave_up:
            # As in a registry, it stays open for the answers that are missing.
            report = self._recorder.report(replace(results, usage=Usage()), [])
            return replace(report, answers_digest=None)
        else:
            status, reasons = "ERROR", [self._engine.gave_up or UNFINISHED]
        return self._recorder.report(replace(results, status=status), reasons)

    def _is_unfinished(self) -> bool:
        return len(self._recorder.runs) < self._plan.total_runs or bool(self._wanted())

    def _wanted(self) -> dict[str, int]:
        """The repeat that the stopping rule needs next, by the name of the case."""
        baseline = self._plan.baseline
        return dict(Course(baseline, self._recorder.results_so_far()).wanted) if baseline else {}

    def _next_round(self) -> Iterator[Run]:
        wanted = self._wanted()
        runs: Iterable[Run] = self._asked.values()
        if not wanted.keys() <= self._asked.keys():
            cases = enumerate(self._plan.suite.cases())
            runs = (Run(position, case) for position, case in cases if case.name in wanted)
            if len(wanted) <= CASES_HELD:
                self._asked = {run.case.name: run for run in runs}
                runs = self._asked.values()
        return (
            replace(run, repeat=wanted[run.case.name]) for run in runs if run.case.name in wanted
        )

    def _unanswered(self) -> Iterator[Run]:
        if len(self._kept) == self._plan.total_runs and not self._plan.baseline:
            return
        for position, case in enumerate(self._plan.suite.cases()):
            answered = {run.repeat for run in self._kept.of_case(case.name)}
            for repeat in range(self._plan.experiment.repeats):
                if repeat not in answered:
                    replay = self._plan.replay if case.needs_judge else None
                    known = replay.judgements(case.name, repeat) if replay else {}
                    yield Run(position, case, repeat, judgements=known)


def kept_runs(plan: Plan, kept: RecordedRuns) -> Iterator[Run]:
    """The answers that a run starts with, as the engine takes them."""
    judge = plan.experiment.judge_version
    for position, case in enumerate(plan.suite.cases() if len(kept) else ()):
        for run in kept.of_case(case.name):
            judgements = run.judgements(judge)
            yield Run(position, case, run.repeat or 0, run.answer, judgements=judgements)
