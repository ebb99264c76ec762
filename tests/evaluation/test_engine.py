"""The engine's promises to a recorder, on its own thread and on the threads that call."""

import threading

import pytest

from evaluation.engine.engine import Engine, EngineOptions
from evaluation.engine.run import NullRecorder, Run
from evaluation.experiments.experiment import Experiment
from tests.evaluation.builders import make_case

CASES = 60
pytestmark = pytest.mark.parametrize("any_thread", [False, True])


class Notes(NullRecorder):
    """Fails if two threads are in it at once. `on_answer` gets the number of answers so far."""

    def __init__(self, on_answer=lambda count: None):
        self.answers, self.results, self.threads, self.cancelled = [], [], set(), False
        self._on_answer, self._inside = on_answer, threading.Lock()

    def record_answers(self, runs):
        assert self._inside.acquire(blocking=False)
        self.threads.add(threading.current_thread())
        for run in runs:
            self.answers.append(run.key)
            self._on_answer(len(self.answers))
        self._inside.release()

    def record_results(self, scored):
        assert not self._inside.locked()
        self.results += [run.key for run, _ in scored]

    def is_cancelled(self):
        return self.cancelled


@pytest.fixture
def run(model, settings, any_thread):
    def run(notes, concurrency=1):
        fields = {"promptText": "Help.", "version": "v1", "modelName": "tiny", "provider": "OPENAI"}
        experiment = Experiment.of(fields | {"concurrency": concurrency})
        options = EngineOptions(settings.EVALREG_ENVIRONMENT, 5, any_thread=any_thread)
        runs = (Run(number, make_case(requiredFacts=["a"])) for number in range(CASES))
        Engine(experiment, notes, options, unanswered=runs).run()

    return run


@pytest.mark.parametrize("concurrency", [1, 8])
def test_each_answer_is_recorded_and_scored_once(run, model, concurrency):
    run(notes := Notes(), concurrency)

    assert sorted(notes.answers) == sorted(notes.results) == list(range(CASES))
    assert len(model.calls) == CASES


def test_other_threads_record_only_where_that_is_allowed(run, any_thread):
    run(notes := Notes())

    assert (notes.threads != {threading.current_thread()}) == any_thread


def test_no_call_starts_before_the_last_answer_is_recorded(run, model):
    calls_made = []
    run(Notes(lambda _: calls_made.append(len(model.calls))))

    assert calls_made == list(range(1, CASES + 1))


def test_a_cancellation_stops_the_next_call(run, model):
    run(notes := Notes(lambda count: setattr(notes, "cancelled", count >= 30)))

    assert len(model.calls) == len(notes.results) == 30


def test_a_recorders_error_ends_the_run_and_reaches_its_caller(run, model):
    def fill_the_disk(count):
        if count == 30:
            raise OSError("full")

    with pytest.raises(OSError, match="full"):
        run(Notes(fill_the_disk))
    assert len(model.calls) == 30
