"""The baseline's answers, as the rivals of a run's, and the judge's questions about each pair."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

from evaluation.casefiles import CaseFileError
from evaluation.cases.case import Case
from evaluation.checks.judge import Judgement, Question
from evaluation.comparison.pairwise import controls_of, paired_repeats, shared_pairs
from evaluation.comparison.preferences import NOT_PAIRED, Paired
from evaluation.comparison.results import Results
from evaluation.engine.run import Run
from evaluation.reports.answers import find_answers, load_answers
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report import Report, ReportError
from evaluation.scoring.answer import Answer
from evaluation.scoring.pairs import answer_digest, needs_judge, of_pairs, pair_key, questions
from evaluation.suites.suite import Suite


class Rivals(Protocol):
    """A baseline with its answers, in files or in rows."""

    @property
    def results(self) -> Results: ...

    def answer(self, case_name: str, repeat: int) -> Answer | None: ...


@dataclass(frozen=True)
class ReportRivals:
    results: Results
    runs: RecordedRuns

    def answer(self, case_name: str, repeat: int) -> Answer | None:
        runs = self.runs.of_case(case_name)
        return next((run.answer for run in runs if (run.repeat or 0) == repeat), None)


class Pairing:
    """Gives the engine its further questions for the judge.

    The controls go along with the first answer that needs the judge. So a poor judge shows early,
    and a run whose answers are all the baseline's asks nothing.
    """

    def __init__(
        self,
        rivals: Rivals,
        candidate: Results,
        cases: Callable[[Collection[str]], Iterable[Case]],
        judged: Callable[[Collection[str]], Mapping[str, Judgement]],
    ) -> None:
        """`cases` finds cases by name, and `judged` the candidate's earlier judgements by key."""
        assert candidate.pairwise is not None
        self._rivals, self._cases, self._judged = rivals, cases, judged
        self._criterion = candidate.pairwise.criterion
        self._repeats = paired_repeats(rivals.results, candidate)
        pairs = shared_pairs(rivals.results, candidate)
        self._before = {old.name: old.paired for old, _ in pairs}
        self._controls = controls_of(self._criterion, rivals.results, candidate)

    def __call__(self, run: Run) -> tuple[Run, list[Question]]:
        """The run loses its judgements against other baselines, or under another criterion."""
        asked, known = self.own_questions(run), dict(run.judgements)
        if asked and self._controls:
            planted = list(self._control_questions())
            asked, self._controls = [*planted, *asked], []
            known = {**self._judged([question.key for question in planted]), **known}
        stale = of_pairs(known).keys() - {question.key for question in asked}
        return replace(run, judgements={k: j for k, j in known.items() if k not in stale}), asked

    def own_questions(self, run: Run) -> list[Question]:
        name, repeat = run.case.name, run.repeat
        if run.answer is None or repeat >= self._repeats:
            return []
        digests = answer_digest(run.answer), self._before.get(name, NOT_PAIRED).answer(repeat)
        if not (needs_judge(*digests) and (rival := self._rivals.answer(name, repeat))):
            return []
        key = pair_key(self._criterion, run.case.input_digest, repeat, *digests)
        return questions(key, self._criterion, run.case, run.answer, rival)

    def _control_questions(self) -> Iterator[Question]:
        cases = {case.name: case for case in self._cases({each.case for each in self._controls})}
        for key, name, other in self._controls:
            right, wrong = self._rivals.answer(name, 0), self._rivals.answer(other, 0)
            if right and wrong and name in cases:
                yield from questions(key, self._criterion, cases[name], right, wrong)


def with_digests(results: Results, runs_of: Callable[[str], Iterable[RecordedRun]]) -> Results:
    """Adds the answers' digests, which only a run with a pairwise verdict records."""
    if any(case.paired for case in results.cases):
        return results

    def paired(name: str) -> Paired:
        found = NOT_PAIRED
        for run in runs_of(name):
            found = found.with_answer(run.repeat or 0, answer_digest(run.answer))
        return found

    return replace(results, cases=[replace(c, paired=paired(c.name)) for c in results.cases])


def with_answer_digests(baseline: Report) -> Report:
    """The baseline with its answers' digests, if it has them or its answers can be read."""
    if baseline.path and not baseline.results.pairwise:
        with suppress(ReportError, CaseFileError):
            answers = load_answers(baseline, baseline.path)
            return replace(baseline, results=with_digests(baseline.results, answers.of_case))
    return baseline


def rivals_in(baseline: Report) -> ReportRivals | None:
    """Gives None if it has no answers, and raises ReportError if they are not its own."""
    if not (baseline.path and find_answers(baseline.path)):
        return None
    runs = load_answers(baseline, baseline.path)
    return ReportRivals(with_digests(baseline.results, runs.of_case), runs)


def pairing_of(rivals: Rivals, candidate: Results, suite: Suite, kept: RecordedRuns) -> Pairing:
    """The pairing for a suite's run, which starts from the `kept` answers."""

    def judged(keys: Collection[str]) -> dict[str, Judgement]:
        every = (run.judgements(suite.experiment.judge_version) for run in kept)
        return {key: each[key] for each in every for key in keys if key in each}

    def cases(names: Collection[str]) -> Iterator[Case]:
        return (case for case in suite.cases() if case.name in names)

    return Pairing(rivals, candidate, cases, judged)
