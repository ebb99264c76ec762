"""Two texts, lined up sentence by sentence."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

import regex

_BETWEEN_SENTENCES = regex.compile(
    r"""
      (?=\s) (?<=[.!?]["'\u201d\u2019)\]*]*) (?<!^[ \t]*\d+\.|\b(?:e\.g|i\.e|vs)\.)
    | (?<=\S) (?=[^\S\n]*+\n)
    | (?<=[\u3002\uff01\uff1f])
    """,
    regex.VERBOSE | regex.MULTILINE,
)
# Past this many pairs of sentences, a rewritten passage is lined up by position.
_MOST_PAIRS = 250_000


class Pair(NamedTuple):
    """A sentence with the space before it, which is empty on a side that lacks it."""

    before: str
    after: str

    @property
    def is_reworded(self) -> bool:
        return self.before.strip() != self.after.strip()


def lined_up(before: str, after: str) -> list[Pair]:
    old, new = ([*filter(None, _BETWEEN_SENTENCES.split(text))] for text in (before, after))
    matcher = SequenceMatcher(None, [*map(str.strip, old)], [*map(str.strip, new)], autojunk=False)
    pairs: list[Pair] = []
    for tag, i, i_end, j, j_end in matcher.get_opcodes():
        by_position = tag != "replace" or (i_end - i) * (j_end - j) > _MOST_PAIRS
        pairs += (_by_position if by_position else _by_likeness)(old[i:i_end], new[j:j_end])
    return pairs


def edits(pairs: Sequence[Pair]) -> list[list[int]]:
    """The places of the pairs that differ, with those that are one edit together.

    A sentence that moved is one edit. So are a sentence and the space that it changed after it.
    """
    groups: list[list[int]] = []
    halves: dict[Pair, list[list[int]]] = defaultdict(list)
    last: list[int] = []
    for place, pair in enumerate(pairs):
        if pair.before == pair.after:
            continue
        before, after = pair.before.strip(), pair.after.strip()
        if pair.is_reworded and halves[Pair(after, before)]:
            last = halves[Pair(after, before)].pop(0)
        elif pair.is_reworded or place - 1 not in last:
            groups.append(last := [])
            halves[Pair(before, after)].append(last)
        last.append(place)
    return groups


def joined(sentences: Iterable[str]) -> str:
    """A text's first sentence has no space before it, and needs one if another now leads."""
    text = ""
    for sentence in filter(None, sentences):
        glued = text and text[-1].isascii() and not (text[-1].isspace() or sentence[0].isspace())
        text += f" {sentence}" if glued else sentence
    return text


def _by_position(old: Sequence[str], new: Sequence[str]) -> Iterator[Pair]:
    return (Pair(*each) for each in zip_longest(old, new, fillvalue=""))


def _by_likeness(old: Sequence[str], new: Sequence[str]) -> Iterator[Pair]:
    """Keeps a sentence with its rewording, so that no mixture loses what both sides say."""
    was, now = ([set(regex.findall(r"\w+", s.lower())) for s in side] for side in (old, new))
    best = [[0.0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for i in reversed(range(len(old))):
        for j in reversed(range(len(new))):
            likeness = (len(was[i] & now[j]) + 0.1) / (len(was[i] | now[j]) + 1)
            best[i][j] = max(best[i + 1][j + 1] + likeness, best[i + 1][j], best[i][j + 1])
    i = j = 0
    while i < len(old) and j < len(new):
        dropped = best[i][j] == best[i + 1][j]
        added = not dropped and best[i][j] == best[i][j + 1]
        yield Pair("" if added else old[i], "" if dropped else new[j])
        i, j = i + (not added), j + (not dropped)
    yield from _by_position(old[i:], new[j:])
