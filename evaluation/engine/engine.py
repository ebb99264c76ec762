"""Gets a result for each run, by calling the model and the judge in turns and scoring."""

import math
import threading
import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Generic

import providers
from evaluation.checks.judge import Question
from evaluation.common.sequences import chunks
from evaluation.engine.calls import Answered, Attempt, Calls, Job, answer_case, ask_once
from evaluation.engine.code import Code
from evaluation.engine.judging import JudgeCall, Judging, judgement_of
from evaluation.engine.limit import Limit
from evaluation.engine.run import Judged, Recorder, Run, Scored
from evaluation.engine.schedule import FailingCalls, Schedule
from evaluation.engine.talking import talk
from evaluation.engine.throttle import Throttle
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.settings import AUTO, MAX_CONCURRENCY, Concurrency
from providers import CODE_PROVIDERS, Caller, Environment, Interceptor, ModelSettings, Request
from providers.run_config import timeout_seconds

# The longest that the recorder goes unasked while calls are in flight.
TICK_SECONDS = 0.25
# Scoring delays the answers that arrive meanwhile. So it waits until none has come for
# LULL_SECONDS, but for no longer than SCORE_WITHIN_SECONDS or MOST_UNSCORED answers.
LULL_SECONDS, SCORE_WITHIN_SECONDS, MOST_UNSCORED = 0.02, 1, 200
# How long a stopping process waits for the calls in flight.
GRACE_SECONDS = 20
# Long turns spare a local server from swapping two models in and out for every case.
CALLS_A_TURN = 20

UNFINISHED = "The batch stopped before every case had run."


@dataclass(frozen=True)
class EngineOptions:
    environment: Environment
    stall_seconds: float | None = None
    """How long a rate limit may last. None records every failure at once, with no second try."""
    stop: threading.Event = field(default_factory=threading.Event)
    """Once set, no call starts, and those in flight have GRACE_SECONDS to end."""
    abandon: threading.Event = field(default_factory=threading.Event)
    """Once set, the calls in flight are not waited for."""
    code: Code | None = None
    """Without it, a function, a command and a `python` check can only give errors."""
    on_failing: Callable[[FailingCalls | None], None] = lambda _: None
    """The engine calls this several times a second, with the calls that await another try."""
    any_thread: bool = False
    """Whether the recorder may be called on any thread, one at a time. A database may not be."""
    intercept: Callable[[Run], Interceptor | None] | None = None
    """Gives the hook for one attempt at an answer. Recorders find it in the run's `request`."""
    limits: dict[Hashable, Limit] = field(default_factory=dict)
    """What `concurrency: auto` has learnt, kept for blame, which runs many short engines."""


@dataclass
class _Stage(Generic[Job]):
    """The model or the judge. Its client is made for the first call, if there is one."""

    connect: Callable[[], Calls[Job]]
    schedule: Schedule[Job]
    record: Callable[[list[Attempt[Job]]], None]
    concurrency: Concurrency
    calls: Calls[Job] | None = None
    left: float = math.inf
    """How many more calls may start in this turn."""

    def connected(self) -> Calls[Job]:
        self.calls = self.calls or self.connect()
        return self.calls

    @property
    def version(self) -> str | None:
        return self.calls.version if self.calls else None

    @property
    def throttle(self) -> Throttle | None:
        client = self.calls and self.calls.client
        return client if isinstance(client, Throttle) else None

    @property
    def at_once(self) -> int:
        """How many calls may be in flight now."""
        if self.concurrency != AUTO:
            return self.concurrency
        return throttle.limit.value if (throttle := self.throttle) else 1

    @property
    def turn(self) -> int:
        """How many calls to make before the judge has its turn. Their requests are held so long."""
        calls = CALLS_A_TURN * self.at_once
        return min(calls, max(self.throttle.fitting, CALLS_A_TURN)) if self.throttle else calls


