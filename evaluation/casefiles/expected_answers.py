"""The check that a right answer passes, even when the model words it as a sentence."""

import re
from typing import Any

from evaluation.common.values import as_text

_REFERENCE = "reference.answer"
_NUMBER = {"type": "finalAnswer", "as": "number", "valueFrom": _REFERENCE}
_CHOICE = {"type": "finalAnswer", "as": "choice", "valueFrom": _REFERENCE}
_PHRASE = {"type": "contains", "valueFrom": _REFERENCE}
_MEANING = {
    "type": "judge",
    "criterion": "The answer gives the same facts as the reference, and contradicts none of them.",
    "show": [_REFERENCE],
}
ANSWER_CHECKS: tuple[dict[str, Any], ...] = (_NUMBER, _CHOICE, _PHRASE, _MEANING)

_AMOUNT = re.compile(r"-?[$€£]?([0-9]{1,3}(,[0-9]{3})+|[0-9]+)(\.[0-9]+)?%?")
# A year comes with a day or another year, and then an answer has no one final number.
_YEAR = re.compile(r"(1[0-9]|20)[0-9]{2}")
_FEW_WORDS = re.compile(r"([^\s,;:.!?。、]+ ){0,3}[^\s,;:.!?。、]+")
# Anything shorter, such as "no" or "UK", is found inside the words of a wrong answer.
_SHORTEST_PHRASE, _LONGEST_PHRASE = 4, 40


def check_for(answer: Any) -> dict[str, Any]:
    text = as_text(answer)
    if _AMOUNT.fullmatch(text) and not _YEAR.fullmatch(text):
        return _NUMBER
    if re.fullmatch("[A-J]", text):
        return _CHOICE
    is_phrase = _SHORTEST_PHRASE <= len(text) <= _LONGEST_PHRASE and _FEW_WORDS.fullmatch(text)
    is_verdict = text.lower() in ("true", "false")
    return (
        _PHRASE
        if is_phrase and not is_verdict and not isinstance(answer, list | dict)
        else _MEANING
    )
