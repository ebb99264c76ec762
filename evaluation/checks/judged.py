"""The `judge` check. It calls nothing: it poses a question and reads the stored judgement."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from evaluation.checks.base import ParsedAnswer, Unfit
from evaluation.checks.custom import CustomCheck
from evaluation.checks.judge import Judgement, Question, ask
from evaluation.checks.limits import Undecided
from evaluation.checks.result import JUDGE, OF_THE_CALL, CheckResult
from evaluation.common.text import clean_text, clip

_UNASKED = Judgement(None, error="The judge has not been asked.")


class Judge(CustomCheck):
    type = JUDGE
    wording = "meet"
    value_key = "criterion"

    @classmethod
    def faults(cls, spec: Mapping[str, Any]) -> Iterator[str]:
        if not isinstance(spec["criterion"], str) or not spec["criterion"].strip():
            yield 'criterion must be a sentence, such as "The answer apologises."'

    def meaning(self) -> str:
        return str(self.value).strip()

    def whole(self, answer: ParsedAnswer) -> Any:
        return answer.text

    def question(self, answer: ParsedAnswer) -> Question | None:
        """None when the check fails whatever a judge might say."""
        try:
            subject = self.subject(answer)
        except Unfit:
            return None
        return ask(self.meaning(), answer.input_payload, subject)

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        _, judgement = self._judgement(answer)
        if judgement.error is not None or judgement.holds is None:
            raise Undecided(judgement.error or "The judge gave no verdict.")
        finding = f"The judge found that it {'does' if judgement.holds else 'does not'}"
        return judgement.holds, finding + (f": {judgement.reason}" if judgement.reason else ".")

    def result(
        self, answer: ParsedAnswer, actual: Any, reason: str | None = None, **more: Any
    ) -> CheckResult:
        key, judgement = self._judgement(answer)
        more["holds"] = judgement.holds if judgement.error is None else None
        more |= {"question_key": key, "judge_reason": judgement.reason}
        more |= {f"judge_{name}": getattr(judgement, name) for name in OF_THE_CALL}
        return super().result(answer, actual, reason, **more)

    def _judgement(self, answer: ParsedAnswer) -> tuple[str | None, Judgement]:
        if question := self.question(answer):
            return question.key, answer.judgements.get(question.key, _UNASKED)
        return None, _UNASKED


def judgements_in(results: Iterable[CheckResult]) -> dict[str, Judgement]:
    """What the judge decided for these results, by question."""
    return {
        clip(str(result.question_key), 16): Judgement(
            result.holds,
            clean_text(result.judge_reason or "") or None,
            **{name: getattr(result, f"judge_{name}") for name in OF_THE_CALL},
        )
        for result in results
        if result.holds is not None
    }
