"""The buttons of a comparison that make new batches from its sides."""

from django.contrib import messages

from evaluation.planner import REFRESH, RESCORE, RETRY, TOP_UP
from registry.admin.shared.pages import ActionPage, page_of
from registry.admin.shared.pairs import Pair
from registry.errors import InvalidState
from registry.models import EvaluationBatch
from registry.queries.batch_figures import checks_errored
from registry.services.reruns import rerun, rerun_all


class PairAction(ActionPage):
    def origin(self) -> str:
        return Pair.from_request(self.request).url

    def stored_pair(self) -> Pair:
        if (pair := Pair.from_request(self.request)).snapshot:
            raise InvalidState("This baseline lives in a repository. Run its suite again there.")
        return pair


class RetryPair(PairAction):
    def act(self) -> str:
        pair = self.stored_pair()
        errored = [batch for batch in pair.sides if checks_errored(batch)]
        if not errored:
            raise InvalidState("No run of either side errored.")
        new = rerun_all(RETRY, errored)
        notice = [f"Batch {batch.pk} is the retry of batch {old.pk}." for old, batch in new.items()]
        messages.success(self.request, " ".join(notice))
        return _continued(pair, new)


class TopUpPair(PairAction):
    def act(self) -> str:
        pair = Pair.from_request(self.request)
        batch = rerun(TOP_UP, pair.candidate)
        messages.success(self.request, f"{batch} is batch {pair.candidate.pk}, topped up.")
        return page_of(batch) if pair.snapshot else _continued(pair, {pair.candidate: batch})


class JudgePair(PairAction):
    def act(self) -> str:
        if not (pair := self.stored_pair()).approval:
            raise InvalidState(f"Approve {pair.against} as a baseline, to judge against it.")
        batch = rerun(RESCORE, pair.candidate, baseline=pair.approval.name)
        messages.success(self.request, f"{batch} has the answers of batch {pair.candidate.pk}.")
        return _continued(pair, {pair.candidate: batch})


class RefreshPair(PairAction):
    def act(self) -> str:
        pair = self.stored_pair()
        new_side = pair.candidate
        made = rerun_all(
            REFRESH,
            pair.sides,
            judge=pair.judge,
            user_model=new_side.user_model or pair.baseline.user_model,
            pairwise=new_side.pairwise,
        )
        if not (new := {old: batch for old, batch in made.items() if batch != old}):
            raise InvalidState("Both sides have today's cases already.")
        notice = [f"Batch {b.pk} is batch {old.pk} on today's cases." for old, b in new.items()]
        messages.success(self.request, " ".join(notice))
        return _continued(pair, new)


class RescorePair(PairAction):
    def act(self) -> str:
        pair = self.stored_pair()
        new = rerun_all(
            RESCORE,
            pair.outdated(),
            judge=pair.judge,
            pairwise=pair.candidate.pairwise,
        )
        if not new:
            raise InvalidState("Both sides were scored under today's checks already.")
        notice = [
            f"{old} {'is being' if batch.is_open else 'was'} rescored as batch {batch.pk}."
            for old, batch in new.items()
        ]
        if pair.approval and pair.baseline in new:
            notice.append(f"The baseline {pair.approval} stays as it is until another is approved.")
        messages.success(self.request, " ".join(notice))
        return _continued(pair, new)


def _continued(pair: Pair, new: dict[EvaluationBatch, EvaluationBatch]) -> str:
    """The page of the same comparison, with the batches that were made from its sides."""
    against = new.get(pair.baseline) or pair.approval or pair.baseline
    return pair.with_sides(against, new.get(pair.candidate, pair.candidate)).url
