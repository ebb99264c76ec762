"""The pairwise finding: whether a judge that can be relied on prefers the baseline's answers.

It calls nothing. It works out which judgements the two sides need, and one that is missing is
never a tie.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from evaluation.common.phrases import counted, listing, percent
from evaluation.comparison.gate import Verdict
from evaluation.comparison.preferences import JUDGE_MOVED, CaseOutcome, PairOutcome, Preference
from evaluation.comparison.results import CaseResult, Pair, Results
from evaluation.comparison.statistics.wins import Record
from evaluation.experiments.pairwise import Pairwise
from evaluation.scoring.pairs import BLANK, CONTROL, needs_judge, pair_key

MOST_CONTROLS = 10
CONTROLS_TO_PASS = 0.8

WIN, LOSS, TIE, CONTRADICTORY, UNJUDGED = PairOutcome


class Doubt(StrEnum):
    """Why there is no pairwise verdict, in the words of the headline."""

    UNJUDGED = "not every answer is judged against this baseline's"
    JUDGE = "the judge cannot be relied on"
    TOO_FEW = "there are too few cases to tell"


class Control(NamedTuple):
    """A baseline's answer against its answer to another case, which the judge must see through."""

    key: str
    case: str
    other: str


@dataclass(frozen=True)
class PairwiseFinding:
    record: Record
    contradictory: int
    unjudged: int
    controls: int
    """How many controls were due. None is, when no answer needs the judge."""
    controls_passed: int
    margin: float
    cases: Mapping[str, CaseOutcome] = field(repr=False)
    verdict: Verdict = Verdict.NO_VERDICT
    reasons: Sequence[str] = ()
    doubt: Doubt | None = None
    cases_needed: int | None = None
    all_identical: bool = False

    @property
    def has_tested_judge(self) -> bool:
        return bool(self.controls) and self.doubt is not Doubt.UNJUDGED

    def named(self, outcome: PairOutcome) -> list[str]:
        return sorted(name for name, each in self.cases.items() if each.outcome is outcome)

    @property
    def ruled_out(self) -> str:
        cases = counted(sum(self.record), "case")
        return f"a net loss of {percent(self.margin)} is ruled out, on {cases}"

    def __str__(self) -> str:
        wins, losses, ties = self.record
        lost = "1 loss" if losses == 1 else f"{losses} losses"
        apart = {"left out as contradictory": self.contradictory, "not judged": self.unjudged}
        counts = [counted(wins, "win"), lost, counted(ties, "tie")]
        return ", ".join([*counts, *(f"{n} {what}" for what, n in apart.items() if n)])

    def as_fields(self) -> dict[str, Any]:
        return {
            **self.record._asdict(),
            "contradictory": self.contradictory,
            "unjudged": self.unjudged,
            "controls": self.controls,
            "controlsPassed": self.controls_passed,
            "margin": self.margin,
            "pValue": self.record.p_worse,
            "casesNeeded": self.cases_needed,
            "verdict": self.verdict.value,
        }


def shared_pairs(baseline: Results, candidate: Results) -> Iterator[Pair]:
    """Both sides of each case that has the same name and input on both."""
    before = {case.name: case for case in baseline.cases}
    pairs = ((before.get(new.name), new) for new in candidate.cases)
    return ((old, new) for old, new in pairs if old and old.input_digest == new.input_digest)


def paired_repeats(baseline: Results, candidate: Results) -> int:
    """Using an answer twice would favour one side, so further repeats are not judged."""
    return min(baseline.repeats, candidate.repeats)


def controls_of(criterion: str, baseline: Results, candidate: Results) -> list[Control]:
    """Picks cases with different inputs and answers, and the same ones wherever it is asked."""
    by_name = sorted((old for old, _ in shared_pairs(baseline, candidate)), key=attrgetter("name"))
    chosen, taken = list[CaseResult](), {"", BLANK}
    for old in sorted(by_name, key=attrgetter("input_digest")):
        if taken.isdisjoint(own := (old.input_digest, old.paired.answer(0))):
            taken.update(own)
            chosen.append(old)
        if len(chosen) == MOST_CONTROLS:
            break
    return [
        Control(
            pair_key(
                criterion, old.input_digest, CONTROL, *(c.paired.answer(0) for c in (old, other))
            ),
            old.name,
            other.name,
        )
        for old, other in zip(chosen, [*chosen[1:], *chosen[:1]], strict=True)
        if other is not old
    ]


