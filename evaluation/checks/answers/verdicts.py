"""Reading a judge's reply: one verdict, at its start or its end, that it does not take back."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from evaluation.checks.parsing import ParseError, parse_output, parse_text

_VERDICTS = {
    **dict.fromkeys(("true", "yes", "pass"), True),
    **dict.fromkeys(("false", "no", "fail"), False),
}
_OPENING = re.compile(r"(?:```(?:json)?\s*)?(?=\{)", re.I)
_PLAIN_VERDICT = re.compile(
    r"[*_]*(?:verdict[*_]*:[*_ ]*)?(yes|no)[*_]*(?:[.,:!][*_]*| ?[\u2013\u2014]| -|\n|$)", re.I
)
_NAMED_VERDICT = (
    r"(?:(?:final|my|the) ){0,2}verdict[*_]{0,3}(?::| is| -|\n)[*_\"\s]{0,9}"
    rf"({'|'.join(_VERDICTS)})\b"
)
# After a colon or inside a sentence, it could be a quotation from the answer.
_CLOSING_VERDICT = re.compile(
    r"(?i)(?:^|(?<=[^:\s])[ \r]*+\n\s*+|(?<=[.!] ))[#*_ ]{0,6}(?:(?:so|therefore|thus),? )?"
    rf"{_NAMED_VERDICT}[*_\".! \u2705]*$"
)
_LONE_VERDICT = re.compile(
    r"(not |n['\u2019]t )?\b(yes|no|true|false|pass|fail)[\"*_]*+"
    r"(?:[.,!?;:)\u2026]| ?[\u2013\u2014]| -| (?:it|the|this|that)\b|\s*$)",
    re.I | re.M,
)
_SECOND_THOUGHTS = re.compile(
    r"[{}]|(?:^|[^\w\s] ?|\b(?:but|no|oh) )wait\b|\b(?:wait(?=,)|hold on|hmm+|oops|nope"
    r"|scratch that"
    r"|not really|or not|correction|on (?:second thought|reflection)|i mean|i take (?:that"
    r"|it) back|at first)\b"
    r"|\bverdict\b.{0,20}\b(?:is|be)\b"
    r"|(?:^|[.!?\u2026])[ .]{0,9}(?:actually|however|but|although|then again)\b",
    re.I | re.M,
)


_CRITERION_MET = re.compile(
    r"(?i)(not |n['\u2019]t |fails to )?(?:\w+ly )?\b(?:meets?|satisf(?:y|ies)) the "
    r"(?:criteri|statement)"
)


def read_reply(raw: str, cut_off: bool) -> dict[str, Any]:
    """Words may come before the verdict or after it. With both, it could be a quotation."""
    text = parse_text(raw)
    if not cut_off and (closing := _closing_verdict(text)):
        return closing
    reply, rest = _leading_verdict(text)
    if reply is not None:
        if rest and (cut_off or _takes_back(rest, reply)):
            raise ParseError("It goes on after its verdict, and may take it back.")
        return {"reason": rest} | reply if rest else reply
    if "```" in text and not text.startswith("{") and text.endswith("```"):
        if "{" in text.partition("```")[0]:
            raise ParseError("It has more than one object.")
        return parse_output(text)
    return parse_output(text[max(text.find("{"), 0) :] if text[0] != "[" else text, strict=True)


def _leading_verdict(text: str) -> tuple[dict[str, Any] | None, str]:
    """The object, or the plain yes or no, that the text starts with, and what follows it."""
    if word := _PLAIN_VERDICT.match(text):
        return {"verdict": word[1]}, text[word.end() :].strip()
    if opening := _OPENING.match(text):
        with suppress(ValueError, RecursionError):
            end = json.JSONDecoder().raw_decode(text, opening.end())[1]
            rest = text[end:].strip().removeprefix("```").strip()
            return parse_output(text[opening.end() : end]), rest
    return None, text


def _closing_verdict(text: str) -> dict[str, Any] | None:
    """The "Verdict: yes" that ends a text, unless the text gives another verdict too."""
    closing = _CLOSING_VERDICT.search(text)
    if not closing or "{" in text:
        return None
    opening = _PLAIN_VERDICT.match(text)
    given = [*re.findall(_NAMED_VERDICT, text, re.I), *(opening.groups() if opening else ())]
    if len({_verdict(word) for word in given}) > 1:
        raise ParseError("It gives both verdicts.")
    return {"verdict": closing[1], "reason": text[: closing.start()]}


def verdicts_in(reply: Mapping[str, Any]) -> set[bool | None]:
    """None stands for a verdict that is neither yes nor no."""
    return {_verdict(value) for value in values_of(reply, "verdict")}


def _takes_back(rest: str, reply: Mapping[str, Any]) -> bool:
    later = {_verdict(word) != bool(negated) for negated, word in _LONE_VERDICT.findall(rest)}
    later |= {not denied for denied in _CRITERION_MET.findall(rest)}
    return bool(later - verdicts_in(reply) or _SECOND_THOUGHTS.search(rest))


def values_of(reply: Mapping[str, Any], name: str) -> list[Any]:
    return [value for key, value in reply.items() if key.strip().lower() == name]


def _verdict(value: Any) -> bool | None:
    if isinstance(value, str):
        return _VERDICTS.get(value.strip().removesuffix(".").lower())
    return value if isinstance(value, bool) else None
