"""`concurrency: auto` on real threads and sockets. No test asserts how long anything takes."""

import threading
import time
from collections import Counter

import pytest

from evaluation.engine.engine import Engine, EngineOptions
from evaluation.engine.run import NullRecorder, Run
from evaluation.experiments.experiment import Experiment
from tests.evaluation.builders import make_case
from tests.model_server import Hang, Reset, Status, Tools

FINE = '{"status": "OK"}'
JUDGE = {"provider": "ANTHROPIC", "modelName": "judge"}


class Busy:
    """Works on `slots` calls at once, and gives any others the `refusal`."""

    def __init__(self, slots=1000, refusal=None, answer=lambda call: FINE):
        self.most = self.refused = self._now = 0
        self._slots, self._refusal, self._answer = slots, refusal, answer
        self._lock = threading.Lock()

    def __call__(self, call):
        with self._lock:
            if self._now >= self._slots:
                self.refused += 1
                return self._refusal
            self._now += 1
            self.most = max(self.most, self._now)
        time.sleep(0.03)
        with self._lock:
            self._now -= 1
        return self._answer(call)


class Notes(NullRecorder):
    def __init__(self):
        self.answers, self.results, self.cancel_at = [], [], None

    def record_answers(self, runs):
        self.answers += [run.answer for run in runs]

    def record_results(self, scored):
        self.results += [result.status for _, result in scored]

    def is_cancelled(self):
        return self.cancel_at is not None and len(self.answers) >= self.cancel_at


@pytest.fixture
def run(model, settings):
    options = EngineOptions(settings.EVALREG_ENVIRONMENT, 2, any_thread=True)

    def run(cases=60, *, case=None, notes=None, **fields):
        given = {"promptText": "{{n}}", "promptMode": "TEMPLATE", "version": "v1"}
        given |= {"modelName": "tiny", "provider": "OPENAI", "concurrency": "auto"}
        checks = case or {"requiredFacts": ["OK"]}
        runs = (Run(n, make_case(inputPayload={"n": n}, **checks)) for n in range(cases))
        notes = notes or Notes()
        engine = Engine(Experiment.of(given | fields), notes, options, unanswered=runs)
        engine.run()
        notes.gave_up = engine.gave_up
        return notes

    return run


def test_it_makes_several_calls_at_once_and_each_only_once(run, model):
    model.answer = busy = Busy()

    assert run(150).results == ["PASSED"] * 150
    assert busy.most >= 4
    assert len(model.calls) == 150


def test_short_engines_with_the_same_options_share_what_they_learn(run, model):
    model.answer = Busy()
    run(40)
    model.answer = later = Busy()
    run(2)

    assert later.most == 2


@pytest.mark.parametrize("refusal", [Status(429), Status(503), Status(529), Reset()], ids=str)
def test_no_trial_is_lost_to_a_server_that_turns_calls_away(run, model, refusal):
    model.answer = busy = Busy(2, refusal)

    assert run().results == ["PASSED"] * 60
    assert 0 < busy.refused < 30


def test_a_call_that_timed_out_among_others_is_made_again(run, model):
    model.answer = busy = Busy(1, Hang())

    assert run(8, runConfig={"timeoutSeconds": 1}).results == ["PASSED"] * 8
    assert busy.refused


def test_a_refused_step_does_not_start_its_conversation_again(run, model):
    answered = []

    def answer(call):
        answered.append(call)
        return FINE if "function_call_output" in str(call.body) else Tools([("find", {})])

    model.answer = busy = Busy(2, Status(503), answer)
    case = {"requiredFacts": ["OK"], "toolResults": {"find": "found"}}

    assert run(30, case=case, tools=[{"name": "find"}]).results == ["PASSED"] * 30
    assert busy.refused
    assert len(answered) == 60


@pytest.mark.parametrize(
    ("fault", "cause", "most_calls"),
    [
        (Status(503), "failures in a row", 200),
        (Status(429, "insufficient_quota"), "no call can succeed", 64),
        (Status(401), "failures in a row", 140),
        (Status(429, headers={"retry-after-ms": "100"}), "Rate limited", 150),
    ],
    ids=["down", "no quota", "bad key", "always limited"],
)
def test_a_provider_that_fails_midway_ends_the_run(run, model, fault, cause, most_calls):
    busy = Busy()
    model.answer = lambda call: busy(call) if len(model.calls) <= 60 else fault

    assert cause in run(5000).gave_up
    assert len(model.calls) <= 60 + most_calls


def test_a_short_overload_with_many_calls_in_flight_loses_nothing(run, model):
    began = []

    def answer(call):
        if len(model.calls) > 200 and not began:
            began.append(time.monotonic())
        if began and time.monotonic() < began[0] + 1.5:
            return Status(529, headers={"Retry-After": ""})
        time.sleep(0.1 + 0.003 * (int(call.prompt) % 32))
        return FINE

    model.answer = answer

    assert run(320).results == ["PASSED"] * 320


def test_a_server_that_is_not_there_costs_what_it_does_one_call_at_a_time(run, model, monkeypatch):
    monkeypatch.setattr("providers.client.backoff", lambda attempt: 0)
    model.close()

    assert "Stopped after 5 failures in a row" in run(5000).gave_up


def test_a_case_that_always_fails_is_an_error_and_holds_up_no_other(run, model):
    busy = Busy()
    model.answer = lambda call: Status(500) if call.prompt == "20" else busy(call)

    assert Counter(run().results) == {"PASSED": 59, "ERROR": 1}
    assert sum(call.prompt == "20" for call in model.calls) < 20


def test_a_wait_that_the_server_names_holds_back_every_call(run, model, monkeypatch):
    pauses, busy = [], Busy(2, Status(503, headers={"retry-after-ms": "7"}))
    monkeypatch.setattr("providers.http.pacing.Pace.pause", lambda _, wait: pauses.append(wait))
    model.answer = busy
    run(30)

    assert set(pauses) == {0.007}


def test_a_cancellation_keeps_every_answer_that_was_paid_for(run, model):
    paid, notes = [], Notes()
    model.answer = Busy(3, Status(429), lambda call: paid.append(call) or FINE)
    notes.cancel_at = 20

    assert 20 <= len(run(500, notes=notes).results) == len(paid) < 40


def test_the_judge_has_a_limit_of_its_own(run, model):
    answers = Busy()
    judge = Busy(1, Status(429), lambda call: '{"reason": "It is.", "verdict": "yes"}')
    model.answer = lambda call: (judge if call.body["model"] == "judge" else answers)(call)
    case = {"checks": [{"type": "judge", "criterion": "It is polite."}]}

    assert run(case=case, judge=JUDGE).results == ["PASSED"] * 60
    assert answers.most >= 4
    assert 0 < judge.refused < 20


def test_a_gated_latency_is_measured_one_call_at_a_time(run, model):
    model.answer = busy = Busy()
    run(12, thresholds=[{"metric": "latencyP95Ms", "max": 5000}])

    assert busy.most == 1


def test_large_requests_are_held_only_a_few_at_a_time(run, model, monkeypatch):
    monkeypatch.setattr("evaluation.engine.throttle.MOST_CHARACTERS", 2500)
    model.answer = busy = Busy()
    run(30, promptText="{{n}}" + "." * 1000)

    assert busy.most == 2
