"""Picks varied texts with no model: each is the one least like any picked so far, by TF-IDF."""

import heapq
import math
import re
from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator

_ENDS = 400
"""A long text is known by this many characters from each end, where its question stands."""
_MOST_HOLDERS = 100
"""A word that more picks hold weighs little, and looking at them all would take very long."""
_STEM = 5
"""Words that begin with the same letters count as one, as "charge" and "charged" should."""
# Chinese, Japanese and Thai put no spaces between words, so each character counts as one.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")


def by_variety(texts: Iterable[str], *, urgent: int = 0) -> Iterator[int]:
    """Yields the place of every text, farthest first. The first `urgent` come before the rest."""
    ids: dict[str, int] = defaultdict(lambda: len(ids))
    documents = [array("I", {ids[word]: None for word in _words(text)}) for text in texts]
    held_by = Counter(word for document in documents for word in document)
    weights = [math.log(1 + len(documents) / held_by[word]) ** 2 for word in range(len(ids))]
    lengths = [math.sqrt(sum(weights[word] for word in each)) or 1 for each in documents]
    picked: dict[int, deque[int]] = defaultdict(lambda: deque(maxlen=_MOST_HOLDERS))

    def likeness(place: int) -> float:
        """The cosine to the nearest text that has been picked."""
        shared: dict[int, float] = defaultdict(float)
        for word in documents[place]:
            for other in picked.get(word, ()):
                shared[other] += weights[word]
        nearest = max((total / lengths[other] for other, total in shared.items()), default=0)
        return nearest / lengths[place] if documents[place] else 1

    # A likeness only grows, so one that is out of date is worked out again only at the top.
    waiting = [(place >= urgent, 0.0, place) for place in range(len(documents))]
    while waiting:
        later, known, place = heapq.heappop(waiting)
        if (actual := likeness(place)) > known:
            heapq.heappush(waiting, (later, actual, place))
        else:
            for word in documents[place]:
                picked[word].append(place)
            yield place


def _words(text: str) -> list[str]:
    if len(text) > 2 * _ENDS:
        text = f"{text[:_ENDS]} {text[-_ENDS:]}"
    return [word[:_STEM] for word in _WORD.findall(text.casefold())]
