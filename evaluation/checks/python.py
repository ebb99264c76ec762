"""The `python` check. It runs nothing: it says what to call, and reads the stored outcome."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from evaluation.checks.base import ParsedAnswer, Unfit
from evaluation.checks.custom import CustomCheck
from evaluation.checks.judge import Judgement
from evaluation.checks.limits import Undecided
from evaluation.checks.result import PYTHON, CheckResult
from evaluation.common.digests import short_digest
from evaluation.common.text import clean_text, clip
from evaluation.common.values import canonical, is_number, kind_of

FUNCTION = re.compile(r"(?:[^\0\n]+\.py|\w+(?:\.\w+)*):\w+(?:\.\w+)*")
FUNCTION_RULE = "Name a file or a module, and a function in it: app.py:ask or package.module:ask."
DEFAULT_TIMEOUT_SECONDS = 60

_NOT_RUN = Judgement(None, error="Only `evalreg run` and `evalreg rescore` run a suite's code.")


class Invocation(NamedTuple):
    key: str
    function: str
    arguments: list[Any]
    seconds: float


class Python(CustomCheck):
    type = PYTHON
    value_key = "function"
    options = ("timeoutSeconds", "digest")
    takes_reference = False

    @classmethod
    def faults(cls, spec: Mapping[str, Any]) -> Iterator[str]:
        if not isinstance(spec["function"], str) or not FUNCTION.fullmatch(spec["function"]):
            yield FUNCTION_RULE
        seconds = spec.get("timeoutSeconds")
        if seconds is not None and not (is_number(seconds) and 0 < seconds <= 86_400):
            yield "timeoutSeconds must be above 0 and at most 86400."

    @classmethod
    def seen_of(cls, spec: Mapping[str, Any], case: Mapping[str, Any]) -> dict[str, Any]:
        return {name: case.get(name) or {} for name in ("reference", "expectedOutput")}

    def claim(self) -> str:
        return f"satisfy {self.value}"

    def meaning(self) -> str:
        return canonical([self.value, self.spec.get("digest"), self.seen])

    def whole(self, answer: ParsedAnswer) -> Any:
        with suppress(Unfit):
            if answer.output is not None or answer.text.startswith(("{", "[")):
                return answer.json
        return answer.text

    def invocation(self, answer: ParsedAnswer) -> Invocation | None:
        """None when the check fails whatever the function might say."""
        try:
            subject = self.subject(answer)
        except Unfit:
            return None
        case = {"name": answer.case_name, "inputPayload": answer.input_payload}
        arguments = [subject, case | {"messages": list(answer.messages), **self.seen}]
        seconds = self.spec.get("timeoutSeconds") or DEFAULT_TIMEOUT_SECONDS
        return Invocation(self._outcome_key, self.value, arguments, seconds)

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        outcome = answer.judgements.get(self._outcome_key, _NOT_RUN)
        if outcome.holds is None:
            raise Undecided(outcome.error)
        return outcome.holds, outcome.reason

    def result(
        self, answer: ParsedAnswer, actual: Any, reason: str | None = None, **more: Any
    ) -> CheckResult:
        holds = answer.judgements.get(self._outcome_key, _NOT_RUN).holds
        more |= {"holds": holds, "question_key": self._outcome_key}
        return super().result(answer, actual, reason, **more)

    @property
    def _outcome_key(self) -> str:
        return short_digest(self.identity[:-1])


def read_outcome(function: str, returned: Any) -> Judgement:
    """A truthy value is not a boolean: "no" and 0.2 would pass."""
    holds, reason = returned, None
    if isinstance(returned, list) and len(returned) == 2:
        holds, reason = returned
    elif isinstance(returned, dict) and len(keys := returned.keys() - {"reason"}) == 1:
        holds = returned[min(keys)] if keys <= {"pass", "passed"} else None
        reason = returned.get("reason")
    if not isinstance(holds, bool) or not isinstance(reason, str | None):
        advice = 'Return True or False, or a pair such as (False, "the reason").'
        return Judgement(None, error=f"{function} returned a JSON {kind_of(returned)}. {advice}")
    return Judgement(holds, clip(clean_text(reason or ""), 2000) or None)
