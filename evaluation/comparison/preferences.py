"""What a pairwise verdict reads of a case: its answers' digests, and the judge's preferences."""

import sys
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from evaluation.checks.judge import Judgement
from evaluation.common.text import clip
from evaluation.scoring.pairs import A, B, of_pairs

JUDGE_MOVED = "The weights under the judge's name changed while it judged."
_REASON_LENGTH = 300


class PairOutcome(StrEnum):
    """How the candidate's answer did against the baseline's."""

    WIN = "WIN"
    LOSS = "LOSS"
    TIE = "TIE"
    CONTRADICTORY = "CONTRADICTORY"
    UNJUDGED = "UNJUDGED"


# By the winner when the candidate's answer is shown first, and when it is shown second.
_OUTCOMES = {
    (A, B): PairOutcome.WIN,
    (B, A): PairOutcome.LOSS,
    (A, A): PairOutcome.CONTRADICTORY,
    (B, B): PairOutcome.CONTRADICTORY,
}


class Preference(NamedTuple):
    """What the judge made of one pair of answers, in both orders."""

    key: str
    outcome: PairOutcome
    reason: str | None = None
    """Why it lost, in words where A is the baseline's answer, or else the judge's error."""
    weights: str | None = None
    """The start of the version of the judge's weights, if its server tells."""

    @classmethod
    def of(cls, key: str, first: Judgement, second: Judgement) -> "Preference":
        if not (first.winner and second.winner):
            return cls(key, PairOutcome.UNJUDGED, _clipped(first.error or second.error))
        if first.model_version != second.model_version:
            return cls(key, PairOutcome.UNJUDGED, JUDGE_MOVED)
        outcome = _OUTCOMES.get((first.winner, second.winner), PairOutcome.TIE)
        reason = _clipped(second.reason) if outcome is PairOutcome.LOSS else None
        return cls(key, outcome, reason, _short(first.model_version))


def preferences_in(judgements: Mapping[str, Judgement]) -> Iterator[Preference]:
    unasked = Judgement(None)
    for key in sorted({key[:-1] for key in of_pairs(judgements)}):
        yield Preference.of(key, *(judgements.get(key + letter, unasked) for letter in (A, B)))


class Paired(NamedTuple):
    answers: tuple[str, ...] = ()
    """The digest of each repeat's answer."""
    preferences: tuple[Preference, ...] = ()
    """Those of its own answers, and of any controls that were asked along with them."""

    def answer(self, repeat: int) -> str:
        return self.answers[repeat] if repeat < len(self.answers) else ""

    def with_answer(
        self, repeat: int, digest: str, judgements: Mapping[str, Judgement] | None = None
    ) -> "Paired":
        """Adds a repeat. They come in any order."""
        answers = [*self.answers, *[""] * (repeat + 1 - len(self.answers))]
        answers[repeat] = sys.intern(digest)
        preferences = sorted([*self.preferences, *preferences_in(judgements or {})], key=_key)
        return Paired(tuple(answers), tuple(preferences))

    @classmethod
    def from_fields(cls, line: Mapping[str, Any]) -> "Paired":
        if "answerDigests" not in line:
            return NOT_PAIRED
        preferences = (
            Preference(
                str(each["key"]),
                PairOutcome(each["outcome"]),
                _clipped(each.get("reason")),
                _short(each.get("weights")),
            )
            for each in line.get("pairs", ())
        )
        return cls(tuple(map(sys.intern, line["answerDigests"])), tuple(preferences))

    def as_fields(self) -> dict[str, Any]:
        pairs = [{k: str(v) for k, v in each._asdict().items() if v} for each in self.preferences]
        fields = {"answerDigests": list(self.answers), "pairs": pairs}
        return {key: value for key, value in fields.items() if value}


NOT_PAIRED = Paired()


class CaseOutcome(NamedTuple):
    """How a case did over its repeats."""

    outcome: PairOutcome
    reason: str | None = None
    repeat: int = 0
    """The repeat that the reason is about."""
    weights: str | None = None


def _key(preference: Preference) -> str:
    return preference.key


def _clipped(reason: str | None) -> str | None:
    return reason and clip(reason, _REASON_LENGTH)


def _short(version: str | None) -> str | None:
    return version and sys.intern(version.removeprefix("sha256:")[:12])
