"""Text cut into spans, so that templates can mark the checks' phrases and still escape it all."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex
from django.template.loader import render_to_string
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from evaluation.checks import ForbiddenClaim, PhraseCheck
from evaluation.checks.matching import Passage, normalise, passages

_CONTEXT = 3  # as far as matching looks around a phrase, for the edge of a word or a number
_INVISIBLE = regex.compile(r"(?V1)[[\p{Cc}\p{DI}]--[\t\n\r]]+")
# Joiners, direction marks and variation selectors spell Persian, Hebrew and emoji. A longer run of
# them can hide a message.
_SPELLING = regex.compile(r"[\u061c\u200c-\u200f\p{Variation_Selector}]{1,2}")


class Span(NamedTuple):
    text: str
    mark: str = ""  # required, forbidden or none
    edge: str = ""  # start or end, around a text of its own direction


def visible(text: str) -> SafeString:
    """Escapes the text, and names each character that cannot be seen or that reorders others."""

    def named(run: regex.Match[str]) -> str:
        if _SPELLING.fullmatch(run[0]):
            return run[0]
        codes = " ".join(f"U+{ord(each):04X}" for each in run[0])
        return format_html('<span class="invisible" title="{}">{}</span>', codes, run[0])

    return mark_safe(_INVISIBLE.sub(named, escape(text)))


def marked_html(phrases: Sequence[PhraseCheck], text: str) -> str:
    spans = list(spans_of(text, phrases))
    if not any(span.mark for span in spans):
        return visible(text)
    return render_to_string("registry/parts/spans.html", {"spans": spans})


def mark_of(passage: Passage | None, phrases: Sequence[PhraseCheck]) -> str:
    kinds = {_kind(check) for check in phrases if passage and check.phrase.find([passage])}
    return min(kinds, default="")


def _kind(check: PhraseCheck) -> str:
    return "forbidden" if isinstance(check, ForbiddenClaim) else "required"


def spans_of(text: str, phrases: Sequence[PhraseCheck]) -> Iterator[Span]:
    marks = [""] * len(text)
    for check in sorted(phrases, key=_kind, reverse=True):  # forbidden last, so that it shows
        if check.phrase.find(passages(text)):
            for start, end in list(_places(text, check)) or [(0, len(text))]:
                marks[start:end] = [_kind(check)] * (end - start)
    start = 0
    for end in range(1, len(text) + 1):
        if end == len(text) or marks[end] != marks[start]:
            yield Span(text[start:end], marks[start])
            start = end


def _places(text: str, check: PhraseCheck) -> Iterator[tuple[int, int]]:
    """The phrase's positions in the original text. The check matches only normalised text."""
    folded, origins = [], []
    for letter in regex.finditer(r"\s+|\X", text):
        normalised = normalise(letter[0]) or " "
        folded.append(normalised)
        origins += [letter.span()] * len(normalised)
    for hit in regex.finditer(regex.escape(check.phrase.text), "".join(folded)):
        start, end = origins[hit.start()][0], origins[hit.end() - 1][1]
        if check.phrase.find(passages(text[max(start - _CONTEXT, 0) : end + _CONTEXT])):
            yield start, end
