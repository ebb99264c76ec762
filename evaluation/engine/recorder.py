"""Where the engine's work goes: files, or a database."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from evaluation.checks.judge import Judgement
from evaluation.engine.run import Run
from evaluation.scoring.result import Result


class Judged(NamedTuple):
    run: Run
    question_key: str
    judgement: Judgement


class Scored(NamedTuple):
    run: Run
    result: Result


class Recorder(Protocol):
    """Called from the engine's own thread only. An exception ends the engine's work."""

    def record_model_version(self, version: str) -> None: ...

    def record_answers(self, runs: Sequence[Run]) -> None:
        """No further call starts before this returns."""

    def record_judgements(self, judged: Sequence[Judged]) -> None: ...

    def record_results(self, scored: Sequence[Scored]) -> None: ...

    def is_cancelled(self) -> bool:
        """The engine asks before calls start, and several times a second during them."""


class Recorders:
    """Several recorders as one. Each is told in turn, and any of them can cancel."""

    def __init__(self, recorders: Sequence[Recorder]) -> None:
        self._recorders = recorders

    def record_model_version(self, version: str) -> None:
        for recorder in self._recorders:
            recorder.record_model_version(version)

    def record_answers(self, runs: Sequence[Run]) -> None:
        for recorder in self._recorders:
            recorder.record_answers(runs)

    def record_judgements(self, judged: Sequence[Judged]) -> None:
        for recorder in self._recorders:
            recorder.record_judgements(judged)

    def record_results(self, scored: Sequence[Scored]) -> None:
        for recorder in self._recorders:
            recorder.record_results(scored)

    def is_cancelled(self) -> bool:
        return any(recorder.is_cancelled() for recorder in self._recorders)
