"""The name of a case that was given none: the first words of its input, and a digest of it."""

import re

import regex

from evaluation.cases.case import Case
from evaluation.common.values import nfc
from providers import read_messages

_WORD = regex.compile(r"[\p{L}\p{Nd}][\p{L}\p{M}\p{Nd}]*")
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+")


def slug(text: str) -> str:
    return _joined(_WORD.findall(nfc(text[:200])))


def suite_name(case: Case) -> str:
    """Baselines store these names, so they keep to ASCII as they always have."""
    return f"{_joined(_ASCII_WORD.findall(_words(case)[:200]))}-{case.input_digest[-8:]}"


def readable_name(case: Case) -> str:
    """Gives a name that `suite_name` made the letters of every script. Any other stays."""
    if _words(case).isascii() or not case.name.startswith(stem := suite_name(case)):
        return case.name
    return f"{slug(_words(case))}-{case.input_digest[-8:]}{case.name.removeprefix(stem)}"


def _words(case: Case) -> str:
    texts = (value for value in case.input_payload.values() if isinstance(value, str))
    if not case.input_payload:
        texts = (turn.text for turn in read_messages(case.messages or ()) if turn.role == "user")
    return case.user.goal if case.user else " ".join(texts)


def _joined(words: list[str]) -> str:
    return "-".join(words).lower()[:40].rstrip("-") or "case"
