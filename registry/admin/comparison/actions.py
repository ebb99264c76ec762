"""Bringing the sides of a comparison up to today's checks, or to today's cases."""

from django.contrib import messages
from django.db import transaction

from registry.admin.shared.pages import Action
from registry.admin.shared.pairs import Pair
from registry.errors import InvalidState
from registry.services import reruns
from registry.services.refreshing import refresh_batch


class PairAction(Action):
    def origin(self) -> str:
        return Pair.from_request(self.request).url


class RefreshPair(PairAction):
    def act(self) -> str:
        pair = Pair.from_request(self.request)
        with transaction.atomic():
            new = {batch: refresh_batch(batch=batch, judge=pair.judge) for batch in pair.sides}
        notice = [
            f"Batch {batch.pk} is batch {old.pk} on today's cases."
            for old, batch in new.items()
            if batch != old
        ]
        if not notice:
            raise InvalidState("Both sides have today's cases already.")
        messages.success(self.request, " ".join(notice))
        kept = pair.approval if new[pair.baseline] == pair.baseline else None
        return pair.with_sides(kept or new[pair.baseline], new[pair.candidate]).url


class RescorePair(PairAction):
    def act(self) -> str:
        pair = Pair.from_request(self.request)
        outdated = pair.outdated(pair.compare())
        with transaction.atomic():
            new = {batch: reruns.rescore_batch(batch=batch, judge=pair.judge) for batch in outdated}
        if not new:
            raise InvalidState("Both sides were scored under today's checks already.")
        notice = [
            f"{old} {'is being' if batch.is_open else 'was'} rescored as batch {batch.pk}."
            for old, batch in new.items()
        ]
        if pair.approval and pair.baseline in new:
            notice.append(f"The baseline {pair.approval} stays as it is until another is approved.")
        messages.success(self.request, " ".join(notice))
        against = new.get(pair.baseline) or pair.approval or pair.baseline
        candidate = new.get(pair.candidate, pair.candidate)
        return pair.with_sides(against, candidate).url
