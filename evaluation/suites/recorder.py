"""The recorder that makes a report of the engine's work."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from evaluation.comparison.results import Results, RunScore
from evaluation.engine.recorder import Judged, Scored
from evaluation.engine.run import Run
from evaluation.experiments.usage import Usage, judge_calls
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report import Report
from evaluation.reports.writing import ReportFile
from evaluation.scoring.result import Result
from evaluation.suites.plan import Plan
from providers import CallUsage


class _Spent(NamedTuple):
    calls: list[CallUsage]
    judge_calls: list[CallUsage]


class ReportRecorder:
    """A run's key is the position of its case in the plan's report."""

    def __init__(self, plan: Plan, file: ReportFile) -> None:
        self.runs = RecordedRuns()
        """Those that have a result."""
        self.fault: OSError | None = None
        """Why it stopped appending. No more calls start, and those in flight still count."""
        self._plan, self._file, self._experiment = plan, file, plan.experiment
        self._cases = list(plan.report.results.cases)
        self._unfinished: dict[int, list[RunScore]] = defaultdict(list)
        self._request_digests: dict[tuple[int, int], str] = {}
        self._first, self._later = _Spent([], []), _Spent([], [])
        self._model_versions: set[str | None] = set()
        self._judge_versions: set[str | None] = set()

    def record_model_version(self, version: str) -> None:
        self._experiment = self._experiment.replace(detected_model_version=version)

    def record_answers(self, runs: Sequence[Run]) -> None:
        for run in runs:
            self._request_digests[run.key, run.repeat] = self._request_digest(run)
        if self.fault is None:  # or these would follow half a line
            try:
                self._file.append(self._recorded(run, None) for run in runs)
            except OSError as error:
                self.fault = error

    def record_judgements(self, judged: Sequence[Judged]) -> None:
        """A report holds them as part of their run's result."""

    def record_results(self, scored: Sequence[Scored]) -> None:
        for run, result in scored:
            self.runs.add(self._recorded(run, result))
            self._request_digests.pop((run.key, run.repeat), None)
            self._count(run, RunScore.of(result))
            spent = self._first if run.repeat < self._experiment.repeats else self._later
            if (answer := run.answer) and answer.raw_output is not None:
                spent.calls.append(answer.usage)
                self._model_versions.add(answer.model_version)
            if run.judgements:
                spent.judge_calls.extend(judge_calls(result.check_results))
                self._judge_versions.update(c.judge_model_version for c in result.check_results)

    def is_cancelled(self) -> bool:
        return self.fault is not None

    def results_so_far(self) -> Results:
        """Without their usage, which a stopping rule does not read."""
        return replace(self._plan.report.results, cases=self._cases)

    def results(self) -> Results:
        """As they stand, with the status of a run that is still going."""
        for position in list(self._unfinished):
            self._fold(position)
        return replace(
            self._plan.report.results,
            cases=self._cases,
            usage=self._usage(self._first, self._later),
            first_usage=self._usage(self._first) if self._experiment.stopping_rule else None,
            model_versions=sorted(filter(None, self._model_versions)),
            judge_versions=sorted(filter(None, self._judge_versions)),
        )

    def report(self, results: Results, failure_reasons: list[str]) -> Report:
        return replace(
            self._plan.report,
            experiment=self._experiment.answered_by(results.model_versions),
            results=results,
            answers_digest=self.runs.digest(),
            failure_reasons=failure_reasons,
        )

    def _count(self, run: Run, score: RunScore) -> None:
        if self._experiment.stopping_rule:
            self._cases[run.key] = self._cases[run.key].with_run(run.repeat, score)
            return
        self._unfinished[run.key].append(score)
        if len(self._unfinished[run.key]) == self._experiment.repeats:
            self._fold(run.key)

    def _usage(self, *spent: _Spent) -> Usage:
        calls = (call for each in spent for call in each.calls)
        judged = (call for each in spent for call in each.judge_calls)
        pricing, judge = self._experiment.pricing, self._experiment.judge
        return Usage.of(calls, pricing, judged, judge.pricing if judge else None)

    def _fold(self, position: int) -> None:
        runs, repeats = self._unfinished.pop(position), self._experiment.repeats
        self._cases[position] = self._cases[position].with_runs(runs, repeats)

    def _recorded(self, run: Run, result: Result | None) -> RecordedRun:
        assert run.answer is not None
        digest = self._request_digests.get((run.key, run.repeat)) or self._request_digest(run)
        judge_version = self._experiment.judge_version if run.case.needs_judge else None
        return RecordedRun(run.case.name, run.answer, run.repeat, result, digest, judge_version)

    def _request_digest(self, run: Run) -> str:
        request = run.request or self._experiment.request(run.case, run.repeat)
        return self._experiment.request_digest(run.case, request)
