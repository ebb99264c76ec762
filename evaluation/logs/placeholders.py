"""Replaces e-mail addresses, telephone and card numbers, IBANs and keys with placeholders.

A placeholder is numbered in the order of finding. A digest would be steadier, but anyone could try
every telephone number against it.
"""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from evaluation.common.jsontext import dumps
from evaluation.common.text import clean_text
from evaluation.logs.finders import (
    FINDERS,
    GAP,
    KEY_WORDS,
    PASSWORD_WORDS,
    Finder,
    finders_of,
    plain,
)

Numbering = Callable[[str, str], int]
"""Gives the number of a value, from its kind and its plain spelling."""

NOUNS = {
    "EMAIL": "e-mail address",
    "PHONE": "telephone number",
    "CARD": "card number",
    "IBAN": "IBAN",
    "KEY": "key",
}
PLACEHOLDER = re.compile(rf"\[({'|'.join(NOUNS)})_([0-9]{{1,9}})\]")
_KEY_FIELD = re.compile(rf"(?i)(?:{KEY_WORDS}|key(?=s$)(?<=api.key)|^authorization)s?$")
_PASSWORD_FIELD = re.compile(rf"(?i)(?:{PASSWORD_WORDS}|\b(?:pin|cv[cv]))$")
_INNER_FIELD = re.compile(
    r"(?i)(?:id|number|value|home|work|office|main|primary|raw|e(?:164)?|(?:inter)?national)\b"
)
_WORD_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z])|(?<=[a-z])[0-9]+$")
_LAST_GROUP = re.compile(rf"{GAP}[A-Za-z0-9]+$")
_CONTEXT = 50
# Full-width forms, and Arabic, Persian and Indian digits. Each keeps its place in the text.
_AS_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {
    zero + digit: ord("0") + digit for zero in (0x660, 0x6F0, 0x966, 0x9E6) for digit in range(10)
}


def unnumbered(text: str) -> str:
    """The text with bare placeholders, which is the same before it was collected and after."""
    return PLACEHOLDER.sub(r"[\1]", replaced(text, lambda kind, value: 0))


def replaced_throughout(value: Any, number: Numbering, context: str) -> Any:
    """What is found in one part of the value, or in `context`, is replaced in every part."""
    found: dict[str, str] = {}

    def note(kind: str, spelt: str) -> int:
        found[spelt] = kind
        return 0

    unchanged, _ = replaced([value, context], note)
    return replaced(value, number, "", [*FINDERS, *finders_of(found)]) if found else unchanged


def replaced(
    value: Any, number: Numbering | None, field: str = "", finders: Sequence[Finder] = FINDERS
) -> Any:
    """Gives any JSON value back, fit to be stored. With no `number`, it gets no placeholders."""
    if isinstance(value, dict):
        names = (replaced(name, number, "", finders) for name in value)
        # In {"type": "phone", "value": …}, the field's true name is beside it.
        label = value.get("name") or value.get("key") or value.get("type")
        fields = (label if k == "value" and isinstance(label, str) else k for k in value)
        values = (
            replaced(inner, number, _field(field, name), finders)
            for name, inner in zip(fields, value.values(), strict=True)
        )
        return dict(zip(names, values, strict=True))
    if isinstance(value, list):
        return [replaced(item, number, field, finders) for item in value]
    # A table's export writes a whole number as 4155550132.0.
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    if number is None or not (is_whole or isinstance(value, str)):
        return clean_text(value) if isinstance(value, str) else value
    text = str(int(value)) if is_whole else clean_text(value)
    if text and _is_secret(field, value) and not PLACEHOLDER.fullmatch(text):
        return f"[KEY_{number('KEY', text)}]"
    new = _in_text(text, number, field, finders)
    return value if is_whole and new == text else new


@lru_cache(maxsize=1024)
def _field(outer: str, name: str) -> str:
    """A field's name in words, after the outer one if that says what it is, as in "order id"."""
    words = _WORD_BREAK.sub(" ", name[-_CONTEXT:]).strip()
    if words.lower().endswith((" at", " time", " timestamp")):
        return ""  # phone_verified_at holds a time
    return f"{outer[-_CONTEXT:]} {words}" if _INNER_FIELD.match(words) else words


def _is_secret(field: str, value: Any) -> bool:
    """A token may also be a count, or a short name such as ETH."""
    if isinstance(value, str) and _KEY_FIELD.search(field):
        return "token" not in field.lower() or (len(value) >= 8 and not field.endswith("s"))
    return bool(_PASSWORD_FIELD.search(field))


def _in_text(text: str, number: Numbering, field: str, finders: Sequence[Finder]) -> str:
    if text.startswith(("{", "[")):
        # A tool's result is often JSON, whose escapes would hide a value and must stay whole.
        with suppress(ValueError, RecursionError):
            parsed = json.loads(text)
            if (new := replaced(parsed, number, field, finders)) != parsed:
                return dumps(new)
    searched = _as_ascii(text)
    for finder in finders:
        if finder.hint.search(searched):
            text = _replaced_by(finder, text, searched, number, field)
            searched = _as_ascii(text)
    return text


def _as_ascii(text: str) -> str:
    return text if text.isascii() else text.translate(_AS_ASCII)


def _replaced_by(finder: Finder, text: str, searched: str, number: Numbering, field: str) -> str:
    kind, done, at, pieces, last = finder.kind, 0, 0, [], f"{field} "
    while found := finder.pattern.search(searched, at):
        start, value = found.start("value"), found["value"]
        before = (last + searched[max(done, start - _CONTEXT) : start])[-_CONTEXT:]
        # The word or the number that follows may look like one more group.
        while value and not finder.accepts(value, before):
            group = _LAST_GROUP.search(value) if kind in ("CARD", "IBAN") else None
            value = value[: group.start()] if group else ""
        if value:
            spelt = {"KEY": value, "EMAIL": value.lower()}.get(kind) or plain(value)
            placeholder = f"[{kind}_{number(kind, spelt)}]"
            pieces += [text[done:start], placeholder]
            done, last = start + len(value), before + placeholder
        at = max(done, start + 1)
    return "".join([*pieces, text[done:]])
