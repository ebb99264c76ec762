"""Taking the final answer out of a reply. Where a reader could doubt it, nothing is taken.

There are three steps: find the final statement, read all of it as one value, and make sure that
the rest of the reply lets that value stand.
"""

import re
from contextlib import suppress
from typing import Protocol

from evaluation.checks.answers import cues
from evaluation.checks.answers.choices import ChoiceReader
from evaluation.checks.answers.labels import LabelReader
from evaluation.checks.answers.numbers import NumberReader
from evaluation.checks.answers.quantities import same
from evaluation.checks.answers.statements import (
    Statement,
    Taken,
    Unclear,
    announced,
    sentences,
    unsettled,
)
from evaluation.checks.typography import as_it_looks

_END_READ = 5000  # A final answer is at the start of a short text, or near the end of a long one.
_LATEX_TEXT = re.compile(
    r"\\(?:text|math)(?:bf|rm|it)?\{([^{}]*)\}|\\[()\[\]]|\$\$|\^(?:\\circ|\{\\circ\})"
)
_EXPLANATION = re.compile(r"(?is)\n\W{0,9}(?:reason|explanation|rationale|justification)\W*:.*")
_RESTATES = re.compile(
    r"(?i)\W*(?:it(?:'s| is| comes to)|the (?:\w+ )?(?:total|result) is)\b"
    r"|.*\bthe (?:correct|right|real|actual|true) \w+ is\b|.* is (?:correct|right)\b"
)
_ADDS = re.compile(r"(?:and|[^\w\[]*+)\W?(?:\d[\d.,]*|[A-Z])\W*")
_OBJECTS = re.compile(r"(?i)\W*(?:but|however)\b")


class Reader(Protocol):
    """Reads one kind of value. `stated` and `unannounced` also return the text that follows it."""

    nouns: str
    has_initials: bool

    def __init__(self, reply: str, question: str) -> None: ...
    def mentions(self, text: str) -> list[Taken]: ...
    def is_working(self, statement: Statement) -> bool: ...
    def stated(self, statement: Statement) -> tuple[Taken, str]: ...
    def unannounced(self, text: str) -> tuple[Taken, str]: ...


_READERS: dict[str, type[Reader]] = {
    "number": NumberReader,
    "choice": ChoiceReader,
    "text": LabelReader,
}


def final_answer(text: str, kind: str, question: str = "") -> Taken:
    """The `question` tells which numbers only repeat it, and which text each option has."""
    text = _cleaned(text, kind)
    return _read(text, kind, _READERS[kind](text, question))


def reference_answer(text: str, kind: str) -> Taken:
    """A reference is the user's own word, so the words around its value raise no doubt."""
    text = _cleaned(text, kind)
    reader = _READERS[kind]("", "")
    statement = _statement(text, kind, reader)
    if statement and (statement.is_enclosed or not reader.is_working(statement)):
        with suppress(Unclear):
            return reader.stated(statement._replace(lead="", rest=""))[0]
    try:
        return _read(text, kind, reader)
    except Unclear:
        last = statement.body if statement else "".join(sentences(text)[-1:])
        named = {each.key: each for each in reader.mentions(last) or reader.mentions(text)}
        in_digits = [each for each in named.values() if kind != "number" or each.shown in text]
        only = in_digits or list(named.values())
        if kind == "text" or len(only) != 1 or re.search(r"\b[Nn]ot \W*[\dA-Z]", last):
            raise
        return only[0]


def _statement(text: str, kind: str, reader: Reader) -> Statement | None:
    """An explanation may speak of the label without stating it, so it is not searched."""
    searched = _EXPLANATION.sub("", text) if kind == "text" else text
    found = announced(searched, reader.nouns, has_initials=reader.has_initials)
    return found._replace(rest=found.rest + text[len(searched) :]) if found else None


def _read(text: str, kind: str, reader: Reader) -> Taken:
    statement = _statement(text, kind, reader)
    if statement is None:
        taken, rest = reader.unannounced(text)
    elif not statement.is_enclosed and reader.is_working(statement):
        taken, rest = reader.unannounced(statement.body + statement.rest)
    elif not cues.asserts(statement.lead):
        if kind == "text" or not sentences(statement.rest):
            raise Unclear("it does not commit to its answer.")
        taken, rest = reader.unannounced(statement.rest)
    else:
        taken, rest = reader.stated(statement)
    _confirm(taken, sentences(rest), reader)
    return taken


def only_answer(text: str, kind: str) -> Taken:
    """The answer in a text that holds nothing else."""
    text = _cleaned(text, kind)
    if kind == "choice":
        text = re.sub(r"^[\w ]{2,40}[:=]", "", text)  # A pattern with no group keeps its "Answer:".
    return _READERS[kind](text, "").stated(Statement("", text, ""))[0]


def _confirm(taken: Taken, later: list[str], reader: Reader) -> None:
    """Raises Unclear if the later sentences take the answer back or offer another."""

    def rivals(sentence: str) -> list[str]:
        return [
            each.shown for each in reader.mentions(sentence) if not same(each.value, taken.value)
        ]

    is_label = isinstance(reader, LabelReader)
    if later and later[-1].startswith("Yes") and _restated(later, reader) == taken:
        return  # It checked its answer, and confirmed it.
    is_doubted, is_subject = False, True
    for sentence in later:
        others = [] if is_label else rivals(sentence)
        objects = cues.REJECTION.search(sentence) or (_OBJECTS.match(sentence) and not others)
        if cues.WITHDRAWAL.search(sentence) or (is_subject and objects):
            raise Unclear(f"it takes back {taken.shown[:40]}.")
        is_doubted = is_doubted or bool(cues.SECOND_THOUGHT.search(sentence))
        is_added = is_subject and others and _ADDS.fullmatch(sentence) and sentence != "1."
        if is_added or (is_doubted and (others or is_label)):
            raise unsettled(taken.shown, *(others or [sentence]))
        is_subject = is_subject and not others
    if later and not is_label and (cues.CONCLUSION.search(later[-1]) or _RESTATES.match(later[-1])):
        closing = _restated(later, reader)
        if closing and not same(closing.value, taken.value):
            raise unsettled(taken.shown, closing.shown)


def _restated(later: list[str], reader: Reader) -> Taken | None:
    """The value that the last sentence states, if any."""
    with suppress(Unclear):
        return reader.unannounced(later[-1])[0]
    return None


def _cleaned(text: str, kind: str) -> str:
    """The end of a text, without LaTeX's delimiters. A space keeps a unit apart from its number."""
    text = as_it_looks(text[-_END_READ:])
    if kind == "number":
        text = re.sub(r"!(?=\\[)\]]|\$\$)", "!$", text)  # Inside a formula, it ends no sentence.
        text = re.sub(r"(?<=[\d}])(?=\\(?:text|mathrm)\{[^\W\d]{2}|\\text\{[^\W\dei])", " ", text)
    return _LATEX_TEXT.sub(lambda found: found[1] or "", text).strip()
