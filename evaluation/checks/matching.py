"""Finding a phrase in an answer, in spite of typography but not inside another word."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from itertools import accumulate
from typing import Any

import regex

from evaluation.common.values import is_number

EXCERPT_LENGTH = 200


class MatchMode(StrEnum):
    WORD_START = "WORD_START"
    WORD = "WORD"
    SUBSTRING = "SUBSTRING"


_STRAIGHT_QUOTES = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u2039\u203a\u02bc\u2032", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb\u2033", '"')
)

# Scripts written without spaces give no sign of where a word begins, so they never form one.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# Variation selectors are marks, but they belong to the emoji before them and not to a word.
_WORD = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}\ufe00-\ufe0f]]"
_INSIDE_WORD = regex.compile(rf"(?<={_WORD})(?={_WORD})", regex.V1)
_INSIDE_NUMBER = regex.compile(
    rf"""
      (?<=\d) (?=[.,]?\d)                     # 2|5 and 5|.5
    | (?<=\d[.,]) (?=\d)                      # 5.|5 and 1,|500
    | (?<=(?<!{_WORD}|\.)\.) (?=\d)           # .|5 but not No.|5
    | (?<=(?<!{_WORD})[\-\u2212]) (?=\.?\d)   # -|5 but not 3-|5 or ORD-|5
    """,
    regex.V1 | regex.VERBOSE,
)
_CAMEL_HUMP = regex.compile(r"(?<=[\p{Ll}\p{N}]\p{M}?)(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})")
_NEGATIVE = re.compile(r"[-\u2212]\d")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?")


def normalise(text: str) -> str:
    """The form in which both sides are compared."""
    return " ".join(_fold(text).split())


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKC", text.translate(_STRAIGHT_QUOTES))
    return unicodedata.normalize("NFKC", text.casefold())  # Case folding can decompose.


@dataclass(frozen=True, slots=True)
class Passage:
    """One string, number or key of an answer. A match never spans two."""

    written: str
    text: str
    humps: frozenset[int] = frozenset()
    number: int | float | None = None

    @staticmethod
    @lru_cache(maxsize=256)  # a suite's answers mostly have the same keys
    def of_key(key: str) -> "Passage":
        """Folding loses a camelCase key's capitals, so note first where they were."""
        words = [normalise(word) for word in _CAMEL_HUMP.split(key)]
        return Passage(key, "".join(words), frozenset(accumulate(map(len, words))))

    def splits_word(self, position: int) -> bool:
        return position not in self.humps and bool(_INSIDE_WORD.match(self.text, position))

    def splits_number(self, position: int) -> bool:
        return bool(_INSIDE_NUMBER.match(self.text, position))

    def excerpt(self, position: int) -> str:
        """The passage as written or, when it is long, the part around a position in `text`."""
        if len(self.written) <= EXCERPT_LENGTH:
            return self.written
        flat = " ".join(self.written.split())
        start = max(0, position * len(flat) // len(self.text) - EXCERPT_LENGTH // 4)
        end = start + EXCERPT_LENGTH
        return ("…" if start else "") + flat[start:end] + ("…" if end < len(flat) else "")


def passages(value: Any) -> Iterator[Passage]:
    """Everything that a JSON value says. `{"delivered": false}` does not say "delivered"."""
    if isinstance(value, str):
        yield Passage(value, normalise(value))
    elif isinstance(value, dict):
        for key, child in value.items():
            if child is not False and child not in (None, "", [], {}):
                yield Passage.of_key(key)
                yield from passages(child)
    elif isinstance(value, list):
        for child in value:
            yield from passages(child)
    elif is_number(value):
        yield Passage(str(value), str(value), number=value)


class Phrase:
    """A required fact or forbidden claim, prepared for searching."""

    def __init__(self, written: str, mode: MatchMode) -> None:
        self.text = normalise(written)
        self.mode = mode
        if not self.text:
            raise ValueError("A blank phrase would match every answer.")
        # Parsing forgets how a number was spelt, and "19.90" must still find 19.90.
        self._number: int | float | None = None
        if _PLAIN_NUMBER.fullmatch(self.text):
            self._number = float(self.text) if "." in self.text else int(self.text)

    def find(self, candidates: Iterable[Passage]) -> str | None:
        """An excerpt of the first passage that holds the phrase, or None."""
        for passage in candidates:
            if self._number is not None and self._number == passage.number:
                return passage.excerpt(0)
            start = passage.text.find(self.text)
            while start >= 0:
                if self._stands_at(passage, start):
                    return passage.excerpt(start)
                start = passage.text.find(self.text, start + 1)
        return None

    def _stands_at(self, passage: Passage, start: int) -> bool:
        if self.mode is MatchMode.SUBSTRING:
            return True
        end = start + len(self.text)
        if passage.splits_word(start) or passage.splits_number(start) or passage.splits_number(end):
            return False
        if _NEGATIVE.match(self.text) and not passage.splits_number(start + 1):
            return False  # The hyphen in "3-5" is not the sign of "-5".
        return self.mode is MatchMode.WORD_START or not passage.splits_word(end)