class Engine:
    """`answered` are runs that only lack a result. `unanswered` need a call to the model.

    Both are read as they are needed, so memory does not grow with their number. Whenever every
    run so far has its result, `next_round` may give more of them, or None to end.
    `more_questions` gives an answer's questions for the judge beyond those of its checks, with the
    run as it stands once any that are answered elsewhere are added.
    """

    def __init__(
        self,
        experiment: Experiment,
        recorder: Recorder,
        options: EngineOptions,
        *,
        answered: Iterable[Run] = (),
        unanswered: Iterable[Run] = (),
        next_round: Callable[[], Iterable[Run] | None] | None = None,
        more_questions: Callable[[Run], tuple[Run, list[Question]]] | None = None,
    ) -> None:
        self.cancelled = False
        self._next_round, self._more_questions = next_round, more_questions
        self._experiment, self._recorder, self._options = experiment, recorder, options
        self._answered, self._unanswered = iter(answered), iter(unanswered)
        self._prompt, self._provider = experiment.prompt, experiment.provider
        self._judging = Judging()
        self._user: Caller | None = None
        self._unscored: list[Run] = []
        self._recorded_version: str | None = None
        self._score_by, self._leave_at = 0.0, math.inf
        self._model: _Stage[Run] = _Stage(
            lambda: Calls(
                self._connect("model", experiment.model_settings, self._model.concurrency),
                self._request,
                self._answer,
                self._relay,
            ),
            Schedule(lambda: next(self._unanswered, None), stall_seconds=options.stall_seconds),
            self._record_answers,
            experiment.model_concurrency,
        )
        self._judge: _Stage[JudgeCall] = _Stage(
            lambda: Calls(
                self._connect("judge", experiment.judge_settings, self._judge.concurrency),
                lambda job: Request(job.question.prompt, attachments=job.question.attachments),
                lambda _, *call: ask_once(*call),
            ),
            Schedule(self._next_judge_call, stall_seconds=options.stall_seconds),
            self._record_judgements,
            experiment.judge_concurrency or experiment.concurrency,
        )

    @property
    def gave_up(self) -> str | None:
        """Why the calls were ended early, if failures were the cause."""
        return self._model.schedule.gave_up or self._judge.schedule.gave_up

    @property
    def stopped(self) -> bool:
        """Whether the process is stopping, and the rest of the work may be taken up later."""
        return self._options.stop.is_set() and not self.cancelled

    def run(self) -> None:
        """Returns when every run has a result, or after a cancellation, a stop or giving up."""
        stages: list[_Stage[Any]] = [self._model, self._judge]
        if user := self._experiment.user_model:
            self._user = self._connect("user", user.model_settings, self._model.concurrency)
        try:
            self._call(self._judge)
            while not (self._halted(self._model) or self.gave_up) and self._has_unanswered():
                turn = self._model.turn if self._experiment.judge else math.inf
                self._call(self._model, at_most=turn)
                self._call(self._judge)
        finally:
            for stage in stages:
                if stage.calls:
                    stage.calls.close()
            if self._user:
                self._user.close()
        if not self.stopped:
            for stage in stages:
                stage.record(stage.schedule.unretried())
        self._score()

    def score_the_rest(self) -> None:
        """After `run`, gives a result to each answer that has none: ERROR if it needs a judge."""
        self._unscored += self._judging.unfinished()
        self._score()
        for runs in chunks(self._answered, MOST_UNSCORED):
            self._unscored = runs
            self._score()

    def _has_unanswered(self) -> bool:
        if self._next_round and not self._model.schedule.has_more:
            self._score()
            if not self._halted(self._model):
                self._unanswered = iter(self._next_round() or ())
        return self._model.schedule.has_more

    def _call(self, stage: _Stage[Job], *, at_most: float = math.inf) -> None:
        if self._halted(stage) or not stage.schedule.has_more:
            return
        calls, stage.left = stage.connected(), at_most
        self._record_model_version()
        while not self._is_over() and self._start_calls(stage):
            if self._unscored and (self._scoring_is_due() or not calls.wait(LULL_SECONDS)):
                self._score()
            self._take(stage, calls.collect(timeout=TICK_SECONDS))

    def _start_calls(self, stage: _Stage[Job]) -> bool:
        """Returns False when the stage's turn is over."""
        calls, schedule = stage.connected(), stage.schedule
        if halted := self._halted(stage):
            calls.halt.set()
            if schedule.gave_up and stage.throttle:
                stage.throttle.give_up()
                if isinstance(self._user, Throttle) and stage is self._model:
                    self._user.give_up()
        while stage.left and not halted and calls.in_flight < stage.at_once:
            if (job := schedule.next()) is None:
                break
            calls.start(job)
            stage.left -= 1
        return bool(calls.in_flight or (stage.left and not halted and schedule.has_more))

    def _take(self, stage: _Stage[Job], attempts: list[Attempt[Job]]) -> None:
        calls, schedule = stage.connected(), stage.schedule
        if final := [attempt for attempt in attempts if schedule.is_final(attempt, stage.at_once)]:
            if calls.version:
                calls.check_version(now=not (calls.in_flight or schedule.has_more))
            stage.record(final)
        self._options.on_failing(schedule.failing(calls.retrying))

    def _relay(self, attempt: Attempt[Run]) -> bool:
        """Records an answer and starts the next call, if that is all that there is to do."""
        model = self._model
        if not self._options.any_thread or attempt.failure or self._scoring_is_due():
            return False
        if not (model.left and model.schedule.has_more):
            return False
        self._take(model, [attempt])
        self._start_calls(model)
        return True

    def _halted(self, stage: _Stage[Any]) -> bool:
        self.cancelled = self._recorder.is_cancelled() or self.cancelled
        return self.cancelled or self._options.stop.is_set() or bool(stage.schedule.gave_up)

    def _connect(self, role: str, model: ModelSettings, concurrency: Concurrency) -> Caller:
        if concurrency == AUTO:
            limit = self._options.limits.setdefault(
                (role, model.provider, model.endpoint, model.model_name),
                Limit(MAX_CONCURRENCY, timeout_seconds(model.run_config)),
            )
            return Throttle(self._connect(role, model, MAX_CONCURRENCY), limit)
        environment, code = self._options.environment, self._options.code
        if model.provider in CODE_PROVIDERS and code and code.function:
            return code.client(model)
        return providers.connect(model, environment, concurrency=concurrency)

    def _record_model_version(self) -> None:
        version = self._model.version
        if version and version != self._recorded_version and not self._experiment.model_version:
            self._recorder.record_model_version(version)
            self._recorded_version = version

    def _request(self, run: Run) -> Request:
        request, intercept = self._experiment.request(run.case, run.repeat), self._options.intercept
        return replace(request, interceptor=intercept(run)) if intercept else request

    def _answer(self, run: Run, *call: Any) -> Answered:
        if run.case.user:
            return talk(self._experiment, run.case, self._user, *call)
        return answer_case(self._experiment, run.case, *call)

    def _next_judge_call(self) -> JudgeCall | None:
        """Also takes in the runs that came with an answer, and scores those that need no judge."""
        while not self._judging.calls and (run := next(self._answered, None)):
            self._accept(run)
            if len(self._unscored) >= MOST_UNSCORED:
                self._score()
                if self._halted(self._judge):
                    return None
        return self._judging.calls.popleft() if self._judging.calls else None

    def _accept(self, run: Run) -> None:
        run, more = self._more_questions(run) if self._more_questions else (run, [])
        if run.has_versioned_judgements and (version := self._judge.connected().version):
            # A judge whose tag has moved is another judge.
            kept = {k: j for k, j in run.judgements.items() if j.model_version in (None, version)}
            run = replace(run, judgements=kept)
        if self._experiment.judge and (
            questions := run.open_questions(self._prompt, self._provider)
            + [question for question in more if question.key not in run.judgements]
        ):
            self._judging.add(run, questions)
        else:
            self._unscored.append(run)

    def _record_answers(self, attempts: list[Attempt[Run]]) -> None:
        if runs := [self._answered_run(attempt) for attempt in attempts]:
            self._record_model_version()
            self._recorder.record_answers(runs)
        for run in runs:
            self._accept(run)

    def _answered_run(self, attempt: Attempt[Run]) -> Run:
        run, answer = attempt.job, attempt.answer
        assert answer is not None
        if self._model.version and answer.raw_output is not None:
            answer = replace(answer, model_version=self._model.version)
        run = Run(run.key, run.case, run.repeat, answer, attempt.request, run.judgements)
        # The secret goes no further than this, so the checks have their one look at it now.
        return (
            run.having_seen(attempt.unredacted, self._prompt, self._provider)
            if attempt.unredacted
            else run
        )

    def _record_judgements(self, attempts: list[Attempt[JudgeCall]]) -> None:
        version = self._judge.version
        replies = [
            (a.job, judgement_of(a.answer, version, of_pair=a.job.question.of_pair))
            for a in attempts
            if a.answer
        ]
        if replies:
            self._recorder.record_judgements([Judged(c.run, c.question.key, j) for c, j in replies])
        for call, judgement in replies:
            if run := self._judging.note(call, judgement):
                self._unscored.append(run)

    def _is_over(self) -> bool:
        """Whether even the work on answers that are paid for must end."""
        if self._options.stop.is_set():
            self._leave_at = min(self._leave_at, time.monotonic() + GRACE_SECONDS)
        return time.monotonic() >= self._leave_at or self._options.abandon.is_set()

    def _scoring_is_due(self) -> bool:
        return len(self._unscored) >= MOST_UNSCORED or time.monotonic() >= self._score_by

    def _score(self) -> None:
        runs, self._unscored = self._unscored, []
        if runs and (code := self._options.code):
            runs = code.checked(runs, self._experiment, self._is_over)
        if runs:
            pairwise = bool(self._experiment.pairwise)
            self._recorder.record_results(
                [
                    Scored(run, run.score(self._prompt, self._provider, pairwise=pairwise))
                    for run in runs
                ]
            )
        self._score_by = time.monotonic() + SCORE_WITHIN_SECONDS
