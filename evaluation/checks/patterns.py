"""Users' regular expressions, which must neither hang a run nor fill its memory."""

import re

import regex

from evaluation.checks.limits import Undecided, time_left, time_limit
from evaluation.common.text import clip
from evaluation.common.values import nfc

MAX_SIZE = 100_000

_TOKEN = re.compile(r"\\[pPN]\{[^{}]*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|\{([\d\s]+)[,}]|.", re.S)
_LOOKS_AROUND = re.compile(r"\$|\\[bBmMzZ]|\(\?<?[=!]|\(\*")
_SLASHED = re.compile(r"/.+/(i|g|gi|ig)", re.S)


def fault(pattern: str) -> str | None:
    """Why a pattern cannot be used, with the fix."""
    shown = f"The pattern '{clip(pattern)}'"
    if "\b" in pattern:
        return "The pattern holds a backspace. Inside double quotes, write \\\\b for \\b."
    if _SLASHED.fullmatch(pattern):
        return f"{shown} has slashes and flags. Leave them out; a leading (?i) ignores case."
    try:
        if _size(pattern) > MAX_SIZE:
            return f"{shown} repeats too much. Use smaller counts, or + or *."
        regex.compile(nfc(pattern))
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        return f"{shown} is not a valid regular expression: {clip(str(error))}."
    return None


def matches_everything(pattern: str) -> bool:
    """A pattern that matches the empty text, and never looks around, matches every text."""
    try:
        with time_limit():
            return not _LOOKS_AROUND.search(pattern) and search(pattern, "") is not None
    except Undecided:
        return False


def search(pattern: str, text: str) -> str | None:
    """The first match. Call it inside `time_limit`."""
    match = regex.search(nfc(pattern), nfc(text), timeout=time_left())
    return match[0] if match else None


def _size(pattern: str) -> int:
    """Roughly how large it compiles. Counted repeats are written out, and with no time limit."""
    groups = [0]
    last = 0
    for token in _TOKEN.finditer(pattern):
        if count := "".join((token[1] or "").split()):
            groups[-1] += last * max(int(count[:12]) - 1, 0)
        elif token[0] == "(":
            groups.append(0)
        elif not token[0].isspace():
            last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)
