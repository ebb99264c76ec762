"""What a pairwise verdict reads of a case: its answers' digests, and the judge's preferences."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import msgspec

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

    @classmethod
    def read(cls, text: str) -> "Preference":
        """Reads what `str` gives, or raises ValueError."""
        mark, outcome, *reason = text.split(" ", 2)
        key, _, weights = mark.partition("@")
        return cls(key, PairOutcome(outcome), _clipped("".join(reason)), _short(weights))

    def __str__(self) -> str:
        mark = f"{self.key}@{self.weights}" if self.weights else self.key
        return " ".join(filter(None, (mark, self.outcome, self.reason)))


def preferences_in(judgements: Mapping[str, Judgement]) -> Iterator[Preference]:
    unasked = Judgement(None)
    for key in sorted({key[:-1] for key in of_pairs(judgements)}):
        yield Preference.of(key, *(judgements.get(key + letter, unasked) for letter in (A, B)))


_ANSWERS = msgspec.msgpack.Decoder(tuple[list[str], msgspec.Raw])
_PREFERENCES = msgspec.msgpack.Decoder(tuple[msgspec.Raw, list[Preference]])


class Paired(bytes):
    """A comparison holds one of these for every case on both sides, so it is kept packed."""

    __slots__ = ()

    @classmethod
    def of(cls, answers: Sequence[str], preferences: Iterable[Preference] = ()) -> "Paired":
        return cls(msgspec.msgpack.encode((answers, sorted(preferences, key=_key))))

    @property
    def answers(self) -> list[str]:
        """The digest of each repeat's answer."""
        return _ANSWERS.decode(self)[0] if self else []

    @property
    def preferences(self) -> list[Preference]:
        """Those of its own answers, and of any controls that were asked along with them."""
        return _PREFERENCES.decode(self)[1] if self else []

    def answer(self, repeat: int) -> str:
        return answers[repeat] if repeat < len(answers := self.answers) else ""

    def with_answer(
        self, repeat: int, digest: str, judgements: Mapping[str, Judgement] | None = None
    ) -> "Paired":
        """Adds a repeat. They come in any order."""
        answers = [*self.answers, *[""] * (repeat + 1 - len(self.answers))]
        answers[repeat] = digest
        return Paired.of(answers, [*self.preferences, *preferences_in(judgements or {})])

    @classmethod
    def from_fields(cls, line: Mapping[str, Any]) -> "Paired":
        if "paired" not in line:
            return NOT_PAIRED
        answers, *preferences = line["paired"]
        return cls.of(answers.split(","), map(Preference.read, preferences))

    def as_fields(self) -> dict[str, Any]:
        """Plain strings, since a large report of nested objects takes too much memory to read."""
        return {"paired": [",".join(self.answers), *map(str, self.preferences)]}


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
    return clip(reason, _REASON_LENGTH) if reason else None


def _short(version: str | None) -> str | None:
    return "".join(version.removeprefix("sha256:").split())[:12] if version else None
