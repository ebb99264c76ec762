"""`--replay`: what a run takes from its baseline in place of calling the model and the judge.

A model's requests follow from the prompt and the case, so the planner keeps its whole answers.
An application always runs, and each of its calls is matched as it is made.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from evaluation.calls.mismatch import Mismatch
from evaluation.calls.replay import TrialReplay
from evaluation.checks import Judge
from evaluation.checks.judge import Judgement
from evaluation.common.phrases import counted
from evaluation.common.text import clip
from evaluation.comparison.results import Results
from evaluation.engine.run import NullRecorder, Run, Scored
from evaluation.experiments.experiment import Experiment
from evaluation.planner import Stored
from evaluation.reports.answers import answers_if_any
from evaluation.reports.recorded import RecordedRun, RecordedRuns
from evaluation.reports.report import Report
from evaluation.reports.sample import sampled_calls
from providers import Dialect, Environment

CAUSES_SHOWN = 3
NO_KEY = "replay-no-key"
_OPENAI_KEYS = ("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY")
_KEYS = {
    Dialect.CHAT: _OPENAI_KEYS,
    Dialect.RESPONSES: _OPENAI_KEYS,
    Dialect.ANTHROPIC: ("ANTHROPIC_API_KEY",),
}


@dataclass(frozen=True)
class Replayable:
    """The planner's view of a baseline's answers, as they are when replayed."""

    runs: RecordedRuns
    repeats: int
    """Later repeats are those that a stopping rule asks for, which must be live."""

    def cases(self) -> Collection[str]:
        return self.runs.case_names()

    def answers(self, cases: Collection[str]) -> Iterator[Stored]:
        for run in (_as_replayed(run) for name in cases for run in self.runs.of_case(name)):
            if run.repeat is not None and run.repeat < self.repeats:
                name = run.case_name
                yield Stored("", name, name, run.repeat, run.request_digest, run.answer, run)


def _as_replayed(run: RecordedRun) -> RecordedRun:
    edit, answer = msgspec.structs.replace, run.answer
    steps = (edit(s, usage=edit(s.usage, latency_ms=None), replayed=True) for s in answer.steps)
    totals = answer.stored_usage and edit(answer.stored_usage, latency_ms=None)
    return replace(run, answer=replace(answer, steps=tuple(steps), stored_usage=totals))


class Replay(NullRecorder):
    """Serves one run from a baseline. As a recorder, it notes what could not be served."""

    def __init__(self, baseline: Report | None, experiment: Experiment) -> None:
        self._baseline, self._experiment = baseline, experiment
        path = baseline and baseline.path
        self.runs = answers_if_any(baseline, path) if baseline and path else RecordedRuns()
        self._causes: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._judgements = 0

    @property
    def answers(self) -> Replayable:
        return Replayable(self.runs, self._experiment.repeats)

    def judgements(self, name: str, repeat: int) -> dict[str, Judgement]:
        run = self._recorded(name, repeat)
        return run.judgements(self._experiment.judge_version) if run else {}

    def intercept(self, run: Run) -> TrialReplay | None:
        if not (self._experiment.calls_application and run.repeat < self._experiment.repeats):
            return None
        recorded = self._recorded(run.case.name, run.repeat)
        if not (recorded and recorded.answer.model_calls):
            return TrialReplay(())
        experiment, case = self._experiment, run.case
        asked = case.user and experiment.request_digest(case, experiment.request(case, run.repeat))
        same_user = case.user and asked == recorded.request_digest
        return TrialReplay(recorded.answer.model_calls, recorded.answer if same_user else None)

    def missing_keys(self, environment: Environment) -> dict[str, str]:
        """Makes up the keys that the recorded calls need, since an SDK will not start without."""
        recorded = sampled_calls(self.runs, self.runs.case_names()).values()
        names = {name for calls in recorded for c in calls for name in _KEYS.get(c.dialect, ())}
        if not environment.get("AZURE_OPENAI_ENDPOINT"):
            names.discard("AZURE_OPENAI_API_KEY")
        return {name: NO_KEY for name in names if not environment.get(name)}

    def record_answers(self, runs: Sequence[Run]) -> None:
        for run in runs:
            if run.repeat < self._experiment.repeats and (found := self._mismatch(run)):
                self._causes[found.cause] += 1
                example = f"'{clip(run.case.name)}'{found.example and ': '}{found.example}"
                self._examples.setdefault(found.cause, example)

    def record_results(self, scored: Sequence[Scored]) -> None:
        for run, result in scored:
            if asked := {c.question_key for c in result.check_results if c.type == Judge.type}:
                self._judgements += len(asked & self.judgements(run.case.name, run.repeat).keys())

    def notes(self, results: Results) -> list[str]:
        """Says what was replayed beside the model's calls, and why the rest was not."""
        notes = [
            f"{counted(trials, 'run')} went live because {cause}, as in {self._examples[cause]}."
            for cause, trials in self._causes.most_common(CAUSES_SHOWN)
        ]
        if self._judgements:
            notes.insert(0, f"Replayed {counted(self._judgements, 'judgement')} of the judge.")
        if obstacle := self._obstacle():
            return [f"No model call was replayed, because {obstacle}", *notes]
        return notes if results.replayed else ["No model call was replayed.", *notes]

    def _obstacle(self) -> str | None:
        if self._baseline is None:
            return "there is no baseline."
        if not len(self.runs):
            return "the baseline was approved without its answers."
        if self._experiment.calls_application and not self.runs.has_calls:
            return "the baseline has none. Only an observed application's calls are recorded."
        return None

    def _mismatch(self, run: Run) -> Mismatch | None:
        hook = run.request and run.request.interceptor
        if self._obstacle():
            return None
        if isinstance(hook, TrialReplay):
            return hook.mismatch
        if (recorded := self._recorded(run.case.name, run.repeat)) is None:
            return Mismatch("the baseline has no answer for that case and repeat")
        if run.answer and run.answer.model_version not in (None, recorded.answer.model_version):
            return Mismatch("the model's weights are not the baseline's")
        return Mismatch("the prompt or a setting differs")

    def _recorded(self, name: str, repeat: int) -> RecordedRun | None:
        runs = self.runs.of_case(name) if repeat < self._experiment.repeats else ()
        return next((run for run in runs if run.repeat == repeat), None)
