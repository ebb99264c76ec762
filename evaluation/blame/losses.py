"""A case that lost to the baseline's answer, as something to blame."""

from collections.abc import Sequence
from dataclasses import dataclass

from evaluation.blame.bisection import Count
from evaluation.blame.suspects import Suspect
from evaluation.checks.judge import Question
from evaluation.comparison.compare import Comparison
from evaluation.comparison.preferences import PairOutcome, preferences_in
from evaluation.engine.run import Run, Scored
from evaluation.scoring.answer import Answer
from evaluation.scoring.pairs import BLANK, answer_digest, needs_judge, pair_key, questions
from evaluation.suites.rivals import Rivals


@dataclass(frozen=True, kw_only=True)
class Loss(Suspect):
    """An answer holds unless it loses, in both orders, to the answer that the report lost to."""

    criterion: str
    rival: Answer

    def holds(self, scored: Scored) -> bool | None:
        digests = answer_digest(scored.run.answer), answer_digest(self.rival)
        if not needs_judge(*digests):
            return digests[0] != BLANK
        outcomes = {each.outcome for each in preferences_in(scored.run.judgements)}
        if outcomes <= {PairOutcome.UNJUDGED}:
            return None
        return PairOutcome.LOSS not in outcomes

    def questions(self, run: Run) -> tuple[Run, list[Question]]:
        digests = answer_digest(run.answer), answer_digest(self.rival)
        if not (run.answer and needs_judge(*digests)):
            return run, []
        key = pair_key(self.criterion, run.case.input_digest, run.repeat, *digests)
        return run, questions(key, self.criterion, run.case, run.answer, self.rival)


def with_losses(
    suspects: Sequence[Suspect], comparison: Comparison, rivals: Rivals
) -> list[Suspect]:
    """A case that broke a check too is blamed for that, which costs less and is surer."""
    assert comparison.candidate.pairwise is not None
    criterion = comparison.candidate.pairwise.criterion
    lost = {case.name: case for case in comparison.cases if case.lost}

    def sharpened(suspect: Suspect) -> Suspect:
        case = lost.get(suspect.name)
        if not (case and case.pairwise) or case.regressed or case.worse_checks or case.violations:
            return suspect
        rival = rivals.answer(case.name, case.pairwise.repeat)
        assert rival is not None
        return Loss(case.name, (), Count(1, 0), suspect.fall, criterion=criterion, rival=rival)

    return list(map(sharpened, suspects))
