"""Calibrating a suite's judge. The labels are not stored, and what the judge said is."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from evaluation.calibration.figures import Calibration, calibrate
from evaluation.calibration.judging import Decider, Decision, Wording, judge_name, stratum_of
from evaluation.calibration.labels import Labels, answer_key
from evaluation.calibration.placing import Labelled, TodaysCase, Trial, place
from evaluation.calibration.rate import Member, Population
from evaluation.casefiles import CaseFileError
from evaluation.cases.case import name_key
from evaluation.checks.judge import Judgement
from evaluation.common.files import Appender, read_lines
from evaluation.comparison.results import CaseResult
from evaluation.engine.engine import EngineOptions
from evaluation.engine.run import Judged, Run, Scored
from evaluation.experiments.experiment import Experiment
from evaluation.reports.answers import load_answers
from evaluation.reports.format import load_report
from evaluation.reports.recorded import RecordedRun
from evaluation.reports.report import Report, ReportError
from evaluation.reports.report_files import judgements_path, reports_of
from evaluation.scoring.result import PENDING, Result
from evaluation.suites.suite import Suite

# The search for a previous wording ends at this many reports, or this many cases in all.
REPORTS_SEARCHED, CASES_SEARCHED = 50, 100_000


class Calibrated(NamedTuple):
    calibration: Calibration
    calls: int
    """How many questions the judge was asked."""
    is_older: bool
    """Whether the report was scored under other checks or another judge than today's."""


def calibrate_suite(
    suite: Suite,
    labels: Labels,
    report: Report | None,
    options: EngineOptions,
    on_decided: Callable[[int], None] = lambda _: None,
) -> Calibrated:
    """Asks the suite's judge what is not known yet about the labelled answers, and no others."""
    run = _Run(report) if report else None
    today = {name_key(case.name): case for case in suite.pending.cases}
    others = (*suite.listed.names, *(run.cases if run else ()))
    cases: dict[str, TodaysCase | None] = {**dict.fromkeys(map(name_key, others)), **today}
    placed = place([labels], cases, run.trials_of if run else None)
    answers = placed.judged_today()

    experiment = suite.experiment.asking_as(report.experiment) if report else suite.experiment
    path = judgements_path(suite.path.parent, suite.name)
    with closing(_Memory(path, experiment.judge_version, on_decided)) as memory:
        memory.decide(experiment, _runs(suite, experiment, answers, run, memory.known), options)
        now = Wording(_judge_of(experiment), f"{datetime.now(UTC):%FT%TZ}", memory.decisions)
        earlier = [*reversed(memory.wordings), *([run.wording(answers)] if run else [])]
        memory.keep(now)
    earlier.sort(key=lambda wording: wording.time, reverse=True)

    outputs, population = _Outputs(run, answers), Population(run.members()) if run else None
    found = calibrate(placed, now, earlier, population, outputs=outputs)
    if not found.earlier and (older := _older_run(suite, report)):
        found = calibrate(placed, now, [older.wording(answers)], population, outputs=outputs)
    is_older = any(
        case.judged and name in today and today[name].checks_digest != case.checks_digest
        for name, case in (run.cases.items() if run else ())
    )
    return Calibrated(found, memory.calls, is_older)


def _judge_of(experiment: Experiment) -> str:
    return judge_name(experiment.as_fields().get("judge"))


class _Run:
    """A report's answers, by the `name_key` of their case."""

    def __init__(self, report: Report) -> None:
        assert report.path is not None
        self._report, self._runs = report, load_answers(report, report.path)

    @cached_property
    def cases(self) -> dict[str, CaseResult]:
        return {name_key(case.name): case for case in self._report.results.cases}

    def trials_of(self, name: str) -> list[Trial]:
        return [trial for trial, _ in self._answered(name)]

    def recorded(self, record: tuple[str, int]) -> RecordedRun:
        name, repeat = record
        return next(
            run for run in self._runs.of_case(self.cases[name].name) if run.repeat == repeat
        )

    def members(self) -> Iterator[Member]:
        for name, case in self.cases.items():
            for trial, _ in self._answered(name) if case.judged else ():
                if trial.stratum:
                    yield Member.of(trial.key, trial.repeat, trial.stratum)

    def wording(self, answers: Mapping[str, Labelled]) -> Wording:
        """What the report's own judge made of these answers."""
        experiment, decisions = self._report.experiment, dict[str, Decision]()
        for name in dict.fromkeys(name_key(each.case_name) for each in answers.values()):
            for trial, result in self._answered(name):
                if self.cases[name].judged and trial.key in answers and trial.key not in decisions:
                    decisions[trial.key] = Decision.of(
                        result.status,
                        result.check_results,
                        checks=self.cases[name].checks_digest,
                        judge_version=experiment.judge_version,
                    )
        started = str(self._report.origin.get("startedAt", ""))
        return Wording(_judge_of(experiment), started, decisions)

    def _answered(self, name: str) -> Iterator[tuple[Trial, Result]]:
        if (case := self.cases.get(name)) is None:
            return
        for run in self._runs.of_case(case.name):
            answer, repeat, result = run.answer, run.repeat or 0, run.result or Result(PENDING)
            if answer.raw_output is not None:
                said = answer.raw_output, answer.transcript
                key = answer_key(case.name, case.input_digest, *said)
                # `repeats: auto` asks only its suspects again, which would tilt the rate.
                counts = case.judged and repeat < self._report.experiment.repeats
                stratum = stratum_of(result.status, result.check_results) if counts else None
                yield Trial(key, repeat, case.input_digest, *said, stratum, (name, repeat)), result


