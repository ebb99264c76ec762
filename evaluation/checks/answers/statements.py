"""Finding the place where a reply states its final answer, whatever kind of value that is."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evaluation.checks.answers import cues
from evaluation.checks.answers.quantities import Value

_TAGGED = re.compile(r"(?is)<(answer|final_answer|output)>(?P<body>.{1,300}?)</\1>")
_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{")
_REDONE = re.compile(r"(?i)\b(?:wait|mistake|redo\w*|actually|but I|corrected|final answer)\b")
_COMMENT = re.compile(r"(?i)(?:correct|right|consistent|reasonable|based|given|shown|as follows)\b")

_STOP = r"(?<=[.!?])(?P<marks>[*_]*)[ \t]+(?![a-z])|(?<=[\u3002\uff01\uff1f])|(?=\n)"
_ABBREVIATION = r"\b(?:St|Dr|Mrs?|Ms|Mt|Ft|Prof|Gen|Rev|Jr|Sr|vs?|Rs|approx|e\.g|i\.e)\.$"
_INITIAL = r"\b[A-Z]\.$"
_OPENER = re.compile(r"(?:It|This|That|The|He|She|They|I|Or|But|Wait|Actually|However|Hmm)\b(?!\.)")


class Unclear(Exception):
    """The reply gives no one answer. The argument completes "but"."""


NO_ANSWER = "it gives no final answer."


class Taken(NamedTuple):
    """An answer as it was read."""

    shown: str
    value: Value
    key: str
    """Identifies a reference. Baselines hold digests of it, so it must never change."""


class Statement(NamedTuple):
    """A sentence cut around the answer that it states."""

    lead: str
    body: str
    rest: str
    """All of the reply that follows the body."""
    is_enclosed: bool = False
    """Whether a box or a tag marks where the body ends."""


def announced(text: str, nouns: str = "", *, has_initials: bool = False) -> Statement | None:
    """The last box, tag or "the answer is". `nouns` may stand for "answer", as "label" does."""
    found = [*_marked(text, nouns, has_initials), *_enclosed(text)]
    # A box inside a marker's body is the more exact of the two.
    return max(found, key=lambda each: each[0])[1] if found else None


def first_sentence(text: str, *, has_initials: bool = False) -> tuple[str, str]:
    """The first sentence and the rest. The full stop of St. Louis ends none."""
    for stop in re.finditer(_STOP, text):
        before = text[max(stop.start() - 8, 0) : stop.start()]
        is_short = re.search(_ABBREVIATION, before) or (
            has_initials and re.search(_INITIAL, before)
        )
        goes_on = is_short and stop[0].startswith(" ") and not _OPENER.match(text, stop.end())
        if stop.start() and not goes_on:
            end = stop.start() + len(stop["marks"] or "")
            return text[:end], text[end:]
    return text, ""


def sentences(text: str) -> list[str]:
    found = []
    while text := text.strip():
        sentence, text = first_sentence(text)
        if re.search(r"\w", sentence):
            found.append(sentence.strip())
    return found


def unsettled(*answers: str) -> Unclear:
    named = ", ".join(answer.strip()[:40] for answer in answers[:5])
    return Unclear(f"it does not settle on one answer: {named}.")


def _marked(text: str, nouns: str, has_initials: bool) -> Iterator[tuple[int, Statement]]:
    others = rf"|\b(?:{nouns})(?: of th\w+ \w+(?= is ))?(?=\W{{0,9}}(?::|is\b))" if nouns else ""
    # With more lines after it, #### is a heading, and A: is one option of several.
    markers = rf"(?:{cues.ANSWER}{others}){cues.IS}|(?:####|(?m:^)(?-i:A):)(?=.*\Z)"
    for marker in reversed(list(re.finditer(markers, text, re.IGNORECASE))):
        lead = _sentence_before(text, marker.start())
        after = re.sub(r"^[*_ :]*(?:\n\s*(?:[-*\u2022] |```\w*\n)?)?", "", text[marker.end() :])
        is_option = marker[0] == "A:" and "option" in nouns
        is_comment = marker[0].endswith("is") and _COMMENT.match(after) and not has_initials
        if not (
            is_option or is_comment or cues.STEP.match(lead) or cues.SOMEONE_ELSES.search(lead)
        ):
            body, rest = first_sentence(after, has_initials=has_initials)
            yield marker.start(), Statement(lead + marker[0], body, rest)
            return


def _enclosed(text: str) -> Iterator[tuple[int, Statement]]:
    """The last box or tag, in a list with the earlier ones that the reply has not corrected."""
    tags = [(tag.start(), tag.end(), tag["body"]) for tag in _TAGGED.finditer(text)]
    places = sorted([*_boxes(text), *(tag for tag in tags if not _BOX.search(tag[2]))])
    bodies: dict[str, str] = {}
    end = 0
    for start, next_end, body in places:
        between, end = text[end:start], next_end
        if _REDONE.search(between):
            bodies.clear()
        if bodies and len(between) < 40 and cues.ALTERNATIVE.search(between):
            body = f"or {body}"
        bodies["".join(body.split())] = body.strip()
    if places:
        lead = _sentence_before(text, start)
        yield start, Statement(lead, ", ".join(bodies.values()), text[end:], is_enclosed=True)


def _boxes(text: str) -> Iterator[tuple[int, int, str]]:
    position = 0
    while box := _BOX.search(text, position):
        depth, position = 1, box.end()
        while depth and position < len(text):
            depth += (text[position] == "{") - (text[position] == "}")
            position += 1
        if depth:
            raise Unclear("it ends inside its box.")
        yield box.start(), position, text[box.end() : position - 1]


def _sentence_before(text: str, position: int) -> str:
    return re.split(r"(?<=[.!?])[*_]*\s+(?![a-z])|[\u3002\n]", text[:position])[-1]
