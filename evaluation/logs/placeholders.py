"""Replaces e-mail addresses, telephone and card numbers, IBANs and keys with placeholders.

A placeholder is numbered in the order of finding. A digest would be steadier, but anyone could try
every telephone number against it.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from evaluation.common.jsontext import dumps
from evaluation.common.text import clean_text

Numbering = Callable[[str, str], int]
"""Gives the number of a value, from its kind and its plain spelling."""

# In text that holds JSON or a repr, the letter of an escape such as \n may come just before.
_START = r"(?:(?<![A-Za-z0-9\\])|(?<=\\[nrt])|(?<=\\)(?![nrt]))"
_END = r"(?![A-Za-z0-9])"
_LETTER = r"A-Za-z0-9\u00c0-\u024f\u0370-\u052f"
_GAP = r"[ \u00a0\u202f.\u2010-\u2013-]"
_SECRET_WORDS = r"api[ _-]?key|secret(?:[ _-]?(?:access[ _-]?)?key)?|token|password|passwd"
_PHONE_WORDS = r"phone|mobile|\bcell|\btel|\bfax|whatsapp"

_EMAIL = rf"""
    {_START} (?P<value>[{_LETTER}] [{_LETTER}._%+'-]{{0,63}} (?:@|%40)
    (?:[{_LETTER}-]{{1,63}}\.){{1,8}} [A-Za-z\u0400-\u04ff]{{2,24}})"""
_KEY = rf"""
    (?P<value> -----BEGIN\ [A-Z ]{{0,20}}PRIVATE\ KEY----- [^-]* (?:-----END\ [A-Z ]{{1,31}}-----)?
      | {_START} (?: (?:sk|pk|rk|gsk|xai|hf|gh[pousr]|github_pat|glpat|xox[a-z]|whsec|lsv2|npm)[_-]
                     (?=[A-Za-z_-]{{0,200}}[0-9A-Z]) [A-Za-z0-9_-]{{16,}}
                   | (?:AKIA|ASIA)[A-Z0-9]{{16}} | AIza[A-Za-z0-9_-]{{30,}}
                   | (?<![_-]) (?a:eyJ[\w-]{{8,}}\.[\w-]{{8,}}\.[\w-]*) ))"""
_NAMED_KEY = rf"""
    (?i:(?:{_SECRET_WORDS}) \\?["']? (?:\ ?[:=]\ ?|\ is\ ) \\?["']? | \bbearer\  )
    (?P<value>(?=[^\s"',;&\\\[]{{0,80}}[0-9]) [^\s"',;&\\\[]{{7,}} [^\s"',;&\\\[.)}}])"""
_URL_PASSWORD = r"://[^\s:/@]{0,64}:(?P<value>[^\s/@\[]{1,200})@"
_IBAN = rf"""
    {_START} (?P<value>[A-Za-z]{{2}}[0-9]{{2}}
    (?:[A-Za-z0-9]{{11,30}} | (?:{_GAP}[A-Za-z0-9]{{4}}){{2,7}} (?:{_GAP}[A-Za-z0-9]{{1,3}})?))
    {_END}"""
_CARD = rf"""
    {_START} (?<![0-9]\.) (?P<value>[2-6][0-9]{{3}} (?: [0-9]{{9,15}}
      | {_GAP}[0-9]{{6}}{_GAP}[0-9]{{4,5}} | (?:{_GAP}[0-9]{{4}}){{3}} (?:{_GAP}[0-9]{{3}})? ))
    {_END}"""
_PHONE = rf"""
    {_START} (?<![0-9A-Fa-f][.,/-]) (?P<value>
        \+[1-9] (?:(?:{_GAP}|\ ?\(|\)\ ?|/)?[0-9]){{7,14}}
      | (?:1{_GAP})? (?:\([0-9]{{3}}\){_GAP}?|[0-9]{{3}}{_GAP}) [0-9]{{3}}{_GAP}[0-9]{{4}}
      | \(0[0-9]{{1,4}}\) (?:{_GAP}?[0-9]){{6,9}}
      | 0[1-9] [0-9]{{0,3}} (?:{_GAP}|/) [0-9] (?:{_GAP}?[0-9]){{5,8}}
      | 0[1-9][0-9]{{8,9}} | 00[1-9][0-9]{{0,2}} {_GAP} [0-9] (?:{_GAP}?[0-9]){{6,11}}
    ) {_END} (?![.:-][0-9])"""
_NAMED_PHONE = rf"""
    (?i:{_PHONE_WORDS}|\b(?:call|ring|text|reach)\ (?:me|us)|\bmy\ number)
    (?i:[\s"':=#.\\_-]|number|\b(?:no|is|at|on|back)\b){{0,12}}
    (?P<value>[0-9] (?:{_GAP}?[0-9]){{6,14}}) {_END} (?![.:-][0-9])"""
_DATE = re.compile(r"\d\d?([./-])\d\d?\1\d{4}\b|\d{4}-\d\d-\d\d\b")


def _plain(value: str) -> str:
    return re.sub(r"[\W_]", "", value).upper()


def _is_iban(value: str) -> bool:
    plain = _plain(value)
    digits = "".join(str(int(char, 36)) for char in plain[4:] + plain[:4])
    return 15 <= len(plain) <= 34 and int(digits) % 97 == 1


def _is_card(value: str) -> bool:
    """Luhn's check."""
    digits = [int(char) for char in reversed(_plain(value))]
    doubled = (sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return len(digits) >= 13 and (sum(digits[::2]) + sum(doubled)) % 10 == 0


def _is_phone(value: str) -> bool:
    fewest = 9 if value.startswith("0") else 7
    return len(_plain(value)) >= fewest and not _DATE.match(value)


class _Finder(NamedTuple):
    kind: str
    hint: re.Pattern[str]
    """A quick search, which spares most texts the slow one."""
    pattern: re.Pattern[str]
    accepts: Callable[[str], bool]


def _finder(kind: str, hint: str, pattern: str, accepts: Callable[[str], bool] = bool) -> _Finder:
    return _Finder(kind, re.compile(hint), re.compile(pattern, re.VERBOSE), accepts)


_DIGITS = r"[0-9](?:[^0-9A-Za-z]{0,2}[0-9]){6}"
_FINDERS = (
    _finder("KEY", "://", _URL_PASSWORD),
    _finder("KEY", r"[_-][\w-]{16}|-----|AKIA|ASIA|AIza|eyJ", _KEY),
    _finder("EMAIL", "@|%40", _EMAIL),
    _finder("IBAN", r"[0-9](?<=[A-Za-z]{2}[0-9])[0-9]", _IBAN, _is_iban),
    _finder("CARD", _DIGITS, _CARD, _is_card),
    _finder("PHONE", _DIGITS, _PHONE, _is_phone),
    _finder("PHONE", _DIGITS, _NAMED_PHONE, _is_phone),
    _finder("KEY", "[0-9]", _NAMED_KEY),
)
NOUNS = {
    "EMAIL": "e-mail address",
    "PHONE": "telephone number",
    "CARD": "card number",
    "IBAN": "IBAN",
    "KEY": "key",
}
PLACEHOLDER = re.compile(rf"\[({'|'.join(NOUNS)})_([0-9]{{1,9}})\]")
_SECRET_KEY = re.compile(rf"(?i)(?:{_SECRET_WORDS})$")
_PHONE_KEY = re.compile(rf"(?i)(?:{_PHONE_WORDS})[ _-]?(?:number|no)?$")
_LAST_GROUP = re.compile(rf"{_GAP}[A-Za-z0-9]+$")


def unnumbered(text: str) -> str:
    """The text with bare placeholders, which is the same before it was collected and after."""
    return PLACEHOLDER.sub(r"[\1]", replaced(text, lambda kind, value: 0))


def replaced(value: Any, number: Numbering | None, key: str = "") -> Any:
    """Gives any JSON value back, fit to be stored. With no `number`, it gets no placeholders."""
    if isinstance(value, dict):
        return {replaced(k, number): replaced(inner, number, k) for k, inner in value.items()}
    if isinstance(value, list):
        return [replaced(item, number, key) for item in value]
    if number is None or type(value) not in (str, int):
        return clean_text(value) if isinstance(value, str) else value
    text = clean_text(str(value))
    if key and not PLACEHOLDER.fullmatch(text):
        if isinstance(value, str) and value and _SECRET_KEY.search(key):
            return f"[KEY_{number('KEY', text)}]"
        if _PHONE_KEY.search(key) and _plain(text).isdecimal() and _is_phone(text):
            return f"[PHONE_{number('PHONE', _plain(text))}]"
    new = _in_text(text, number)
    return value if isinstance(value, int) and new == text else new


def _in_text(text: str, number: Numbering) -> str:
    if text.startswith(("{", "[")):
        # A tool's result is often JSON, whose escapes would hide a value and must stay whole.
        with suppress(ValueError, RecursionError):
            parsed = json.loads(text)
            if (new := replaced(parsed, number)) != parsed:
                return dumps(new)
    for finder in _FINDERS:
        if finder.hint.search(text):
            text = "".join(_pieces(text, finder, number))
    return text


def _pieces(text: str, finder: _Finder, number: Numbering) -> Iterator[str]:
    kind, done, at = finder.kind, 0, 0
    while found := finder.pattern.search(text, at):
        start, value = found.start("value"), found["value"]
        # The word or the number that follows may look like one more group.
        while not finder.accepts(value) and value:
            last = _LAST_GROUP.search(value) if kind != "PHONE" else None
            value = value[: last.start()] if last else ""
        if value:
            plain = {"KEY": value, "EMAIL": value.lower()}.get(kind) or _plain(value)
            yield f"{text[done:start]}[{kind}_{number(kind, plain)}]"
            done = start + len(value)
        at = max(done, start + 1)
    yield text[done:]
