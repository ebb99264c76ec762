"""One edit of a prompt, and how two texts are lined up to find their edits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from collections.abc import Set as AbstractSet
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

import regex

from evaluation.blame.sources import Place, words_of

# Past this many pairs of sentences, a rewritten passage is lined up by position.
_MOST_PAIRS = 250_000

_FIGURE = regex.compile(r"\b[0-9a-f]{8}-[0-9a-f-]{27}\b|\b(?=\w*\d)\w+")
_TIME_OR_ID = regex.compile(r"\d:\d\d:\d\d|\d{10}|[0-9a-f]{8}-[0-9a-f]{4}-")

ALIKE = 0.5
TEXTS = ("systemPrompt", "promptText")
# These fields name what an application's code made: a tool's result, and its last word.
RESULT, ANSWER = "toolResults", "answer"


class Pair(NamedTuple):
    """A sentence with the space before it, which is empty on a side that lacks it."""

    before: str
    after: str

    @property
    def is_reworded(self) -> bool:
        return self.before.strip() != self.after.strip()


class Edit(NamedTuple):
    """A side that lacks a sentence has "", and one that lacks a setting or a tool has None."""

    field: str
    before: Any
    after: Any
    around: tuple[str, str] = ("", "")
    """The candidate's sentences before and after this one, which help to find its line."""
    places: tuple[Place, ...] = ()


def text_edit(field: str, pairs: Sequence[Pair], number: int) -> Edit:
    pair = pairs[number]
    before, after = map(str.strip, pair) if pair.is_reworded else pair
    sides = reversed(pairs[:number]), pairs[number + 1 :]
    previous, following = (next((s for p in side if (s := p.after.strip())), "") for side in sides)
    return Edit(field, before, after, (previous, following))


def without_spacing(edits: Sequence[Edit]) -> Sequence[Edit]:
    """One change's edits, without the spacing that only came along with a sentence."""
    return [edit for edit in edits if not _is_spacing(edit)] or edits


def likeness(one: AbstractSet[str], other: AbstractSet[str]) -> float:
    """From 0, for sets with no word in common, to 1."""
    return 2 * len(one & other) / (len(one) + len(other)) if one or other else 1


def are_alike(one: str, other: str) -> bool:
    """Whether two sentences could be one, with other values filled in."""
    return likeness(word_set(one), word_set(other)) >= ALIKE


@lru_cache(maxsize=20_000)
def word_set(text: str) -> frozenset[str]:
    return frozenset(words_of(text))


def is_clock(edit: Edit) -> bool:
    """Whether only figures differ, in a sentence with a time or an id that nobody would type."""
    only_figures = without_figures(edit.before) == without_figures(edit.after)
    return only_figures and all(_TIME_OR_ID.search(side) for side in (edit.before, edit.after))


def without_figures(text: str) -> str:
    """Masks each word that has a digit, as clocks and ids do."""
    return _FIGURE.sub("0", text.strip())


def merged(names: list[str], others: Sequence[str]) -> list[str]:
    """Each of the others that is missing goes after the one that it followed."""
    for number, name in enumerate(others):
        if name not in names:
            names.insert(names.index(others[number - 1]) + 1 if number else 0, name)
    return names


def _is_spacing(edit: Edit) -> bool:
    return edit.field in TEXTS and not Pair(edit.before, edit.after).is_reworded


def lined_up(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    matcher = SequenceMatcher(None, [*map(str.strip, old)], [*map(str.strip, new)], autojunk=False)
    pairs: list[Pair] = []
    for tag, i, i_end, j, j_end in matcher.get_opcodes():
        by_position = tag != "replace" or (i_end - i) * (j_end - j) > _MOST_PAIRS
        pairs += (_by_position if by_position else _by_likeness)(old[i:i_end], new[j:j_end])
    return pairs


def edit_groups(pairs: Sequence[Pair]) -> list[list[int]]:
    """The numbers of the pairs that differ, with those that are one edit together.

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
        words, row, below = was[i], best[i], best[i + 1]
        for j in reversed(range(len(new))):
            shared = len(words & now[j])
            likeness = (shared + 0.1) / (len(words) + len(now[j]) - shared + 1)
            row[j] = max(below[j + 1] + likeness, below[j], row[j + 1])
    i = j = 0
    while i < len(old) and j < len(new):
        dropped = best[i][j] == best[i + 1][j]
        added = not dropped and best[i][j] == best[i][j + 1]
        yield Pair("" if added else old[i], "" if dropped else new[j])
        i, j = i + (not added), j + (not dropped)
    yield from _by_position(old[i:], new[j:])
