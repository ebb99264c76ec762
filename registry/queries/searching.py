"""Matching a word against what people wrote, and not against the digests and keys around it."""

import re

from django.db.models import Q

_SHORTEST_DIGEST = 8
# A generated name ends so. Digits alone are more likely a date or the number of an order.
DIGEST_AT_END = rf"(^|-)(?=[0-9]*[a-f])[0-9a-f]{{{_SHORTEST_DIGEST},}}(-[0-9]+)?$"


def may_hit_a_digest(word: str) -> bool:
    """Whether a digest could hold the word by chance. Whoever types a whole one means it."""
    return len(word) < _SHORTEST_DIGEST and bool(re.fullmatch("[0-9a-f]+", word.lower()))


def in_name(field: str, word: str) -> Q:
    matches, pattern = Q(**{f"{field}__icontains": word}), f"{field}__iregex"
    if may_hit_a_digest(word):
        matches &= ~Q(**{pattern: DIGEST_AT_END}) | Q(**{pattern: f"{word}.*{DIGEST_AT_END}"})
    return matches


def in_json_values(field: str, word: str) -> Q:
    """A key is a string that a colon follows, and a file's digest is a long run of hex."""
    pattern = rf'{re.escape(word)}(?!(?:[^"\\]|\\.)*":)'
    if may_hit_a_digest(word):
        pattern = rf"(?<![0-9a-f]{{16}})(?![0-9a-f]{{16}}){pattern}"
    return Q(**{f"{field}__icontains": word}) & Q(**{f"{field}__iregex": pattern})
