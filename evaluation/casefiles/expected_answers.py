"""The check that a right answer passes, even when the model words it as a sentence."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from evaluation.cases.case import Case
from evaluation.checks.matching import MatchMode, Phrase, passages
from evaluation.checks.typography import UNSPACED, normalise, pattern
from evaluation.common.values import as_text

_REFERENCE = "reference.answer"
_NUMBER = {"type": "finalAnswer", "as": "number", "valueFrom": _REFERENCE}
_CHOICE = {"type": "finalAnswer", "as": "choice", "valueFrom": _REFERENCE}
LABEL = {"type": "finalAnswer", "as": "text", "valueFrom": _REFERENCE}
_PHRASE = {"type": "contains", "matchMode": "WORD", "valueFrom": _REFERENCE}
_MEANING = {
    "type": "judge",
    "criterion": "The answer gives the same facts as the reference, and contradicts none of them.",
    "show": [_REFERENCE],
}
ANSWER_CHECKS: tuple[dict[str, Any], ...] = (_NUMBER, _CHOICE, LABEL, _PHRASE, _MEANING)

_COUNTING = ("critical", "weight", "metric")

_QUANTITY = re.compile(r"[-+]?[$€£]? ?-?[0-9.][0-9.,]*(/[0-9]+)? ?[%€]?")
_AMOUNT = re.compile(r"-?[$€£]?([0-9]{1,3}(,[0-9]{3})+|[0-9]+)(\.[0-9]+)?%?")
# A year comes with a day or another year, and then an answer has no one final number.
# Whole hundreds are more often amounts.
_YEAR = re.compile(r"(1[0-9]|20)(?!00)[0-9]{2}")
# A clause, a choice of answers, a date, or a script whose words cannot be counted.
_HAS_OTHER_WORDINGS = rf"[\n,;:.!?/()\[\]{{}}{UNSPACED}]|[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}"
# Anything shorter, such as "no" or "UK", turns up in wrong answers too.
_SHORTEST_PHRASE, _LONGEST_PHRASE = 4, 40


def check_for(answer: Any) -> dict[str, Any]:
    """Chooses the check for one cell of an `expectedAnswer` column."""
    text = as_text(answer)
    if _AMOUNT.fullmatch(text) and not _YEAR.fullmatch(text):
        return _NUMBER
    # A later letter is more often a word, as Y, N or M, and baselines hold the check that it has.
    if re.fullmatch("[A-J]", text):
        return _CHOICE
    return _PHRASE if _is_term(text) else _MEANING


def phrase_of(case: Case) -> str | None:
    """Its expected answer, if that is searched for as a phrase."""
    is_searched = _PHRASE in (case.custom_checks or ())
    return as_text((case.reference or {})["answer"]) if is_searched else None


def answer_of(case: Case) -> Any:
    return (case.reference or {}).get("answer", "")


def kind_of(spec: Mapping[str, Any]) -> dict[str, Any] | None:
    """Which of `ANSWER_CHECKS` a check is, however much it counts."""
    bare = {key: value for key, value in spec.items() if key not in _COUNTING}
    return bare if bare in ANSWER_CHECKS else None


def of_kind(spec: Mapping[str, Any], kind: dict[str, Any]) -> dict[str, Any]:
    return kind | {key: value for key, value in spec.items() if key in _COUNTING}


def suits(spec: Mapping[str, Any], answer: Any) -> bool:
    """`contains` does not suit `No`, which wrong answers hold too, nor a number `Route 66`."""
    kind, text = kind_of(spec), as_text(answer)
    if kind == _NUMBER:
        from evaluation.checks.answers.number_words import in_digits

        return _QUANTITY.fullmatch(in_digits(text)) is not None
    if kind == _CHOICE:
        return re.fullmatch("[A-Za-z]", text) is not None
    return kind != _PHRASE or check_for(answer) == _PHRASE


def fitted(spec: dict[str, Any], answer: Any) -> dict[str, Any]:
    return spec if answer == "" or suits(spec, answer) else of_kind(spec, check_for(answer))


def refitted(checks: list[Any], reference: Mapping[str, Any], old: Mapping[str, Any]) -> list[Any]:
    """Replaces each check that suited the answer among the `old` fields and not the new one."""
    answer, earlier = reference.get("answer", ""), (old.get("reference") or {}).get("answer", "")
    if answer == earlier:
        return checks
    suited = [kind_of(spec) for spec in old.get("checks") or () if suits(spec, earlier)]
    return [fitted(spec, answer) if kind_of(spec) in suited else spec for spec in checks]


def refitted_case(case: Case, old: Case) -> Case:
    """Returns `case` itself if its checks need no change."""
    if not (case.custom_checks and case.reference):
        return case
    checks = refitted(case.custom_checks, case.reference, old.as_fields())
    return case if checks == case.custom_checks else case.replace(custom_checks=checks)


def nested(phrases: Collection[str]) -> tuple[str, str] | None:
    """A phrase, and another that passes for it, as `not valid` does for `valid`."""
    folded = {normalise(phrase): phrase for phrase in phrases}
    pairs = ((folded[a], folded[b]) for a in folded for b in folded if a != b and _holds(b, a))
    return next(pairs, None)


def _holds(text: str, phrase: str) -> bool:
    return phrase in text and Phrase(phrase, MatchMode.WORD).find(passages(text)) is not None


def _is_term(text: str) -> bool:
    """Whether a right answer can be expected to hold these very words."""
    words = text.split()
    is_name = len(words) <= 4 and all(re.match(r"\W?\d", w) or w[0].isupper() for w in words)
    return (
        _SHORTEST_PHRASE <= len(text) <= _LONGEST_PHRASE
        and (len(words) <= 2 or is_name)
        and text.lower() not in ("true", "false", "none")
        and not pattern(_HAS_OTHER_WORDINGS).search(text)
    )