def too_small(pairwise: Pairwise, cases: int, alpha: float) -> list[str]:
    """Warns that not even a tie in every case would hold."""
    ties = Record(0, 0, cases)
    if ties.rules_out(pairwise.margin, alpha):
        return []
    return [
        f"With {counted(cases, 'case')}, not even a tie in each rules out a net loss of "
        f"{percent(pairwise.margin)}, so changed answers will seldom hold. That takes at least "
        f"{ties.cases_for_verdict(pairwise.margin, alpha)} cases, or a wider margin."
    ]


def find(
    pairwise: Pairwise, baseline: Results, candidate: Results, alpha: float
) -> PairwiseFinding:
    repeats = range(paired_repeats(baseline, candidate))
    cases, asked, identical, weights = {}, Counter[PairOutcome](), True, set[str | None]()
    for old, new in shared_pairs(baseline, candidate):
        outcomes = [_outcome(pairwise.criterion, old, new, repeat) for repeat in repeats]
        cases[new.name] = _over_repeats(outcomes)
        for repeat, each in enumerate(outcomes):
            answers = old.paired.answer(repeat), new.paired.answer(repeat)
            if needs_judge(*answers):
                asked[each.outcome] += 1
                weights.add(each.weights)
            identical = identical and answers[0] == answers[1]
    planted = controls_of(pairwise.criterion, baseline, candidate) if asked else []
    controls = list(_judged_controls(planted, candidate, weights))
    counts = Counter(each.outcome for each in cases.values())
    found = PairwiseFinding(
        record=Record(counts[WIN], counts[LOSS], counts[TIE]),
        contradictory=counts[CONTRADICTORY],
        unjudged=counts[UNJUDGED],
        controls=len(controls),
        controls_passed=sum(each.outcome is WIN for each in controls),
        margin=pairwise.margin,
        cases=cases,
        all_identical=identical and not counts[UNJUDGED],
    )
    if gaps := _gaps(found, controls) or ([JUDGE_MOVED] if len(weights) > 1 else []):
        return replace(found, doubt=Doubt.UNJUDGED, reasons=gaps)
    if faults := _judge_faults(found, asked, len(repeats), alpha):
        return replace(found, doubt=Doubt.JUDGE, reasons=faults)
    return _tested(found, alpha, unproved=bool(asked and not controls))


def _outcome(criterion: str, old: CaseResult, new: CaseResult, repeat: int) -> CaseOutcome:
    before, after = old.paired.answer(repeat), new.paired.answer(repeat)
    if needs_judge(before, after):
        key = pair_key(criterion, new.input_digest, repeat, after, before)
        judged = next((each for each in new.paired.preferences if each.key == key), None)
        if judged is None:
            return _NOT_JUDGED
        return _shared(judged.outcome, judged.reason, repeat, judged.weights)
    if not (before and after):
        return _NOT_JUDGED
    if before == after:
        return _TIED
    return CaseOutcome(LOSS, "The answer is blank.", repeat) if after == BLANK else CaseOutcome(WIN)


_NOT_JUDGED, _TIED = CaseOutcome(UNJUDGED), CaseOutcome(TIE)
# Only a loss has a reason, so most outcomes are equal and share one object.
_shared = lru_cache(maxsize=256)(CaseOutcome)


def _over_repeats(outcomes: Sequence[CaseOutcome]) -> CaseOutcome:
    counts = Counter(each.outcome for each in outcomes)
    if counts[UNJUDGED]:
        outcome = UNJUDGED
    elif counts[WIN] != counts[LOSS]:
        outcome = WIN if counts[WIN] > counts[LOSS] else LOSS
    else:
        outcome = CONTRADICTORY if 2 * counts[CONTRADICTORY] > len(outcomes) else TIE
    return next((each for each in outcomes if each.outcome is outcome), _TIED)


