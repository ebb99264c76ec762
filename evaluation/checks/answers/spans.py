"""Finding the mathematics in a text, each piece whole, with the words on either side of it."""

import re
from itertools import groupby
from typing import NamedTuple

from evaluation.checks import numerals
from evaluation.checks.answers.formulas import CLOSING, OPENING, Token, tokens
from evaluation.checks.answers.number_words import in_digits
from evaluation.common.values import nfkc

_RAISED = re.compile("\u207b?[\u2070\u00b9\u00b2\u00b3\u2074-\u2079\u207f]+")
_STARS = re.compile(r"(?<=[\w)}])\*\*(?=\d)(?<![a-z]{2}\*\*)|(?<=[\w)}])\*(?=[\w(\\])| \* |(\*+)")
_DECORATION = re.compile(
    r"`|(?<![\w}])_+|_+(?![\w{])|(?<=\S) \[\d{1,2}\](?=\W*$)|^(?:[=-]?> )+|</?(?:br|b|p|strong)/?>"
)
SYMBOLIC = re.compile(r"\\(?:sqrt|pi|log|ln|sin|cos|tan|infty)(?![a-z])|[\u221a\u03c0]")
_MOST_TRIMMED = 8


class Span(NamedTuple):
    """Mathematics that stands together in a text."""

    parts: list[Token]
    before: str
    written: str
    after: str

    @property
    def spelling(self) -> str:
        return " ".join(part.text for part in self.parts)

    @property
    def has_number(self) -> bool:
        return any(part.kind == "numeral" for part in self.parts) or bool(
            SYMBOLIC.search(self.written)
        )


def spans_in(text: str, *, is_formula: bool = False) -> list[Span]:
    found = []
    for is_word, run in groupby(tokens(text, is_formula=is_formula), lambda t: t.kind == "word"):
        if not is_word and (parts := _trimmed(list(run), text)):
            start, end = parts[0].start, parts[-1].end
            found.append(Span(parts, text[:start], text[start:end], text[end:]))
    return found


def _trimmed(parts: list[Token], text: str) -> list[Token]:
    """Without the commas, dashes and brackets that belong to the sentence around a formula."""
    for _ in range(_MOST_TRIMMED):
        if not parts:
            break
        unclosed = sum((part.text in OPENING) - (part.text in CLOSING) for part in parts)
        first, last = parts[0], parts[-1]
        is_hyphen = first.text == "-" and re.match("[A-Za-z]", text[first.start - 1 : first.start])
        if first.text in (",", *CLOSING) or is_hyphen or (unclosed > 0 and first.text in OPENING):
            parts = parts[1:]
        elif last.text in (",", "-", "/", *OPENING) or (unclosed < 0 and last.text in CLOSING):
            parts = parts[:-1]
        elif first.text == "(" and last.text == ")" and text[first.end] in "$€£":
            parts = parts[1:-1]
        else:
            break
    return parts


def plain(text: str) -> str:
    """Without Markdown, and with digits for raised numbers and for numbers in words."""
    if not text.isascii():
        text = _RAISED.sub(lambda raised: f"^{{{raised[0]}}}", text)
        text = nfkc(numerals.spell_out(text))
        text = text.replace("\u2044", "/").replace("\u2212", "-")
    text = _DECORATION.sub("", _STARS.sub(lambda stars: "" if stars[1] else stars[0], text))
    return re.sub(r"(?i)\b(?:negative|(?<!\d )minus) (?=\$?\d)", "-", in_digits(text))
