"""The start of a case's input, for a row of a table."""

from itertools import islice

from evaluation.cases.case import Case
from evaluation.common.text import clip
from evaluation.common.values import as_text
from providers import read_messages

KEYS_SHOWN = 3
EXCERPT_LENGTH = 120


def input_excerpt(case: Case) -> list[tuple[str, str]]:
    """Its first keys with their values, or else the conversation's last turn."""
    pairs = list(islice(case.input_payload.items(), KEYS_SHOWN))
    pairs = pairs or [(turn.role, turn.text) for turn in read_messages(case.messages or ())][-1:]
    return [(clip(key, 40), clip(as_text(value), EXCERPT_LENGTH)) for key, value in pairs]
