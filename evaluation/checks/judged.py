"""The `judge` check. It calls nothing: it poses a question and reads the stored judgement."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

import msgspec

from evaluation.checks.base import ParsedAnswer, Unfit
from evaluation.checks.custom import (
    REFERENCE,
    CustomCheck,
    ReferringSpec,
    names_reference,
    referred,
)
from evaluation.checks.judge import Judgement, Question, ask
from evaluation.checks.limits import Undecided
from evaluation.checks.python import Graded
from evaluation.checks.result import JUDGE, OF_THE_CALL, PYTHON, CheckResult
from evaluation.common.specs import about, not_blank
from evaluation.common.text import clean_text, clip
from evaluation.common.values import MISSING, JsonPath, canonical
from evaluation.common.withheld import is_withheld, withheld_transcript

_UNASKED = Judgement(None, error="The judge has not been asked.")
_WITHHELD = Judgement(
    None, error="The judge needs the tools' results, which the baseline withholds. Ask again."
)
_TRANSCRIPT = "transcript"


def _paths(show: list[str] | str | None) -> list[str]:
    return [show] if show and isinstance(show, str) else list(show or ())


def _show_rule(show: list[str] | str) -> Iterator[str]:
    if not all(map(JsonPath.is_valid, _paths(show))):
        yield "Must list paths, such as [reference.answer, passages]."


class Judge(CustomCheck):
    type = JUDGE
    wording = "meet"

    class Spec(ReferringSpec, frozen=True):
        """The subject meets the criterion, in the opinion of the judge model."""

        value: Annotated[
            str,
            about(
                "A statement about the answer.", example='"The answer apologises."', rule=not_blank
            ),
        ] = msgspec.field(default="", name="criterion")
        show: Annotated[
            list[str] | str | None,
            about(
                "What the judge also sees: paths in the reference or the answer, or `transcript`.",
                example="[reference.answer, passages]",
                rule=_show_rule,
            ),
        ] = None

    @classmethod
    def _bound(
        cls, item: Mapping[str, Any], case: Mapping[str, Any] | None
    ) -> tuple[Any, dict[str, Any]]:
        """A conversation's transcript is always shown."""
        if case and case.get("user") and _TRANSCRIPT not in (shown := _paths(item.get("show"))):
            item = {**item, "show": [*shown, _TRANSCRIPT]}
        return super()._bound(item, case)

    @classmethod
    def seen_of(cls, spec: Spec, case: Mapping[str, Any]) -> dict[str, Any]:
        paths = filter(names_reference, _paths(spec.show))
        return {path: referred(path, case.get(REFERENCE)) for path in paths}

    @property
    def answer_paths(self) -> list[str]:
        """The paths under `show` that only the answer can fill."""
        paths = _paths(self.spec.show)
        return [path for path in paths if path != _TRANSCRIPT and not names_reference(path)]

    @property
    def reads_transcript(self) -> bool:
        return _TRANSCRIPT in _paths(self.spec.show)

    def meaning(self) -> str:
        criterion, shown = str(self.value).strip(), _paths(self.spec.show)
        return canonical([criterion, shown, self.seen]) if shown else criterion

    def subject(self, answer: ParsedAnswer) -> Any:
        """In a conversation, the criterion is about all the replies that have the subject."""
        self._more(answer)
        subjects = []
        for reply in answer.earlier:
            with suppress(Unfit):
                subjects.append(super().subject(reply))
        last = super().subject(answer)
        return [*subjects, last] if subjects else last

    def _more(self, answer: ParsedAnswer) -> dict[str, Any]:
        """Collects the values that `show` names."""
        more = {}
        for path in _paths(self.spec.show):
            if path == _TRANSCRIPT:
                more[path] = list(answer.transcript)
            else:
                more[path] = (
                    self.seen[path] if path in self.seen else JsonPath(path).find(answer.json)
                )
            if more[path] is MISSING:
                raise Unfit(f"the answer has no '{clip(path)}' to show the judge.")
        return more

    def whole(self, answer: ParsedAnswer) -> Any:
        return answer.reply or answer.text

    def question(self, answer: ParsedAnswer) -> Question | None:
        """Builds the judge's question, or None when nothing that a judge might say would count."""
        try:
            subject = self.subject(answer)
        except Unfit:
            return None
        given: dict[str, Any] = {"userGoal": answer.goal}
        given |= {"messages": answer.messages, "attachments": answer.attachments}
        asked = {name: value for name, value in given.items() if value} | answer.input_payload
        criterion, more = str(self.value).strip(), self._more(answer)
        question = ask(criterion, asked, subject, more)
        if _TRANSCRIPT not in more:
            return question
        if answer.unseen:
            return None
        if answer.real_tools:  # The key is then the same in a report and in its baseline.
            marked = more | {_TRANSCRIPT: withheld_transcript(answer.transcript)}
            question = replace(question, key=ask(criterion, asked, subject, marked).key)
        results = (turn["content"] for turn in answer.transcript if turn.get("role") == "tool")
        return replace(question, withheld=any(map(is_withheld, results)))

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        if answer.unseen and self.reads_transcript:
            raise Undecided(f"The transcript is unknown. {answer.unseen}")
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
        if answer.real_tools and self.reads_transcript:
            has_results = any(turn.get("role") == "tool" for turn in answer.transcript)
            more["judge_saw_results"] = has_results or None
        return super().result(answer, actual, reason, **more)

    def _judgement(self, answer: ParsedAnswer) -> tuple[str | None, Judgement]:
        if question := self.question(answer):
            lacking = _WITHHELD if question.withheld else _UNASKED
            return question.key, answer.judgements.get(question.key, lacking)
        return None, _UNASKED


def judgements_in(results: Iterable[CheckResult]) -> dict[str, Judgement]:
    """What the judge decided for these results, by question."""
    return {
        clip(str(result.question_key), 16): _judgement_in(result)
        for result in results
        if result.holds is not None
    }


def _judgement_in(result: CheckResult) -> Judgement:
    if result.type == PYTHON and result.grade is not None:
        return Graded(result.holds, grade=result.grade)
    return Judgement(
        result.holds,
        clean_text(result.judge_reason or "") or None,
        **{name: getattr(result, f"judge_{name}") for name in OF_THE_CALL},
    )
