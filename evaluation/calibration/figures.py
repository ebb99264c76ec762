"""The figures of a calibration, which the command, the API and the admin all show."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from evaluation.calibration.judging import Decision, Wording
from evaluation.calibration.labels import GivenIn
from evaluation.calibration.placing import Labelled, LeftOut, Placed
from evaluation.calibration.rate import Population, Rates, Stratum
from evaluation.comparison.statistics.counts import agreement


class Figures(NamedTuple):
    """How one judge under one wording agrees with the labels."""

    judge: str
    criteria: Sequence[str]
    labelled: int
    agreement: float | None
    false_passes: int
    false_fails: int
    kappa: float | None

    @classmethod
    def of(cls, wording: Wording, answers: Mapping[str, Labelled]) -> "Figures":
        decided = {key: each for key, each in wording.decisions.items() if each.is_the_judges}
        pairs = [(d.stratum is Stratum.PASSED, answers[k].label.passed) for k, d in decided.items()]
        found = agreement(pairs)
        weights = max((each.weights for each in decided.values()), default="")
        return cls(
            judge=f"{wording.judge}, weights {weights[:19]}" if weights else wording.judge,
            criteria=wording.criteria,
            labelled=found.count,
            agreement=found.rate,
            false_passes=pairs.count((True, False)),
            false_fails=pairs.count((False, True)),
            kappa=found.kappa,
        )


class Disagreement(NamedTuple):
    key: str
    case_name: str
    raw_output: str
    passed: bool
    """What the label says. The judge says the opposite."""
    reason: str


@dataclass(frozen=True)
class Calibration:
    today: Figures
    earlier: Sequence[Figures]
    """Those of other wordings or judges against the same labels, newest first."""
    disagreements: Sequence[Disagreement]
    """False passes come first, since they are what lets a worse answer through."""
    left_out: Mapping[LeftOut, Sequence[str]]
    """The case of each labelled answer that is not in `today`."""
    judge_error: str | None
    rates: Rates | None
    """None if there is no run, or no judged answer in it."""
    placed: Placed

    @property
    def assumes_random(self) -> bool:
        """Whether the rates take a file's word that its answers were drawn at random."""
        return any(None in each.marks and each.stratum for each in self.placed.answers.values())


def calibrate(
    placed: Placed,
    today: Wording,
    earlier: Iterable[Wording],
    population: Population | None,
    *,
    outputs: Mapping[str, str],
    most_earlier: int = 1,
) -> Calibration:
    """`earlier` is newest first. `outputs` has, by key, each answer that its label leaves out."""
    answers = placed.judged_today()
    left_out = defaultdict(list, {why: list(names) for why, names in placed.left_out.items()})
    disagreements, judge_error = [], None
    for key, each in placed.answers.items():
        decision, label = today.decisions.get(key), each.label
        if each.left_out or decision is None:
            left_out[each.left_out or LeftOut.NOT_JUDGED_YET].append(each.case_name)
        elif not decision.is_the_judges:
            left_out[LeftOut[decision.stratum]].append(each.case_name)
            if decision.stratum is Stratum.UNDECIDED:
                judge_error = judge_error or decision.reason
        elif label.passed != (decision.stratum is Stratum.PASSED):
            text = outputs[key] if label.raw_output is None else label.raw_output
            disagreements.append(
                Disagreement(key, each.case_name, text, label.passed, decision.reason)
            )
    others = islice(_other_wordings(today, earlier, answers), most_earlier)
    return Calibration(
        today=Figures.of(today, answers),
        earlier=[Figures.of(wording, answers) for wording in others],
        disagreements=sorted(disagreements, key=lambda each: (each.passed, each.case_name)),
        left_out={why: left_out[why] for why in LeftOut if why in left_out},
        judge_error=judge_error,
        rates=_rates(population, placed.answers) if population else None,
        placed=placed,
    )


def _rates(population: Population, answers: Mapping[str, Labelled]) -> Rates | None:
    """The strata are the run's own, whatever today's judge says. Any strata give a true rate."""
    return population.rates(
        {key: a.marks[GivenIn.QUEUE] for key, a in answers.items() if GivenIn.QUEUE in a.marks},
        {
            key: (a.stratum, a.marks[None])
            for key, a in answers.items()
            if None in a.marks and a.stratum
        },
    )


def _other_wordings(
    today: Wording, earlier: Iterable[Wording], answers: Mapping[str, Labelled]
) -> Iterator[Wording]:
    """Gives each wording that decided a labelled answer in another way than all newer ones."""
    known = [
        Wording(w.judge, w.time, {k: d for k, d in w.decisions.items() if k in answers})
        for w in earlier
    ]
    shown = [today]
    for place, wording in enumerate(known):
        decided = {key: each for key, each in wording.decisions.items() if each.is_the_judges}
        if all(
            any(
                _differs(newer.decisions.get(key), old, newer is today)
                for key, old in decided.items()
            )
            for newer in shown
        ):
            shown.append(_completed(wording, known[place + 1 :]))
            yield shown[-1]


def _differs(new: Decision | None, old: Decision, is_today: bool) -> bool:
    if new is None:
        return is_today  # or its decision would have been today's too
    return new.wording != old.wording if new.is_the_judges else new.checks != old.checks


def _completed(wording: Wording, older: Sequence[Wording]) -> Wording:
    """Adds what the same judge and criteria decided for other answers, in older runs."""
    decisions, criteria = dict(wording.decisions), set(wording.criteria)
    for other in older:
        if other.judge == wording.judge:
            for key, decision in other.decisions.items():
                if criteria.issuperset(decision.criteria):
                    decisions.setdefault(key, decision)
    return Wording(wording.judge, wording.time, decisions)
