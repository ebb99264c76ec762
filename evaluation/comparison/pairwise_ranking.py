"""Ranks variants by how their answers did against the same rivals, beside their checks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from evaluation.comparison.pairwise import LOSS, TIE, WIN, Doubt, PairwiseFinding
from evaluation.comparison.ranking import Place, Ranking, Standing
from evaluation.comparison.statistics.wins import Record

_POINTS = {WIN: 1, TIE: 0, LOSS: -1}


def rank_pairwise(by_checks: Ranking, findings: Sequence[PairwiseFinding], alpha: float) -> Ranking:
    """The best has the most wins net of losses, among those that the checks do not rule out.

    As in `rank`, alpha is shared among all ordered pairs of variants.
    """
    standings = list(map(_unless_in_doubt, by_checks.standings, findings))
    ranked = sum(each.place is not Place.NOT_RANKED for each in standings)
    net = {
        at: found.record.wins - found.record.losses
        for at, found in enumerate(findings)
        if standings[at].place in (Place.BEST, Place.WITHIN_CHANCE)
    }
    # Between equals, the checks decide.
    merit = {at: (net[at], standings[at].place is Place.BEST) for at in net}
    best = max(merit, key=merit.__getitem__, default=0)
    for at in merit:
        if merit[at] == merit[best]:
            standings[at] = replace(standings[at], place=Place.BEST, p_value=None)
            continue
        p_value = min(1.0, ranked * (ranked - 1) * _beside(findings[at], findings[best]).p_worse)
        place = Place.WORSE if p_value <= alpha else Place.WITHIN_CHANCE
        standings[at] = replace(standings[at], place=place, p_value=p_value)
    return replace(by_checks, standings=standings)


def _unless_in_doubt(standing: Standing, found: PairwiseFinding) -> Standing:
    if standing.fault or found.doubt in (None, Doubt.TOO_FEW):
        return standing
    fault = f"has no pairwise verdict. {' '.join(found.reasons)}".removesuffix(".")
    return Standing(Place.NOT_RANKED, standing.pass_rate, fault=fault)


def _beside(found: PairwiseFinding, best: PairwiseFinding) -> Record:
    """Counts the cases in which it did better and worse than the best did."""
    outcomes = ((each.outcome, best.cases[name].outcome) for name, each in found.cases.items())
    leads = Counter(_POINTS[a] - _POINTS[b] for a, b in outcomes if a in _POINTS and b in _POINTS)
    return Record(leads[1] + leads[2], leads[-1] + leads[-2], leads[0])
