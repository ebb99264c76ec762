"""One form for the many ways to write the same words, so that a phrase is found in them all."""

import json
import re
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import regex

from evaluation.checks.numerals import spell_out
from evaluation.common.text import clean_text
from evaluation.common.values import nfkc

# Scripts written without spaces give no sign of where a word begins, so they never form one.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
WORD = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]"
BREAK = "\x00"
"""Stands where something was removed that may have parted two words. No answer holds one."""

_STRAIGHT_QUOTES = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u2039\u203a\u02bc\u2032", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb\u2033", '"')
)
_ONE_SPELLING = str.maketrans(
    dict.fromkeys("\u2010\u2012\u2013\u2014\u2015\u2043\u2212\u05be", "-")
    | {"\u2044": "/", "\u2215": "/", "\u0131": "i"}
)
_LOOK_ALIKES = _STRAIGHT_QUOTES | str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
    | dict.fromkeys("\u00a0\u2007\u2009\u202f", " ")
)

MARKUP = re.compile(r"[*_`>\\]|\{,\}")
_BLOCK_QUOTE = re.compile(r"(?<=\n)(?:> )++")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_LATEX_GROUPING = re.compile(r"(?<=\d)(?:\{,\}|,\\!|\\[,;: ])(?=\d{3})")
_ESCAPED = re.compile(r"\\(?:(?=[%$#&*_])|[,;](?=\\%))")
_EMPHASIS = re.compile(r"[*_`]+")
_SPACED_PERCENT = re.compile(r"(?<=\d) (?=%)")
_SPACED_RANGE = re.compile(r"(?<=\d) - (?=\d)")
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\[nrtbf"/\\])++')


class Folded(NamedTuple):
    text: str
    breaks: frozenset[int] = frozenset()
    """Places between two letters where a word may still begin or end."""


@cache
def pattern(source: str) -> "regex.Pattern[str]":
    """Compiled on first use, since most runs need few of these and each takes milliseconds."""
    return regex.compile(source, regex.V1)


def label_key(label: str) -> str:
    """The same for all spellings of one label."""
    return re.sub(r"(?<=[^\W\d])[_\- ]+(?=\w)", " ", fold(label).text).rstrip("?")


def normalise(text: str) -> str:
    """What identifies a phrase. Baselines hold digests of it, so it must never change."""
    return " ".join(_caseless(text).split())


def fold(text: str, *, keep_markup: bool = False) -> Folded:
    """The form in which a phrase and an answer are compared."""
    plain = text.isascii()
    if not plain:
        text = _without_invisibles(text)
    if not keep_markup and MARKUP.search(text):
        text = _without_markup(text)
    text = text.lower() if plain else _one_spelling(text)
    if BREAK in text:
        text = pattern(rf"(?<!{WORD})\x00++|\x00++(?!{WORD})|(?<=\d)\x00++(?=\d)").sub("", text)
    text = " ".join(text.split())
    if " %" in text or " - " in text:
        text = _SPACED_RANGE.sub("-", _SPACED_PERCENT.sub("", text))
    if not plain:
        text = _without_optional_spaces(text)
    if BREAK not in text:
        return Folded(text)
    pieces = text.split(BREAK)
    return Folded("".join(pieces), frozenset(accumulate(map(len, pieces))))


def unescaped(text: str) -> str | None:
    """What JSON inside a text says, or None if it has no escapes."""
    if "\\" not in text or '"' not in text:
        return None
    return clean_text(_JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text))


def as_it_looks(text: str) -> str:
    """Without what cannot be seen, and with the quotes, hyphens and spaces that a keyboard has."""
    return text if text.isascii() else pattern(r"\p{DI}+").sub("", text).translate(_LOOK_ALIKES)


def _caseless(text: str) -> str:
    if text.isascii():
        return text.lower()
    text = nfkc(text.translate(_STRAIGHT_QUOTES))
    return nfkc(text.casefold())  # Case folding can decompose.


def _without_invisibles(text: str) -> str:
    """A soft hyphen is always inside a word. The others may stand between two."""
    return pattern(r"\p{DI}+").sub(BREAK, text.replace("\u00ad", ""))


def _without_markup(text: str) -> str:
    text = _LATEX_GROUPING.sub(",", _LATEX_FRACTION.sub(r"\1/\2", text))
    return _EMPHASIS.sub(_emphasis, _ESCAPED.sub("", _BLOCK_QUOTE.sub("", text)))


def _emphasis(marks: re.Match[str]) -> str:
    """The marks in 2*3, a * b and order_id are part of the text."""
    start, end = marks.span()
    before, after = marks.string[max(start - 1, 0) : start], marks.string[end : end + 1]
    joins_words = not marks[0].strip("_") and before.isalnum() and after.isalnum()
    stands_alone = len(marks[0]) == 1 and not before.strip() and not after.strip()
    is_text = joins_words or stands_alone or (before.isdigit() and after.isdigit())
    return marks[0] if is_text else BREAK


def _one_spelling(text: str) -> str:
    text = _caseless(spell_out(text))
    # A long dash before a number is punctuation, and not its sign.
    text = pattern(rf"(?<!{WORD})[\u2014\u2015](?=\p{{Sc}}?\d)").sub("- ", text)
    # Turkish dots, and the vowel marks that Hebrew and Arabic may leave out.
    optional = r"(?<=i)\u0307|[[\u0591-\u05c7]&&\p{Mn}]|[\u064b-\u0652\u0640]"
    return pattern(optional).sub("", text).translate(_ONE_SPELLING)


def _without_optional_spaces(text: str) -> str:
    """Typesetters disagree on a space between Chinese or Japanese and digits or Latin letters."""
    text = pattern(rf"(?<=[{UNSPACED}]) (?=[\da-z])|(?<=[\da-z]) (?=[{UNSPACED}])").sub("", text)
    return pattern(r"(?<=\d) (?=\p{Hangul})|(?<=\p{Hangul}) (?=\d)").sub(BREAK, text)
