"""Running a suite into a report. It needs no database."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from evaluation.comparison.results import Replayed, Results, RunScore
from evaluation.comparison.sequential.course import Course
from evaluation.engine.engine import UNFINISHED, Engine, EngineOptions
from evaluation.engine.run import Judged, Recorder, Recorders, Run, Scored
from evaluation.experiments.spending import UNKNOWN, Billing, Spend, packed
from evaluation.experiments.usage import Meter, Usage
from evaluation.reports.judgements import Arrival, stored_judgements
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report import Report
from evaluation.reports.report_files import ReportFile
from evaluation.scoring.pairs import answer_digest, of_pairs
from evaluation.scoring.result import Result
from evaluation.suites.plan import Plan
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


class ReportRecorder:
    """Gathers a run's results into a report. A `Run`'s key is its case's place in the plan."""

    def __init__(self, plan: Plan, file: ReportFile) -> None:
        self.runs = RecordedRuns()
        """The runs that have a result."""
        self.fault: OSError | None = None
        """Why it stopped appending. No more calls start, and those in flight still count."""
        self._plan, self._file, self._experiment = plan, file, plan.experiment
        self._cases = list(plan.report.results.cases)
        self._unfinished: dict[int, list[RunScore]] = defaultdict(list)
        self._request_digests: dict[tuple[int, int], str] = {}
        self._billing = Billing.of(plan.experiment)
        self._spends: dict[int, list[Spend]] = defaultdict(list)
        self._all, self._first = Meter(self._billing), Meter(self._billing)
        self._model_versions: set[str | None] = set()
        self._judge_versions: set[str | None] = set()
        self._reply_models: set[str | None] = set()
        self._were_replayed: Counter[bool] = Counter()

    def record_model_version(self, version: str) -> None:
        self._experiment = self._experiment.replace(detected_model_version=version)

    def record_answers(self, runs: Sequence[Run]) -> None:
        for run in runs:
            self._request_digests[run.key, run.repeat] = self._request_digest(run)
        self._write(self._file.append, (self._recorded(run, None) for run in runs))

    def record_judgements(self, judged: Sequence[Judged]) -> None:
        judge = self._experiment.judge_version
        arrivals = (
            Arrival(run.case.name, run.repeat, judge, stored_judgements({key: judgement}))
            for run, key, judgement in judged
        )
        self._write(self._file.append_judgements, arrivals)

    def record_results(self, scored: Sequence[Scored]) -> None:
        for run, result in scored:
            self.runs.add(self._recorded(run, result))
            self._request_digests.pop((run.key, run.repeat), None)
            spends = [UNKNOWN]
            if (answer := run.answer) and answer.raw_output is not None:
                judged = result.check_results if run.judgements else ()
                spends = self._billing.spends(usage := answer.usage, answer.steps, judged)
                if self._experiment.pairwise:
                    spends += self._billing.of_judge(of_pairs(run.judgements).values())
                self._all.add(usage.latency_ms, spends, answer.user_steps)
                if self._experiment.stopping_rule and not run.repeat:
                    self._first.add(usage.latency_ms, spends, answer.user_steps)
                self._model_versions.add(answer.model_version)
                for step in answer.steps:
                    self._reply_models.add(step.model)
                    self._were_replayed[step.replayed] += 1
            self._count(run, RunScore.of(result), spends)
            if self._experiment.pairwise:
                self._note_pairs(run)
            if run.judgements:
                self._judge_versions.update(c.judge_model_version for c in result.check_results)

    def is_cancelled(self) -> bool:
        return self.fault is not None

    def results_so_far(self) -> Results:
        """Gives the results without their usage, which a stopping rule does not read."""
        return replace(self._plan.report.results, cases=self._cases)

    def results(self) -> Results:
        """Gives the results as they stand, with the status of a run that is still going."""
        for position in list(self._unfinished):
            self._fold(position)
        return replace(
            self._plan.report.results,
            cases=self._cases,
            usage=self._all.usage(),
            first_usage=self._first.usage() if self._experiment.stopping_rule else None,
            model_versions=sorted(filter(None, self._model_versions)),
            judge_versions=sorted(filter(None, self._judge_versions)),
            reply_models=sorted(filter(None, self._reply_models)),
            replayed=Replayed.of(self._were_replayed[True], self._were_replayed.total()),
        )

    def report(self, results: Results, failure_reasons: list[str]) -> Report:
        return replace(
            self._plan.report,
            experiment=self._experiment.answered_by(results.model_versions),
            results=results,
            answers_digest=self.runs.digest(real_tools=self._experiment.calls_application),
            failure_reasons=failure_reasons,
        )

    def _write(self, append: Callable[[Iterable[Any]], None], lines: Iterable[Any]) -> None:
        if self.fault is None:  # or these would follow half a line
            try:
                append(lines)
            except OSError as error:
                self.fault = error

    def _count(self, run: Run, score: RunScore, spends: list[Spend]) -> None:
        if self._experiment.stopping_rule:
            self._cases[run.key] = self._cases[run.key].with_run(run.repeat, score, packed(spends))
            return
        self._unfinished[run.key].append(score)
        self._spends[run.key] += spends
        if len(self._unfinished[run.key]) == self._experiment.repeats:
            self._fold(run.key)

    def _note_pairs(self, run: Run) -> None:
        if run.repeat < self._experiment.repeats:
            case = self._cases[run.key]
            paired = case.paired.with_answer(run.repeat, answer_digest(run.answer), run.judgements)
            self._cases[run.key] = replace(case, paired=paired)

    def _fold(self, position: int) -> None:
        runs, repeats = self._unfinished.pop(position), self._experiment.repeats
        spent = packed(self._spends.pop(position))
        self._cases[position] = self._cases[position].with_runs(runs, repeats, spent)

    def _recorded(self, run: Run, result: Result | None) -> RecordedRun:
        assert run.answer is not None
        digest = self._request_digests.get((run.key, run.repeat)) or self._request_digest(run)
        pairwise = self._experiment.pairwise
        judge = self._experiment.judge_version if pairwise or run.case.needs_judge else None
        pairs = of_pairs(run.judgements) if pairwise else {}
        return RecordedRun(
            run.case.name, run.answer, run.repeat, result, digest, judge, other_judgements=pairs
        )

    def _request_digest(self, run: Run) -> str:
        request = run.request or self._experiment.request(run.case, run.repeat)
        return self._experiment.request_digest(run.case, request)
