"""The `python` check. It runs nothing: it says what to call, and reads the stored outcome."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import msgspec

from evaluation.checks.base import ParsedAnswer, Unfit
from evaluation.checks.custom import CheckSpec, CustomCheck, Least
from evaluation.checks.judge import Judgement
from evaluation.checks.limits import Undecided
from evaluation.checks.result import PYTHON, CheckResult
from evaluation.common.digests import short_digest
from evaluation.common.specs import about
from evaluation.common.text import clean_text, clip
from evaluation.common.values import canonical, is_number, kind_of

FUNCTION = re.compile(r"(?:[^\0\n]+\.py|\w+(?:\.\w+)*):\w+(?:\.\w+)*")
_NOT_RUN = Judgement(None, error="Only `evalreg run` and `evalreg rescore` run a suite's code.")


def function_rule(name: str) -> Iterator[str]:
    if not FUNCTION.fullmatch(name):
        yield "Name a file or a module, and a function in it: app.py:ask or package.module:ask."


class Invocation(NamedTuple):
    key: str
    function: str
    arguments: list[Any]
    seconds: float
    least: float | None = None
    """The grade that passes, if the check has one."""


@dataclass(frozen=True)
class Graded(Judgement):
    """The outcome of a function that gave a grade."""

    grade: float = 0


class Python(CustomCheck):
    type = PYTHON

    class Spec(CheckSpec, frozen=True):
        """Your own function accepts the subject. Only a suite file can name one."""

        value: Annotated[
            str, about("The function, as in `checks.py:cites`.", rule=function_rule)
        ] = msgspec.field(default="", name="function")
        timeout_seconds: Annotated[float, about("How long one call may take.", gt=0, le=86_400)] = (
            60
        )
        min: Least = None
        digest: Annotated[Any, about("evalreg sets this from the function's code.")] = None

        @property
        def least(self) -> float | None:
            return self.min

    @classmethod
    def seen_of(cls, spec: Spec, case: Mapping[str, Any]) -> dict[str, Any]:
        return {name: case.get(name) or {} for name in ("reference", "expectedOutput")}

    def claim(self) -> str:
        return f"satisfy {self.value}"

    def meaning(self) -> str:
        return canonical([self.value, self.spec.digest, self.seen])

    def whole(self, answer: ParsedAnswer) -> Any:
        with suppress(Unfit):
            if answer.output is not None or answer.text.startswith(("{", "[")):
                return answer.json
        return (self.negate and answer.reply) or answer.text

    def invocations(self, answer: ParsedAnswer) -> list[Invocation]:
        """Says what to call, which is nothing if the check fails whatever the function might say.

        A negated check is also given what an application's reply says around its JSON.
        """
        try:
            subject = self.subject(answer)
        except Unfit:
            return []
        subjects = {self._outcome_key: subject}
        takes_aside = isinstance(subject, str) if self.path else subject != answer.reply
        if self.negate and takes_aside and answer.aside:
            subjects[self._aside_key] = answer.aside
        case = {"name": answer.case_name, "inputPayload": answer.input_payload}
        case |= {"messages": list(answer.messages), **self.seen}
        seconds = self.spec.timeout_seconds
        return [
            Invocation(key, self.value, [each, case], seconds, self.least)
            for key, each in subjects.items()
        ]

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        outcome = self._outcome(answer)
        if outcome.holds is None:
            raise Undecided(outcome.error)
        return outcome.holds, outcome.reason

    def graded(self, subject: Any, answer: ParsedAnswer) -> dict[str, Any]:
        outcome = self._outcome(answer)
        return {"grade": outcome.grade} if isinstance(outcome, Graded) else {}

    def result(
        self, answer: ParsedAnswer, actual: Any, reason: str | None = None, **more: Any
    ) -> CheckResult:
        holds = self._outcome(answer).holds
        more |= {"holds": holds, "question_key": self._outcome_key}
        return super().result(answer, actual, reason, **more)

    def _outcome(self, answer: ParsedAnswer) -> Judgement:
        """A function that reads only data fails on prose, so only a finding there counts."""
        aside = answer.judgements.get(self._aside_key, _NOT_RUN)
        if self.negate and aside.holds:
            return aside
        return answer.judgements.get(self._outcome_key, _NOT_RUN)

    @property
    def _aside_key(self) -> str:
        return f"{self._outcome_key} aside"

    @property
    def _outcome_key(self) -> str:
        return short_digest(self.identity[:-1])


def read_outcome(function: str, returned: Any, least: float | None = None) -> Judgement:
    """A truthy value is not a boolean: "no" and 0.2 would pass."""
    holds, reason, grade = returned, None, None
    if isinstance(returned, dict) and "grade" in returned:
        returned = dict(returned)
        if not (is_number(grade := returned.pop("grade")) and 0 <= grade <= 1):
            said = f"{function} returned the grade {clip(repr(grade))}"
            return Judgement(None, error=f"{said}. A grade is a number from 0 to 1.")
        if returned.keys() <= {"reason"}:
            if not least:
                advice = 'Return "pass" too, or give the check a min.'
                return Judgement(None, error=f"{function} returned only a grade. {advice}")
            returned["pass"] = False
    if isinstance(returned, list) and len(returned) == 2:
        holds, reason = returned
    elif isinstance(returned, dict) and len(keys := returned.keys() - {"reason"}) == 1:
        holds = returned[min(keys)] if keys <= {"pass", "passed"} else None
        reason = returned.get("reason")
    if not isinstance(holds, bool) or not isinstance(reason, str | None):
        advice = 'Return True or False, or a pair such as (False, "the reason").'
        return Judgement(None, error=f"{function} returned a JSON {kind_of(returned)}. {advice}")
    reason = clip(clean_text(reason or ""), 2000) or None
    if grade is None:
        return Judgement(holds, reason)
    return Graded(grade >= least if least else holds, reason, grade=float(grade))