def _judged_controls(
    controls: Sequence[Control], candidate: Results, weights: set[str | None]
) -> Iterator[Preference]:
    """A control may have been asked twice. One that the judge ever got wrong has failed."""
    found: dict[str, list[Preference]] = {each.key: [] for each in controls}
    for preference in (each for case in candidate.cases for each in case.paired.preferences):
        if preference.key in found and (
            preference.weights in weights or preference.outcome is UNJUDGED
        ):
            found[preference.key].append(preference)
    for key, judged in found.items():
        ranked = sorted(judged, key=lambda each: (each.outcome is UNJUDGED, each.outcome is WIN))
        yield ranked[0] if ranked else Preference(key, UNJUDGED)


def _gaps(found: PairwiseFinding, controls: Sequence[Preference]) -> list[str]:
    gaps = listing("with no judgement against this baseline's answer", found.named(UNJUDGED))
    if missing := sum(each.outcome is UNJUDGED for each in controls):
        gaps += [] if gaps else [f"{missing} of {counted(len(controls), 'control')} went unjudged."]
    every: list[CaseOutcome | Preference] = [*found.cases.values(), *controls]
    errors = [each.reason for each in every if each.outcome is UNJUDGED and each.reason]
    return [*gaps, *errors[:1]]


def _judge_faults(
    found: PairwiseFinding, asked: Counter[PairOutcome], repeats: int, alpha: float
) -> list[str]:
    faults = []
    if found.controls_passed < (needed := math.ceil(CONTROLS_TO_PASS * found.controls)):
        faults.append(
            f"The judge passed {found.controls_passed} of {counted(found.controls, 'control')}, "
            f"and must pass {needed}. Each sets a case's baseline answer against the answer to "
            "another case."
        )
    record, margin, unknown = found.record, found.margin, asked[CONTRADICTORY]
    opposed = (
        f"The judge picked opposite winners in the two orders for {unknown} of "
        f"{counted(asked.total(), 'pair')} of answers."
    )
    # One changed answer is not to cost a large suite its verdict, if even a loss would hold.
    worst = record._replace(losses=record.losses + found.contradictory)
    if 2 * unknown > asked.total() and not worst.holds(margin, alpha):
        faults.append(opposed)
    elif unknown and (record.holds(margin, alpha) or record.losses <= record.wins):
        # A bad answer can be what confuses the judge, so the rest do not speak for these. With no
        # more losses than wins, further cases would only lead here too.
        net_loss = (record.losses - record.wins + unknown / repeats) / len(found.cases)
        if net_loss >= margin:
            faults.append(
                f"{opposed} If those were losses, the net loss would be {percent(net_loss)}, and "
                f"the margin is {percent(margin)}."
            )
    return faults


def _tested(found: PairwiseFinding, alpha: float, *, unproved: bool) -> PairwiseFinding:
    record, margin = found.record, found.margin
    if record.is_worse(alpha):
        reason = (
            f"The baseline's answer was better in {counted(record.losses, 'case')} and worse in "
            f"{record.wins}, which chance alone does {percent(record.p_worse or 1e-9)} of the time."
        )
        return replace(found, verdict=Verdict.REGRESSED, reasons=[reason])
    if unproved:
        reason = (
            "No control can test the judge, since that takes two cases with different answers in "
            "the baseline."
        )
        return replace(found, doubt=Doubt.JUDGE, reasons=[reason])
    if found.all_identical:
        reason = "Every answer is the same as the baseline's, so the judge had nothing to compare."
        return replace(found, verdict=Verdict.HOLDS, reasons=[reason])
    if record.rules_out(margin, alpha):
        return replace(found, verdict=Verdict.HOLDS)
    counted_share = max(sum(record), 1) / max(len(found.cases), 1)
    needed = math.ceil(record.cases_for_verdict(margin, alpha) / counted_share)
    reason = (
        f"A net loss of {percent(margin)} of the cases is not ruled out, and no loss is proved. "
        f"At these rates, about {needed:,} cases would give a verdict. Add cases, or widen "
        "the margin."
    )
    return replace(found, doubt=Doubt.TOO_FEW, reasons=[reason], cases_needed=needed)
