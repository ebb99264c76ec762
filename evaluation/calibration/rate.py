"""A run's pass rate, corrected by labels that were drawn at random from each of its strata."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import takewhile
from typing import Any, NamedTuple

from evaluation.common.digests import short_digest
from evaluation.comparison.statistics.counts import wilson

MOST_DRAWN = 10_000
"""No more than this many trials are drawn from one stratum."""


class Stratum(StrEnum):
    """What the judge made of an answer."""

    PASSED = "PASSED"
    FAILED = "FAILED"
    UNDECIDED = "UNDECIDED"
    OTHER_CHECKS = "OTHER_CHECKS"
    """It fails whatever a judge says, so it needs no label."""


class Tally(NamedTuple):
    stratum: Stratum
    answers: int
    labelled: int
    passed: int
    """How many of its labels are passes."""


class Rates(NamedTuple):
    judged: float
    corrected: float | None
    """None while the judge's passes or its failures have no label."""
    low: float
    high: float
    tallies: Sequence[Tally]

    @property
    def answers(self) -> int:
        return sum(tally.answers for tally in self.tallies)

    @classmethod
    def of(cls, tallies: Sequence[Tally]) -> "Rates":
        """Weights each stratum's rate, and adds the distances to its bounds as independent errors.

        A stratum with no label could hold anything. It adds nothing to the rate or to the lower
        bound, and its whole weight to the upper one.
        """
        total = sum(tally.answers for tally in tallies)
        rate, unknown, below, above, is_known = 0.0, 0.0, [], [], True
        for stratum, answers, labelled, passed in tallies:
            weight = answers / total
            if labelled:
                share = passed / labelled
                low, high = wilson(share, labelled)
                rate += weight * share
                below.append(weight * (share - low))
                above.append(weight * (high - share))
            elif stratum is not Stratum.OTHER_CHECKS:
                unknown += weight
                is_known &= stratum is Stratum.UNDECIDED
        rate = min(rate, 1.0)
        return cls(
            judged=sum(each.answers for each in tallies if each.stratum is Stratum.PASSED) / total,
            corrected=rate if is_known and below else None,
            low=max(rate - math.hypot(*below), 0.0),
            high=min(rate + math.hypot(*above) + unknown, 1.0),
            tallies=tallies,
        )


class Member(NamedTuple):
    """One trial of a population."""

    place: float
    """From 0 to 1, and as good as random."""
    key: str
    stratum: Stratum
    record: Any
    """What the caller knows the trial by."""

    @classmethod
    def of(cls, key: str, repeat: int, stratum: Stratum, record: Any = None) -> "Member":
        return cls(int(short_digest([key, repeat]), 16) / 16**16, key, stratum, record)


class Population:
    """A run's judged trials, and the order in which each stratum's are drawn.

    A trial's place comes from a digest of its answer, and the labels that count are those before
    a stratum's first unlabelled trial. So they are a random sample even when they were given for
    another run, or under another judge whose strata were drawn from at other rates.
    """

    def __init__(self, members: Iterable[Member]) -> None:
        ordered = sorted(members)
        self._sizes = Counter(member.stratum for member in ordered)
        self._draws: dict[Stratum, list[Member]] = {
            stratum: [member for member in ordered if member.stratum is stratum][:MOST_DRAWN]
            for stratum in self._sizes
            if stratum is not Stratum.OTHER_CHECKS
        }

    def next_to_label(self, labelled: Container[str]) -> Member | None:
        """Draws from each stratum by the root of its size, so that a rare one gets labels too.

        The strata take their turns at random, so the order does not give the judge away.
        """
        gaps = (next((m for m in d if m.key not in labelled), None) for d in self._draws.values())
        return min(
            filter(None, gaps),
            key=lambda member: member.place * math.sqrt(self._sizes[member.stratum]),
            default=None,
        )

    def rates(
        self, queued: Mapping[str, bool], given: Mapping[str, tuple[Stratum, bool]]
    ) -> Rates | None:
        """`queued` has the labels of this draw, and `given` those of another. Both are by key."""
        tallies = []
        for stratum in filter(self._sizes.get, Stratum):
            labels = []
            if draw := self._draws.get(stratum):
                drawn = takewhile(lambda member: member.key in queued, draw)
                labels = [queued[member.key] for member in drawn if member.key not in given]
                labels += [passed for own, passed in given.values() if own is stratum]
            tallies.append(Tally(stratum, self._sizes[stratum], len(labels), sum(labels)))
        return Rates.of(tallies) if tallies else None
