"""The code that a suite names. It is made only from a suite file, and never by the server."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from evaluation.checks.judge import Judgement
from evaluation.checks.python import Invocation, read_outcome
from evaluation.engine.run import Run
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.settings import AUTO
from providers import Caller, ModelSettings, ProviderError

if TYPE_CHECKING:
    from providers.python.pool import Functions

_STOPPED = Judgement(None, error="The run was stopped before this check ran.")


@dataclass(frozen=True)
class Code:
    pool: "Functions"
    function: str | None
    """The one that gives answers. An experiment's own may come from a report, and is never run."""
    target: "Functions | None" = None
    """What calls that one, if the pool does not."""

    def client(self, settings: ModelSettings) -> Caller:
        from providers.python.pool import FunctionClient

        assert self.function is not None
        return FunctionClient(self.target or self.pool, self.function, settings)

    def checked(
        self, runs: Sequence[Run], experiment: Experiment, halted: Callable[[], bool]
    ) -> list[Run]:
        """Each run with the outcomes of its `python` checks, which are never reused."""

        def check(run: Run) -> Run:
            outcomes = {
                each.key: _STOPPED if halted() else self._outcome(each)
                for each in run.invocations(experiment.prompt, experiment.provider)
            }
            return replace(run, judgements={**run.judgements, **outcomes}) if outcomes else run

        # Only a number says that the user's checks may run side by side.
        if experiment.concurrency == 1 or experiment.concurrency == AUTO:
            return list(map(check, runs))
        with ThreadPoolExecutor(experiment.concurrency) as pool:
            return list(pool.map(check, runs))

    def _outcome(self, call: Invocation) -> Judgement:
        try:
            returned = self.pool.call(call.function, call.arguments, call.seconds).value
        except ProviderError as error:
            return Judgement(None, error=str(error))
        outcome = read_outcome(call.function, returned, call.least)
        return replace(outcome, reason=outcome.reason and self.pool.redactor.answer(outcome.reason))