class _Outputs(dict[str, str]):
    """Reads an answer's text when it is wanted, since a file may label a whole large run."""

    def __init__(self, run: _Run | None, answers: Mapping[str, Labelled]) -> None:
        self._run, self._answers = run, answers

    def __missing__(self, key: str) -> str:
        assert self._run is not None
        return self._run.recorded(self._answers[key].record).answer.raw_output or ""


def _older_run(suite: Suite, report: Report | None) -> _Run | None:
    """The newest other report that was scored under other checks than today's."""
    most = min(REPORTS_SEARCHED, 1 + CASES_SEARCHED // len(suite.pending.cases))
    for path in islice(reports_of(suite.path.parent, suite.name), most):
        if not (report and report.path and path.samefile(report.path)):
            with suppress(ReportError, CaseFileError):
                other = load_report(path)
                if other.results.rubric_version != suite.pending.rubric_version:
                    return _Run(other)
    return None


def _runs(
    suite: Suite,
    experiment: Experiment,
    answers: Mapping[str, Labelled],
    run: _Run | None,
    known: Mapping[str, Judgement],
) -> Iterator[Run]:
    keys: dict[str, list[str]] = {}
    for key, each in answers.items():
        keys.setdefault(each.case_name, []).append(key)
    for case in suite.cases():
        for key in keys.get(case.name, ()):
            if run and (record := answers[key].record):
                recorded = run.recorded(record)
                answer, stored = recorded.answer, recorded.judgements(experiment.judge_version)
            else:
                answer, stored = answers[key].label.answer, {}
            bare = Run(key, case, 0, answer)
            questions = bare.open_questions(experiment.prompt, experiment.provider)
            judgements = {q.key: _newer(stored.get(q.key), known.get(q.key)) for q in questions}
            yield replace(bare, judgements={k: each for k, each in judgements.items() if each})


def _newer(in_report: Judgement | None, asked: Judgement | None) -> Judgement | None:
    """The report's judgement stands, unless the judge has since been asked with other weights."""
    has_moved = in_report and asked and in_report.model_version != asked.model_version
    return asked if has_moved else in_report or asked


class _Asked(msgspec.Struct, tag="judgement"):
    judge: str
    question: str
    judgement: Judgement


class _Kept(msgspec.Struct, tag="wording"):
    wording: Wording


class _Memory(Decider):
    """A file of JSON lines with each judgement that was paid for, and each wording's decisions."""

    def __init__(self, path: Path, judge: str, on_decided: Callable[[int], None]) -> None:
        super().__init__()
        self.calls = 0
        self.known: dict[str, Judgement] = {}
        self.wordings: list[Wording] = []
        self._judge, self._on_decided, self._file = judge, on_decided, Appender(path)
        decoder, line = msgspec.json.Decoder(_Asked | _Kept), b"\n"
        for line in read_lines(path):
            with suppress(ValueError):  # a killed command may have left half a line
                entry = decoder.decode(line)
                if isinstance(entry, _Kept):
                    self.wordings.append(entry.wording)
                elif entry.judge == judge:
                    self.known[entry.question] = entry.judgement
        if not line.endswith(b"\n"):
            self._file.append(b"\n")

    def record_judgements(self, judged: Sequence[Judged]) -> None:
        self.calls += len(judged)
        for _, question, judgement in judged:
            if judgement.holds is not None:
                self._append(_Asked(self._judge, question, judgement))

    def record_results(self, scored: Sequence[Scored]) -> None:
        super().record_results(scored)
        self._on_decided(len(scored))

    def keep(self, wording: Wording) -> None:
        last = self.wordings[-1].decisions if self.wordings else {}
        if any(last.get(k) != d for k, d in wording.decisions.items() if d.is_the_judges):
            self._append(_Kept(wording))

    def close(self) -> None:
        self._file.close()

    def _append(self, entry: _Asked | _Kept) -> None:
        self._file.append(msgspec.json.encode(entry) + b"\n")
