"""Tells good feedback from bad, whatever its scale, and makes tags of it."""

import re
from collections.abc import Iterable, Iterator, Sequence

from evaluation.common.values import is_number
from evaluation.logs.pieces import Feedback

BAD, GOOD = "feedback:bad", "feedback:good"
_LONGEST_LABEL = 30
_BAD_WORDS = {
    *("bad", "down", "thumbsdown", "downvote", "negative", "dislike", "disliked", "no", "false"),
    *("fail", "failed", "incorrect", "wrong", "unhelpful", "nothelpful", "poor", "👎"),
}
_GOOD_WORDS = {
    *("good", "up", "thumbsup", "upvote", "positive", "like", "liked", "yes", "true"),
    *("pass", "passed", "correct", "helpful", "👍"),
}
# A high score under such a name is a bad one.
_HARM = re.compile(r"(?i)hallucinat|toxic|harmful|error|frustrat|dislike|down(?!.*up)")
_WRITTEN = re.compile(
    r"(?i)comments?|text|notes?|reason|(?:user)?(?:id|name)?|author|reviewer|annotator|rater|by"
    r"|e?mail|phone|ip|time|timestamp|at"
)
_BEFORE_LAST_WORD = re.compile(r".*(?:[_. -]|[a-z](?=[A-Z]))")


class Scales:
    """Learns each score's range from the whole log, since 1 is a thumb up or one star."""

    def __init__(self) -> None:
        self._ranges: dict[str, tuple[float, float]] = {}

    def learn(self, feedback: Iterable[Feedback]) -> None:
        for name, value in _scores(feedback):
            if not isinstance(value, str):
                low, high = self._ranges.get(name, (0, 1))
                self._ranges[name] = min(low, value), max(high, value)

    def tags(self, feedback: Sequence[Feedback]) -> list[str]:
        """Gives each score as a tag, after one that sums them up. One bad score makes it bad."""
        scores = list(_scores(feedback))
        leanings = [self._leaning(name, value) for name, value in scores]
        summary = [BAD] if -1 in leanings else [GOOD] if 1 in leanings else []
        spelt = (f"{n}:{v if isinstance(v, str) else format(round(v, 1), 'g')}" for n, v in scores)
        return [*summary, *spelt]

    def _leaning(self, name: str, value: str | float) -> int:
        if isinstance(value, str):
            word = re.sub(r"[\s_-]", "", value.lower())
            leaning = (word in _GOOD_WORDS) - (word in _BAD_WORDS)
            if word not in ("yes", "no", "true", "false"):
                return leaning
        else:
            low, high = self._ranges[name]
            middles = ((1, 0.5), (5, 3), (10, 5.5))
            middle = 0 if low < 0 else next((m for top, m in middles if high <= top), 50)
            leaning = (value > middle) - (value < middle)
        return -leaning if _HARM.search(name) else leaning


def _scores(feedback: Iterable[Feedback]) -> Iterator[tuple[str, str | float]]:
    """What people wrote freely is left out, and so is who they are."""
    for name, value in feedback:
        if _WRITTEN.fullmatch(_BEFORE_LAST_WORD.sub("", name) or "score"):
            continue
        if isinstance(value, bool):
            yield name, str(value).lower()
        elif is_number(value) and abs(value) < 1e6:
            yield name, value
        elif isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,3}(\.[0-9]+)?", value):
            yield name, float(value)
        elif isinstance(value, str) and 0 < len(value) <= _LONGEST_LABEL and value.count(" ") < 2:
            yield name, value
