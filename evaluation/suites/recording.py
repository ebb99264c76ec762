"""The recorder that writes a run's answers as they come, and adds its results up into a report."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from evaluation.comparison.results import Replayed, Results, RunScore
from evaluation.engine.run import Judged, Run, Scored
from evaluation.experiments.spending import UNKNOWN, Billing, Spend, packed
from evaluation.experiments.usage import Meter
from evaluation.reports.judgements import Arrival, stored_judgements
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report import Report
from evaluation.reports.report_files import ReportFile
from evaluation.scoring.pairs import answer_digest, of_pairs
from evaluation.scoring.result import Result
from evaluation.suites.plan import Plan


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
