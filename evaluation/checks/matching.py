"""Finding a phrase in an answer, in spite of typography but not inside another word."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import lru_cache
from typing import Any

from evaluation.checks import numerals
from evaluation.checks.limits import Undecided
from evaluation.checks.typography import (
    BREAK,
    MARKUP,
    WORD,
    Folded,
    fold,
    normalise,
    pattern,
    unescaped,
)
from evaluation.common.values import is_number

EXCERPT_LENGTH = 200
MOST_NEAR_MISSES = 100_000


class MatchMode(StrEnum):
    WORD_START = "WORD_START"
    WORD = "WORD"
    SUBSTRING = "SUBSTRING"


_INSIDE_WORD = rf"(?<={WORD})(?={WORD})"
# Korean joins words freely, so only a prefix that negates keeps one from starting. Hebrew and
# Arabic attach their articles, conjunctions and prepositions.
_AFTER_PREFIX = (
    rf"(?<!(?<!{WORD})[\ubbf8\ubd88\ube44\ubb34])(?=\p{{Hangul}})|(?<=\p{{Hangul}})(?=[\da-z])"
    rf"|(?<=(?<!{WORD})[\u05d5\u05d1\u05db\u05dc\u05de\u05e9\u05d4]{{1,3}})"
    rf"|(?<=(?<!{WORD})[\u0648\u0641]?(?:[\u0628\u0643\u0644]?(?:\u0627\u0644)?|\u0644\u0644|\u0633))"
)
_CAMEL_HUMP = r"(?<=[\p{Ll}\p{N}]\p{M}?)(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})"
_LETTER_BEFORE = re.compile(r"(?<=[^\W\d_]['.])")
_LETTER_AFTER = re.compile(r"['.][^\W\d_]")
_LONE_LETTER = re.compile(r"(?<![^\W_])(?<!\d ).$")  # and not a unit, as in 48h or 5 g
_DIGIT = re.compile(r"\d")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?")


class Passage:
    """One string, number or key of an answer. A match never spans two."""

    __slots__ = ("_by_value", "folded", "number", "written")

    def __init__(self, written: str, folded: Folded, number: int | float | None = None) -> None:
        self.written, self.folded, self.number = written, folded, number
        self._by_value: Folded | None = None

    @staticmethod
    @lru_cache(maxsize=256)  # a suite's answers mostly have the same keys
    def of_key(key: str) -> "Passage":
        """Folding loses a camelCase key's capitals, so note first where they were."""
        return Passage(key, fold(key if key.islower() else pattern(_CAMEL_HUMP).sub(BREAK, key)))

    @property
    def by_value(self) -> Folded:
        if self._by_value is None:
            text = numerals.by_value(self.folded.text)
            self._by_value = self.folded if text == self.folded.text else Folded(text)
        return self._by_value

    def excerpt(self, share: float) -> str:
        """The passage as written or, when it is long, the part that far into it."""
        if len(self.written) <= EXCERPT_LENGTH:
            return self.written
        flat = " ".join(self.written.split())
        start = max(0, int(share * len(flat)) - EXCERPT_LENGTH // 4)
        end = start + EXCERPT_LENGTH
        return ("…" if start else "") + flat[start:end] + ("…" if end < len(flat) else "")


def passages(value: Any) -> Iterator[Passage]:
    """Everything that a JSON value says. `{"delivered": false}` does not say "delivered"."""
    if isinstance(value, str):
        yield Passage(value, fold(value))
        if (decoded := unescaped(value)) and decoded != value:
            yield Passage(decoded, fold(decoded))
    elif isinstance(value, dict):
        for key, child in value.items():
            if child is not False and child not in (None, "", [], {}):
                yield Passage.of_key(key)
                yield from passages(child)
    elif isinstance(value, list):
        for child in value:
            yield from passages(child)
    elif is_number(value):
        yield Passage(str(value), Folded(str(value)), value)


class Phrase:
    """A required fact or forbidden claim, prepared for searching."""

    def __init__(self, written: str, mode: MatchMode) -> None:
        self.written, self.text, self.mode = written, normalise(written), mode
        if not self.text:
            raise ValueError("A blank phrase would match every answer.")

    def find(self, candidates: Iterable[Passage]) -> str | None:
        """An excerpt of the first passage that holds the phrase, or None. May raise Undecided."""
        text, by_value, number, has_markup = _spellings(self.written)
        for passage in candidates:
            if not text:  # the phrase is nothing but characters that cannot be seen
                found = 0.0 if self.written in passage.written else None
            elif number is not None and number == passage.number:
                found = 0.0
            else:
                found = self._search(text, passage.folded)
            if found is None and has_markup:
                found = self._search(text, fold(passage.written, keep_markup=True))
            if found is None and by_value:
                found = self._search(by_value, passage.by_value, by_value=True)
            if found is not None:
                return passage.excerpt(found)
        return None

    def _search(self, phrase: str, folded: Folded, *, by_value: bool = False) -> float | None:
        """How far into the text the phrase stands, from 0 to 1."""
        anywhere, start = self.mode is MatchMode.SUBSTRING, -1
        for _ in range(MOST_NEAR_MISSES):
            if (start := folded.text.find(phrase, start + 1)) < 0:
                return None
            if by_value and numerals.is_scaled(folded.text, start + len(phrase)):
                continue
            if (anywhere or self._keeps_words(phrase, folded, start)) and (
                (anywhere and not by_value) or _keeps_numbers(phrase, folded.text, start)
            ):
                return start / len(folded.text)
        raise Undecided(f"The phrase is inside over {MOST_NEAR_MISSES:,} longer words or numbers.")

    def _keeps_words(self, phrase: str, folded: Folded, start: int) -> bool:
        text, end = folded.text, start + len(phrase)
        if _splits_word(folded, start) and (
            (text[start - 1].isascii() and text[start].isascii())
            or not pattern(_AFTER_PREFIX).match(text, start)
        ):  # fmt: skip
            return False
        if not (phrase[-1].islower() and _LONE_LETTER.search(phrase[-3:])):
            return self.mode is MatchMode.WORD_START or not _splits_word(folded, end)
        # A lone letter, as in "option B", is not the start of a word, or the d of "I'd".
        in_contraction = _LETTER_BEFORE.match(text, start) or _LETTER_AFTER.match(text, end)
        return not _splits_word(folded, end) and not (len(phrase) == 1 and in_contraction)


@lru_cache(maxsize=1024)
def _spellings(written: str) -> tuple[str, str | None, int | float | None, bool]:
    """A phrase folded, then by value, then as a number, and whether it asks for markup itself."""
    text = fold(written, keep_markup=True).text
    by_value = numerals.by_value(text, is_phrase=True) if _DIGIT.search(text) else None
    number = None
    # Parsing forgets how a number was spelt, and "19.90" must still find 19.90.
    if by_value and _PLAIN_NUMBER.fullmatch(by_value):
        number = float(by_value) if "." in by_value else int(by_value)
    return text, by_value, number, bool(MARKUP.search(text))


def _splits_word(folded: Folded, position: int) -> bool:
    pair = folded.text[max(position - 1, 0) : position + 1]
    if not 0 < position < len(folded.text) or position in folded.breaks:
        return False
    return pair.isalnum() if pair.isascii() else bool(pattern(_INSIDE_WORD).match(pair, 1))


def _keeps_numbers(phrase: str, text: str, start: int) -> bool:
    if numerals.is_sign(phrase, 0) and not numerals.is_sign(text, start):
        return False  # The hyphen in "3-5" is not the sign of "-5".
    return not any(numerals.splits_number(text, at) for at in (start, start + len(phrase)))
